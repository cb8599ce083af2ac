"""Cells that are lists of floats, such as embeddings, read without a Python step for each float."""

from collections.abc import Iterator
from itertools import chain, pairwise
from operator import countOf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubunye_core.hashing import loops
from ubunye_core.hashing.arrow_cells import MOST_ELEMENTS_AT_ONCE, NAN_CELL, sequence_cells
from ubunye_core.hashing.tags import NULL_CELL, Tag
from ubunye_core.hashing.xxh64 import Hashes, Positions, filled


def holds_floats(lists: list[Any]) -> bool:
    """Return whether these lists or tuples hold only Python floats, and one that is not NaN."""
    has_number = False
    for floats, _ in _batches(lists):
        if floats is None:
            return False
        has_number = has_number or not np.isnan(floats).all()
    return has_number


def float_list_cells(values: NDArray[np.object_]) -> Hashes | None:
    """Return the cells of such lists, among which may be None, or None for any other values."""
    present = np.array([value is not None for value in values], bool)
    parts = [filled(0, 0)]
    for floats, lengths in _batches(values[present].tolist()):
        if floats is None:
            return None
        parts.append(
            sequence_cells(Tag.LIST, loops.computed(loops.float_cells(floats, NAN_CELL)), lengths)
        )
    cells = filled(len(values), NULL_CELL)
    cells[present] = np.concatenate(parts)
    return cells


def _batches(lists: list[Any]) -> Iterator[tuple[NDArray[np.float64] | None, Positions]]:
    """Yield the floats of some lists, end to end, and their lengths. None means another value."""
    if not set(map(type, lists)) <= {list, tuple}:
        yield None, np.empty(0, np.int64)
        return
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    starts = np.flatnonzero(np.diff(np.cumsum(lengths) // MOST_ELEMENTS_AT_ONCE, prepend=-1))
    for start, end in pairwise([*starts, len(lists)]):
        yield _floats(lists[start:end], int(lengths[start:end].sum())), lengths[start:end]


def _floats(lists: list[Any], count: int) -> NDArray[np.float64] | None:
    if loops.native:
        floats = np.empty(count)
        return floats if loops.native.over_lists(floats, lists) else None
    if countOf(map(type, chain.from_iterable(lists)), float) != count:
        return None
    return np.fromiter(chain.from_iterable(lists), np.float64, count)
