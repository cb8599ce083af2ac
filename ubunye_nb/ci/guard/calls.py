"""Putting a check before, or around, a library's functions."""

import gc
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import wraps
from typing import Any

# A call's arguments by position, and also by name where the function has a signature.
Arguments = dict[str | int, Any]
Check = Callable[[Arguments], None]
Context = Callable[[Arguments], AbstractContextManager[object]]


def before(owner: Any, names: Iterable[str], check: Check) -> None:
    @contextmanager
    def checked(arguments: Arguments) -> Iterator[None]:
        check(arguments)
        yield

    around(owner, names, checked)


def around(owner: Any, names: Iterable[str], context: Context) -> None:
    """Those that this version of the library does not have are passed over."""
    for name in names:
        member = inspect.getattr_static(owner, name, None)
        if isinstance(member, classmethod | staticmethod):
            replace(owner, name, type(member)(_within(member.__func__, context)))
        elif member is not None and callable(function := getattr(owner, name)):
            replace(owner, name, _within(function, context))


def replace(owner: Any, name: str, value: object) -> None:
    try:
        setattr(owner, name, value)
    except TypeError:
        # A class from C or Cython. Its dictionary can be changed, if Python is then told.
        import ctypes

        gc.get_referents(vars(owner))[0][name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def first_of(arguments: Arguments, *names: str | int) -> Any:
    return next((arguments[name] for name in names if arguments.get(name) is not None), None)


def _within(function: Any, context: Context) -> Any:
    positional: list[str] = []
    with suppress(ValueError, TypeError):  # native code need not have a signature
        parameters = inspect.signature(function).parameters.values()
        positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]

    def entered(args: tuple[Any, ...], kwargs: dict[str, Any]) -> AbstractContextManager[object]:
        return context(
            dict([*enumerate(args), *zip(positional, args, strict=False), *kwargs.items()])
        )

    @wraps(function)
    def plain(*args: Any, **kwargs: Any) -> Any:
        with entered(args, kwargs):
            return function(*args, **kwargs)

    @wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with entered(args, kwargs):
            return await function(*args, **kwargs)

    return awaited if inspect.iscoroutinefunction(function) else plain
