"""Row diffs between the snapshots that two runs kept of an output."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.frames import diff_frames, paired_diff
from ubunye_core.compare.row_diff import Diff
from ubunye_core.model.errors import UbunyeError
from ubunye_core.store import Store
from ubunye_core.store.snapshots.reading import read_snapshot


def both_sides(store: Store, change: DatasetChange) -> tuple[Any, Any]:
    """Return the baseline's value and the candidate's. Raises UbunyeError."""
    old = read_snapshot(store, f"The baseline's {change.after.name}", change.before)
    return old, read_snapshot(store, f"The candidate's {change.after.name}", change.after)


def diff_outputs(
    store: Store,
    change: DatasetChange,
    rtol: float = 0,
    atol: float = 0,
    key: Sequence[str] | None = None,
    without: Collection[str] = (),
) -> Diff:
    """Diff the rows, paired by `key` or else as `paired_diff` finds best. Raises UbunyeError.

    The tolerances are for floats and decimals. An id or a count that is off by one has changed.
    """
    if not change.is_table:
        raise UbunyeError(f"{change.after.name} is not a table in both runs, so it has no rows.")
    return diff_sides(both_sides(store, change), change, rtol, atol, key, without)


def diff_sides(
    sides: Sequence[Any],
    change: DatasetChange,
    rtol: float = 0,
    atol: float = 0,
    key: Sequence[str] | None = None,
    without: Collection[str] = (),
) -> Diff:
    """Do as `diff_outputs` does, with the two frames at hand."""
    old, new = sides
    if key is None:
        diff = paired_diff(old, new, rtol, atol, True, without, change.has_order)
    else:
        diff = diff_frames(old, new, key, rtol, atol, fractions_only=True, without=without)
    if (rtol or atol) and change.order_counts and diff.same:
        # A tolerance excuses no move of a row that the reader sees.
        diff = diff_frames(
            old, new, None, rtol, atol, fractions_only=True, in_order=True, without=without
        )
    return replace(diff, _shown=change.shown_name)
