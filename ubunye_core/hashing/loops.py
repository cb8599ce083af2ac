"""rows-x1's inner loops: in C if that was built, and otherwise in NumPy, with the same hashes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from enum import IntEnum
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ubunye_core.hashing import xxh64
from ubunye_core.hashing.tags import NULL_CELL, Tag
from ubunye_core.hashing.xxh64 import Hashes, Positions, chain, chain_bytes, chain_words, filled

native: Any = None
if os.environ.get("UBUNYE_NATIVE") != "skip":
    with suppress(ImportError):
        native = import_module("ubunye_core.hashing._native")

# The jobs of `native.over_buffers`.
_COMPUTE, _FOLD, _CHECK = 1, 2, 4
_MOST_BYTES_COPIED = 8 << 20
_seed = cache(chain)


class _Form(IntEnum):
    HASHES = 0
    WORDS = 1
    FLOATS = 2
    SPANS = 3
    NANOS = 4


class Pending(NamedTuple):
    """Cell hashes that are not computed yet, so that C can do many columns in one call.

    The cells depend on nothing but these fields, so a checksum of those stands for the cells.
    """

    form: _Form
    # For floats, this is the cell hash of a NaN instead.
    seed: int
    values: Any
    bounds: Any = b""
    # A byte for each row, which is set where the value is null.
    missing: Any = b""


Cells = Hashes | Pending


def word_cells(tag: Tag, values: NDArray[Any]) -> Pending:
    return Pending(_Form.WORDS, _seed(tag), np.ascontiguousarray(values, np.int64).view(np.uint64))


def nano_cells(tag: Tag, nanoseconds: Positions) -> Pending:
    return Pending(_Form.NANOS, _seed(tag), np.ascontiguousarray(nanoseconds))


def float_cells(values: NDArray[Any], nan_cell: int) -> Pending:
    if values.dtype != np.float64:
        with np.errstate(all="ignore"):
            values = values.astype(np.float64)
    return Pending(_Form.FLOATS, nan_cell, np.ascontiguousarray(values))


def span_cells(tag: Tag, data: memoryview, bounds: NDArray[Any]) -> Cells:
    """Return the cells of text or bytes. `bounds` are Arrow's offsets, of 32 or 64 bits."""
    cells = Pending(_Form.SPANS, _seed(tag), data, bounds)
    # Long texts would take too much memory to copy, and are hashed as fast as they are read.
    return computed(cells) if int(bounds[-1]) - int(bounds[0]) > _MOST_BYTES_COPIED else cells


def with_nulls(cells: Cells, missing: NDArray[np.bool_]) -> Pending:
    return _pending(cells)._replace(missing=np.ascontiguousarray(missing))


def computed(cells: Cells) -> Hashes:
    if not isinstance(cells, Pending):
        return cells
    count = len(cells.bounds) - 1 if cells.form is _Form.SPANS else len(cells.values)
    if native:
        native.over_buffers(hashes := np.empty(count, np.uint64), [cells], _COMPUTE)
        return hashes
    hashes = _present(cells, count)
    return np.where(cells.missing, np.uint64(NULL_CELL), hashes) if len(cells.missing) else hashes


def fold(hashes: Hashes, columns: Sequence[Cells], checks: bool = False) -> tuple[list[int], int]:
    """Continue each row's hash with its cells, in place. Return each column's sum, and a checksum.

    That is `checksum(columns)` if `checks`, and otherwise 0. Both then come from one copy of the
    bytes, so they belong together even if another thread is writing to the column.
    """
    pending = list(map(_pending, columns))
    if native:
        *sums, found = native.over_buffers(hashes, pending, _FOLD | _CHECK * checks)
        return sums, found
    sums, found = [], 0
    for one in map(_copied, pending) if checks else pending:
        found = _checksum(one, found) if checks else 0
        hashes[:] = chain_words(hashes, cells := computed(one))
        sums.append(int(cells.sum()))
    return sums, found


def checksum(columns: Sequence[Cells], count: int) -> int:
    """Return a checksum of the bytes that these cells come from. It holds in this process only."""
    pending = list(map(_pending, columns))
    if native:
        return int(native.over_buffers(np.empty(count, np.uint64), pending, _CHECK)[-1])
    found = 0
    for one in pending:
        found = _checksum(_trimmed(one), found)
    return found


def chain_runs(seeds: Hashes, words: Hashes, lengths: Positions) -> Hashes:
    """Continue each chain with its own run of `words`. The runs lie end to end."""
    if not native:
        return xxh64.chain_runs(seeds, words, lengths)
    native.over_runs(hashes := seeds.copy(), np.ascontiguousarray(words), lengths)
    return hashes


def _pending(cells: Cells) -> Pending:
    if isinstance(cells, Pending):
        return cells
    return Pending(_Form.HASHES, 0, np.ascontiguousarray(cells))


def _trimmed(cells: Pending) -> Pending:
    """Return the same cells, without the bytes of other rows."""
    if cells.form is not _Form.SPANS:
        return cells
    bounds = cells.bounds - cells.bounds[0]
    return cells._replace(values=cells.values[cells.bounds[0] : cells.bounds[-1]], bounds=bounds)


def _copied(cells: Pending) -> Pending:
    form, seed, values, bounds, missing = _trimmed(cells)
    values = memoryview(bytes(values)) if form is _Form.SPANS else values.copy()
    return Pending(form, seed, values, bounds, copy(missing))


def _checksum(cells: Pending, so_far: int) -> int:
    return chain(so_far, cells.form, cells.seed, *map(xxh3_64_intdigest, cells[2:]))


def _present(cells: Pending, count: int) -> Hashes:
    if cells.form is _Form.HASHES:
        return np.asarray(cells.values)
    if cells.form is _Form.FLOATS:
        return _floats(cells.values, cells.seed)
    seeds = filled(count, cells.seed)
    if cells.form is _Form.WORDS:
        return chain_words(seeds, cells.values)
    if cells.form is _Form.NANOS:
        micros = cells.values // 1000
        nanos = (cells.values - micros * 1000).view(np.uint64)
        hashes = chain_words(seeds, micros.view(np.uint64))
        return np.where(nanos, chain_words(hashes, nanos), hashes) if nanos.any() else hashes
    wide = cells.bounds.astype(np.int64, copy=False)
    return chain_bytes(seeds, cells.values, wide[:-1], np.diff(wide))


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
