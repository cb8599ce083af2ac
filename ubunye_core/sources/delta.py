"""Delta tables as pandas sources and targets, with no Java."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa

from ubunye_core.model.errors import UbunyeError, listed, needs
from ubunye_core.model.locations import URL, is_delta_folder
from ubunye_core.model.receipt import SourceVersion, parse_time
from ubunye_core.plugins.registry import fingerprint, table_adapter
from ubunye_core.sources.files.conversion import to_pandas
from ubunye_core.sources.files.locations import refuse_duplicate_columns, refuse_existing
from ubunye_core.sources.files.storage import explained
from ubunye_core.sources.opening import Writer
from ubunye_core.sources.tables import TableLocation
from ubunye_core.sources.versions import delta_version

SCHEMA_ADVICE = "Change the frame, or set the option overwriteSchema or mergeSchema to true"


class DeltaSource:
    """Reads the version that was current when it was opened. Every step raises UbunyeError."""

    format = "delta"

    def __init__(self, at: TableLocation) -> None:
        self._at = at
        with _delta("read", at) as deltalake:
            if (table := _open(deltalake, at)) is None:
                raise _cannot("read", at, "it is not a Delta table. Check the path")
            newest, options = table.version(), at.options
            try:
                if "versionasof" in options:
                    table.load_as_version(int(options["versionasof"]))
                elif "timestampasof" in options:
                    _load_as_of(table, options["timestampasof"])
            except (deltalake.exceptions.DeltaError, ValueError, OverflowError):
                problem = f"it has no such version. Its newest is {newest}"
                raise _cannot("read", at, problem) from None
        self._table = table

    def version(self) -> SourceVersion:
        chosen = bool(self._at.options.keys() & {"versionasof", "timestampasof"})
        return delta_version(self._table.version(), chosen)

    def read(self) -> pd.DataFrame:
        with _delta("read", self._at):
            rows = pa.table(self._table.scan()).cast(pa.schema(self._table.schema().to_arrow()))
            return to_pandas(rows, dates_as_objects=True)


class DeltaTarget(Writer):
    """Writes a frame to a Delta table. Every step raises UbunyeError."""

    format = "delta"

    def __init__(self, at: TableLocation) -> None:
        self.location: TableLocation = at
        with _delta("write", at) as deltalake:
            self._table = _open(deltalake, at)
        self._rows: Any = None
        modes = (m for m in ("overwrite", "merge") if at.options.get(f"{m}schema") == "true")
        self._schema_mode = next(modes, None)

    def skipped(self) -> bool:
        return self.location.mode == "ignore" and self._table is not None

    def stage(self, frame: object) -> None:
        shown = self.location.shown
        if self._table:
            refuse_existing(shown, self.location.mode)
        flat = table_adapter(frame).to_pandas(frame)
        names = list(flat.columns)
        refuse_duplicate_columns(shown, names)
        stored = {}
        if self._table and self._schema_mode != "overwrite":
            stored = {f.name: f.type for f in pa.schema(self._table.schema().to_arrow())}
            if not self._schema_mode and (unmatched := sorted(stored.keys() ^ set(names))):
                problem = f"its columns differ in {listed(unmatched)}"
                raise _cannot("write", self.location, f"{problem}. {SCHEMA_ADVICE}")
        self._rows = pa.table({name: self._column(flat[name], stored.get(name)) for name in names})

    def commit(self) -> None:
        at = self.location
        with _delta("write", at) as deltalake:
            deltalake.write_deltalake(
                self._table or at.path,
                self._rows,
                mode="overwrite" if at.mode == "overwrite" else "append",
                schema_mode=self._schema_mode,
                partition_by=list(at.partition_by) or None,
            )
            self._table = self._table or _open(deltalake, at)

    def discard(self) -> None:
        self._rows = None

    def version(self) -> SourceVersion:
        return delta_version(self._table.version())

    def _column(self, values: "pd.Series[Any]", stored: pa.DataType | None) -> pa.Array:
        """Return the column in Delta's type. Refuse one that Delta would silently round."""
        try:
            array = pa.array(values)
            column = array.cast(stored or _delta_type(array.type))
            if column.type == array.type or _digest(column) == _digest(array):
                return column
        except (pa.ArrowException, ValueError, TypeError, OverflowError):
            pass
        advice = SCHEMA_ADVICE if stored else "Convert it, or round its times to microseconds"
        problem = f"it cannot hold the values of column {values.name}"
        raise _cannot("write", self.location, f"{problem}. {advice}")


def _cannot(verb: str, at: TableLocation, why: str) -> UbunyeError:
    return UbunyeError(f"Cannot {verb} {at.shown}: {why}.")


def check_delta_target(at: TableLocation) -> None:
    """Refuse a folder that holds something else, which VACUUM would delete."""
    path = at.path or ""
    is_taken = os.listdir(path) if os.path.isdir(path) else os.path.exists(path)
    if is_taken and not is_delta_folder(path):
        raise UbunyeError(
            f"{at.shown} holds something other than a Delta table. Choose another folder."
        )


def _delta_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _delta_type(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_unsigned_integer(kind):
        return pa.int64()
    if pa.types.is_time(kind) or isinstance(kind, pa.DurationType | pa.BaseExtensionType):
        raise TypeError
    return pa.string() if pa.types.is_null(kind) else kind


def _digest(column: pa.Array) -> str | None:
    return fingerprint(pa.table({"values": column})).data_hash


def _load_as_of(table: Any, text: str) -> None:
    moment = parse_time(text)
    # Asked for a time before the oldest version that survives, deltalake would give that version.
    if min(commit["timestamp"] for commit in table.history()) > moment.timestamp() * 1000:
        raise ValueError
    table.load_as_version(moment)


def _open(deltalake: Any, at: TableLocation) -> Any:
    assert at.path
    path = os.path.expanduser(at.path)
    if is_delta_folder(path) or (URL.match(path) and deltalake.DeltaTable.is_deltatable(path)):
        return deltalake.DeltaTable(path)
    return None


@contextmanager
def _delta(verb: str, at: TableLocation) -> Iterator[Any]:
    if at.path is None:
        raise UbunyeError(
            f"Only Spark can {verb} {at.shown}. Use a Spark frame, and leave --backend out."
        )
    with explained(verb, at.shown):
        yield needs("deltalake", "Delta with pandas", "delta")
