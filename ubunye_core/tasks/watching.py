"""Seeing pandas read and write files, for as long as a task's body runs.

Each function keeps its identity, and only its code is exchanged. A wrapper put in its place would
miss `from pandas import read_csv`, and break the pickling of a reader for another process.
"""

import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from types import FrameType, FunctionType
from typing import Any

from ubunye_core.inference.origins import WATCHED_READERS, is_standard_file, is_users_file

_WRITERS = (
    "csv",
    "json",
    "parquet",
    "feather",
    "orc",
    "excel",
    "pickle",
    "stata",
    "hdf",
    "xml",
    "html",
)


@dataclass(frozen=True)
class FileCall:
    format: str
    # None for a reader.
    frame: Any
    file: object
    # Only the arguments that differ from their defaults.
    options: dict[str, Any]


# Called before pandas does its work. What it returns is called with the result, if there is one.
Observer = Callable[[FileCall], Callable[[Any], None]]


@dataclass(frozen=True)
class _Watched:
    function: FunctionType
    signature: inspect.Signature
    format: str
    writes: bool


_lock = threading.Lock()
_observers: list[Observer] = []
_undo = ExitStack()
_inside = threading.local()


@contextmanager
def watching(observer: Observer) -> Iterator[None]:
    with _lock:
        if not _observers:
            for watched in _functions():
                _exchange(watched)
        _observers.append(observer)
    try:
        yield
    finally:
        with _lock:
            _observers.remove(observer)
            if not _observers:
                _undo.close()


@cache
def _functions() -> list[_Watched]:
    import pandas as pd

    readers = [(getattr(pd, name), format, False) for name, format in WATCHED_READERS.items()]
    writers = [(getattr(pd.DataFrame, f"to_{format}"), format, True) for format in _WRITERS]
    return [
        _Watched(function, inspect.signature(function), format, writes)
        for outer, format, writes in readers + writers
        if isinstance(function := inspect.unwrap(outer), FunctionType) and not function.__closure__
    ]


def _stand_in(*args: Any, _ubunye_original: Any, _ubunye_begin: Any, **kwargs: Any) -> Any:
    # This runs with pandas' globals, so it can use none of this module's names.
    __tracebackhide__ = True
    with _ubunye_begin(args, kwargs) as returned:
        try:
            return returned(_ubunye_original(*args, **kwargs))
        except BaseException as error:
            # Leave the traceback as it would be without this frame.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise


def _exchange(watched: _Watched) -> None:
    function = watched.function
    code, keyword_defaults = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, code.co_name, function.__defaults__)
    original.__kwdefaults__, original.__qualname__ = keyword_defaults, function.__qualname__

    hooks = {"_ubunye_original": original, "_ubunye_begin": partial(_Call, watched, os.getpid())}
    _undo.callback(setattr, function, "__kwdefaults__", keyword_defaults)
    function.__kwdefaults__ = (keyword_defaults or {}) | hooks
    _undo.callback(vars(function).pop, "__signature__", None)
    vars(function)["__signature__"] = watched.signature
    # With pandas' own file name, its warnings still point at the user's line.
    _undo.callback(setattr, function, "__code__", code)
    function.__code__ = _stand_in.__code__.replace(
        co_filename=code.co_filename, co_name=code.co_name
    )


class _Call:
    def __init__(
        self, watched: _Watched, pid: int, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        # Series.to_csv calls DataFrame.to_csv, and a forked worker has no run to report to.
        self._was_inside = getattr(_inside, "call", False)
        is_seen = not self._was_inside and pid == os.getpid() and _is_users_call(sys._getframe(2))
        call = _described(watched, args, kwargs) if is_seen else None
        self._listeners = [observer(call) for observer in list(_observers)] if call else []

    def __enter__(self) -> Callable[[Any], Any]:
        _inside.call = True
        return self._returned

    def __exit__(self, *exception: object) -> None:
        _inside.call = self._was_inside

    def _returned(self, result: Any) -> Any:
        for listener in self._listeners:
            listener(result)
        return result


def _is_users_call(frame: FrameType | None) -> bool:
    """A library's own files, such as its cache, are not the task's. `map` and threads pass."""
    while frame:
        path, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if module.startswith("concurrent."):
            break
        if not (is_standard_file(path) or module.startswith("pandas.")):
            return is_users_file(path)
        frame = frame.f_back
    return True


def _described(watched: _Watched, args: tuple[Any, ...], kwargs: dict[str, Any]) -> FileCall | None:
    try:
        given = dict(watched.signature.bind(*args, **kwargs).arguments)
    except TypeError:
        return None  # pandas is about to say so itself
    parameters = watched.signature.parameters
    frame = given.pop("self", None)
    file = given.pop(list(parameters)[watched.writes], None)
    given |= given.pop("kwargs", {})
    options = {
        name: value
        for name, value in given.items()
        if not (name in parameters and _is_same(value, parameters[name].default))
    }
    return FileCall(watched.format, frame, file, options)


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and bool(value == default)
