"""Which variables the cells below a given one read."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from ubunye_core.inference.usage import FunctionNode, block_usage, function_usage
from ubunye_core.model.errors import UbunyeError
from ubunye_nb.notebooks.cell_syntax import cell_statements, split_task_cell

# With any of these, a cell can read a variable that its code does not name.
_READS_ANY = re.compile(r"\b(globals|locals|vars|exec|eval)\(|user_ns|__main__|%run\b|%store\b")


class _Reads(NamedTuple):
    # None if it may read anything.
    now: set[str] | None
    # What its functions and classes read, whenever they are used.
    when_called: set[str]


class LaterCells:
    def __init__(self, sources: Sequence[str]) -> None:
        self._cells = list(map(_reads, sources))

    def read_below(self, number: int) -> set[str] | None:
        """Return the variables that are read after this cell, or None if that is unknown."""
        below = [cell.now for cell in self._cells[number + 1 :]]
        if None in below:
            return None
        return set[str]().union(*filter(None, below), *(cell.when_called for cell in self._cells))


def _reads(source: str) -> _Reads:
    try:
        _, line, body = split_task_cell(source.splitlines(keepends=True)) or ([], "", [source])
        statements = cell_statements("".join(body))
        usage = block_usage(statements)
    except (SyntaxError, RecursionError, UbunyeError):
        return _Reads(None, set())
    now = {read.path.name for read in usage.reads} | set(re.findall(r"\w+", line))
    if "get_ipython" in now:
        now |= set(re.findall(r"\w+", source))
    nodes = (node for statement in statements for node in ast.walk(statement))
    deferred = (n for n in nodes if isinstance(n, FunctionNode))
    when_called = {read.path.name for node in deferred for read in function_usage(node).reads}
    return _Reads(None if _READS_ANY.search(source) else now, when_called)
