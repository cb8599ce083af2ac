"""A few rows of a frame as Python values, for a person to look at."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ubunye_core.hashing.result import UnhashableError
from ubunye_core.model.wording import MOST_DIGITS
from ubunye_core.plugins.registry import table_adapter


class Window(NamedTuple):
    names: list[str]
    rows: list[list[Any]]
    # What each row is called, if its place in the window would not tell.
    labels: list[Any] | None = None

    def part(self, rows: slice) -> "Window":
        return Window(self.names, self.rows[rows], self.labels and self.labels[rows])


def window(frame: Any, count: int, start: int = 0, labels: Any = None) -> Window:
    """Return some rows. `labels` is an array with one for each row of the frame."""
    names, rows = table_adapter(frame).window(frame, start, count)
    return Window(names, rows, None if labels is None else labels[start : start + count].tolist())


def as_text(value: Any) -> str:
    if value is None:
        return "null"
    # In quotes where that is the only way to see it.
    is_hidden = isinstance(value, str) and (value != value.strip() or value in ("", "null"))
    return repr(value) if is_hidden else str(_rounded(value))


def _rounded(value: Any) -> Any:
    """Return the value without the digits that its floats have only from being binary."""
    if type(value) in (list, tuple):
        return type(value)(map(_rounded, value))
    if type(value) is dict:
        return {key: _rounded(item) for key, item in value.items()}
    if not isinstance(value, float):
        return value
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e16 else 0
    if (short := float(f"{value:.{max(MOST_DIGITS, whole_digits + 2)}g}")) == value:
        return short
    import numpy as np

    # Every engine hands a float32 over as a double.
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return float(str(single)) if float(single) == value else short


def differing(old: Sequence[Any], new: Sequence[Any]) -> list[bool]:
    """Return which pairs differ as a diff sees them, not as they print: 1 is 1.0, and not "1"."""
    from ubunye_core.hashing.value_cells import value_cell

    try:
        return [value_cell(was) != value_cell(now) for was, now in zip(old, new, strict=True)]
    except UnhashableError:  # one of an engine's own types, such as a vector
        return [repr(was) != repr(now) for was, now in zip(old, new, strict=True)]
