"""A few rows of a frame as Python values, for a person to look at."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ubunye_core.hashing.result import UnhashableError
from ubunye_core.plugins.registry import table_adapter


class Window(NamedTuple):
    names: list[str]
    rows: list[list[Any]]


def window(frame: Any, count: int, start: int = 0) -> Window:
    return Window(*table_adapter(frame).window(frame, start, count))


def as_text(value: Any) -> str:
    if value is None:
        return "null"
    # In quotes where that is the only way to see it.
    is_hidden = isinstance(value, str) and (value != value.strip() or value in ("", "null"))
    return repr(value) if is_hidden else str(value)


def differing(old: Sequence[Any], new: Sequence[Any]) -> list[bool]:
    """Return which pairs differ as a diff sees them, not as they print: 1 is 1.0, and not "1"."""
    from ubunye_core.hashing.value_cells import value_cell

    try:
        return [value_cell(was) != value_cell(now) for was, now in zip(old, new, strict=True)]
    except UnhashableError:  # one of an engine's own types, such as a vector
        return [repr(was) != repr(now) for was, now in zip(old, new, strict=True)]
