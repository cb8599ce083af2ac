"""Following a runner through a notebook, so that each cell knows its place and can be recorded."""

import ast
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

from ubunye_core.inference.liveness import Liveness
from ubunye_core.inference.setup import imports_in, setup_in
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Cell
from ubunye_core.runtime.cell import Roles
from ubunye_core.runtime.context import Handover
from ubunye_core.runtime.sites import site_of_line
from ubunye_core.runtime.spec import TaskSpec
from ubunye_nb.notebooks.cell_syntax import cell_statements, split_task_cell
from ubunye_nb.notebooks.later_cells import LaterCells
from ubunye_nb.notebooks.outline import unmarked_name

# The attribute of the shell that an unmarked cell calls first.
UNMARKED_ENTRY_POINT = "ubunye_cell"


class _Code(NamedTuple):
    is_marked: bool
    body: str
    statements: Sequence[ast.stmt]


class Unmarked(NamedTuple):
    spec: TaskSpec
    body: str
    statements: Sequence[ast.stmt]
    roles: Roles


class WholeNotebook(ast.NodeTransformer):
    """As one of IPython's AST transformers, it has an unmarked cell start its own recording.

    The cell's text is left alone, and so are its line numbers and `In`.
    """

    def __init__(self, handover: Handover) -> None:
        self._handover, self._cells = handover, handover.read_cells()
        self._number = -1
        # The execution of the notebook's current cell. Others may start inside it.
        self._running: ExecutionInfo | None = None
        self._is_starting = False
        self._repeats: Counter[str] = Counter()

    def before_cell(self, info: ExecutionInfo) -> None:
        coming = self._cells[self._number + 1 : self._number + 2]
        if not self._running and coming and coming[0].source == info.raw_cell:
            self._number, self._running = self._number + 1, info
            self._is_starting = self._handover.all_cells and not self._code[self._number].is_marked

    def after_cell(self, result: ExecutionResult | None) -> None:
        if result is None or result.info is self._running:
            self._running, self._is_starting = None, False

    def visit_Module(self, node: ast.Module) -> ast.Module:
        if self._is_starting and node.body:
            node.body[:0] = ast.parse(f"get_ipython().{UNMARKED_ENTRY_POINT}()").body
        self._is_starting = False
        return node

    def place(self, is_marked: bool) -> Cell | None:
        if not self._running:
            return None
        code, last = self._code[self._number], None
        if code.statements and isinstance(code.statements[-1], ast.Expr):
            last = _first_line(code.body, code.statements[-1])
        return self._cells[self._number].place.replace(
            marked=is_marked,
            setup=setup_in(code.statements, self._imported),
            ends_with=last and site_of_line(last),
        )

    def read_later(self) -> set[str] | None:
        """Return the variables that the cells below may read, or None if that is unknown."""
        return self._later.read_below(self._number) if self._running else None

    def unmarked(self) -> Unmarked:
        code, saved = self._code[self._number], self._cells[self._number].place.id
        key = saved or syntax_digest(code.statements)[-8:]
        self._repeats[key] += 1
        key += f"-{self._repeats[key]}" if self._repeats[key] > 1 else ""
        name = unmarked_name(self._handover.notebook, key)
        spec = TaskSpec(name, quiet=True, cell=self.place(is_marked=False))
        return Unmarked(
            spec, code.body, code.statements, partial(self._liveness.role, self._number)
        )

    @cached_property
    def _code(self) -> list[_Code]:
        return [_parsed(cell.source) for cell in self._cells]

    @cached_property
    def _liveness(self) -> Liveness:
        return Liveness([code.statements for code in self._code])

    @cached_property
    def _later(self) -> LaterCells:
        return LaterCells([cell.source for cell in self._cells])

    @cached_property
    def _imported(self) -> dict[str, str]:
        return imports_in([node for code in self._code for node in code.statements])


def _parsed(source: str) -> _Code:
    parts, body = None, source
    # The kernel reports such an error itself, when it gets to the cell.
    with suppress(SyntaxError, ValueError, RecursionError, UbunyeError):
        parts = split_task_cell(source.splitlines(keepends=True))
        body = "".join(parts[2]) if parts else source
        return _Code(bool(parts), body, cell_statements(body))
    return _Code(bool(parts), body, [])


def _first_line(body: str, statement: ast.stmt) -> str | None:
    """Return the line that starts a statement. IPython drops a cell's leading blank lines."""
    lines = body.splitlines()
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    return next(iter(lines[start + statement.lineno - 1 :]), None)
