"""A table as rows-x1 reads it, whichever library holds it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ubunye_core.hashing.loops import Cells, worked_out
from ubunye_core.hashing.xxh64 import Hashes


class Column(Protocol):
    """`type` and `storage` may cost a pass over the values, unless those were hashed first."""

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> str: ...

    @property
    def pending(self) -> Callable[[slice], Cells]:
        """It raises UnhashableError."""

    @property
    def storage(self) -> object:
        """JSON-able facts on how the values are stored. Only the exact digest sees them."""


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
    return worked_out(column.pending(rows))
