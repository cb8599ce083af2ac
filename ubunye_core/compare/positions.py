"""Whether the rows of a table with no key can be paired by position.

Where rows repeat, one edit can undo another, so only positions give the true count. But if the
rows have moved, positions make a few edits look like many.
"""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

from ubunye_core.compare.row_diff import Diff
from ubunye_core.plugins.registry import table_adapter

# A new order changes more than this share of the rows.
_FEW = 0.1
# Edits that undo each other seldom hide more than this many for each that shows.
_MOST_HIDDEN = 10
_SAMPLE_ROWS = 200


def stayed_in_place(old: Any, new: Any, placed: Diff, plain: Diff) -> bool:
    """Judge two eager frames of one size, from their diffs by position and with no pairing."""
    if plain.labels_ignored and not _have_same_labels(old, new):
        return False
    differing, changed = placed.by_column.keys(), placed.counts.changed
    # A column that has the same values in other places shows that rows have moved.
    if len(differing) > 1 and differing - set(plain.unmatched_columns):
        return False
    if changed <= max(plain.counts.added, len(new) * _FEW):
        return True
    if not (steady := set(placed.compared_columns) - differing):
        return False
    return changed <= plain.counts.added * _MOST_HIDDEN or _would_show_a_move(new, steady)


def _have_same_labels(old: Any, new: Any) -> bool:
    """Rows with other labels are other rows, such as those of other years."""
    before, after = (table_adapter(frame).row_labels(frame) for frame in (old, new))
    return before is not None and after is not None and before.tolist() == after.tolist()


def _would_show_a_move(frame: Any, columns: Collection[str]) -> bool:
    """Return whether the columns vary from row to row. Rows can move unseen in a sorted one."""
    names, head = table_adapter(frame).window(frame, 0, _SAMPLE_ROWS)
    chosen = [at for at, name in enumerate(names) if name in columns]
    rows = [repr([row[at] for at in chosen]) for row in head]
    return sum(one != following for one, following in pairwise(rows)) > len(rows) / 4
