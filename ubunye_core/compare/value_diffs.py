"""How a changed output differs, from the snapshots of the two runs."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.comparison import Comparison
from ubunye_core.compare.row_counts import Budget, counted_rows
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import METRIC
from ubunye_core.model.logs import log_fault
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.wording import Wording
from ubunye_core.store import Store


def with_descriptions(comparison: Comparison, store: Store, names: Iterable[str]) -> Comparison:
    run, budget = comparison.after, Budget()
    found = {name: explained(store, comparison.outputs[name], run, budget) for name in names}
    return replace(comparison, descriptions={n: words for n, words in found.items() if words})


def explained(
    store: Store, change: DatasetChange, run: Receipt, budget: Budget | None = None
) -> Wording | None:
    """Return what the snapshots say about a changed output, if both versions are kept.

    A table's rows are counted only if the budget, which several calls may share, has room.
    """
    if not (change.changed and change.before.kind == change.after.kind):
        return None
    if change.after.location == METRIC:
        old, new = (side.number for side in change.sides)
        return None if old is None or new is None else Wording.of_numbers(old, new)
    try:
        if change.is_table:
            return _of_table(store, change, run, budget or Budget())
        return _of_value(store, change, run)
    except UbunyeError:  # a snapshot is not on this machine
        return None
    except Exception:  # the hashes have decided the verdict, so these words are optional
        log_fault(f"describing {change.after.name}")
        return None


def _of_table(store: Store, change: DatasetChange, run: Receipt, budget: Budget) -> Wording | None:
    is_kept = all(side.kept for side in change.sides)
    is_same_target = change.before.diverted == change.after.diverted
    if not (change.rows_differ and is_kept and is_same_target and budget.spend(change)):
        return None
    words = counted_rows(store, change, load_policy(store.root).for_output(run, change.after.name))
    return Wording.plain(words) if words else None


def _of_value(store: Store, change: DatasetChange, run: Receipt) -> Wording | None:
    # Imported late, so that a gate that finds no change starts quickly.
    from ubunye_core.store.snapshots.reading import find_snapshot

    name = change.after.name
    (adapter, was), (other, now) = (find_snapshot(store, name, side) for side in change.sides)
    return adapter.explain(was, now, typed_names(store, run)) if adapter is other else None


def typed_names(store: Store, run: Receipt) -> set[str]:
    """Return the names and quoted texts in the task's code, which are not values of the data."""
    source = store.private.source(run.source_hash)
    found = re.findall(r"""(["'])(.{1,60}?)\1|(\w+)""", source.text if source else "")
    return {quoted or word for _, quoted, word in found}
