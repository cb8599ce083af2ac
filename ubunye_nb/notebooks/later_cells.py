"""Which variables the cells below a given one read."""

import ast
import json
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ubunye_core.inference.usage import FunctionNode, block_usage, function_usage
from ubunye_core.model.errors import UbunyeError
from ubunye_nb.notebooks.cell_syntax import cell_statements, split_task_cell

# With any of these, a cell can read a variable that its code does not name.
_READS_ANY = re.compile(r"\b(globals|locals|vars|exec|eval)\(|user_ns|__main__|%run\b|%store\b")


class _Reads(NamedTuple):
    source: str
    # None if it may read anything.
    now: set[str] | None
    # What its functions and classes read, whenever they are used.
    when_called: set[str]


def read_below(cells_file: str, source: str) -> set[str] | None:
    """Return the variables that are read after this cell of the notebook, or None if unknown."""
    cells = _reads_of_cells(cells_file)
    number = next((n for n, cell in enumerate(cells) if cell.source == source.strip()), None)
    if number is None or any(cell.now is None for cell in cells[number + 1 :]):
        return None
    below = (cell.now or () for cell in cells[number + 1 :])
    return set[str]().union(*below, *(cell.when_called for cell in cells))


@cache
def _reads_of_cells(cells_file: str) -> list[_Reads]:
    return list(map(_reads, json.loads(Path(cells_file).read_bytes())))


def _reads(source: str) -> _Reads:
    _, line, body = split_task_cell(source.splitlines(keepends=True)) or ([], "", [source])
    try:
        statements = cell_statements("".join(body))
        usage = block_usage(statements)
    except (SyntaxError, RecursionError, UbunyeError):
        return _Reads(source.strip(), None, set())
    now = {read.path.name for read in usage.reads} | set(re.findall(r"\w+", line))
    if "get_ipython" in now:
        now |= set(re.findall(r"\w+", source))
    nodes = (node for statement in statements for node in ast.walk(statement))
    deferred = (n for n in nodes if isinstance(n, FunctionNode))
    when_called = {read.path.name for node in deferred for read in function_usage(node).reads}
    return _Reads(source.strip(), None if _READS_ANY.search(source) else now, when_called)
