"""Checking calls to a library's functions, and finding which modules a call came through."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from traceback import walk_stack
from types import FrameType
from typing import Any

from ubunye_core.runtime.patching import Call, wrap

# A call's arguments by position, and also by name where the function has a signature.
Arguments = dict[str | int, Any]
Context = Callable[[Arguments], AbstractContextManager[object]]


def before(owner: Any, names: Iterable[str], check: Callable[[Arguments], object]) -> None:
    around(owner, names, lambda arguments: nullcontext(check(arguments)))


def around(owner: Any, names: Iterable[str], context: Context) -> None:
    """Wrap each function. One that this version of the library does not have is skipped."""
    for name in names:
        wrap(owner, name, lambda call: context(arguments_of(call)))


def first_of(arguments: Arguments, *names: str | int) -> Any:
    return next((arguments[name] for name in names if arguments.get(name) is not None), None)


def arguments_of(call: Call) -> Arguments:
    parameters = call.signature.parameters.values() if call.signature else ()
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return dict([*enumerate(call.args), *zip(names, call.args, strict=False), *call.kwargs.items()])


def _calling_modules() -> Iterator[str]:
    """Yield the calling modules, innermost first, up to the notebook's and without the guard's."""
    frame: FrameType | None = sys._getframe()
    while frame and (name := str(frame.f_globals.get("__name__"))) != "__main__":
        if not name.startswith(f"{__package__}."):
            # A library may carry its own copy of another.
            yield name.rpartition("_vendor.")[2].rpartition(".vendored.")[2]
        frame = frame.f_back


def is_within(module: str, packages: Iterable[str]) -> bool:
    """Return whether the module is in one of these packages or modules, such as `http.client`."""
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def is_called_from(packages: Iterable[str]) -> bool:
    packages = tuple(packages)
    return any(is_within(module, packages) for module in _calling_modules())


def is_socket_pair() -> bool:
    """Return whether Python is joining two sockets of its own, as each event loop does.

    Windows has no call for that, so one connects to the other.
    """
    frames = (frame for frame, _ in walk_stack(sys._getframe()))
    names = (f.f_code.co_name for f in frames if f.f_globals.get("__name__") == "socket")
    return any(name.endswith("socketpair") for name in names)


def nearest_caller(ignored: Iterable[str]) -> str | None:
    """Return the innermost calling module outside these, or None for the notebook's code."""
    return next((module for module in _calling_modules() if not is_within(module, ignored)), None)
