"""A Spark frame's rows as Parquet that Spark writes and reads. None pass through the driver."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from ubunye_core.adapters.spark.addresses import literal_path
from ubunye_core.adapters.spark.sessions import is_local
from ubunye_core.model.receipt import Dataset, SnapshotRef
from ubunye_core.model.redaction import redacted
from ubunye_core.store.snapshots.folders import bytes_under
from ubunye_core.store.snapshots.writing import (
    NotKeptError,
    SnapshotWriter,
    check_size,
    content_key,
    with_snapshot,
)

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession

TABLES_URI = "UBUNYE_TABLES_URI"

_ROWS = "rows"
# What a value is taken to need before it is written.
_CELL_BYTES = 8


def keep_copy(
    snapshots: SnapshotWriter,
    dataset: Dataset,
    rows: "DataFrame",
    rehash: "Callable[[DataFrame], Dataset]",
) -> Dataset:
    """Raises NotKeptError. `rehash` measures the rows that landed, should they be others."""
    session, base = rows.sparkSession, os.environ.get(TABLES_URI, "").rstrip("/")
    if not (base or is_local(session)):
        raise NotKeptError(f"Spark is not on this machine's disk, and {TABLES_URI} is not set")
    if redacted(base) != base:
        raise NotKeptError(f"{TABLES_URI} holds a credential, and a receipt would show it")
    check_size(size := (dataset.row_count or 0) * len(rows.columns) * _CELL_BYTES)

    def key_of(found: Dataset) -> str:
        return content_key(found.data_hash, found.hash_method, rows.dtypes, base)

    key = key_of(dataset)
    if not snapshots.has(key):
        folder = snapshots.scratch(0 if base else size)
        uri = f"{base}/{uuid4().hex}" if base else None
        location, undo = uri or _local_uri(folder), partial(remove_copy, uri) if uri else None
        # By position: Parquet takes no repeated names.
        rows.toDF(*map("c{}".format, range(len(rows.columns)))).write.parquet(location)
        check_size(bytes_under(folder))
        if dataset.hash_basis == "recomputed":
            dataset = rehash(read_copy(session, location, rows.columns))
            if not dataset.data_hash:
                raise NotKeptError("its copy could not be hashed")
        if not snapshots.has(key := key_of(dataset)):
            snapshots.stage(key, folder, {"uri": uri, "schema": rows.schema.jsonValue()}, undo)
        elif undo:
            undo()
    return with_snapshot(
        dataset,
        SnapshotRef(kind="spark", key=key, uri=snapshots.layout(key)["uri"], columns=rows.columns),
    )


def in_delta(
    location: str, is_named: bool, table_id: str, version: int, whole: bool
) -> SnapshotRef:
    """Delta has the rows, so nothing is copied."""
    uri, table = (None, location) if is_named else (location, None)
    added = not whole or None
    return SnapshotRef(
        kind="delta", uri=uri, table=table, table_id=table_id, version=version, added=added
    )


def read_copy(session: "SparkSession", location: str | Path, names: list[str]) -> "DataFrame":
    uri = _local_uri(location) if isinstance(location, Path) else location
    return session.read.parquet(literal_path(uri)).toDF(*names)


def read_copy_without_spark(folder: Path, layout: dict[str, Any]) -> "pa.Table":
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(folder / _ROWS, coerce_int96_timestamp_unit="us")
    fields = layout["schema"]["fields"]
    columns = [
        column.cast(_as_written(column.type, field["type"]))
        for column, field in zip(table.columns, fields, strict=True)
    ]
    return pa.table(columns, [field["name"] for field in fields])


def remove_copy(uri: str) -> None:
    import fsspec

    system, path = fsspec.url_to_fs(uri)
    if system.exists(path):
        system.rm(path, recursive=True)


def _local_uri(folder: Path) -> str:
    return f"file://{folder.as_posix()}/{_ROWS}"


def _as_written(kind: "pa.DataType", written: Any) -> "pa.DataType":
    """Spark's Parquet does not mark instants or intervals. `written` is its type, as JSON."""
    import pyarrow as pa

    match written:
        case "timestamp":
            return pa.timestamp("us", "UTC")
        case str() if written.startswith("interval "):
            return pa.duration("us")
        case {"type": "array"}:
            return pa.list_(_as_written(kind.value_type, written["elementType"]))
        case {"type": "map"}:
            key = _as_written(kind.key_type, written["keyType"])
            return pa.map_(key, _as_written(kind.item_type, written["valueType"]))
        case {"type": "struct"}:
            pairs = zip(kind, written["fields"], strict=True)
            return pa.struct(
                [(field.name, _as_written(field.type, w["type"])) for field, w in pairs]
            )
    return kind
