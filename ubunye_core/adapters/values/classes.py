"""Asking a class about itself. An instance is never asked, as that can run code."""

from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from typing import Any, TypeVar

from ubunye_core.inference.origins import is_users_module

_T = TypeVar("_T")


def by_class(ask: Callable[[type], _T]) -> Callable[[type], _T]:
    """Remember the answer for each class."""
    cached = lru_cache(maxsize=2048)(ask)
    # A metaclass that defines `==` makes its classes unhashable.
    return lambda cls: ask(cls) if type(cls).__hash__ is None else cached(cls)


def public_name(module: object, name: str) -> str:
    """Return a qualified name without the private modules, which releases move things between."""
    package, *inner = str(module).split(".")
    return ".".join([package, *takewhile(lambda part: not part.startswith("_"), inner), name])


@by_class
def class_name(cls: type) -> str:
    return public_name(cls.__module__, cls.__qualname__)


@by_class
def is_users(cls: type) -> bool:
    # `make_dataclass` and `type(...)` put a class in the module that calls them.
    return is_users_module(cls.__module__)


@by_class
def lineage(cls: type) -> tuple[str, ...]:
    """Return the class and its bases as `package.Class`, nearest first."""
    return tuple(f"{str(b.__module__).partition('.')[0]}.{b.__name__}" for b in cls.__mro__)


def definer(cls: type, member: str) -> type | None:
    """Return the base that gives the class this member, unless it is `object`."""
    return next((base for base in cls.__mro__[:-1] if member in vars(base)), None)


def member(cls: type, name: str) -> Any:
    found = definer(cls, name)
    return None if found is None else vars(found)[name]
