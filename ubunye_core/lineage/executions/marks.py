"""Telling a number, a short text, a module or a function from another, at next to no cost."""

import datetime as dt
from decimal import Decimal
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

from ubunye_core.inference import callables
from ubunye_core.inference.functions import code_of
from ubunye_core.inference.origins import is_users_module
from ubunye_core.model.digests import digest

_SCALARS = (type(None), bool, float, complex, range, Decimal, dt.date, dt.datetime, dt.timedelta)
_LONGEST_TEXT, _MOST_ITEMS = 10_000, 20


def mark_of(value: Any) -> str | None:
    """Return a digest that is the same only for an equal value, if the value cannot change."""
    return None if (text := _text(value)) is None else digest(text)


def _text(value: Any) -> str | None:
    cls = type(value)
    if cls is int:
        return hex(value)
    is_numpy = cls.__module__ == "numpy" and cls.__name__.startswith(("int", "float", "bool"))
    if cls in _SCALARS or is_numpy or issubclass(cls, PurePath):
        return f"{cls.__name__} {value!r}"
    if cls in (str, bytes):
        return ascii(value) if len(value) <= _LONGEST_TEXT else None
    if cls is tuple and len(value) <= _MOST_ITEMS:
        parts = list(map(_text, value))
        return None if None in parts else str(parts)
    if issubclass(cls, ModuleType):
        return f"module {object.__getattribute__(value, '__dict__').get('__name__')}"
    if cls is FunctionType and is_users_module(value.__globals__.get("__name__")):
        defaults = _text(tuple(callables.defaults_of(value).values()))
        return None if value.__closure__ or not defaults else code_of(value).digest + defaults
    if issubclass(cls, type | FunctionType) and not is_users_module(value.__module__):
        # A class or a function that a call has made may differ from others of its name.
        is_made = "<" in value.__qualname__ or hasattr(value, "__wrapped__")
        return None if is_made else f"{value.__module__}.{value.__qualname__}"
    return None
