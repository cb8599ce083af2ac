"""Finding the adapter of a value, and the integrations: ours first, then those of plugins."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from ubunye_core.hashing.result import Fingerprint, checked_method
from ubunye_core.model.errors import UbunyeError
from ubunye_core.plugins.entry_points import load_plugins
from ubunye_core.plugins.integrations import Integration
from ubunye_core.plugins.tables import TableAdapter
from ubunye_core.plugins.values import ValueAdapter, is_any_of


@cache
def _specific_adapters() -> Sequence[ValueAdapter]:
    from ubunye_core.adapters import ADAPTERS

    return [*ADAPTERS, *load_plugins("ubunye.adapters", ValueAdapter).loaded.values()]


@cache
def adapters() -> Sequence[ValueAdapter]:
    from ubunye_core.adapters import GENERAL_ADAPTERS

    return [*_specific_adapters(), *GENERAL_ADAPTERS]


@cache
def integrations() -> Sequence[Integration]:
    from ubunye_core.adapters import INTEGRATIONS

    return [*INTEGRATIONS, *load_plugins("ubunye.integrations", Integration).loaded.values()]


def broken_plugins() -> list[str]:
    broken = load_plugins("ubunye.adapters", ValueAdapter).broken
    return broken + load_plugins("ubunye.integrations", Integration).broken


def find_adapter(value: object) -> ValueAdapter | None:
    """Return the adapter of a table or of a plugin's value. Even in a container, each is recorded
    under a name of its own. Only the type is read: an attribute can run code."""
    return _recognised(type(value), False)


def _recognised(cls: type, with_general: bool) -> ValueAdapter | None:
    # A metaclass that defines `==` makes its classes unhashable, so they cannot be cached.
    is_hashable = type(cls).__hash__ is not None
    return (_adapter_of_class if is_hashable else _adapter_of_class.__wrapped__)(cls, with_general)


@lru_cache(maxsize=1024)
def _adapter_of_class(cls: type, with_general: bool) -> ValueAdapter | None:
    asked = adapters() if with_general else _specific_adapters()
    return next((adapter for adapter in asked if adapter.recognises(cls)), None)


def has_adapter(value: object) -> bool:
    return find_adapter(value) is not None


def adapter_of(value: object) -> ValueAdapter:
    """Return the adapter of any value. The last one takes every object."""
    return _recognised(type(value), True) or adapters()[-1]


def is_handle(value: object) -> bool:
    """Return whether it is code, a connection, an iterator or the like, and so no result."""
    return adapter_of(value).kind == "handle"


def adapter_named(name: str) -> ValueAdapter:
    return next(adapter for adapter in adapters() if adapter.name == name)


def table_adapter(frame: object) -> TableAdapter:
    """Return the frame's adapter. Raises UbunyeError if it is not a table."""
    if isinstance(adapter := find_adapter(frame), TableAdapter):
        return adapter
    raise UbunyeError(
        f"{type(frame).__name__} is not a frame. "
        "Pass a pandas or Polars DataFrame or Series, an Arrow table or a Spark DataFrame."
    )


def shared_adapter(old: Any, new: Any) -> tuple[TableAdapter, Any]:
    """Return the adapter that compares two frames, and its frame. A lazy adapter is preferred."""
    return max(((table_adapter(frame), frame) for frame in (old, new)), key=lambda p: p[0].is_lazy)


def is_lazy(value: object) -> bool:
    return adapter_of(value).is_lazy


def is_held(value: object) -> bool:
    """Return whether it is a table, or a plugin's value, that takes no computing to read."""
    return has_adapter(value) and not is_lazy(value)


def is_watched(value: object) -> bool:
    """Return whether all that is read through this connection or session is recorded."""
    return any(
        is_any_of(type(value), i.watched_classes) for i in integrations() if i.watched_classes
    )


def session_integration(value: object) -> Integration | None:
    """Return the integration of which this value is a session, if any."""
    found = (i for i in integrations() if i.session_classes)
    return next((i for i in found if is_any_of(type(value), i.session_classes)), None)


def fingerprint(value: object, method: str = "rows-x1") -> Fingerprint:
    """Hash a table, a number, a container, an array, a model, a figure or any other value.

    In a table, row order and column order do not matter; duplicates and every cell do. What cannot
    be hashed gives no `data_hash`, and an `error` that says why. Raises UbunyeError for an unknown
    method.

    >>> import pandas as pd
    >>> a, b = pd.DataFrame({"kg": [4, 9]}), pd.DataFrame({"kg": [9, 4]})
    >>> fingerprint(a).data_hash == fingerprint(b).data_hash
    True
    """
    method = checked_method(method)
    return adapter_of(value).fingerprint(value, method)
