"""Following a runner through a notebook, so that each cell knows its place and can be recorded."""

import ast
from functools import cached_property, partial

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

from ubunye_core.inference.liveness import Liveness
from ubunye_core.inference.setup import imports_in, setup_in
from ubunye_core.model.receipt import Cell
from ubunye_core.runtime.context import Handover
from ubunye_core.runtime.sites import site_of_line
from ubunye_core.runtime.spec import TaskSpec
from ubunye_nb.ipython.unmarked import Code, Unmarked
from ubunye_nb.notebooks.later_cells import LaterCells
from ubunye_nb.notebooks.outline import code_key, unmarked_name, unused_key


class WholeNotebook:
    def __init__(self, handover: Handover) -> None:
        self._handover, self._cells = handover, handover.read_cells()
        self._number = -1
        # The execution of the notebook's current cell. Others may start inside it.
        self._running: ExecutionInfo | None = None
        # The key of each unmarked cell that has run, by its number.
        self._keys: dict[int, str] = {}

    def before_cell(self, info: ExecutionInfo) -> None:
        coming = self._cells[self._number + 1 : self._number + 2]
        if not self._running and coming and coming[0].source == info.raw_cell:
            self._number, self._running = self._number + 1, info

    def after_cell(self, result: ExecutionResult | None) -> None:
        if result is None or result.info is self._running:
            self._running = None

    def wants(self, info: ExecutionInfo, is_rerun: bool) -> bool:
        if is_rerun:
            return self._last_run_of(info) is not None
        is_next = info is self._running and self._handover.all_cells
        return is_next and not self._code[self._number].is_marked

    def unmarked(self, info: ExecutionInfo, is_rerun: bool) -> Unmarked:
        number = self._last_run_of(info) if is_rerun else self._number
        assert number is not None
        code, saved = self._code[number], self._cells[number].place.id
        if number not in self._keys:
            self._keys[number] = unused_key(saved or code_key(code.statements), self._keys.values())
        name = unmarked_name(self._handover.notebook, self._keys[number])
        spec = TaskSpec(name, quiet=True, cell=self._place(number, is_marked=False))
        return Unmarked(spec, code, partial(self._liveness.role, number))

    def place_of_task(self) -> Cell | None:
        return self._place(self._number, is_marked=True) if self._running else None

    def read_later(self) -> set[str] | None:
        """Return the variables that the cells below may read, or None if that is unknown."""
        return self._later.read_below(self._number) if self._running else None

    def _last_run_of(self, info: ExecutionInfo) -> int | None:
        same = (number for number in self._keys if self._cells[number].source == info.raw_cell)
        return max(same, default=None)

    def _place(self, number: int, is_marked: bool) -> Cell:
        code, last = self._code[number], None
        if code.statements and isinstance(code.statements[-1], ast.Expr):
            last = _first_line(code.body, code.statements[-1])
        return self._cells[number].place.replace(
            marked=is_marked,
            setup=setup_in(code.statements, self._imported),
            ends_with=last and site_of_line(last),
        )

    @cached_property
    def _code(self) -> list[Code]:
        return [Code.of(cell.source) for cell in self._cells]

    @cached_property
    def _liveness(self) -> Liveness:
        return Liveness([code.statements for code in self._code])

    @cached_property
    def _later(self) -> LaterCells:
        return LaterCells([cell.source for cell in self._cells])

    @cached_property
    def _imported(self) -> dict[str, str]:
        return imports_in([node for code in self._code for node in code.statements])


def _first_line(body: str, statement: ast.stmt) -> str | None:
    """Return the line that starts a statement. IPython drops a cell's leading blank lines."""
    lines = body.splitlines()
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    return next(iter(lines[start + statement.lineno - 1 :]), None)
