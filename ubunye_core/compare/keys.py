"""Finding the columns that say which row is which.

Being unique is not enough: a column of measurements often is, and pairs rows that are unrelated.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, islice

from ubunye_core.compare.diff_terms import DiffTerms, SharedColumn
from ubunye_core.compare.row_diff import Diff

Key = Sequence[SharedColumn]

_NO_KEYS = ("list", "map", "struct", "null")
_MOST_ALONE, _MOST_COMBINED, _LONGEST = 32, 8, 6
# Each takes a diff.
_MOST_TRIED = 4
_ID = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|code))$|[a-z](Id|ID|Key|No)$")


def possible_keys(terms: DiffTerms) -> list[Key]:
    """Return candidate keys, likeliest first. A float is never in one, however distinct."""
    repeats = Counter(column.name for column in terms.shared)
    usable = [
        column
        for column in terms.shared
        if not (column.is_fractional or column.types[1].startswith(_NO_KEYS))
        and repeats[column.name] == 1
    ]
    leading = usable[:_MOST_COMBINED]
    spans = (leading[start:end] for start, end in combinations(range(len(leading) + 1), 2))
    keys: list[Key] = [
        *([c] for at, c in enumerate(usable) if at < _MOST_ALONE or _ID.search(c.name)),
        *map(list, combinations(leading, 2)),
        *(span for span in spans if 2 < len(span) <= _LONGEST),
    ]
    return sorted((key for key in keys if len(key) < len(terms.shared)), key=_rank)


def unique_keys(keys: Iterable[Key], is_unique: Callable[[Key], bool]) -> Iterator[Key]:
    """Yield the keys that are unique, without those that only add columns to an earlier one."""
    found: list[set[SharedColumn]] = []
    for key in keys:
        if not any(earlier <= set(key) for earlier in found) and is_unique(key):
            found.append(set(key))
            yield key


def best_pairing(keys: Iterable[Key], diff_by: Callable[[list[str]], Diff]) -> Diff | None:
    """Return the diff, under one of these unique keys, in which the fewest cells differ."""
    best: Diff | None = None
    measures = []
    for key in islice(keys, _MOST_TRIED):
        if len(key) == 1 and _may_be_measure(key[0]):
            measures.append(key[0].name)
        elif _is_convincing(best := _closer(best, diff_by([column.name for column in key]))):
            return best
    for found in (diff_by([name]) for name in measures):
        added, removed, changed = found.counts
        # Equal numbers may be chance, so they must pair most rows, and several to beat a key.
        if changed > max(added, removed, 1 if best else 0):
            best = _closer(best, found)
    return best


def _closer(best: Diff | None, other: Diff) -> Diff:
    return best if best and best.differing_cells <= other.differing_cells else other


def _is_convincing(diff: Diff) -> bool:
    """Return whether it pairs all the rows that it can, and the pairs are mostly alike."""
    added, removed, changed = diff.counts
    others = len(diff.compared_columns) - len(diff.key)
    return not (added and removed) and sum(diff.by_column.values()) <= changed * max(others / 2, 1)


def _rank(key: Key) -> tuple[bool, bool, int, int]:
    """Put ids first, then labels before numbers. Keys tend to stand on the left of a table."""
    is_id = len(key) == 1 and bool(_ID.search(key[0].name))
    return not is_id, any(map(_may_be_measure, key)), key[-1].positions[1], len(key)


def _may_be_measure(column: SharedColumn) -> bool:
    return column.is_number and column.positions[1] > 0 and not _ID.search(column.name)
