"""How a changed output that is no table differs, from the snapshots of the two runs."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.comparison import Comparison
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import METRIC
from ubunye_core.model.logs import log_fault
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.wording import Wording
from ubunye_core.store import Store
from ubunye_core.store.snapshots.reading import find_snapshot, read_snapshot


def with_descriptions(comparison: Comparison, store: Store, names: Iterable[str]) -> Comparison:
    found = {name: explained(store, comparison.outputs[name], comparison.after) for name in names}
    return replace(comparison, descriptions={n: words for n, words in found.items() if words})


def explained(store: Store, change: DatasetChange, run: Receipt) -> Wording | None:
    """Return what its adapter says about a changed output, if both versions are kept."""
    name = change.after.name
    if not (change.changed and change.after.kind and change.before.kind == change.after.kind):
        return None
    if change.after.location == METRIC:
        old, new = _values(store, change)
        return None if old is None or new is None else Wording.of_numbers(old, new)
    try:
        (adapter, was), (other, now) = (find_snapshot(store, name, d) for d in change.sides)
        return adapter.explain(was, now, _typed(store, run)) if adapter is other else None
    except UbunyeError:  # a snapshot is not on this machine
        return None
    except Exception:  # the hashes have decided the verdict, so these words are optional
        log_fault(f"describing {name}")
        return None


def is_tolerated(store: Store, change: DatasetChange, rtol: float, atol: float) -> bool:
    """Return whether only floats of a number, a container or an array moved, and so little."""

    def is_close(old: Any, new: Any) -> bool:
        if isinstance(old, dict) and type(old) is type(new):
            return list(old) == list(new) and all(map(is_close, old.values(), new.values()))
        if isinstance(old, list | tuple) and type(old) is type(new):
            return len(old) == len(new) and all(map(is_close, old, new))
        if not (_has_floats(old) and _has_floats(new)):
            return type(old) is type(new) and isinstance(old, str | int | None) and old == new
        if getattr(old, "shape", ()) != getattr(new, "shape", ()):
            return False
        is_near = (abs(new - old) <= atol + rtol * abs(old)) & (abs(old) != float("inf"))
        close = is_near | (old == new) | ((old != old) & (new != new))
        return bool(close.all() if hasattr(close, "all") else close)

    if not all(side.kind in ("value", "array") for side in change.sides):
        return False
    try:
        return is_close(*_values(store, change))
    except Exception:
        log_fault(f"applying the tolerance to {change.after.name}")
        return False


def _has_floats(value: Any) -> bool:
    is_numpy = type(value).__module__ == "numpy"
    return isinstance(value, float) or (is_numpy and value.dtype.kind == "f")


def _values(store: Store, change: DatasetChange) -> list[Any]:
    if change.after.location == METRIC:
        return [side.number for side in change.sides]
    return [read_snapshot(store, side.name, side) for side in change.sides]


def _typed(store: Store, run: Receipt) -> set[str]:
    """Return the names and quoted texts in the task's code, which are not values of the data."""
    source = store.private.source(run.source_hash)
    found = re.findall(r"""(["'])(.{1,60}?)\1|(\w+)""", source.text if source else "")
    return {quoted or word for _, quoted, word in found}
