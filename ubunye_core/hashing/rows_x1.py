"""rows-x1: one pass over a table, a chunk of rows at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from threading import Event
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ubunye_core.hashing import result
from ubunye_core.hashing.loops import Cells, computed, fold
from ubunye_core.hashing.result import ColumnSum, Fingerprint, UnhashableError, as_hex
from ubunye_core.hashing.workers import in_order
from ubunye_core.hashing.xxh64 import SEED, Hashes, filled
from ubunye_core.model.digests import digest
from ubunye_core.progress import advance

# Small enough that a chunk's working arrays stay in the processor's cache.
CHUNK_ROWS = 32_768
# Each call to the C extension hands the GIL over, which is slow; each column held takes memory.
_COLUMNS_AT_ONCE = 12


class Column(Protocol):
    """A column to hash. `type` and `storage` may cost a pass, unless it was hashed first."""

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> str: ...

    @property
    def pending(self) -> Callable[[slice], Cells]:
        """Return a function that gives the cells of some rows, or raises UnhashableError."""

    @property
    def storage(self) -> object:
        """Return how the values are stored, as JSON data. Only the exact digest covers this."""


@dataclass(frozen=True)
class TypedColumn:
    name: str
    type: str
    pending: Callable[[slice], Cells]
    storage: object = None


@dataclass(frozen=True)
class Table:
    row_count: int
    columns: Sequence[Column]
    # Row labels that the data hash leaves out; None where they are 0, 1, 2, ...
    ignored_labels: Column | None = None
    storage: object = None


def cells_of(column: Column, rows: slice) -> Hashes:
    return computed(column.pending(rows))


def chunks(row_count: int, at_most: int | None = None) -> Iterator[slice]:
    size = min(at_most or CHUNK_ROWS, CHUNK_ROWS)
    for start in range(0, row_count, size):
        yield slice(start, min(start + size, row_count))


def sequence_digest(column: Column, row_count: int) -> str:
    """Return the digest of a column's values in their order."""
    sequence = hashlib.sha256()
    for rows in chunks(row_count):
        sequence.update(cells_of(column, rows).data)
    return sequence.hexdigest()


@dataclass(frozen=True)
class _Chunk:
    hashes: Hashes
    buckets: NDArray[np.int64]
    # By the column's position.
    sums: list[int]
    errors: dict[int, str]


def _chunk(columns: Sequence[Column], rows: slice, stopped: Event) -> _Chunk:
    hashes, sums, errors = filled(rows.stop - rows.start, SEED), [], {}
    held: list[Cells] = []
    for number, column in enumerate(columns):
        if stopped.is_set():
            break
        try:
            held.append(column.pending(rows))
        except UnhashableError as error:
            errors[number] = f"column {column.name} {error}"
            held.append(np.zeros_like(hashes))
        if len(held) == _COLUMNS_AT_ONCE or number == len(columns) - 1:
            sums += fold(hashes, held)
            held.clear()
    tops = (hashes >> np.uint64(56)).view(np.int64)
    return _Chunk(hashes, np.bincount(tops, minlength=256), sums, errors)


def rows_x1(table: Table) -> Fingerprint:
    columns = sorted(table.columns, key=lambda column: column.name)
    sums = [0] * len(columns)
    errors: dict[int, str] = {}
    row_sum = 0
    buckets = np.zeros(256, np.int64)
    sequence = hashlib.sha256()

    hashed = in_order(partial(_chunk, columns), list(chunks(table.row_count)))
    with closing(hashed):
        for chunk in hashed:
            errors = chunk.errors | errors
            sums = list(map(add, sums, chunk.sums))
            row_sum += int(chunk.hashes.sum())
            buckets += chunk.buckets
            sequence.update(chunk.hashes.data)
            advance(int(buckets.sum()), table.row_count, "row")

    column_sums = [
        ColumnSum(column.name, column.type, None if number in errors else as_hex(sums[number]))
        for number, column in enumerate(columns)
    ]
    problems = [errors[number] for number in sorted(errors)]
    found = result.x1_fingerprint(column_sums, row_sum, buckets.tolist(), problems)
    if errors:
        return found

    ignored = table.ignored_labels
    labels = sequence_digest(ignored, table.row_count) if ignored else None
    order = digest([sequence.hexdigest(), [column.name for column in table.columns], labels])
    storage = [(column.type, column.storage) for column in table.columns]
    exact = digest([order, storage, table.storage])
    return replace(found, order_hash=order, exact_hash=exact, labels_ignored=ignored is not None)
