"""A row diff of frames in this process, on the hashes of their cells.

Equal rows cancel first, then rows within the tolerances. What is left is paired by key.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ubunye_core.adapters.eager import adapt
from ubunye_core.adapters.eager.numbers import gaps
from ubunye_core.compare.diff_terms import DiffTerms, Schema, SharedColumn, comparing
from ubunye_core.compare.row_diff import Counts, Diff
from ubunye_core.hashing.loops import fold
from ubunye_core.hashing.rows_x1 import chunks
from ubunye_core.hashing.xxh64 import SEED, Hashes, chain_words, filled

Rows = NDArray[np.intp]

_SAMPLE_ROWS = 5000


class _Side:
    """Some rows of the old frame (0) or of the new one (1)."""

    def __init__(self, frame: object, which: int) -> None:
        adapted = adapt(frame)
        self.flat, self._which, self._table = adapted.flat(), which, adapted.table()
        self.labels_ignored = self._table.ignored_labels is not None

    @property
    def schema(self) -> Schema:
        return [(column.name, column.type) for column in self._table.columns]

    def __len__(self) -> int:
        return len(self.flat)

    def take(self, rows: Rows) -> "_Side":
        return _Side(self.flat.take(rows).reset_index(drop=True), self._which)

    def without(self, rows: Rows) -> "_Side":
        return self.take(_others(len(self), rows))

    def values(self, column: SharedColumn) -> "pd.Series[Any]":
        return self.flat.iloc[:, column.positions[self._which]]

    def hashes(self, columns: Iterable[SharedColumn], most: int | None = None) -> Hashes:
        count = min(len(self), most or len(self))
        hashes = filled(count, SEED)
        held = [self._table.columns[column.positions[self._which]] for column in columns]
        for rows in chunks(count):
            for column in held:
                with comparing(column.name):
                    fold(hashes[rows], [column.pending(rows)])
        return hashes


def local_diff(
    before: object, after: object, terms_of: Callable[[Schema, Schema], DiffTerms]
) -> Diff:
    whole = _Side(before, 0), _Side(after, 1)
    terms = terms_of(whole[0].schema, whole[1].schema)
    old, new = whole
    if terms.comparable:
        same = _in_turn(old.hashes(terms.shared), new.hashes(terms.shared))
        old, new = old.without(same[0]), new.without(same[1])

    largest: dict[str, Any] = {}
    if terms.tolerant or not terms.key:
        near = _near_pairs(old, new, terms)
        differs = _differences(old.take(near[0]), new.take(near[1]), terms, largest)
        within = ~np.any([np.zeros(len(near[0]), bool), *differs.values()], axis=0)
        old, new = old.without(near[0][within]), new.without(near[1][within])

    pairs = _only_ones(old.hashes(terms.key), new.hashes(terms.key), bool(terms.key))
    was, now = old.take(pairs[0]), new.take(pairs[1])
    differs = _differences(was, now, terms, largest)
    parts = [now.values(column) for column in terms.key]
    for column in differs:
        parts += [
            was.values(column).rename(f"{column.name}_old"),
            now.values(column).rename(f"{column.name}_new"),
        ]
    added, removed = new.without(pairs[1]).flat, old.without(pairs[0]).flat
    return Diff(
        added,
        removed,
        pd.concat(parts, axis="columns") if parts else pd.DataFrame(),
        Counts(len(added), len(removed), len(now)),
        {column.name: int(mask.sum()) for column, mask in differs.items()},
        largest,
        not terms.key or all(_is_unique(side.hashes(terms.key)) for side in whole),
        any(side.labels_ignored for side in whole),
        terms,
        lambda: _first_unique(whole, terms.possible_keys()),
    )


def local_key(before: object, after: object, unsteady: Collection[str]) -> list[str] | None:
    sides = _Side(before, 0), _Side(after, 1)
    terms = DiffTerms.checked(sides[0].schema, sides[1].schema, None, 0, 0, False)
    return _first_unique(sides, terms.possible_keys(unsteady))


def _others(count: int, rows: Rows) -> Rows:
    left = np.ones(count, bool)
    left[rows] = False
    return np.flatnonzero(left)


def _in_turn(old: Hashes, new: Hashes) -> tuple[Rows, Rows]:
    """Pair the first row of a hash on one side with the first on the other, and so on."""
    left, right = (pd.Index(_with_turns(hashes)) for hashes in (old, new))
    partners = left.get_indexer(right)
    return partners[partners >= 0], np.flatnonzero(partners >= 0)


def _with_turns(hashes: Hashes) -> Hashes:
    repeats = np.flatnonzero(pd.Index(hashes).duplicated())
    again = hashes[repeats]
    turns = pd.Series(again).groupby(again, sort=False).cumcount().to_numpy().astype(np.uint64)
    distinct = hashes.copy()
    distinct[repeats] = chain_words(again, turns)
    return distinct


def _only_ones(old: Hashes, new: Hashes, keyed: bool) -> tuple[Rows, Rows]:
    """Pair the rows whose key is left once on each side. Any other pairing would be a guess."""
    lone = [np.flatnonzero(~pd.Index(keys).duplicated(keep=False) & keyed) for keys in (old, new)]
    left, right = _in_turn(old[lone[0]], new[lone[1]])
    return lone[0][left], lone[1][right]


def _near_pairs(old: _Side, new: _Side, terms: DiffTerms) -> tuple[Rows, Rows]:
    """Pair rows that are equal but for their inexact numbers, in the order of those numbers."""
    loose, exact = terms.loose, terms.exact
    if not loose:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    orders = [
        np.lexsort(
            [
                side.values(c).astype("Float64").to_numpy("float64", na_value=np.nan)
                for c in reversed(loose)
            ]
        )
        for side in (old, new)
    ]
    left, right = _in_turn(old.hashes(exact)[orders[0]], new.hashes(exact)[orders[1]])
    return orders[0][left], orders[1][right]


def _differences(
    old: _Side, new: _Side, terms: DiffTerms, largest: dict[str, Any]
) -> dict[SharedColumn, NDArray[np.bool_]]:
    """For each column in which paired rows differ, which do. Also raises `largest`."""
    found = {}
    for column in terms.values:
        differs = old.hashes([column]) != new.hashes([column])
        if column.is_number and differs.any():
            close, gap = gaps(column, old.values(column)[differs], new.values(column)[differs])
            if gap:
                largest[column.name] = max(gap, largest.get(column.name, 0))
            if column.is_tolerant:
                differs[np.flatnonzero(differs)[close]] = False
        if differs.any():
            found[column] = differs
    return found


def _is_unique(hashes: Hashes) -> bool:
    return bool(pd.Index(hashes).is_unique)


def _first_unique(sides: Sequence[_Side], keys: list[list[SharedColumn]]) -> list[str] | None:
    for key in keys:
        if all(_is_unique(s.hashes(key, most)) for most in (_SAMPLE_ROWS, None) for s in sides):
            return [column.name for column in key]
    return None
