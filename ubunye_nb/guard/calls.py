"""Putting a check before a library's functions."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

# Given the call's arguments by name.
Check = Callable[[dict[str, Any]], None]


def before(owner: Any, names: Iterable[str], check: Check) -> None:
    """Those that this version of the library does not have are passed over."""
    for name in names:
        if function := getattr(owner, name, None):
            setattr(owner, name, _checked(function, check))


def first_of(arguments: dict[str, Any], *names: str) -> Any:
    return next((arguments[name] for name in names if arguments.get(name) is not None), None)


def _checked(function: Any, check: Check) -> Any:
    parameters = inspect.signature(function).parameters.values()
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        check(dict(zip(positional, args, strict=False)) | kwargs)
        return function(*args, **kwargs)

    return checked
