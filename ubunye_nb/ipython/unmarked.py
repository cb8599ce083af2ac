"""Having a cell with no task line start its own recording, for a runner or for `%ubunye auto`."""

import ast
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from IPython.core.interactiveshell import ExecutionInfo

from ubunye_core.model.errors import UbunyeError
from ubunye_core.runtime.cell import Roles
from ubunye_core.runtime.spec import TaskSpec
from ubunye_nb.notebooks.cell_syntax import cell_statements, split_task_cell

# The attribute of the shell that an unmarked cell calls first.
UNMARKED_ENTRY_POINT = "ubunye_cell"
# Not by the global name, which a notebook may bind. No cell could then run, even to mend that.
_CALL = f"__import__('builtins').get_ipython().{UNMARKED_ENTRY_POINT}()"


class Code(NamedTuple):
    is_marked: bool
    body: str
    statements: Sequence[ast.stmt]

    @classmethod
    def of(cls, source: str) -> "Code":
        parts, body = None, source
        # The kernel reports such an error itself, when it gets to the cell.
        with suppress(SyntaxError, ValueError, RecursionError, UbunyeError):
            parts = split_task_cell(source.splitlines(keepends=True))
            body = "".join(parts[2]) if parts else source
            return cls(bool(parts), body, cell_statements(body))
        return cls(bool(parts), body, [])


class Unmarked(NamedTuple):
    spec: TaskSpec
    code: Code
    # None if the cells below are unknown.
    roles: Roles | None = None


class Chooser(Protocol):
    """Decides which unmarked cells are recorded, and as which tasks."""

    def wants(self, info: ExecutionInfo, is_rerun: bool) -> bool: ...

    def unmarked(self, info: ExecutionInfo, is_rerun: bool) -> Unmarked:
        """Return the task of a cell that it wants, and that is starting."""


class UnmarkedCells(ast.NodeTransformer):
    """As one of IPython's AST transformers, it puts a call before a chosen cell's first statement.

    The cell's text is left alone, and so are its line numbers and `In`.
    """

    def __init__(self, chooser: Chooser) -> None:
        self._chooser = chooser
        self._is_starting = self._is_rerun = False

    def before_cell(self, info: ExecutionInfo) -> None:
        self._is_rerun = _is_our_rerun()
        self._is_starting = self._chooser.wants(info, self._is_rerun)

    def forget(self) -> None:
        """Drop a cell that did not parse, or the next code to be transformed would pass for it."""
        self._is_starting = False

    def visit_Module(self, node: ast.Module) -> ast.Module:
        if self._is_starting and node.body:
            node.body[:0] = ast.parse(_CALL).body
        self._is_starting = False
        return node

    def starting(self, info: ExecutionInfo) -> Unmarked:
        return self._chooser.unmarked(info, self._is_rerun)


def _is_our_rerun() -> bool:
    """Return whether we started this execution, as `refresh` does, and not a magic or the user."""
    executions = 0
    for frame, _ in traceback.walk_stack(sys._getframe()):
        executions += frame.f_code.co_name == "run_cell_async"
        if executions == 1 and str(frame.f_globals.get("__name__")).startswith("ubunye_nb."):
            return True
    return False
