"""Checking the native calls that the integrations declare, which raise no audit event.

The sandbox refuses their writes to files too, but only this can tell a bucket's read from a write.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from ubunye_core.runtime.patching import Call, find_members, wrap
from ubunye_core.runtime.stand_ins import redirect, server_in

from .bounds import Bounds
from .calls import Arguments, arguments_of, before, first_of
from .diverting import divert
from .spark import SPARK_CHECKS, check_source, mode_of, note_option
from .stale import as_text, check_object, check_read, looked_at

# What libraries call the argument that says where to read, and where to write.
_SOURCES = ("source", "input_file", "table_uri", "database", "path", "paths")
_TARGETS = (
    *("where", "base_dir", "dest", "output_file", "file", "path", "target", "table_or_uri"),
    *("table_uri", "uri", "fname", "filename", "f", "fp", "name"),
)
# Opening a file with one of these may change it. netCDF and HDF5 use the same letters.
WRITING_MODE = re.compile("[wax+]")

_in_eager_read: ContextVar[bool] = ContextVar("ubunye_in_eager_read", default=False)


def patch_declared(module: Any, bounds: Bounds) -> None:
    for access, owner, pattern, is_recorded in bounds.settings.native_calls.get(
        module.__name__, ()
    ):
        if access == "read" or bounds.settings.refuses_writes:
            target, names = find_members(module, owner, pattern)
            key = f"{module.__name__.partition('.')[0]}.{owner.partition(':')[2]}"
            for name in names:
                own = _OWN_CHECKS.get(f"{key}.{name}") or _OWN_CHECKS.get(key, check_target)
                before(target, [name], partial(_BY_ACCESS.get(access, own), bounds))
                # The later patch runs first, so the check sees a stand-in.
                if not bounds.settings.refuses_writes:
                    continue
                if access == "read":
                    wrap(target, name, partial(_reading, bounds, key, name))
                elif access == "open" or (access == "write" and is_recorded):
                    wrap(target, name, partial(_writing, bounds, access))


def _writing(bounds: Bounds, access: str, call: Call) -> AbstractContextManager[None]:
    arguments = arguments_of(call)
    file = first_of(arguments, *_TARGETS, "sink", "store", "file_name")
    if file is None:  # the arguments have no names
        file = next((value for value in call.args[:2] if as_text(value)), None)
    mode, spark_mode = str(arguments.get("mode") or ""), mode_of(arguments)
    if not is_local(arguments.get("filesystem")) or spark_mode == "ignore":
        stand_in = None
    elif access == "open" and not WRITING_MODE.search(mode):
        stand_in = looked_at(bounds, file)
    else:
        keeps = not spark_mode and bool(re.search("^[ax]|[+]", mode) or arguments.get("append"))
        how = spark_mode or server_in(arguments.get("storage_options"))
        stand_in = divert(bounds, file, keeps, how)
    if stand_in:
        redirect(call.args, call.kwargs, file, stand_in)
    return nullcontext()


@contextmanager
def _reading(bounds: Bounds, key: str, name: str, call: Call) -> Iterator[None]:
    arguments = arguments_of(call)
    is_eager = _in_eager_read.get() or name.startswith(("read", "load_"))
    for given in _sources(arguments):
        is_list = isinstance(given, list | tuple)
        files = list(given) if is_list else [given]
        if not is_local(arguments.get("filesystem")):
            for path in filter(None, map(as_text, files)):
                check_object(bounds, path)
            continue
        found = [looked_at(bounds, file) or file for file in files]
        for file in found:
            check_read(bounds, file, is_lazy=not is_eager)
        if any(new is not old for new, old in zip(found, files, strict=True)):
            redirect(call.args, call.kwargs, given, found if is_list else found[0])
    if key.startswith("pyspark.") and (name in ("table", "jdbc") or not _sources(arguments)):
        check_source(bounds, arguments, is_table=name == "table")
    token = _in_eager_read.set(is_eager)
    try:
        yield
    finally:
        _in_eager_read.reset(token)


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


def _sources(arguments: Arguments) -> list[Any]:
    """Return the arguments that may say where to read. Each may be a list."""
    if (named := first_of(arguments, *_SOURCES)) is not None:
        return [named]
    # As in Spark's `parquet(*paths)`, whose arguments have no names.
    given = (value for at, value in arguments.items() if isinstance(at, int))
    return [value for value in given if as_text(value)]


def _note_read(bounds: Bounds, arguments: Arguments) -> None:
    for given in _sources(arguments):
        for source in given if isinstance(given, list | tuple) else [given]:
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
