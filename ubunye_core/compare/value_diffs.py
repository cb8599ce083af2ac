"""How a changed output that is no table differs, from the snapshots of the two runs."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.comparison import Comparison
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import METRIC
from ubunye_core.model.logs import log_fault
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.wording import Wording
from ubunye_core.store import Store


def with_descriptions(comparison: Comparison, store: Store, names: Iterable[str]) -> Comparison:
    found = {name: explained(store, comparison.outputs[name], comparison.after) for name in names}
    return replace(comparison, descriptions={n: words for n, words in found.items() if words})


def explained(store: Store, change: DatasetChange, run: Receipt) -> Wording | None:
    """Return what its adapter says about a changed output, if both versions are kept."""
    name = change.after.name
    if not (change.changed and change.after.kind and change.before.kind == change.after.kind):
        return None
    if change.after.location == METRIC:
        old, new = (side.number for side in change.sides)
        return None if old is None or new is None else Wording.of_numbers(old, new)
    # Imported late, so that a gate that finds no change starts quickly.
    from ubunye_core.store.snapshots.reading import find_snapshot

    try:
        (adapter, was), (other, now) = (find_snapshot(store, name, d) for d in change.sides)
        return adapter.explain(was, now, typed_names(store, run)) if adapter is other else None
    except UbunyeError:  # a snapshot is not on this machine
        return None
    except Exception:  # the hashes have decided the verdict, so these words are optional
        log_fault(f"describing {name}")
        return None


def typed_names(store: Store, run: Receipt) -> set[str]:
    """Return the names and quoted texts in the task's code, which are not values of the data."""
    source = store.private.source(run.source_hash)
    found = re.findall(r"""(["'])(.{1,60}?)\1|(\w+)""", source.text if source else "")
    return {quoted or word for _, quoted, word in found}
