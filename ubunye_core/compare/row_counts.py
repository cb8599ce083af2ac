"""How many rows of a changed table differ, counted from its snapshots where that is quick."""

from collections.abc import Iterable
from typing import cast

from ubunye_core.compare.changes import DatasetChange, State
from ubunye_core.compare.row_diff import Diff
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.output_policy import OutputPolicy
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.store import Store

# The cells that one card or view may compare unasked, over all its tables.
QUICK_CELLS = 10_000_000
# Snapshots never change, and a view asks about the same pair again and again.
_remembered: dict[tuple[object, ...], str | None] = {}
_MOST_REMEMBERED = 4096


class Budget:
    """What is left of the cells that may be compared."""

    def __init__(self) -> None:
        self._cells = QUICK_CELLS

    def spend(self, change: DatasetChange) -> bool:
        """Take the table's cells from it, and return whether there were enough."""
        cells = max((side.row_count or 0) * len(side.columns or ()) for side in change.sides)
        if is_quick := cells <= self._cells:
            self._cells -= cells
        return is_quick


def counted_rows(store: Store, change: DatasetChange, policy: OutputPolicy) -> str | None:
    """Return words that hold no values, or None if the receipts say as much. Raises UbunyeError."""
    sides = digest([side.to_dict() for side in change.sides])
    if (key := (store.root, policy, sides)) not in _remembered:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        words = _in_words(_held_diff(store, change, policy), change)
        _remembered[key] = words and change.describe(words)
    return _remembered[key]


def ignored_columns(store: Store, change: DatasetChange, policy: OutputPolicy) -> set[str]:
    names = (column.name for side in change.sides for column in side.columns or ())
    return {store.names.reveal(name) for name in names if policy.for_column(name).is_ignored}


def edits_in_place(rows: Diff, change: DatasetChange) -> tuple[int, str] | None:
    """Return how many rows were edited and in which columns, if none came or went."""
    added, removed, changed = rows.counts
    if changed:
        return None if added or removed else (changed, rows.column_summary())
    if not added or added != removed or change.schema is State.CHANGED:
        return None
    # Nothing pairs the rows, but the receipts name the columns.
    compared = _keys(rows.compared_columns)
    columns = [name for name in change.edited_columns if name_key(name) in compared]
    is_other_rows = rows.key and not _keys(columns) <= _keys(rows.key)
    return (added, listed(columns)) if columns and not is_other_rows else None


def _keys(names: Iterable[str]) -> set[str]:
    return set(map(name_key, names))


def _held_diff(store: Store, change: DatasetChange, policy: OutputPolicy) -> Diff:
    """Diff the rows in this process. A card must start no Spark job."""
    # Imported late, so that a gate that finds no change loads no data library.
    from ubunye_core.compare.snapshot_diffs import diff_sides
    from ubunye_core.plugins.tables import TableAdapter
    from ubunye_core.store.snapshots.reading import find_snapshot

    kept = [find_snapshot(store, change.after.name, side) for side in change.sides]
    sides = [cast(TableAdapter, adapter).local_rows(snapshot) for adapter, snapshot in kept]
    without = ignored_columns(store, change, policy)
    return diff_sides(sides, change, policy.rtol, policy.atol, without=without)


def _in_words(rows: Diff, change: DatasetChange) -> str | None:
    added, removed, changed = rows.counts
    if not (changed or (added and removed)):
        return None
    if edits := edits_in_place(rows, change):
        return f"{edits[0]:,} of {counted(change.after.row_count or 0, 'row')} ({edits[1]})"
    if changed or added == removed:
        return rows.row_summary()
    (size,) = change.value_changes()
    if columns := rows.rewritten_columns:
        return f"{size}, and other values in {listed(columns)}"
    return f"{size}: {rows.row_summary()}"
