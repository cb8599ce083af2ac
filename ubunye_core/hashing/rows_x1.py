"""rows-x1: one pass over a table, a chunk of rows at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from threading import Event
from time import thread_time
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ubunye_core.hashing import result
from ubunye_core.hashing.loops import Cells, checksum, computed, fold
from ubunye_core.hashing.memory import Memory
from ubunye_core.hashing.result import ColumnSum, Fingerprint, UnhashableError, as_hex
from ubunye_core.hashing.workers import in_order
from ubunye_core.hashing.xxh64 import SEED, Hashes, chain, filled
from ubunye_core.model.digests import digest
from ubunye_core.progress import advance

# Small enough that a chunk's working arrays stay in the processor's cache.
CHUNK_ROWS = 32_768
# Each call to the C extension hands the GIL over, which is slow; each column held takes memory.
_COLUMNS_AT_ONCE = 20
# A shorter column takes longer to fetch than to hash, so remembering it would save nothing.
FEWEST_ROWS_REMEMBERED = 4096
# A check fetches the cells, and a failed one is wasted. So fetching must not be most of a hash.
MOST_SPENT_FETCHING = 0.75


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


@dataclass(frozen=True)
class _Totals:
    """All that a pass over the cells gives. Names and types play no part in it."""

    # By the column's position.
    sums: list[int]
    errors: dict[int, str]
    row_sum: int
    buckets: list[int]
    sequence: str


@dataclass(frozen=True)
class _Chunk:
    hashes: Hashes
    buckets: NDArray[np.int64]
    sums: list[int]
    errors: dict[int, str]
    checksum: int
    fetching_seconds: float
    seconds: float


_tables, _sequences = Memory[_Totals](), Memory[str]()


def forget() -> None:
    """Make the next hash of any table a full one."""
    _tables.forget()
    _sequences.forget()


def sequence_digest(column: Column, row_count: int) -> str:
    """Return the digest of a column's values in their order."""

    def checksum_of(cells: Hashes) -> int:
        return checksum([cells], len(cells))

    shape, is_long = (row_count, CHUNK_ROWS), row_count >= FEWEST_ROWS_REMEMBERED
    now = (checksum_of(cells_of(column, rows)) for rows in chunks(row_count))
    if is_long and (known := _sequences.recall(shape, now)):
        return known
    sequence, checksums = hashlib.sha256(), []
    for rows in chunks(row_count):
        sequence.update((cells := cells_of(column, rows)).data)
        checksums.append(checksum_of(cells))
    if is_long:
        _sequences.remember(shape, checksums, sequence.hexdigest())
    return sequence.hexdigest()


def _fetched(
    columns: Sequence[Column], rows: slice, stopped: Event, errors: dict[int, str]
) -> Iterator[list[Cells]]:
    """Yield the cells of a few columns at a time. One that has none is noted in `errors`."""
    held: list[Cells] = []
    for number, column in enumerate(columns):
        if stopped.is_set():
            return
        try:
            held.append(column.pending(rows))
        except UnhashableError as error:
            errors[number] = f"column {column.name} {error}"
            held.append(np.zeros(rows.stop - rows.start, np.uint64))
        if len(held) == _COLUMNS_AT_ONCE or number == len(columns) - 1:
            yield held
            held.clear()


def _checksum(columns: Sequence[Column], rows: slice, stopped: Event) -> int:
    errors: dict[int, str] = {}
    count = rows.stop - rows.start
    parts = [checksum(held, count) for held in _fetched(columns, rows, stopped, errors)]
    return chain(*parts, len(errors))


def _chunk(columns: Sequence[Column], checks: bool, rows: slice, stopped: Event) -> _Chunk:
    hashes, sums, parts = filled(rows.stop - rows.start, SEED), [], []
    errors: dict[int, str] = {}
    started, fetching = (mark := thread_time()), 0.0
    for held in _fetched(columns, rows, stopped, errors):
        fetching += thread_time() - mark
        some, part = fold(hashes, held, checks)
        sums += some
        parts.append(part)
        mark = thread_time()
    buckets = np.bincount((hashes >> np.uint64(56)).view(np.int64), minlength=256)
    found = chain(*parts, len(errors))
    return _Chunk(hashes, buckets, sums, errors, found, fetching, thread_time() - started)


def _totals(columns: Sequence[Column], row_count: int) -> _Totals:
    parts, checks = list(chunks(row_count)), row_count >= FEWEST_ROWS_REMEMBERED
    shape = (row_count, CHUNK_ROWS, len(columns))
    if checks and (known := _tables.recall(shape, in_order(partial(_checksum, columns), parts))):
        return known
    sums, checksums = [0] * len(columns), []
    errors: dict[int, str] = {}
    row_sum, fetching, seconds = 0, 0.0, 0.0
    buckets = np.zeros(256, np.int64)
    sequence = hashlib.sha256()

    with closing(in_order(partial(_chunk, columns, checks), parts)) as hashed:
        for chunk in hashed:
            errors = chunk.errors | errors
            sums = list(map(add, sums, chunk.sums))
            row_sum += int(chunk.hashes.sum())
            buckets += chunk.buckets
            sequence.update(chunk.hashes.data)
            checksums.append(chunk.checksum)
            fetching, seconds = fetching + chunk.fetching_seconds, seconds + chunk.seconds
            advance(int(buckets.sum()), row_count, "row")

    totals = _Totals(sums, errors, row_sum, buckets.tolist(), sequence.hexdigest())
    if checks and not errors and fetching <= MOST_SPENT_FETCHING * seconds:
        _tables.remember(shape, checksums, totals)
    return totals


def rows_x1(table: Table) -> Fingerprint:
    columns = sorted(table.columns, key=lambda column: column.name)
    totals = _totals(columns, table.row_count)
    sums, errors = totals.sums, totals.errors
    column_sums = [
        ColumnSum(column.name, column.type, None if number in errors else as_hex(sums[number]))
        for number, column in enumerate(columns)
    ]
    problems = [errors[number] for number in sorted(errors)]
    found = result.x1_fingerprint(column_sums, totals.row_sum, totals.buckets, problems)
    found = replace(found, names=tuple(column.name for column in table.columns))
    if errors:
        return found

    ignored = table.ignored_labels
    labels = sequence_digest(ignored, table.row_count) if ignored else None
    order = digest([totals.sequence, [column.name for column in table.columns], labels])
    storage = [(column.type, column.storage) for column in table.columns]
    exact = digest([order, storage, table.storage])
    return replace(found, order_hash=order, exact_hash=exact, labels_ignored=ignored is not None)
