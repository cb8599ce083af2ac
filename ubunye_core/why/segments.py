"""Where the change of a total, count or mean sits: the few values of a column that explain it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ubunye_core.why.measures import Floats, Measure

Codes = NDArray[np.intp]

MOST_SEGMENTS = 3
# Their part of the net change. Far above 1, they only offset a move the other way.
LEAST_SHARE, MOST_SHARE = 0.8, 1.25
# No other segment moves more than this part of the largest one's move, up or down.
MOST_OF_ANOTHER = 0.25
# By this much, their part of the change exceeds their part of the data.
LEAST_EXCESS = 0.3
# How often chance alone may single out some segment.
CHANCE = 0.001
_FEW_ROWS, _MOST_COLUMNS = 0.3, 200


@dataclass(frozen=True)
class Segment:
    """The rows that have one of a few values in a column."""

    column: str
    values: Sequence[object]


@dataclass(frozen=True)
class Concentration:
    # The second, if there is one, narrows the first.
    segments: Sequence[Segment]
    # Its part of the net change, and of the rows before the change.
    share: float
    share_of_rows: float


@dataclass(frozen=True)
class _Dimension:
    column: str
    # For each row of the old table and then the new, the position of its value in `values`.
    codes: Codes
    values: "pd.Index[Any]"


@dataclass(frozen=True)
class _Rows:
    """The rows of both tables that the measure counts."""

    positions: Codes
    is_old: NDArray[np.bool_]
    values: Floats
    # What each adds to the change, so an old row's is negative. Their sum is the net change.
    moves: Floats
    # Equal for equal rows.
    identities: NDArray[np.uint64]
    is_mean: bool

    def where(self, chosen: NDArray[np.bool_]) -> "_Rows":
        names = ("positions", "is_old", "values", "moves", "identities")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    @cached_property
    def unmatched(self) -> Floats:
        """The moves, with 0 for each row that has an equal in the other table."""
        groups, _ = pd.factorize(self.identities)
        surplus = np.bincount(groups, np.where(self.is_old, -1.0, 1.0))[groups]
        side = groups * 2 + self.is_old
        rank = pd.Series(side).groupby(side).cumcount().to_numpy()
        return np.where(rank < np.where(self.is_old, -surplus, surplus), self.moves, 0.0)


@dataclass(frozen=True)
class _Found:
    dimension: _Dimension
    chosen: Codes
    share: float
    # Its part of the data, by rows or by value.
    size: float
    # All the other segments' moves, up or down, as a part of the net change.
    rest: float


def concentration(old: pd.DataFrame, new: pd.DataFrame, measure: Measure) -> Concentration | None:
    """Return the segments that explain the change, or None if no few of them do."""
    columns = list(_columns(old, new))
    dimensions = [
        dimension
        for column in columns
        if column.column not in measure.columns
        for dimension in _dimensions(column)
    ]
    rows = _counted_rows(measure, columns, len(old))
    if (first := _best(dimensions, rows)) is None:
        return None
    found, inside = [first], rows.where(_within(first, rows))
    others = [one for one in dimensions if one.column != first.dimension.column]
    second = _best(others, inside) if len(first.chosen) == 1 else None
    if second and len(second.chosen) == 1 and second.share >= 0.9:
        found, inside = [first, second], inside.where(_within(second, inside))
    return Concentration(
        [Segment(f.dimension.column, list(f.dimension.values[f.chosen])) for f in found],
        float(inside.moves.sum() / rows.moves.sum()),
        float(inside.is_old.sum() / rows.is_old.sum()),
    )


def _columns(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[_Dimension]:
    for name in [name for name in new.columns if name in old.columns][:_MOST_COLUMNS]:
        with suppress(TypeError, NotImplementedError):  # lists and structs have no hash
            both = pd.concat([old[name], new[name]], ignore_index=True)
            codes, values = pd.factorize(both, use_na_sentinel=False)
            yield _Dimension(name, codes, pd.Index(values))


def _dimensions(column: _Dimension) -> Iterator[_Dimension]:
    """Yield the ways in which a column groups rows. Times do by day and month, and amounts not."""
    kind = pd.api.types.infer_dtype(column.values.dropna())
    if kind in ("datetime64", "datetime", "date"):
        with suppress(ValueError, TypeError):  # several zones
            times = pd.DatetimeIndex(column.values).tz_localize(None)
            for unit in ("D", "M"):
                codes, periods = pd.factorize(times.to_period(unit), use_na_sentinel=False)
                yield replace(column, codes=codes[column.codes], values=pd.Index(periods))
    elif kind in ("string", "integer", "boolean", "categorical", "mixed-integer"):
        yield column
    elif kind == "floating" and (column.values.dropna().to_numpy(float) % 1 == 0).all():
        # Ids and years become floats as soon as one is missing.
        with suppress(TypeError, OverflowError):
            yield replace(column, values=column.values.astype("Int64"))


def _counted_rows(measure: Measure, columns: Sequence[_Dimension], old_size: int) -> _Rows:
    values = np.concatenate(measure.values)
    is_old = np.arange(len(values)) < old_size
    # Measured from the old mean, a segment that stayed as it was adds nothing to a mean's change.
    is_mean = measure.aggregate == "mean"
    centre = measure.result(0) if is_mean else 0.0
    identities = pd.util.hash_array(values)
    for column in columns:
        # A run's date or load time would make every row differ.
        sides = (column.codes[:old_size], column.codes[old_size:])
        if any(len(side) and (side != side[0]).any() for side in sides):
            identities = pd.util.hash_array(identities + column.codes.astype(np.uint64))
    moves = np.where(is_old, centre - values, values - centre)
    rows = _Rows(np.arange(len(values)), is_old, values, moves, identities, is_mean)
    return rows.where(~np.isnan(values))


def _within(found: _Found, rows: _Rows) -> NDArray[np.bool_]:
    return np.isin(found.dimension.codes[rows.positions], found.chosen)


def _best(dimensions: Sequence[_Dimension], rows: _Rows) -> _Found | None:
    if not (rows.is_old.any() and rows.moves.sum()):
        return None
    found = list(filter(None, (_largest_movers(dimension, rows) for dimension in dimensions)))
    # The fewest segments, then the largest share, and then the narrowest.
    found.sort(key=lambda one: (len(one.chosen), -round(min(one.share, 1) * 20), one.size))
    real = (one for one in found if _is_beyond_chance(one, rows, len(dimensions)))
    # If a few rows hold the change, their key names them, and their other values are chance.
    few = (one for one in found if one.size <= _FEW_ROWS and one.rest <= MOST_OF_ANOTHER)
    keys = [one for one in few if _is_key(one.dimension, rows)]
    return next(real, None) or min(keys, key=lambda k: _place(k, dimensions), default=None)


def _place(found: _Found, dimensions: Sequence[_Dimension]) -> int:
    return next(at for at, dimension in enumerate(dimensions) if dimension is found.dimension)


def _largest_movers(dimension: _Dimension, rows: _Rows) -> _Found | None:
    codes = dimension.codes[rows.positions]
    shares = np.bincount(codes, rows.moves) / rows.moves.sum()
    largest = np.argsort(-shares, kind="stable")[:MOST_SEGMENTS]
    so_far = np.cumsum(shares[largest]) - shares[largest]
    notable = MOST_OF_ANOTHER * shares[largest[0]]
    chosen = largest[(so_far < LEAST_SHARE) | (shares[largest] > notable)]
    others = np.abs(np.delete(shares, chosen))
    share = float(shares[chosen].sum())
    if not LEAST_SHARE <= share <= MOST_SHARE or others.max(initial=0) > notable:
        return None
    is_inside, sizes = np.isin(codes[rows.is_old], chosen), np.abs(rows.values[rows.is_old])
    size = max(is_inside.mean(), sizes[is_inside].sum() / (sizes.sum() or 1))
    # Or today's date would explain how today differs from yesterday.
    is_now_inside = np.isin(codes[~rows.is_old], chosen)
    if is_now_inside.size and (rows.is_mean or is_now_inside.all()):
        size = max(size, is_now_inside.mean())
    is_excess = min(share, 1) >= size + LEAST_EXCESS
    return _Found(dimension, chosen, share, float(size), float(others.sum())) if is_excess else None


def _is_key(dimension: _Dimension, rows: _Rows) -> bool:
    sides = dimension.codes[rows.positions] * 2 + rows.is_old
    return bool(np.bincount(sides).max() == 1)


def _is_beyond_chance(found: _Found, rows: _Rows, dimensions: int) -> bool:
    """Return whether rows that changed at random would seldom single out any such segment."""
    codes, is_inside = found.dimension.codes[rows.positions], _within(found, rows)
    ways = math.comb(np.count_nonzero(np.bincount(codes)), len(found.chosen)) * dimensions
    needed = math.log(ways / CHANCE)
    part = max(float(is_inside.mean()), 1 / len(codes))
    if np.array_equal(codes[rows.is_old], codes[~rows.is_old]):  # the rows pair by position
        moves = rows.moves[rows.is_old] + rows.moves[~rows.is_old]
        is_inside, edits = is_inside[rows.is_old], np.count_nonzero(moves)
    else:
        moves = rows.unmatched
        edits = max(np.count_nonzero(moves[side]) for side in (rows.is_old, ~rows.is_old))
    if not (inside := moves[is_inside]).any():
        return False
    # Either the segment's rows moved one way, or it has most of the rows that moved at all.
    one_way = float(inside.sum() ** 2 / np.square(inside).sum()) / 2
    held = np.count_nonzero(inside) / np.count_nonzero(moves)
    return max(one_way, edits * _divergence(held, part)) >= needed


def _divergence(seen: float, expected: float) -> float:
    """Return the rate, for each draw, at which seeing so large a part becomes unlikely."""
    if seen <= expected:
        return 0.0
    pairs = ((seen, expected), (1 - seen, 1 - expected))
    return sum(a * math.log(a / b) for a, b in pairs if a)
