"""How two arrays of one shape differ: in how many elements, and by how much at most."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubunye_core.adapters.values.phrases import joined
from ubunye_core.model.errors import counted
from ubunye_core.model.wording import Wording

Array = NDArray[Any]
_BLOCK = 1 << 16


def dense_change(old: Array, new: Array) -> Wording | None:
    if old.shape != new.shape or old.dtype.names != new.dtype.names:
        return None
    count, first, largest = _compared(old, new)
    if count == 1 and old.dtype.kind in "biuf":
        position = ", ".join(map(str, np.unravel_index(first, old.shape)))
        was, now = (side.flat[first].item() for side in (old, new))
        where = Wording.plain(f"1 of {counted(old.size, 'element')}, at [{position}]:")
        move = Wording.of_numbers(*(x if isinstance(x, int) else float(x) for x in (was, now)))
        return joined([where, move], " ") if old.size > 1 else move
    return _worded(f"{count:,} of {counted(old.size, 'element')}", largest) if count else None


def sparse_change(old: Sequence[Array], new: Sequence[Array]) -> Wording | None:
    """Compare two matrices, each given as its values, their columns, and where each row starts."""
    width = 1 + max(int(columns.max(initial=0)) for _, columns, _ in (old, new))
    positions = [
        np.repeat(np.arange(len(starts) - 1), np.diff(starts)) * width + columns
        for _, columns, starts in (old, new)
    ]
    used = np.union1d(*positions)
    was, now = np.zeros((2, len(used)), old[0].dtype)
    was[np.searchsorted(used, positions[0])] = old[0]
    now[np.searchsorted(used, positions[1])] = new[0]
    count, _, largest = _compared(was, now)
    return _worded(counted(count, "element"), largest) if count else None


def _worded(elements: str, largest: float) -> Wording:
    sized = f"{elements}, by up to {largest:.3g}" if largest else elements
    return Wording(elements, sized, sized)


def _compared(old: Array, new: Array) -> tuple[int, int, float]:
    """Return how many elements differ, the position of one, and the largest difference."""
    count, position, largest = 0, 0, 0.0
    sides = [side.reshape(-1) if side.flags.c_contiguous else side.flat for side in (old, new)]
    for start in range(0, old.size, _BLOCK):
        was, now = (side[start : start + _BLOCK] for side in sides)
        if len(at := np.flatnonzero(_unequal(was, now))):
            count, position = count + len(at), start + int(at[0])
            largest = max(largest, _largest_gap(was[at], now[at]))
    return count, position, largest


def _unequal(old: Array, new: Array) -> Array:
    if old.dtype.names:
        fields = [_unequal(old[n], new[n]).reshape(len(old), -1).any(1) for n in old.dtype.names]
        return np.asarray(np.any(fields, axis=0))
    return np.asarray((old != new) & ((old == old) | (new == new)))


def _largest_gap(old: Array, new: Array) -> float:
    if old.dtype.kind not in "iufc":
        return 0.0
    if old.dtype.kind != "f" and old.dtype == new.dtype and old.dtype.kind != "c":
        # Exact, where floats would round and signed integers overflow.
        high, low = (pick(old, new).astype(np.uint64) for pick in (np.maximum, np.minimum))
        return float((high - low).max())
    with np.errstate(all="ignore"):
        gaps = np.abs(old.astype(np.result_type(old, float)) - new)
    return float(gaps[~np.isnan(gaps)].max(initial=0))
