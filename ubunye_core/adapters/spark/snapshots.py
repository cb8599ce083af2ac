"""A Spark frame's rows as Parquet that Spark writes and reads. None pass through the driver."""

import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from ubunye_core.adapters.spark.addresses import literal_path
from ubunye_core.adapters.spark.sessions import is_local
from ubunye_core.model.limits import TABLES_URI
from ubunye_core.model.locations import file_url
from ubunye_core.model.receipt import Dataset, SnapshotRef
from ubunye_core.model.redaction import redacted
from ubunye_core.plugins.values import NotKeptError
from ubunye_core.runtime.datasets import measured
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.store.snapshots.folders import bytes_under
from ubunye_core.store.snapshots.writing import check_size, content_key, remove_copy

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


ROWS_FOLDER = "rows"
# The estimated size of a value before it is written.
_CELL_BYTES = 8


def keep_copy(
    recorder: Recorder, dataset: Dataset, rows: "DataFrame", files: Sequence[str]
) -> Dataset:
    """Copy the rows, or the Parquet `files` that hold them. Raises NotKeptError.

    A frame that is recomputed gets the copy's hashes.
    """
    snapshots = recorder.snapshots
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
        # Arrow, which reads the copy where there is no Spark, has columns such as `__filename`.
        if files and not uri and not any(name.startswith("__") for name in rows.columns):
            _copy_files(files, folder / ROWS_FOLDER)
        else:
            # By position: Parquet takes no repeated names.
            rows.toDF(*map("c{}".format, range(len(rows.columns)))).write.parquet(location)
        check_size(bytes_under(folder))
        if dataset.hash_basis == "recomputed":
            copy = read_copy(session, location, rows.columns)
            dataset = measured(dataset, copy, recorder.spec.method, "written")
            if dataset.hash_basis != "written" or not dataset.data_hash:
                raise NotKeptError("its copy could not be hashed")
        if not snapshots.has(key := key_of(dataset)):
            snapshots.stage(key, folder, {"uri": uri, "schema": rows.schema.jsonValue()}, undo)
        elif undo:
            undo()
    uri = snapshots.layout(key)["uri"]
    return dataset.replace(kept=SnapshotRef(kind="spark", key=key, uri=uri, columns=rows.columns))


def in_delta(where: str, is_named: bool, table_id: str, version: int, whole: bool) -> SnapshotRef:
    """Return a reference to rows that Delta holds, so that nothing is copied."""
    uri, table = (None, where) if is_named else (where, None)
    added = not whole or None
    return SnapshotRef(
        kind="delta", uri=uri, table=table, table_id=table_id, version=version, added=added
    )


def read_copy(session: "SparkSession", location: str | Path, names: list[str]) -> "DataFrame":
    uri = _local_uri(location) if isinstance(location, Path) else location
    return session.read.parquet(literal_path(uri)).toDF(*names)


def _copy_files(files: Sequence[str], folder: Path) -> None:
    check_size(sum(map(os.path.getsize, files)))
    folder.mkdir()
    for path in files:
        shutil.copyfile(path, folder / os.path.basename(path))


def _local_uri(folder: Path) -> str:
    return file_url(folder / ROWS_FOLDER)
