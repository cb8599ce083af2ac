"""Rewriting the `%%ubunye_task` line, and only that line, into one statement.

IPython then runs the body itself, which is what keeps `await`, line numbers, `%debug` and the
last expression as they would be without the magic.
"""

from collections.abc import Callable
from dataclasses import dataclass

from IPython.core.inputtransformer2 import cell_magic, leading_empty_lines

from ubunye_nb.notebooks.cell_syntax import split_task_cell

# The attribute of the shell that the statement calls.
ENTRY_POINT = "ubunye_task"


@dataclass(frozen=True)
class TaskCell:
    line: str
    body: str


class TaskLineRewriter:
    # Keeps IPython's "is this input complete?" check seeing a cell magic, which awaits its body.
    has_side_effects = True

    def __init__(self, to_python: Callable[[str], str]) -> None:
        self._to_python = to_python
        # The statement carries a number, not the cell's text, because tracebacks quote it.
        self.cells: list[TaskCell] = []
        self._numbers: dict[TaskCell, int] = {}

    def __call__(self, lines: list[str]) -> list[str]:
        if not (parts := split_task_cell(lines)):
            return lines
        above, line, body = parts
        cell = TaskCell(line, "".join(body))
        if cell not in self._numbers:
            self._numbers[cell] = len(self.cells)
            self.cells.append(cell)
        # IPython looks for a cell magic on the first line only, and that is now ours.
        if cell.body.lstrip().startswith("%%"):
            body = cell_magic(leading_empty_lines(body))
        elif len(body) == 1:
            # Alone in a cell, `pwd` or `ls` is a magic without its %.
            body = [self._to_python(body[0])]
        return [*above, f"get_ipython().{ENTRY_POINT}({self._numbers[cell]})\n", *body]
