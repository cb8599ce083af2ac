"""rows-x1's inner loops: in C if that was built, and otherwise in NumPy, with the same hashes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ubunye_core.hashing.tags import Tag
from ubunye_core.hashing.xxh64 import Hashes, chain, chain_bytes, chain_words, filled

native: Any = None
if os.environ.get("UBUNYE_NATIVE") != "skip":
    with suppress(ImportError):
        native = import_module("ubunye_core.hashing._native")


class _Form(IntEnum):
    HASHES = 0
    WORDS = 1
    FLOATS = 2
    SPANS = 3


class Pending(NamedTuple):
    """Cell hashes that are not computed yet, so that C can do many columns in one call."""

    form: _Form
    # For floats, this is the cell hash of a NaN instead.
    seed: int
    values: Any
    bounds: Any = b""


Cells = Hashes | Pending


def word_cells(tag: Tag, values: NDArray[Any]) -> Pending:
    return Pending(_Form.WORDS, chain(tag), np.ascontiguousarray(values, np.int64).view(np.uint64))


def float_cells(values: NDArray[Any], nan_cell: int) -> Pending:
    with np.errstate(all="ignore"):
        return Pending(_Form.FLOATS, nan_cell, np.ascontiguousarray(values, np.float64))


def span_cells(tag: Tag, data: memoryview, bounds: NDArray[Any]) -> Pending:
    """Return the cells of text or bytes. `bounds` are Arrow's offsets, of 32 or 64 bits."""
    return Pending(_Form.SPANS, chain(tag), data, bounds)


def computed(cells: Cells) -> Hashes:
    if not isinstance(cells, Pending):
        return cells
    count = len(cells.bounds) - 1 if cells.form is _Form.SPANS else len(cells.values)
    if native:
        native.over_buffers(hashes := np.empty(count, np.uint64), [cells], False)
        return hashes
    if cells.form is _Form.FLOATS:
        return _floats(cells.values, cells.seed)
    if cells.form is _Form.WORDS:
        return chain_words(filled(count, cells.seed), cells.values)
    wide = cells.bounds.astype(np.int64, copy=False)
    return chain_bytes(filled(count, cells.seed), cells.values, wide[:-1], np.diff(wide))


def fold(hashes: Hashes, columns: Sequence[Cells]) -> list[int]:
    """Continue each row's hash with its cells, in place. Return the sum of each column."""
    if native:
        pending = [
            c if isinstance(c, Pending) else Pending(_Form.HASHES, 0, np.ascontiguousarray(c))
            for c in columns
        ]
        return list(native.over_buffers(hashes, pending, True))
    sums = []
    for cells in map(computed, columns):
        hashes[:] = chain_words(hashes, cells)
        sums.append(int(cells.sum()))
    return sums


def _floats(values: NDArray[np.float64], nan_cell: int) -> Hashes:
    with np.errstate(all="ignore"):
        integers = values.astype(np.int64)
        # Some processors round 2**63 down to the largest integer, which then compares equal.
        whole = (integers == values) & (values < 2.0**63)
    words = np.where(whole, integers, values.view(np.int64)).view(np.uint64)
    seeds = np.where(whole, np.uint64(chain(Tag.WHOLE)), np.uint64(chain(Tag.FLOAT)))
    cells = chain_words(seeds, words)
    cells[np.isnan(values)] = nan_cell
    return cells
