"""A table as rows-x1 reads it, whichever library holds it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ubunye_core.hashing.loops import Cells, computed
from ubunye_core.hashing.xxh64 import Hashes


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
