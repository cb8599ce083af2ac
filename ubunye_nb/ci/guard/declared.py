"""Checking the native calls that the integrations declare, which raise no audit event.

The sandbox refuses their writes to files too, but only this can tell a bucket's read from a write.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ubunye_core.runtime.patching import find_members

from .bounds import Bounds
from .calls import Arguments, before, first_of
from .spark import SPARK_CHECKS, note_option

# What libraries call the argument that says where to read, and where to write.
_SOURCES = ("source", "input_file", "table_uri", "database", "path", "paths")
_TARGETS = (
    *("where", "base_dir", "dest", "output_file", "file", "path", "target", "table_or_uri"),
    *("table_uri", "uri", "fname", "filename", "f", "fp", "name"),
)
# Opening a file with one of these may change it. netCDF and HDF5 use the same letters.
WRITING_MODE = re.compile("[wax+]")


def patch_declared(module: Any, bounds: Bounds) -> None:
    for access, owner, pattern in bounds.settings.native_calls.get(module.__name__, ()):
        if access == "read" or bounds.settings.refuses_writes:
            target, names = find_members(module, owner, pattern)
            key = f"{module.__name__.partition('.')[0]}.{owner.partition(':')[2]}"
            for name in names:
                own = _OWN_CHECKS.get(f"{key}.{name}") or _OWN_CHECKS.get(key, check_target)
                before(target, [name], partial(_BY_ACCESS.get(access, own), bounds))


def is_local(system: Any) -> bool:
    while inner := getattr(system, "base_fs", None):
        system = inner
    kind = getattr(system, "type_name", None) or getattr(system, "protocol", "file")
    return bool(re.search("file|local|memory|mock", str(kind)))


def check_target(bounds: Bounds, arguments: Arguments) -> None:
    target = first_of(arguments, *_TARGETS, 0)
    if isinstance(target, str) and not is_local(arguments.get("filesystem")):
        bounds.refuse(target)
    # It may be a Delta table, an object that works on one, or Polars' partitioned target.
    target = getattr(getattr(target, "table", target), "table_uri", target)
    bounds.check(getattr(getattr(target, "_pl_partition_by", None), "base_path", target))


def _check_opened(bounds: Bounds, arguments: Arguments) -> None:
    if WRITING_MODE.search(str(arguments.get("mode", ""))):
        check_target(bounds, arguments)


def _check_receiver(bounds: Bounds, arguments: Arguments) -> None:
    check_target(bounds, {0: arguments[0]})


def _check_file_name(bounds: Bounds, arguments: Arguments) -> None:
    bounds.check(first_of(arguments, "file_name", "filename", 1))


def _note_read(bounds: Bounds, arguments: Arguments) -> None:
    sources = first_of(arguments, *_SOURCES)
    if sources is None:  # as in Spark's `parquet(*paths)`, whose arguments have no names
        sources = [value for at, value in arguments.items() if isinstance(at, int) and at]
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        bounds.note_read(source)


_Check = Callable[[Bounds, Arguments], None]
_BY_ACCESS: dict[str, _Check] = {
    "read": _note_read,
    "open": _check_opened,
    "configure": note_option,
}
# For writes whose target is not among `_TARGETS`, by `library.Class` or `library.Class.method`.
_OWN_CHECKS: dict[str, _Check] = {
    **SPARK_CHECKS,
    **dict.fromkeys(("deltalake.TableOptimizer", "deltalake.TableAlterer"), _check_receiver),
    **dict.fromkeys(("duckdb.", "duckdb.DuckDBPyRelation"), _check_file_name),
}
