"""Putting a check before, or a context around, a library's functions."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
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
        wrap(owner, name, lambda call: context(_arguments(call)))


def first_of(arguments: Arguments, *names: str | int) -> Any:
    return next((arguments[name] for name in names if arguments.get(name) is not None), None)


def _arguments(call: Call) -> Arguments:
    parameters = call.signature.parameters.values() if call.signature else ()
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return dict([*enumerate(call.args), *zip(names, call.args, strict=False), *call.kwargs.items()])
