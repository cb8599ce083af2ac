"""A few rows of a frame as Python values, for a person to look at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ubunye_core.hashing.result import UnhashableError
from ubunye_core.plugins.registry import adapt, is_spark, library_of


@dataclass(frozen=True)
class Window:
    names: list[str]
    rows: list[list[Any]]


def window(frame: Any, count: int, start: int = 0) -> Window:
    if is_spark(frame):
        return Window(frame.columns, list(map(list, frame.limit(start + count).collect()[start:])))
    part = adapt((frame.iloc if library_of(frame) == "pandas" else frame)[start : start + count])
    flat = part.flat()
    values = flat.astype(object).where(flat.notna(), None)
    return Window(list(flat.columns), values.to_numpy().tolist())


def as_text(value: Any) -> str:
    if value is None:
        return "null"
    # In quotes where that is the only way to see it.
    is_hidden = isinstance(value, str) and (value != value.strip() or value in ("", "null"))
    return repr(value) if is_hidden else str(value)


def differing(old: Sequence[Any], new: Sequence[Any]) -> list[bool]:
    """As a diff sees them, which is not as they print: 1 is 1.0, and is not "1"."""
    import pandas as pd

    from ubunye_core.hashing.columns import cells_of

    (both,) = adapt(pd.Series([*old, *new], dtype=object)).table().columns
    try:
        cells = cells_of(both, slice(0, len(old) * 2)).tolist()
    except UnhashableError:  # one of Spark's own types, such as a vector
        cells = list(map(repr, (*old, *new)))
    return [was != now for was, now in zip(cells[: len(old)], cells[len(old) :], strict=True)]
