"""Reading a snapshot once, for several steps that each need it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ubunye_core.model.receipt import Dataset

# What is held at one time. Later tables are read afresh by each step.
_MOST_CELLS = 30_000_000
_held: ContextVar[dict[str, tuple[int, Any]] | None] = ContextVar("ubunye_reads", default=None)


@contextmanager
def sharing_reads() -> Iterator[None]:
    """Hold the tables that are read in this block until it ends. Nothing may change them."""
    token = _held.set({})
    try:
        yield
    finally:
        _held.reset(token)


def read_once(table: Dataset, read: Callable[[], Any]) -> Any:
    held, key = _held.get(), table.kept and table.kept.key
    if held is None or not key:
        return read()
    if key not in held:
        cells = (table.row_count or 0) * len(table.columns or ())
        if cells + sum(size for size, _ in held.values()) > _MOST_CELLS:
            return read()
        held[key] = cells, read()
    return held[key][1]
