"""A row diff of frames in this process, on the hashes of their cells.

Equal rows cancel first, then rows within the tolerances. What is left is paired by key, or by
position.
"""

from collections.abc import Iterable, Iterator
from decimal import Context, Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ubunye_core.adapters.eager import adapt
from ubunye_core.compare.diff_terms import DiffTerms, SharedColumn, TermsFor, comparing
from ubunye_core.compare.keys import Key, possible_keys, unique_keys
from ubunye_core.compare.row_diff import Counts, Diff
from ubunye_core.hashing.loops import fold
from ubunye_core.hashing.rows_x1 import chunks
from ubunye_core.hashing.xxh64 import SEED, Hashes, chain_words, filled

Rows = NDArray[np.intp]

_SAMPLE_ROWS = 5000
# Enough for the difference of any two of Arrow's decimals.
_EXACT = Context(prec=160, traps=[])


class _Side:
    """Some rows of the old frame (0) or of the new one (1)."""

    def __init__(self, frame: object, which: int, labels: NDArray[Any] | None = None) -> None:
        adapted = adapt(frame)
        self.flat, self._which, self._table = adapted.flat(), which, adapted.table()
        self.labels_ignored = self._table.ignored_labels is not None
        labels = adapted.labels() if labels is None else labels
        # What each row is called in the whole frame.
        self.labels = np.arange(len(self.flat)) if labels is None else labels
        self.schema = [(column.name, column.type) for column in self._table.columns]

    def __len__(self) -> int:
        return len(self.flat)

    def take(self, rows: Rows) -> "_Side":
        return _Side(self.flat.take(rows).reset_index(drop=True), self._which, self.labels[rows])

    def without(self, rows: Rows) -> "_Side":
        return self.take(np.delete(np.arange(len(self)), rows))

    def values(self, column: SharedColumn) -> "pd.Series[Any]":
        return self.flat.iloc[:, column.positions[self._which]]

    def floats(self, column: SharedColumn) -> NDArray[Any]:
        return self.values(column).astype("Float64").to_numpy("float64", na_value=np.nan)

    def hashes(self, columns: Iterable[SharedColumn], limit: int | None = None) -> Hashes:
        count = min(len(self), limit or len(self))
        hashes = filled(count, SEED)
        own = [self._table.columns[column.positions[self._which]] for column in columns]
        for rows in chunks(count):
            for column in own:
                with comparing(column.name):
                    fold(hashes[rows], [column.pending(rows)])
        return hashes

    def is_unique(self, key: Iterable[SharedColumn], limit: int | None = None) -> bool:
        return bool(pd.Index(self.hashes(key, limit)).is_unique)


def local_diff(before: Any, after: Any, terms_for: TermsFor) -> Diff:
    old, new = whole = _Side(before, 0), _Side(after, 1)
    terms = terms_for(old.schema, new.schema)
    if terms.comparable and not terms.in_order:
        same = _match(old.hashes(terms.shared), new.hashes(terms.shared))
        old, new = old.without(same[0]), new.without(same[1])

    largest: dict[str, Any] = {}
    if terms.tolerant or not terms.key:
        near = _near_pairs(old, new, terms)
        differs = _differences(old.take(near[0]), new.take(near[1]), terms, largest)
        within = ~np.any([np.zeros(len(near[0]), bool), *differs.values()], axis=0)
        old, new = old.without(near[0][within]), new.without(near[1][within])

    if terms.in_order:
        pairs = _near_pairs(old, new, terms)
    else:
        pairs = _match_unique(old.hashes(terms.key), new.hashes(terms.key), bool(terms.key))
    was, now = old.take(pairs[0]), new.take(pairs[1])
    differs = _differences(was, now, terms, largest)
    parts = [now.values(column) for column in terms.key]
    for column in differs:
        parts.append(was.values(column).rename(f"{column.name}_old"))
        parts.append(now.values(column).rename(f"{column.name}_new"))
    added, removed = new.without(pairs[1]), old.without(pairs[0])
    labels_ignored = any(side.labels_ignored for side in whole)
    labels = {"added": added.labels, "removed": removed.labels, "changed": now.labels}
    return Diff(
        added.flat,
        removed.flat,
        pd.concat(parts, axis="columns") if parts else pd.DataFrame(),
        Counts(len(added), len(removed), len(now)),
        {column.name: int(mask.sum()) for column, mask in differs.items()},
        largest,
        not terms.key or all(side.is_unique(terms.key) for side in whole),
        labels_ignored,
        terms,
        labels if labels_ignored or terms.in_order else {},
        partial(_unmatched, removed, added, terms),
    )


def local_keys(before: object, after: object, terms_for: TermsFor) -> Iterator[Key]:
    old, new = sides = _Side(before, 0), _Side(after, 1)
    return unique_keys(
        possible_keys(terms_for(old.schema, new.schema)),
        lambda key: all(s.is_unique(key, limit) for limit in (_SAMPLE_ROWS, None) for s in sides),
    )


def _unmatched(old: _Side, new: _Side, terms: DiffTerms) -> list[str]:
    """Return the columns in which neither side's values are all among the other's."""
    matches = ((c, _match(old.hashes([c]), new.hashes([c]))[0]) for c in terms.shared)
    return [column.name for column, rows in matches if len(rows) < min(len(old), len(new))]


def _match(old: Hashes, new: Hashes) -> tuple[Rows, Rows]:
    """Pair the nth row that has a hash on one side with the nth on the other."""
    left, right = (pd.Index(_numbered(hashes)) for hashes in (old, new))
    partners = left.get_indexer(right)
    return partners[partners >= 0], np.flatnonzero(partners >= 0)


def _numbered(hashes: Hashes) -> Hashes:
    repeats = np.flatnonzero(pd.Index(hashes).duplicated())
    again = hashes[repeats]
    ranks = pd.Series(again).groupby(again, sort=False).cumcount().to_numpy().astype(np.uint64)
    distinct = hashes.copy()
    distinct[repeats] = chain_words(again, ranks)
    return distinct


def _match_unique(old: Hashes, new: Hashes, keyed: bool) -> tuple[Rows, Rows]:
    """Pair the rows whose key is left once on each side. Any other pairing would be a guess."""
    lone = [np.flatnonzero(~pd.Index(keys).duplicated(keep=False) & keyed) for keys in (old, new)]
    left, right = _match(old[lone[0]], new[lone[1]])
    return lone[0][left], lone[1][right]


def _near_pairs(old: _Side, new: _Side, terms: DiffTerms) -> tuple[Rows, Rows]:
    """Pair rows that are equal but for their inexact numbers, in the order of those numbers."""
    if terms.in_order:
        rows = np.arange(min(len(old), len(new)))
        return rows, rows
    loose, exact = terms.loose, terms.exact
    if not loose:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    orders = [np.lexsort([side.floats(c) for c in reversed(loose)]) for side in (old, new)]
    left, right = _match(old.hashes(exact)[orders[0]], new.hashes(exact)[orders[1]])
    return orders[0][left], orders[1][right]


def _differences(
    old: _Side, new: _Side, terms: DiffTerms, largest: dict[str, Any]
) -> dict[SharedColumn, NDArray[np.bool_]]:
    """Return a mask of the pairs that differ, for each such column. Update `largest` too."""
    found = {}
    for column in terms.values:
        differs = old.hashes([column]) != new.hashes([column])
        if column.is_number and differs.any():
            close, gap = _gaps(column, old.values(column)[differs], new.values(column)[differs])
            if gap:
                largest[column.name] = max(gap, largest.get(column.name, 0))
            if column.is_tolerant:
                differs[np.flatnonzero(differs)[close]] = False
        if differs.any():
            found[column] = differs
    return found


def _gaps(
    column: SharedColumn, old: "pd.Series[Any]", new: "pd.Series[Any]"
) -> tuple[NDArray[np.bool_], float | int | Decimal]:
    """Return whether each pair is within the tolerance, and the largest finite difference."""
    if all(kind.startswith("float") for kind in column.types):
        before, after = (side.to_numpy("float64", na_value=np.nan) for side in (old, new))
        with np.errstate(invalid="ignore", over="ignore"):
            apart = np.abs(after - before)
            is_finite = np.isfinite(apart)
            close = is_finite & (apart <= column.atol + column.rtol * np.abs(before))
        return close, float(apart[is_finite].max(initial=0))

    # Integers and decimals keep every digit.
    rtol, atol = Decimal(repr(column.rtol)), Decimal(repr(column.atol))
    close, largest = np.zeros(len(old), bool), Decimal(0)
    for row, (a, b) in enumerate(zip(_decimals(old), _decimals(new), strict=True)):
        gap = _EXACT.abs(_EXACT.subtract(b, a))
        if gap.is_finite():
            close[row], largest = gap <= _EXACT.fma(rtol, a.copy_abs(), atol), max(largest, gap)
    if any(kind.startswith("float") for kind in column.types):
        return close, float(largest)
    return close, largest if column.is_fractional else int(largest)


def _decimals(values: "pd.Series[Any]") -> list[Decimal]:
    plain = (v.item() if isinstance(v, np.generic) else v for v in values.astype(object))
    return [Decimal("NaN" if pd.isna(value) else value) for value in plain]
