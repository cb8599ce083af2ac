"""Weighing one column by its values, in whichever rows they are."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ubunye_core.adapters.eager import adapt
from ubunye_core.compare.clocks import HEX, ID, STAMP, Span, Stamp, is_id_name, read_stamp
from ubunye_core.compare.remarks import (
    SINGLE_NOISE,
    WOBBLE,
    Reason,
    Terms,
    is_noise,
    is_tolerated,
)
from ubunye_core.compare.scalars import are_of_the_run, time_reason, were_epochs
from ubunye_core.hashing.rows_x1 import Column, cells_of, chunks
from ubunye_core.hashing.xxh64 import Hashes
from ubunye_core.model.receipt import Receipt

Rows = NDArray[np.intp] | slice
Floats = NDArray[np.float64]

_NUMBERS = ("int", "uint", "float", "decimal")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_STEPS = (86_400, 3_600, 60, 1)


@dataclass(frozen=True)
class Values:
    """A column on one side."""

    # Most columns are settled by their cells, and a Series is slow to make.
    make_series: "Callable[[], pd.Series[Any]]"
    height: int
    column: Column

    @classmethod
    def of(cls, values: Any) -> "Values":
        series = pd.Series(values, copy=False).reset_index(drop=True)
        return cls(lambda: series, len(series), adapt(series).table().columns[0])

    @cached_property
    def series(self) -> "pd.Series[Any]":
        return self.make_series()

    @property
    def type(self) -> str:
        return self.column.type

    @cached_property
    def cells(self) -> Hashes:
        parts = [cells_of(self.column, rows) for rows in chunks(self.height)]
        return np.concatenate([*parts, np.empty(0, np.uint64)])

    @cached_property
    def floats(self) -> Floats:
        """Return its numbers, or its times in seconds. NaN stands for what is missing."""
        if not self.type.startswith(("timestamp", "duration", "date")):
            series = self.series.astype("Float64") if self.type[0] == "d" else self.series
            return np.asarray(series.to_numpy("float64", na_value=np.nan))
        array = pa.chunked_array([self.series.astype(object) if self._is_coded else self.series])
        array = array.cast(pa.timestamp("s")) if self.type == "date" else array
        ticks = array.cast(pa.int64()).to_numpy().astype(np.float64)
        return np.asarray(ticks / _PER_SECOND[array.type.unit])

    @cached_property
    def order(self) -> NDArray[np.intp]:
        # Only the cells tell null from NaN, and long integers from one another.
        is_plain = self.type.startswith("float") and not np.isnan(self.floats).any()
        return np.argsort(self.floats) if is_plain else np.lexsort([self.cells, self.floats])

    @cached_property
    def span(self) -> Span:
        known = self.floats[~np.isnan(self.floats)]
        return Span(known.min(), known.max()) if len(known) else Span(np.nan, np.nan)

    @property
    def _is_coded(self) -> bool:
        return isinstance(self.series.dtype, pd.CategoricalDtype)


@dataclass(frozen=True)
class Compared:
    """A column on all sides, and how near two of its values must be to count as the same."""

    sides: Sequence[Values]
    terms: Terms

    @cached_property
    def is_inexact(self) -> bool:
        types = [side.type for side in self.sides]
        is_fraction = any(kind.startswith(("float", "decimal")) for kind in types)
        return is_fraction and all(kind.startswith(_NUMBERS) for kind in types)

    def near(self, old: Floats, new: Floats) -> NDArray[np.bool_]:
        has_floats = any(side.type.startswith("float") for side in self.sides)
        with np.errstate(all="ignore"):
            found = is_noise(old, new, self.terms.noise) & has_floats
            return np.asarray(found | is_tolerated(old, new, self.terms.policy))

    def matches(self, other: int, left: Rows = slice(None), right: Rows = slice(None)) -> bool:
        """Return whether these rows of the baseline hold what those of the other side do."""
        old, new = self.sides[0], self.sides[other]
        differs = old.cells[left] != new.cells[right]
        if not (differs.any() and self.is_inexact):
            return not differs.any()
        return bool(self.near(old.floats[left][differs], new.floats[right][differs]).all())

    def has_same_values(self, other: int) -> bool:
        old, new = pair = self.sides[0], self.sides[other]
        if old.cells.sum() == new.cells.sum() or self.matches(other):
            return True
        if not self.is_inexact:
            return False
        # Sorting is slow, and most real changes show in the sums.
        policy = self.terms.policy
        with np.errstate(all="ignore"):
            was, now = (np.nansum(np.abs(side.floats)) for side in pair)
            most = (2 * self.terms.noise + policy.rtol) * was + policy.atol * len(old.series)
            if abs(now - was) > most * 1.001:
                return False
        return self.matches(other, *(side.order for side in pair))

    def groups(self, other: int) -> list[Hashes]:
        """Return a word for each row of the two sides, which is the same for values that match."""
        pair = self.sides[0], self.sides[other]
        if not self.is_inexact:
            return [side.cells for side in pair]
        distinct, at = np.unique(np.concatenate([s.floats for s in pair]), return_inverse=True)
        low, high = distinct[:-1], distinct[1:]
        starts = ~(self.near(low, high) | self.near(high, low))
        numbers = np.concatenate([[0], np.cumsum(starts)]).astype(np.uint64)[at]
        return np.split(numbers, [len(pair[0].series)])


def weighed_column(sides: Sequence[Values], terms: Terms) -> tuple[Reason | None, Compared]:
    """Return why its values differ, if they do, and what is left of it to compare row by row."""
    if all(side.type == "float32" for side in sides):
        terms = replace(terms, noise=SINGLE_NOISE)
    if terms.is_text and any(side.type == "string" for side in sides):
        # A file that was read back from disk has text where the frame had dates.
        sides = [s if s.type == "string" else Values.of(s.series.astype("string")) for s in sides]
    column = Compared(sides, terms)
    if sides[0].cells.sum() == sides[1].cells.sum():
        return None, column
    is_volatile = len(sides) > 2 and not column.has_same_values(2)
    if is_volatile and column.is_inexact:
        wider = Compared(sides, replace(terms, noise=terms.noise * WOBBLE))
        if wider.has_same_values(2):
            column, is_volatile = wider, False
    if column.has_same_values(1):
        exact = replace(column.terms, policy=replace(terms.policy, rtol=0, atol=0))
        is_exact = not terms.policy.has_tolerance or Compared(sides, exact).has_same_values(1)
        return Reason.NOISE if is_exact else Reason.TOLERANCE, column
    if all(side.type == "string" for side in sides):
        return _texts(column, is_volatile)
    reason = _times(sides, terms, is_volatile)
    # Which rows have a time is still data.
    return reason, Compared([Values.of(side.series.isna()) for side in sides], terms)


def _times(sides: Sequence[Values], terms: Terms, is_volatile: bool) -> Reason:
    types, otherwise = {side.type for side in sides}, Reason.CHANGED
    if is_volatile and (sides[0].type == sides[1].type or sides[0].type != sides[2].type):
        otherwise = Reason.VOLATILE
    if all(kind.startswith(_NUMBERS) for kind in types) or types == {"duration"}:
        spans = [side.span for side in sides]
        named = terms.inside("", f"{terms.names[-1]} seconds") if "duration" in types else terms
        if are_of_the_run(spans, named, is_volatile):
            return Reason.CLOCK
        return Reason.CHANGED if were_epochs(spans, terms) else otherwise
    if len(types) > 1 or not sides[0].type.startswith(("timestamp", "date")):
        return otherwise
    if any(np.isnan(side.span.low) for side in sides):
        return otherwise
    known = np.concatenate([side.floats[~np.isnan(side.floats)] for side in sides])
    step = next((step for step in _STEPS if not (known % step).any()), 1e-3)
    return time_reason([side.span for side in sides], step, terms, is_volatile)


def _texts(column: Compared, is_volatile: bool) -> tuple[Reason, Compared]:
    """Weigh texts that may hold times and ids, such as the names of files."""
    terms, otherwise = column.terms, Reason.VOLATILE if is_volatile else Reason.CHANGED
    ids = f"{ID}|{HEX}" if is_id_name(terms.names[-1:]) else ID
    pattern = re.compile(f"({STAMP})|{ids}")
    found = [
        _Masked(s, pattern, run) for s, run in zip(column.sides, terms.clocks.runs, strict=False)
    ]
    masked = Compared([side.values for side in found], terms)
    if is_volatile and not masked.has_same_values(2):
        return Reason.VOLATILE, masked
    if not masked.has_same_values(1):
        return Reason.CHANGED, masked
    old, new, *again = found
    # Whichever of the two kinds is steady is data, and must stay in its row.
    are_ids_data, are_stamps_data = old.ids == new.ids, old.stamps == new.stamps
    if (are_ids_data and old.ids) or (are_stamps_data and old.stamps):
        pattern = re.compile(f"({STAMP})" if are_ids_data else f"(?!)()|{ids}")
        pairs = zip(column.sides, terms.clocks.runs, strict=False)
        masked = Compared([_Masked(side, pattern, run).values for side, run in pairs], terms)
    if not are_ids_data:
        # Ids that were drawn from the data come up again, or are only digits.
        are_new = again and old.ids.isdisjoint(again[0].ids) and not "".join(old.ids).isdigit()
        if not are_new:
            return otherwise, masked
        if len(old.ids) != len(new.ids):
            return Reason.CHANGED, masked
    if are_stamps_data:
        return (otherwise if are_ids_data else Reason.CLOCK), masked
    if not all(side.stamps for side in found):
        return otherwise, masked
    spans = [Span(min(side.stamps).seconds, max(side.stamps).seconds) for side in found]
    step, are_volatile = (
        min(s.step for s in old.stamps),
        bool(again) and again[0].stamps != old.stamps,
    )
    return time_reason(spans, step, terms, are_volatile), masked


class _Masked:
    """A column of text, with the times and ids taken out of it."""

    def __init__(self, side: Values, pattern: re.Pattern[str], run: Receipt) -> None:
        self.stamps: set[Stamp] = set()
        self.ids: set[str] = set()

        def mask(found: re.Match[str]) -> str:
            if stamp := found[1] and read_stamp(found[1], run):
                self.stamps.add(stamp)
                return f"\0{stamp.form}"
            self.ids.add(found[0])
            return f"\0{len(found[0])}"

        codes, texts = pd.factorize(side.series.astype(object))
        masked = np.array([*(pattern.sub(mask, str(text)) for text in texts), None], object)
        self.values = Values.of(masked[codes])
