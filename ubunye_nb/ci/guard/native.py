"""Libraries that write files and buckets from native code, where Python's audit events see nothing.

The sandbox refuses their writes to files too, but only this can tell a bucket's read from a write.
"""

import re
from functools import partial
from typing import Any

from .bounds import Bounds
from .calls import Arguments, before, first_of, replace
from .imports import Patch

_PLACES = (
    *("where", "base_dir", "dest", "output_file", "file", "path", "target", "table_or_uri"),
    *("table_uri", "uri", "fname", "filename", "f", "fp", "name"),
)
_DELTA_WRITES = (
    *("create", "merge", "update", "delete", "restore", "vacuum", "repair", "generate"),
    *("cleanup_metadata", "create_checkpoint", "compact_logs", "create_write_transaction"),
)
_ARROW_WRITES = ("create_dir", "delete_dir", "delete_dir_contents", "delete_file")
_ARROW_STREAMS = ("open_output_stream", "open_append_stream")
# Opening a file with one of these may change it. netCDF and HDF5 use the same letters.
_WRITING_MODE = re.compile("[wax+]")


def _is_local(system: Any) -> bool:
    while inner := getattr(system, "base_fs", None):
        system = inner
    kind = getattr(system, "type_name", None) or getattr(system, "protocol", "file")
    return bool(re.search("file|local|memory|mock", str(kind)))


def _check_place(bounds: Bounds, arguments: Arguments) -> None:
    place = first_of(arguments, *_PLACES, 0)
    if isinstance(place, str) and not _is_local(arguments.get("filesystem")):
        bounds.refuse(place)
    # A Delta table, or something that works on one; or Polars' partitioned target.
    place = getattr(getattr(place, "table", place), "table_uri", place)
    bounds.check(getattr(getattr(place, "_pl_partition_by", None), "base_path", place))


def _writers(*names: str, of: str | None = None) -> Patch:
    def patch(module: Any, bounds: Bounds) -> None:
        before(getattr(module, of) if of else module, names, partial(_check_place, bounds))

    return patch


def _openers(*names: str, of: str | None = None) -> Patch:
    """For functions that take a path and a mode."""

    def patch(module: Any, bounds: Bounds) -> None:
        def check(arguments: Arguments) -> None:
            if _WRITING_MODE.search(str(arguments.get("mode", ""))):
                _check_place(bounds, arguments)

        before(getattr(module, of) if of else module, names, check)

    return patch


def _polars(module: Any, bounds: Bounds) -> None:
    for frame in (module.DataFrame, module.LazyFrame):
        writers = [name for name in vars(frame) if name.startswith(("write_", "sink_"))]
        before(frame, writers, partial(_check_place, bounds))


def _delta_tables(module: Any, bounds: Bounds) -> None:
    check = partial(_check_place, bounds)
    before(module.DeltaTable, _DELTA_WRITES, check)
    for helper in (module.TableOptimizer, module.TableAlterer):
        names = [name for name in vars(helper) if name == "__call__" or name[0] != "_"]
        before(helper, names, lambda arguments: check({0: arguments[0]}))


def _arrow_file_systems(module: Any, bounds: Bounds) -> None:
    def check(arguments: Arguments) -> None:
        system, place = arguments[0], str(first_of(arguments, "dest", 2, "path", 1))
        # One made from fsspec sends its requests through Python.
        if system.type_name.startswith("py::"):
            return
        if not _is_local(system):
            bounds.refuse(place)
        bounds.check(getattr(system, "base_path", "") + place)

    def check_first(arguments: Arguments) -> None:
        check({0: arguments[0], 1: first_of(arguments, "path", "src", 1)})

    before(module.FileSystem, [*_ARROW_WRITES, *_ARROW_STREAMS, "move"], check_first)
    before(module.FileSystem, ["copy_file", "move"], check)


def _arrow_copies(module: Any, bounds: Bounds) -> None:
    def check(arguments: Arguments) -> None:
        system = arguments.get("destination_filesystem")
        _check_place(bounds, {"path": arguments["destination"], "filesystem": system})

    before(module, ["copy_files"], check)


def _arrow_files(module: Any, bounds: Bounds) -> None:
    """The constructors of native classes cannot be patched, so subclasses take their names."""
    before(module, ["output_stream", "create_memory_map"], partial(_check_place, bounds))
    if bounds.settings.is_sandboxed:
        return

    class OSFile(module.OSFile):  # type: ignore[misc]
        def __new__(cls, path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            if _WRITING_MODE.search(mode):
                bounds.check(path)
            return super().__new__(cls, path, mode, *args, **kwargs)

    replace(module, "OSFile", OSFile)
    for writer in (module.RecordBatchFileWriter, module.RecordBatchStreamWriter):
        before(writer, ["__init__"], lambda arguments: bounds.check(arguments["sink"]))


NATIVE_PATCHES: dict[str, Patch] = {
    "pyarrow": _arrow_files,
    "pyarrow._fs": _arrow_file_systems,
    "pyarrow.fs": _arrow_copies,
    "pyarrow.parquet.core": _writers("__init__", of="ParquetWriter"),
    "pyarrow.dataset": _writers("write_dataset"),
    "pyarrow.feather": _writers("write_feather"),
    "pyarrow.csv": _writers("write_csv"),
    "pyarrow.orc": _writers("write_table"),
    "deltalake.writer.writer": _writers("write_deltalake"),
    "deltalake.writer.convert_to": _writers("convert_to_deltalake"),
    "deltalake.table": _delta_tables,
    "polars": _polars,
    "torch.serialization": _writers("save"),
    "xgboost.core": _writers("save_model", of="Booster"),
    "lightgbm.basic": _writers("save_model", of="Booster"),
    "pyogrio.raw": _writers("write", "write_arrow"),
    "cv2": _writers("imwrite"),
    "h5py._hl.files": _openers("__init__", of="File"),
    "tables.file": _openers("open_file"),
    "rasterio": _openers("open"),
}
