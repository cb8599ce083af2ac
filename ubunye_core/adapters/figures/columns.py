"""Turning the data and the settings of a declared chart into columns and JSON."""

import json
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from ubunye_core.adapters.figures.plotted import Column, numbers
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.plugins.registry import fingerprint

_MISSING = ("NoneType", "NAType", "NaTType")


def column(values: Any) -> Column:
    """Return numbers if it can, and else texts. How the values are stored does not count."""
    try:
        array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    except ValueError:
        return [json.dumps(plain(value)) for value in values]
    if array.dtype.kind in "fiu":
        return numbers(array)
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]")
    items = array.ravel().tolist()
    if set(map(type, items)) == {str}:
        return list(items) if array.ndim == 1 else list(map(json.dumps, array.tolist()))
    items = list(map(plain, items))
    if all(item is None or type(item) in (int, float) for item in items):
        return numbers(np.array(items, float).reshape(array.shape))
    rows = np.array(items, object).reshape(array.shape).tolist() if array.ndim > 1 else items
    return [row if isinstance(row, str) else json.dumps(row, sort_keys=True) for row in rows]


def plain(value: Any) -> Any:
    """Return JSON for a value. Raises UnhashableError."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if type(value).__name__ in _MISSING:
        return None
    if isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        number = float(value)
        if not np.isfinite(number):
            return None if np.isnan(number) else str(number)
        return int(number) if number.is_integer() else number
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(plain, value))
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if type(value).__name__ in ("Period", "Interval"):
        return str(value)
    if (found := fingerprint(value).data_hash) is None:
        raise UnhashableError(f"it holds a {type(value).__name__}, which has no hash")
    return found


def flattened(tree: Any, path: str = "") -> dict[str, Any]:
    """Return what is not a dict, or a list of dicts, by its dotted path."""
    if isinstance(tree, list | tuple) and tree and all(isinstance(item, dict) for item in tree):
        tree = dict(enumerate(tree))
    if not isinstance(tree, dict):
        return {path: tree}
    found = (flattened(item, f"{path}.{key}" if path else str(key)) for key, item in tree.items())
    return {name: leaf for leaves in found for name, leaf in leaves.items()}
