"""Reading the attributes that an object stores, without running any of its code."""

import struct
from contextlib import suppress
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from ubunye_core.adapters.values.classes import by_class, definer, is_users, member

_POINTER = struct.calcsize("P")
# What `pickle` calls, if a class has it.
PICKLING_HOOKS = ["__reduce_ex__", "__reduce__", "__getstate__"]
PICKLING_HOOKS += ["__getnewargs__", "__getnewargs_ex__"]
# The descriptors of functools, pandas, statsmodels and others that store what they computed.
_CACHING = ("cached", "cache_", "lazy", "memoized")


def stored_attributes(value: object) -> dict[str, Any]:
    """Return what its `__dict__` and slots hold, less what cached properties have put there."""
    cls = type(value)
    stored = reader.__get__(value) if (reader := _dict_reader(cls)) else {}
    found = {name if type(name) is str else repr(name): held for name, held in stored.items()}
    for name, slot in _slots(cls).items():
        with suppress(AttributeError):  # it is not set
            found[name] = slot.__get__(value)
    return without_caches(cls, found)


def has_caches(cls: type) -> bool:
    return bool(_cached_names(cls))


def without_caches(cls: type, attributes: dict[str, Any]) -> dict[str, Any]:
    caches = _cached_names(cls)
    return {k: v for k, v in attributes.items() if k not in caches} if caches else attributes


@by_class
def has_only_attributes(cls: type) -> bool:
    """Return whether an instance has no room for state but its `__dict__` and slots."""
    pointers = len(_slots(cls)) + (cls.__dictoffset__ > 0) + (cls.__weakrefoffset__ > 0)
    return not cls.__itemsize__ and cls.__basicsize__ <= object.__basicsize__ + _POINTER * pointers


@by_class
def runs_users_code(cls: type) -> bool:
    """Return whether pickling an instance could call a method that the user wrote."""
    # dataclass and namedtuple put hooks of their own into the user's class.
    return any(
        (owner := definer(cls, name)) is not None
        and is_users(owner)
        and getattr(member(cls, name), "__module__", None) not in ("dataclasses", "collections")
        for name in (*PICKLING_HOOKS, "__getattr__", "__getattribute__")
    )


@by_class
def _dict_reader(cls: type) -> Any:
    readers = (vars(base).get("__dict__") for base in cls.__mro__)
    native = (GetSetDescriptorType, MemberDescriptorType)
    return next((reader for reader in readers if isinstance(reader, native)), None)


@by_class
def _slots(cls: type) -> dict[str, Any]:
    return {
        name: slot
        for base in reversed(cls.__mro__)
        if "__slots__" in vars(base)
        for name, slot in vars(base).items()
        if type(slot) is MemberDescriptorType
    }


@by_class
def _cached_names(cls: type) -> frozenset[str]:
    members = {
        name: type(found) for base in cls.__mro__[::-1] for name, found in vars(base).items()
    }
    return frozenset(
        name
        for name, kind in members.items()
        if definer(kind, "__get__") and kind.__name__.lower().lstrip("_").startswith(_CACHING)
    )
