"""Skipping the body of a cell that the cache can stand in for, and showing its output again.

Each statement of such a cell is put under an `if`, so that IPython still runs the cell itself.
"""

import ast
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from IPython.core.interactiveshell import InteractiveShell

from ubunye_core.inference.usage import FunctionNode, block_usage
from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.witness import Witness
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.run import TaskRun
from ubunye_nb.ipython.displays import WIDGET, after_each_call
from ubunye_nb.ipython.rewrite import ENTRY_POINT, TaskCell
from ubunye_nb.ipython.unmarked import UNMARKED_ENTRY_POINT

if TYPE_CHECKING:
    from ubunye_core.cache.cell import CachedCell, Replay

# The attribute of the shell that the statements ask.
CACHE_ENTRY_POINT = "ubunye_cache"
_ASK = f"get_ipython().{CACHE_ENTRY_POINT}"
_DEFINITIONS = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# What these show is ours, is about this very run, or is shown again with the cell's last value.
_NOT_REPLAYED = ("ubunye_nb.", "IPython.core.magics.execution", "IPython.core.displayhook")

Mode = Literal["all", "marked", "none"]


class _Shown(NamedTuple):
    channel: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # It came after the cell's last value, as a figure does.
    is_late: bool


@dataclass
class _Cell:
    cached: "CachedCell"
    is_hit: bool = False
    replay: "Replay | None" = None
    result: object = None
    has_ended: bool = False
    shown: list[_Shown] = field(default_factory=list)
    refusal: str | None = None


class Caching(ast.NodeTransformer):
    """It comes after the transformer that starts an unmarked cell's recording."""

    def __init__(self, shell: InteractiveShell, context: Context, marked: list[TaskCell]) -> None:
        self._shell, self._context, self._marked = shell, context, marked
        self.mode: Mode = context.handover.cache if context.handover else "marked"
        # The names that the last cell to be rewritten defines, until its run starts.
        self._defined: set[str] | None = None
        self._cell: _Cell | None = None

    def visit_Module(self, node: ast.Module) -> ast.Module:
        if not (node.body and self._is_wanted(node.body[0])):
            return node
        start, *body = node.body
        definitions = _definitions(body)
        if len(definitions) < len(body):
            self._defined = block_usage(definitions).maybe_bound
            node.body = [start, *_guarded(body, definitions)]
        return node

    def look(self, run: TaskRun, code: CellCode) -> bool:
        """Return whether the cache stands in for the run that has just been prepared."""
        defined, self._defined = self._defined, None
        if defined is None:
            return False
        # Imported late: most kernels never use it.
        from ubunye_core.cache.cell import CachedCell

        self._cell, witness = None, self._context.witness
        with run.shielded():
            settings = witness.log.settings() if isinstance(witness, Witness) else []
            cell = _Cell(CachedCell(run, code, self._shell.user_ns, defined, settings))
            cell.is_hit, self._cell = cell.cached.look(), cell
            if not cell.is_hit:
                run.while_body_runs(self._capturing(cell))
                run.on_success = partial(self._save, run, cell)
        return bool(self._cell and self._cell.is_hit)

    def close(self) -> None:
        """Show what came after the last value. Call it when the cell has ended."""
        cell, self._cell = self._cell, None
        if cell and cell.replay:
            self._show(cell.replay.shown, late=True)

    # The rewritten statements call these.

    @property
    def runs(self) -> bool:
        return not (self._cell and self._cell.is_hit)

    def ended(self, result: object = None) -> object:
        """Take the value of the cell's last expression, or on a hit return the one that it had."""
        if (cell := self._cell) is None:
            return result
        if not cell.is_hit:
            cell.result, cell.has_ended = result, True
            return result
        cell.replay = cell.cached.restore()
        self._show(cell.replay.shown, late=False)
        return cell.replay.result

    def _is_wanted(self, first: ast.stmt) -> bool:
        match first:
            case ast.Expr(ast.Call(ast.Attribute(_, entry), [ast.Constant(int(number))])):
                is_asked = entry == ENTRY_POINT and "--cache" in self._marked[number].line.split()
                return entry == ENTRY_POINT and self.mode in ("all", "marked" if is_asked else "")
            case ast.Expr(ast.Call(ast.Attribute(_, entry), [])):
                return entry == UNMARKED_ENTRY_POINT and self.mode == "all"
        return False

    def _save(self, run: TaskRun, cell: _Cell) -> None:
        result, cell.result = cell.result, None
        if cell.refusal or not cell.has_ended:
            run.recorder.not_cached = cell.refusal or "it did not run to its end"
        else:
            cell.cached.save(result, list(map(tuple, cell.shown)))

    def _channels(self) -> dict[str, tuple[Any, str]]:
        publisher = self._shell.display_pub
        found = {"stdout": (sys.stdout, "write"), "stderr": (sys.stderr, "write")}
        # In a terminal, a display is printed.
        rich = {"publish": (publisher, "publish"), "clear": (publisher, "clear_output")}
        return found | (rich if hasattr(self._shell, "kernel") else {})

    @contextmanager
    def _capturing(self, cell: _Cell) -> Iterator[None]:
        figures = _open_figures()
        with ExitStack() as undo:
            for channel, (owner, method) in self._channels().items():
                if hasattr(owner, "__dict__"):
                    undo.enter_context(after_each_call(owner, method, _listener(cell, channel)))
            yield
        if figures or _open_figures():
            cell.refusal = "a pyplot figure is open, which it may have drawn on"

    def _show(self, shown: list[Any], late: bool) -> None:
        channels = self._channels()
        for one in (one for one in map(_Shown._make, shown) if one.is_late == late):
            if one.channel in channels:
                getattr(*channels[one.channel])(*one.args, **one.kwargs)


def _listener(cell: _Cell, channel: str) -> Callable[..., None]:
    def note(caller: FrameType, result: object, *args: Any, **kwargs: Any) -> None:
        if _is_replayed(caller):
            cell.shown.append(_Shown(channel, args, kwargs, cell.has_ended))
            if channel == "publish" and WIDGET in (args[0] if args else kwargs["data"]):
                cell.refusal = "it shows a widget"

    return note


def _is_replayed(caller: FrameType) -> bool:
    for frame, _ in traceback.walk_stack(caller):
        module = str(frame.f_globals.get("__name__"))
        if module == "__main__" or frame.f_code.co_name == "run_cell_async":
            break
        if module.startswith(_NOT_REPLAYED) and module != "ubunye_nb.ipython.displays":
            return False
    return True


def _open_figures() -> bool:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return bool(pyplot and pyplot.get_fignums())


def _definitions(body: list[ast.stmt]) -> list[ast.stmt]:
    """Return the imports and definitions that need nothing which the other statements make."""
    binds = {statement: CellCode("", [statement]).writes for statement in body}
    times = Counter(name for names in binds.values() for name in names)
    found, others = list[ast.stmt](), set[str]()
    for statement in body:
        is_once = all(times[name] == 1 for name in binds[statement])
        if isinstance(statement, _DEFINITIONS) and is_once and not _evaluated(statement) & others:
            found.append(statement)
        else:
            others |= binds[statement]
    return found


def _evaluated(statement: ast.stmt) -> set[str]:
    """Return the names that running a definition reads, which leaves out its functions' bodies."""
    pending, names = list[ast.AST]([statement]), set[str]()
    for node in pending:
        names |= {node.id} if isinstance(node, ast.Name) else set()
        if isinstance(node, FunctionNode):
            pending += [node.args, *getattr(node, "decorator_list", ())]
        else:
            pending += ast.iter_child_nodes(node)
    return names


def _guarded(body: list[ast.stmt], definitions: list[ast.stmt]) -> Iterator[ast.stmt]:
    last = body[-1]
    shown = last.value if isinstance(last, ast.Expr) else None
    for statement in body[:-1] if shown else body:
        is_guarded = statement not in definitions
        guard = ast.If(_parsed(f"{_ASK}.runs", statement), [statement], [])
        yield ast.copy_location(guard, statement) if is_guarded else statement
    value = ast.IfExp(_parsed(f"{_ASK}.runs", last), shown, ast.Constant(None)) if shown else None
    ended = ast.Call(_parsed(f"{_ASK}.ended", last), [value] if value else [], [])
    yield ast.fix_missing_locations(ast.copy_location(ast.Expr(ended), last))


def _parsed(expression: str, place: ast.stmt) -> ast.expr:
    """Parse it as if it stood at this statement, so that tracebacks point at the user's line."""
    node = ast.parse(expression, mode="eval").body
    for part in ast.walk(node):
        ast.copy_location(part, place)
    return node
