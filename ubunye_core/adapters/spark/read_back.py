"""Finding the rows that a write has left behind, without having touched the write."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from ubunye_core.adapters.spark import addresses, delta
from ubunye_core.adapters.spark.addresses import Address
from ubunye_core.adapters.spark.sessions import is_connect, is_local, setting
from ubunye_core.model.locations import local_path
from ubunye_core.model.receipt import SourceVersion
from ubunye_core.sources.versions import delta_version

_JOB_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# An empty field is null, and "" is empty text. By default Spark reads both as null.
_CSV_DEFAULTS = {"nullvalue": "\0null"}
_CSV = {"multiline": "true", "mode": "FAILFAST"}


@dataclass(frozen=True)
class WrittenRows:
    # None if `problem` says why.
    rows: DataFrame | None
    # These are all the rows that the location now holds.
    whole: bool = False
    version: SourceVersion | None = None
    problem: str | None = None
    # The write added no file.
    nothing: bool = False
    table_id: str = ""
    # The Parquet files on this machine's disk that hold these rows, and nothing else.
    files: Sequence[str] = ()


_CONCURRENT_WRITE = WrittenRows(None, problem=delta.CONCURRENT_WRITE)


class WriteProbe:
    """Finds what a write added. Create it just before the write. It raises what Spark does."""

    def __init__(self, session: SparkSession, address: Address) -> None:
        self._session, self.address = session, addresses.resolved(session, address)
        format = self.address.format
        is_table = bool(address.table)
        is_one_location = is_table or len(self.address.paths) == 1
        has_files = is_one_location and format in ("delta", *addresses.FILE_FORMATS)
        self.is_new = (is_table or has_files) and not addresses.exists(session, self.address)
        self.can_read_back = self.is_new or has_files
        self._version, self._files = -1, set[str]()
        if self.can_read_back and not self.is_new:
            if format == "delta":
                self._version = delta.latest_version(session, self.address)
            else:
                self._files = set(self._listing())

    @property
    def knows_what_it_touches(self) -> bool:
        """Connect lists a frame's files at each use, so there any new file may become a source."""
        is_path = self.can_read_back and not (self.address.table or is_connect(self._session))
        return is_path and self.address.format in addresses.FILE_FORMATS

    def may_touch(self, uri: str) -> bool:
        """Return whether the write could replace this file. Names decide, as paths have aliases."""
        target = self.address.paths[0].rstrip("/")
        paths = [target, os.path.realpath(local_path(target)), *map(unquote, self._files)]
        own = [uri, unquote(uri), os.path.realpath(local_path(unquote(uri)))]
        return not set(map(posixpath.basename, paths)).isdisjoint("/".join(own).split("/"))

    def added(self, schema: StructType | None, overwrote: bool = False) -> WrittenRows:
        """Return the rows that the write added. `schema` is the written frame's, if any."""
        self.address = addresses.resolved(self._session, self.address)
        if self.address.format == "delta":
            return self._added_to_delta(overwrote and not self._overwrites_part())
        rows = self._read(schema)
        if self.is_new:
            return self._all_new(rows)
        now = self._listing()
        new = [uri for uri in now if uri not in self._files]
        if len({job for uri in new for job in _JOB_ID.findall(posixpath.basename(uri))}) > 1:
            return _CONCURRENT_WRITE
        if len(new) == len(now):
            return self._all_new(rows)
        return WrittenRows(delta.in_files(rows, new) if new else rows.limit(0), nothing=not new)

    def everything(self, schema: StructType | None) -> WrittenRows:
        """Return all the rows that the location now holds."""
        if self.address.format != "delta":
            return WrittenRows(self._read(schema), whole=True)
        version = delta.latest_version(self._session, self.address)
        rows = delta.at_version(self._session, self.address, version)
        return self._in_delta(rows, True, version)

    def _all_new(self, rows: DataFrame) -> WrittenRows:
        address, files = self.address, []
        # An option may have encrypted the files, or chosen a codec that only Spark reads.
        is_plain = address.format == "parquet" and not (address.table or address.options)
        if is_plain and is_local(self._session):
            uris = rows.inputFiles()
            files = [local_path(unquote(uri)) for uri in uris if uri.startswith("file:")]
            # A partition's column is only in the name of its folder.
            if set(map(os.path.dirname, files)) != {os.path.normpath(local_path(address.paths[0]))}:
                files = []
        return WrittenRows(rows, whole=True, files=files)

    def _overwrites_part(self) -> bool:
        """Return whether it may, which is so if the session hides its setting."""
        options, key = self.address.options, "spark.sql.sources.partitionOverwriteMode"
        mode = options.get("partitionoverwritemode") or setting(self._session, key) or ""
        return mode.lower() != "static" or any(name.startswith("replace") for name in options)

    def _added_to_delta(self, is_whole: bool) -> WrittenRows:
        session, address = self._session, self.address
        if (version := delta.version_after_write(session, address, self._version)) is None:
            return _CONCURRENT_WRITE
        has_committed = version != self._version
        if self.is_new or (is_whole and has_committed):
            return self._in_delta(delta.at_version(session, address, version), True, version)
        if not has_committed:
            return WrittenRows(delta.at_version(session, address, version).limit(0), nothing=True)
        rows, whole = delta.added_by(session, address, version)
        return self._in_delta(rows, whole, version)

    def _in_delta(self, rows: DataFrame, whole: bool, version: int) -> WrittenRows:
        table_id = delta.table_id(self._session, self.address)
        return WrittenRows(rows, whole, delta_version(version), table_id=table_id)

    def _listing(self) -> list[str]:
        if self.address.table:
            return self._session.table(self.address.table).inputFiles()
        return addresses.files_under(self._session, addresses.literal_path(self.address.paths[0]))

    def _read(self, schema: StructType | None) -> DataFrame:
        address = self.address
        if address.table:
            return self._session.table(address.table)
        options = address.options
        if address.format == "csv":
            options = {**_CSV_DEFAULTS, **options, **_CSV}
        path = addresses.literal_path(address.paths[0])
        return Address(address.format, (path,), None, options).read(self._session, schema)
