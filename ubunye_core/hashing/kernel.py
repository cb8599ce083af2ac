"""rows-x1's inner loops: in C if that was built, and otherwise in NumPy, with the same hashes."""

import os
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubunye_core.hashing.tags import Tag
from ubunye_core.hashing.xxh64 import Hashes, chain, chain_bytes, chain_words, filled


def _load() -> Any:
    try:
        is_wanted = os.environ.get("UBUNYE_NATIVE") != "skip"
        return import_module("ubunye_core.hashing._native") if is_wanted else None
    except ImportError:
        return None


native = _load()


def word_cells(tag: Tag, values: NDArray[Any]) -> Hashes:
    words = np.ascontiguousarray(values, np.int64).view(np.uint64)
    if not native:
        return chain_words(filled(len(words), chain(tag)), words)
    native.words(cells := np.empty_like(words), chain(tag), words)
    return cells


def float_cells(narrow: NDArray[Any], nan_cell: int) -> Hashes:
    with np.errstate(all="ignore"):
        values = np.ascontiguousarray(narrow, np.float64)
        if native:
            native.floats(cells := np.empty(len(values), np.uint64), values, nan_cell)
            return cells
        integers = values.astype(np.int64)
        # Some processors round 2**63 down to the largest integer, which then compares equal.
        whole = (integers == values) & (values < 2.0**63)
    words = np.where(whole, integers, values.view(np.int64)).view(np.uint64)
    seeds = np.where(whole, np.uint64(chain(Tag.WHOLE)), np.uint64(chain(Tag.FLOAT)))
    cells = chain_words(seeds, words)
    cells[np.isnan(values)] = nan_cell
    return cells


def span_cells(tag: Tag, data: memoryview, bounds: NDArray[Any]) -> Hashes:
    """`bounds` are Arrow's offsets, of 32 or 64 bits."""
    if native:
        native.spans(cells := np.empty(len(bounds) - 1, np.uint64), chain(tag), data, bounds)
        return cells
    wide = bounds.astype(np.int64, copy=False)
    return chain_bytes(filled(len(wide) - 1, chain(tag)), data, wide[:-1], np.diff(wide))


def fold(hashes: Hashes, cells: Hashes) -> int:
    """Continue each row's hash with its cell, in place. Returns the sum of the cells."""
    if native:
        return int(native.fold(hashes, np.ascontiguousarray(cells)))
    hashes[:] = chain_words(hashes, cells)
    return int(cells.sum())
