"""Writing a declared target with Spark, from rows that are already computed."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from pyspark.sql import DataFrame, SparkSession

from ubunye_core.adapters.spark import addresses, declared, delta
from ubunye_core.adapters.spark.addresses import Address, location_of
from ubunye_core.adapters.spark.meter import SparkMeter
from ubunye_core.adapters.spark.sessions import is_local
from ubunye_core.adapters.spark.snapshots import in_delta
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL, file_url
from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.sources.files import locations
from ubunye_core.sources.files.locations import FileLocation
from ubunye_core.sources.files.writing import Target
from ubunye_core.sources.opening import Writer
from ubunye_core.sources.tables import DeclaredLocation, TableLocation
from ubunye_core.sources.versions import delta_version, no_version

_T = TypeVar("_T")

# The types that a format cannot hold. For any other format, that is only `void`.
_UNSUPPORTED = {"csv": ("array", "map", "struct", "binary", "void", "variant"), "json": ()}
# Spark's default stops at milliseconds.
_WHOLE_TIMES = {
    "timestampformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampntzformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


class SparkTarget(Writer):
    """A target that Spark writes. `local` is the same location on this machine's disk."""

    def __init__(
        self, at: DeclaredLocation, local: Target | None, session: SparkSession, meter: SparkMeter
    ) -> None:
        self.location, self._session, self._meter = at, session, meter
        self._address, self._exists = self._job(self._find)
        self.format = self._address.format or "table"
        is_file = isinstance(self.location, FileLocation) and not URL.match(self.location.path)
        self._staged = local if is_file and is_local(session) else None
        self._rows: DataFrame | None = None
        self._version = no_version("Spark wrote it")
        # It is set once a Delta table is written.
        self._table_id = ""

    def skipped(self) -> bool:
        return self.location.mode == "ignore" and self._exists

    def stage(self, frame: DataFrame) -> None:
        self._rows = frame
        if self._staged:
            self._staged.stage_folder(
                lambda folder: self._job(partial(self._save, file_url(folder), "error"))
            )
        else:
            self._job(self._check)

    def commit(self) -> None:
        if self._staged:
            self._staged.commit()
            self._version = self._staged.version()
        else:
            self._job(self._write)

    def discard(self) -> None:
        self._rows = None
        if self._staged:
            self._staged.discard()

    def annotated(self, dataset: Dataset, was_written: bool) -> Dataset:
        """Return the dataset with its table's full name, and any Delta version as its snapshot."""
        if was_written and (version := self._version.version) is not None:
            is_named, whole = not self.location.path, self.location.mode != "append" or version == 0
            snapshot = in_delta(dataset.location, is_named, self._table_id, version, whole)
            dataset = dataset.replace(kept=snapshot)
        return dataset.replace(catalog=location_of(self._address, "").catalog)

    def version(self) -> SourceVersion:
        return self._version

    def _job(self, work: Callable[[], _T]) -> _T:
        with declared.spark_explained("write", self.location.shown):
            return self._meter.run(f"write {self.location.shown}", self._session, work)

    def _find(self) -> tuple[Address, bool]:
        self.location = at = declared.as_delta_if_it_is(self._session, self.location)
        if isinstance(at, TableLocation):
            address = addresses.resolved(self._session, declared.table_address(at))
        else:
            format = at.format or locations.format_of(at.path) or "parquet"
            address = declared.file_address(at, format)
            if not at.as_engine and address.format != "parquet":
                address = address.with_options(**_WHOLE_TIMES)
        can_exist = bool(address.table or address.paths)
        return address, can_exist and addresses.exists(self._session, address)

    def _check(self) -> None:
        """Raise for whatever would stop the write, because Spark empties a folder first."""
        assert self._rows is not None
        shown = self.location.shown
        if self._exists:
            locations.refuse_existing(shown, self.location.mode)
        if not isinstance(self.location, FileLocation):
            return
        pattern = addresses.literal_path(self.location.path)
        files = addresses.files_under(self._session, pattern) if self._exists else []
        if not all(uri.rpartition("/")[2].startswith("part-") for uri in files):
            raise UbunyeError(
                f"{shown} holds something other than a previous output, so it was left alone. "
                "Choose another folder."
            )
        locations.refuse_duplicate_columns(shown, self._rows.columns)
        for name, kind in self._rows.dtypes:
            if kind.startswith(_UNSUPPORTED.get(self.format, ("void",))):
                problem = f"{self.format} cannot hold column {name}"
                raise UbunyeError(f"Cannot write {shown}: {problem}. Cast it.")

    def _write(self) -> None:
        address, is_delta = self._address, self.format == "delta"
        before = delta.latest_version(self._session, address) if is_delta and self._exists else -1
        self._save(next(iter(address.paths), None), self.location.mode)
        if is_delta:
            self._table_id = delta.table_id(self._session, address)
            version = delta.version_after_write(self._session, address, before)
            raced = no_version(delta.CONCURRENT_WRITE)
            self._version = raced if version is None else delta_version(version)

    def _save(self, path: str | None, mode: str) -> None:
        assert self._rows is not None
        writer = self._rows.write.format(self.format).mode(mode).options(**self._address.options)
        if partitions := self._partitions():
            writer = writer.partitionBy(*partitions)
        if self._address.table:
            writer.saveAsTable(self._address.table)
        else:
            writer.save(path)

    def _partitions(self) -> list[str]:
        if isinstance(self.location, TableLocation) and self.location.partition_by:
            return list(self.location.partition_by)
        if not (self._exists and self._address.table):
            return []
        # Otherwise overwriting a table would drop them.
        columns = self._session.catalog.listColumns(self._address.table)
        return [column.name for column in columns if column.isPartition]
