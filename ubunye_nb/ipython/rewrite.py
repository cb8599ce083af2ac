"""Rewriting the task line, and only that line, into one statement.

IPython then runs the body itself, which is what keeps `await`, line numbers, `%debug` and the
last expression as they would be without the magic.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass

from IPython.core.error import UsageError
from IPython.core.inputtransformer2 import cell_magic
from IPython.core.interactiveshell import InteractiveShell

from ubunye_nb.notebooks.cell_syntax import from_cell_magic, split_task_cell, task_comment_problem
from ubunye_nb.ui.documents.document import printable

# The attribute of the shell that the statement calls.
ENTRY_POINT = "ubunye_task"
WRONG_MAGIC = "A task line cannot go with this magic. Remove one of the two."
_HIDES_ERRORS = re.compile(r"\s*%%?time +--no-raise-error")


@dataclass(frozen=True)
class TaskCell:
    line: str
    body: str


def warn_if_too_late(shell: InteractiveShell) -> None:
    """Say so if the cell that loads the extension has a task line, which IPython has passed by."""
    execution = shell.displayhook.exec_result
    lines = (execution.info.raw_cell if execution else "").splitlines(keepends=True)
    if split_task_cell(lines) or task_comment_problem(lines):
        print(
            "This cell leaves no receipt. Give %load_ext ubunye_nb a cell of its own, above it.",
            file=sys.stderr,
        )


class TaskLineRewriter:
    # Keeps IPython's "is this input complete?" check seeing a cell magic, which awaits its body.
    has_side_effects = True

    def __init__(self, to_python: Callable[[str], str]) -> None:
        self._to_python = to_python
        # The statement carries a number, not the cell's text, because tracebacks quote it.
        self.cells: list[TaskCell] = []
        self._numbers: dict[TaskCell, int] = {}

    def __call__(self, lines: list[str]) -> list[str]:
        if problem := task_comment_problem(lines):
            raise UsageError(printable(problem))
        parts = split_task_cell(lines)
        # Refused here, because that flag would also hide a refusal that comes as the cell runs.
        if parts and any(map(_HIDES_ERRORS.match, lines)):
            raise UsageError(WRONG_MAGIC)
        # A magic above the task line, such as `%%time`, hands the rest back to be rewritten.
        if not parts or from_cell_magic(parts[0]):
            return lines
        above, line, body = parts
        cell = TaskCell(line, "".join(body))
        if cell not in self._numbers:
            self._numbers[cell] = len(self.cells)
            self.cells.append(cell)
        # IPython looks for a cell magic on the first line only, and that is now ours.
        if magic := from_cell_magic(body):
            body = cell_magic(magic)
        elif len(body) == 1:
            # Alone in a cell, `pwd` or `ls` is a magic without its %.
            body = [self._to_python(body[0])]
        return [*above, f"get_ipython().{ENTRY_POINT}({self._numbers[cell]})\n", *body]
