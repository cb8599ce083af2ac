"""A copy of a number, an array or a plain container with its floats rounded."""

from typing import Any

from ubunye_core.adapters.values.scalars import scalar_rule
from ubunye_core.hashing.coarse import rounded_array, rounded_float

_MOST_ITEMS, _MOST_ELEMENTS, _MOST_DEPTH = 2_000, 200_000, 12


class _TooCostlyError(Exception):
    pass


def rounded_copy(value: object, offset: float) -> object:
    """Return None if it has no floats, is large, or holds anything but plain values and arrays."""
    items, floats = 0, 0

    def rounded(part: Any, depth: int) -> Any:
        nonlocal items, floats
        items, cls = items + 1, type(part)
        if items > _MOST_ITEMS or depth > _MOST_DEPTH:
            raise _TooCostlyError
        if cls is dict:
            return {key: rounded(item, depth + 1) for key, item in part.items()}
        if cls is list or cls is tuple:
            return cls(rounded(item, depth + 1) for item in part)
        if (rule := scalar_rule(cls)) is float:
            floats += 1
            return rounded_float(float(part), offset)
        is_array = (cls.__module__, cls.__name__) == ("numpy", "ndarray")
        if not (rule or (is_array and part.size <= _MOST_ELEMENTS)):
            raise _TooCostlyError
        if is_array and part.dtype == "float64":
            floats += 1
            return rounded_array(part, offset)
        return part

    try:
        copy = rounded(value, 0)
    except _TooCostlyError:
        return None
    return copy if floats else None
