"""`%ubunye auto`: recording each cell that the user runs, with no task line."""

import ast
from functools import lru_cache

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell

from ubunye_core.model.receipt import Cell
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.spec import TaskSpec
from ubunye_nb.ipython.passes import Passes
from ubunye_nb.ipython.unmarked import Code, Unmarked
from ubunye_nb.notebooks.gist import gist
from ubunye_nb.notebooks.known_cells import KnownCells

# A cell that only calls these makes nothing of its own. The last two are `x?` and `x??`.
_IDLE_MAGICS = {"ubunye", "load_ext", "reload_ext", "unload_ext", "pinfo", "pinfo2"}


class AutoCells:
    def __init__(self, shell: InteractiveShell, context: Context) -> None:
        self._is_on = False
        self._context, self.passes = context, Passes(shell)
        self._known = KnownCells(context.store)
        self._code = lru_cache(maxsize=1)(Code.of)

    def turn(self, on: bool) -> None:
        self._is_on = on

    def wants(self, info: ExecutionInfo, is_rerun: bool) -> bool:
        # Neither the inner cell of `%%capture` nor a front end's own query has a number or an id.
        if not (self._is_on and (info.store_history or info.cell_id or is_rerun)):
            return False
        code = self._code(info.raw_cell)
        return not (code.is_marked or (code.statements and all(map(_is_idle, code.statements))))

    def unmarked(self, info: ExecutionInfo, is_rerun: bool) -> Unmarked:
        code = self._code(info.raw_cell)
        self._known.follow(self._context.notebook)
        name, place = self._known.find(code.body, info.cell_id, self.passes.number, is_rerun)
        cell = (place or Cell(number=0)).replace(gist=gist(code.statements))
        return Unmarked(TaskSpec(name, cell=cell), code)


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant(magic), _])):
            return magic in _IDLE_MAGICS
    return False
