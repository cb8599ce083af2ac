"""The numbers that moved in an output: the output itself, a key, a cell, or a word of its text."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.snapshot_diffs import both_sides
from ubunye_core.compare.windows import window
from ubunye_core.store import Store

_NUMBER = re.compile(r"(?<![\w.])(-?\d[\d,]*(?:\.\d+)?)(%?)")
_MOST_ITEMS = 50
_NOISE = 1e-9


@dataclass(frozen=True)
class MovedNumber:
    # The key or the words before it. It is empty if the output is the number.
    part: str
    old: float
    new: float
    # How far rounding may have moved it.
    slack: float = 0

    def matches(self, old: float, new: float) -> bool:
        pairs = ((self.old, old), (self.new, new))
        return all(abs(a - b) <= self.slack + _NOISE * abs(a) for a, b in pairs)


def moved_numbers(store: Store, change: DatasetChange, is_rounded: bool) -> list[MovedNumber]:
    """Return the numbers that differ by clearly more than their rounding. Raises UbunyeError."""
    kinds = {side.kind for side in change.sides}
    is_small = all((side.row_count or 0) <= _MOST_ITEMS for side in change.sides)
    if kinds == {"display"}:
        found = _in_text(*both_sides(store, change))
    elif kinds == {"value"} or (kinds == {None} and is_small):
        old, new = (_by_part(side, change.is_table) for side in both_sides(store, change))
        found = (
            MovedNumber(part, old[part], new[part], _slack(old[part], new[part]) * is_rounded)
            for part in new
            if part in old
        )
    else:
        return []
    return [n for n in found if abs(n.new - n.old) > 4 * (n.slack + _NOISE * abs(n.old))]


def _by_part(value: Any, is_table: bool) -> dict[str, float]:
    if is_table:
        # Only a row of totals, as `agg` makes. A longer table's row diff says where it changed.
        first = window(value, 2)
        value = dict(zip(first.names, first.rows[0], strict=True)) if len(first.rows) == 1 else {}
    parts = value if isinstance(value, Mapping) else {"": value}
    found = {str(part): _as_float(one) for part, one in islice(parts.items(), _MOST_ITEMS)}
    return {part: number for part, number in found.items() if math.isfinite(number)}


def _as_float(value: object) -> float:
    with suppress(OverflowError, ValueError):
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            return float(value)
    return math.nan


def _slack(old: float, new: float) -> float:
    decimals = max(len(f"{number:.12g}".partition(".")[2]) for number in (old, new))
    return 0.5 / 10.0**decimals


def _in_text(old: str, new: str) -> Iterator[MovedNumber]:
    was, now = (_NUMBER.split(text) for text in (old, new))
    if was[::3] != now[::3]:  # the words differ too, so the numbers do not pair
        return
    for at in range(1, min(len(now), 3 * _MOST_ITEMS), 3):
        unit = 100 if now[at + 1] else 1
        numbers = [float(side[at].replace(",", "")) / unit for side in (was, now)]
        slack = 0.5 / 10.0 ** len(now[at].partition(".")[2]) / unit
        words = now[at - 1].rpartition("\n")[2].strip(" :=,;$") if len(now) > 4 else ""
        yield MovedNumber(words[-30:], numbers[0], numbers[1], slack)
