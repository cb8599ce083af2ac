"""Hearing of each call that the user's code makes to a library's function.

The function keeps its identity, and only its code is exchanged. A wrapper put in its place would
miss `from pandas import read_csv`, and break the pickling of a reader for another process.
"""

import inspect
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from types import FrameType, FunctionType
from typing import Any

from ubunye_core.inference.origins import is_standard_file, is_users_file

# Called with a call's result, if it has one.
Listener = Callable[[Any], None]

# Between the user's line and a watched function, these only pass the call on.
_PASSING = ("pandas.", "pyspark.instrumentation_utils", "pyspark.errors.utils", "pyspark.sql.utils")

_inside = threading.local()


@dataclass(frozen=True)
class Watched:
    function: FunctionType
    signature: inspect.Signature
    # "pandas", or the name of a Spark class.
    owner: str
    name: str

    @classmethod
    def all(cls, owner: str, named: dict[str, Any]) -> list["Watched"]:
        unwrapped = {name: inspect.unwrap(outer) for name, outer in named.items()}
        return [
            cls(function, inspect.signature(function), owner, name)
            for name, function in unwrapped.items()
            if isinstance(function, FunctionType) and not function.__closure__
        ]


@dataclass(frozen=True)
class Call:
    watched: Watched
    # None for a plain function.
    receiver: Any
    # By name, and only those that differ from their defaults.
    arguments: dict[str, Any]
    # As they will be passed. An observer may put another receiver first.
    args: list[Any]
    kwargs: dict[str, Any]

    def on(self, receiver: Any) -> Any:
        """Make the same call of a method on `receiver`."""
        return getattr(receiver, self.watched.name)(*self.args[1:], **self.kwargs)


def _stand_in(*args: Any, _ubunye_original: Any, _ubunye_begin: Any, **kwargs: Any) -> Any:
    # This runs with the library's globals, so it can use none of this module's names.
    __tracebackhide__ = True
    with _ubunye_begin(args, kwargs) as running:
        try:
            return running.returned(_ubunye_original(*running.args, **kwargs))
        except BaseException as error:
            # Leave the traceback as it would be without this frame.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise


def exchange(watched: Watched, notify: Callable[[Call], list[Listener]], undo: ExitStack) -> None:
    function = watched.function
    code, keyword_defaults = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, code.co_name, function.__defaults__)
    original.__kwdefaults__, original.__qualname__ = keyword_defaults, function.__qualname__

    begin = partial(_Running, watched, notify, os.getpid())
    hooks = {"_ubunye_original": original, "_ubunye_begin": begin}
    undo.callback(setattr, function, "__kwdefaults__", keyword_defaults)
    function.__kwdefaults__ = (keyword_defaults or {}) | hooks
    undo.callback(vars(function).pop, "__signature__", None)
    vars(function)["__signature__"] = watched.signature
    # With the library's own file name, its warnings still point at the user's line.
    undo.callback(setattr, function, "__code__", code)
    function.__code__ = _stand_in.__code__.replace(
        co_filename=code.co_filename, co_name=code.co_name
    )


class _Running:
    def __init__(
        self,
        watched: Watched,
        notify: Callable[[Call], list[Listener]],
        pid: int,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self.args = list(args)
        # Series.to_csv calls DataFrame.to_csv, and a forked worker has no run to report to.
        self._was_inside = getattr(_inside, "call", False)
        is_seen = not self._was_inside and pid == os.getpid() and _is_users_call(sys._getframe(2))
        call = _described(watched, self.args, kwargs) if is_seen else None
        self._listeners = notify(call) if call else []

    def __enter__(self) -> "_Running":
        _inside.call = True
        return self

    def __exit__(self, *exception: object) -> None:
        _inside.call = self._was_inside

    def returned(self, result: Any) -> Any:
        for listener in self._listeners:
            listener(result)
        return result


def _is_users_call(frame: FrameType | None) -> bool:
    """A library's own files, such as its cache, are not the task's. `map` and threads pass."""
    while frame:
        path, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if module.startswith("concurrent."):
            break
        if not (is_standard_file(path) or module.startswith(_PASSING)):
            return is_users_file(path)
        frame = frame.f_back
    return True


def _described(watched: Watched, args: list[Any], kwargs: dict[str, Any]) -> Call | None:
    try:
        given = dict(watched.signature.bind(*args, **kwargs).arguments)
    except TypeError:
        return None  # the library is about to say so itself
    parameters = watched.signature.parameters
    receiver = given.pop("self", None)
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= given.pop(name, {})
    arguments = {
        name: value
        for name, value in given.items()
        if not (name in parameters and _is_same(value, parameters[name].default))
    }
    return Call(watched, receiver, arguments, args, kwargs)


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and bool(value == default)
