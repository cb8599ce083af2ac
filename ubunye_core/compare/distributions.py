"""How one column's values are spread in two frames, on bins that both share."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal, Protocol

import numpy as np

from ubunye_core.compare.frames import diff_frames
from ubunye_core.compare.windows import as_text
from ubunye_core.plugins.registry import shared_adapter, table_adapter
from ubunye_core.progress import working

_BINS, _CATEGORIES = 20, 10
# How many of each side's commonest values are counted. The rest are "all others".
CANDIDATES = 200

Scale = Literal["number", "time", "category"]


@dataclass(frozen=True)
class Bin:
    label: str
    before: int
    after: int
    # The ends of a range, with times as milliseconds since 1970.
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Distribution:
    column: str
    scale: Scale
    bins: Sequence[Bin]
    # Rows that no bin holds: null, NaN and infinite ones, or the categories that did not fit.
    outside: Bin | None = None


class ColumnCounter(Protocol):
    rows: int

    def extent(self, scale: Scale) -> list[float]:
        """Return the least and the greatest finite value, or nothing if there is none."""

    def histogram(self, scale: Scale, edges: list[float]) -> list[int]: ...

    def counts(self, among: list[str | None] | None = None) -> Counter[str | None]:
        """Count these values, as text, or else the commonest ones."""


def distribution(
    old: Any, new: Any, column: str, types: tuple[str, str], repeat: int = 1
) -> Distribution:
    """Bin the column in both frames. `repeat` picks one of several columns of that name."""
    with working(f"count the values of {column}"):
        work = partial(_distribution, old, new, column, repeat, _scale(types))
        adapter, frame = shared_adapter(old, new)
        return adapter.run_job(frame, f"count {column}", work)


def _scale(types: tuple[str, str]) -> Scale:
    if all(kind.startswith(("int", "uint", "float", "decimal")) for kind in types):
        return "number"
    return "time" if all(kind.startswith(("timestamp", "date")) for kind in types) else "category"


def _distribution(old: Any, new: Any, name: str, repeat: int, scale: Scale) -> Distribution:
    sides = [table_adapter(frame).counter(frame, name, repeat) for frame in (old, new)]
    ends = [] if scale == "category" else [end for side in sides for end in side.extent(scale)]
    is_drawable = ends and math.isfinite(max(ends) - min(ends))
    edges = np.linspace(min(ends), max(ends), _BINS + 1).tolist() if is_drawable else []
    # Values too far apart for a double, or too close, as large ids are, are counted one by one.
    if len(set(edges)) <= _BINS:
        scale, rest = "category", "all others"
        bins = _categories(sides, _moved_values(old, new, name, repeat))
    else:
        before, after = (side.histogram(scale, edges) for side in sides)
        bins = [Bin("", before[n], after[n], *span) for n, span in enumerate(pairwise(edges))]
        rest = "null or not finite"
    outside = Bin(
        rest,
        sides[0].rows - sum(b.before for b in bins),
        sides[1].rows - sum(b.after for b in bins),
    )
    return Distribution(name, scale, bins, outside if outside.before or outside.after else None)


def _moved_values(old: Any, new: Any, name: str, repeat: int) -> list[str | None]:
    """Return the values whose counts moved most. They may be too rare to be counted otherwise."""
    others = {n for frame in (old, new) for n in table_adapter(frame).column_names(frame)} - {name}
    moved = diff_frames(old, new, None, 0, 0, without=others)
    counters = (table_adapter(f).counter(f, name, repeat) for f in (moved.removed, moved.added))
    return [value for counter in counters for value in counter.counts()]


def _categories(sides: Sequence[ColumnCounter], moved: Sequence[str | None]) -> list[Bin]:
    candidates = list(dict.fromkeys([*moved, *(value for s in sides for value in s.counts())]))
    old, new = (side.counts(candidates) for side in sides)
    # Those that moved come first, however rare they are.
    candidates.sort(key=lambda v: (-abs(new[v] - old[v]), -new[v], v or ""))
    shown = [value for value in candidates if old[value] or new[value]][:_CATEGORIES]
    return [Bin(as_text(value), old[value], new[value]) for value in shown]
