"""Which variables of a whole notebook are results, because no later code uses them.

It goes by statements, so the answer is the same wherever the cells are cut.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ubunye_core.inference.paths import path_of
from ubunye_core.inference.usage import FunctionNode, block_usage, function_usage
from ubunye_core.model.dependencies import reachable

# These show so little of a table that most changes to it would go unseen.
_PEEKS = {"columns", "dtypes", "head", "index", "info", "sample", "shape", "size", "tail"}
_PEEKING_CALLS = {"len", "print", "type"}
_LOGGERS = re.compile(r"(?i)_?(log|logger|logging|mlflow|wandb|warnings)")
_SENDS = re.compile(r"post|put|patch|publish|send\w*|upload\w*")
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


class Role(NamedTuple):
    # Later code uses it, or it is a loop's variable.
    is_intermediate: bool
    # Nobody would miss it: it is overwritten, only looked at, a constant or a by-product.
    is_incidental: bool


@dataclass
class _Step:
    """A simple statement, or the head of a compound one."""

    cell: int
    uses: set[str] = field(default_factory=set)
    peeks: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    # The variable whose method it calls for the effect, as in `model.fit(X)`.
    calls: str | None = None
    # What it is sure to bind anew.
    replaces: set[str] = field(default_factory=set)
    loop_targets: set[str] = field(default_factory=set)
    is_incidental: bool = False
    in_loop: bool = False


class Liveness:
    def __init__(self, cells: Sequence[Sequence[ast.stmt]]) -> None:
        # The globals that each function or class of the notebook reads when it is used.
        self._globals: dict[str, set[str]] = {}
        self._steps = [
            step
            for number, statements in enumerate(cells)
            for statement in statements
            for step in self._steps_of(statement, number, is_sure=True, in_loop=False)
        ]
        self._mentions: dict[str, list[_Step]] = {}
        for step in self._steps:
            step.uses = reachable(step.uses, lambda name: self._globals.get(name, set()))
            for name in step.uses | step.peeks | step.writes:
                self._mentions.setdefault(name, []).append(step)

    def role(self, cell: int, name: str, kind: str) -> Role:
        """Return the role of the value of this kind that a cell leaves in a variable."""
        steps = [step for step in self._mentions.get(name, ()) if step.cell >= cell]
        is_changeable = kind in ("object", "value")
        writers = [
            number
            for number, step in enumerate(steps)
            if step.cell == cell and (name in step.writes or (is_changeable and step.calls == name))
        ]
        last = steps[writers[-1]] if writers else None
        if last and name in last.loop_targets:
            return Role(True, True)
        is_incidental = bool(last and (last.is_incidental or last.in_loop))
        for step in steps[writers[-1] + 1 :] if writers else (s for s in steps if s.cell > cell):
            if name in step.uses or (name in step.peeks and kind not in ("table", "array")):
                return Role(True, is_incidental=bool(last and last.in_loop))
            is_incidental = True
            if name in step.replaces:
                break
        return Role(False, is_incidental)

    def _steps_of(self, node: ast.AST, cell: int, is_sure: bool, in_loop: bool) -> Iterator[_Step]:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            functions = (part for part in ast.walk(node) if isinstance(part, FunctionNode))
            reads = (read for function in functions for read in function_usage(function).reads)
            self._globals.setdefault(node.name, set()).update(read.path.name for read in reads)
        elif blocks := [getattr(node, name) for name in _BLOCKS if hasattr(node, name)]:
            inner = [part for block in blocks for part in block]
            if not all(isinstance(part, ast.Raise) for part in inner):
                yield _head(node, cell)
            in_loop |= isinstance(node, ast.For | ast.AsyncFor | ast.While)
            for part in inner:
                yield from self._steps_of(part, cell, False, in_loop)
        elif isinstance(node, ast.stmt):
            step = _simple(node, cell)
            step.in_loop = in_loop
            step.replaces = step.replaces if is_sure else set()
            yield step


def _head(node: ast.AST, cell: int) -> _Step:
    parts = [p for p in ast.iter_child_nodes(node) if isinstance(p, ast.expr | ast.withitem)]
    usage = block_usage([ast.Expr(part) for part in parts])  # type: ignore[arg-type]
    uses = {read.path.name for read in usage.reads}
    return _Step(cell, uses, writes=usage.maybe_bound, loop_targets=usage.maybe_bound)


def _simple(node: ast.stmt, cell: int) -> _Step:
    usage = block_usage([node])
    step = _Step(cell, {read.path.name for read in usage.reads}, replaces=usage.bound)
    step.writes = usage.maybe_bound | {path.name for path in usage.mutated}
    match node:
        case ast.Assert() | ast.Raise() | ast.Delete([ast.Name(), *_]):
            step.uses, step.peeks = set(), set()
        case ast.Assign([ast.Tuple() | ast.List()]):
            step.is_incidental = True
        case ast.Assign(_, value) | ast.AnnAssign(_, _, ast.expr() as value):
            step.is_incidental = not any(
                isinstance(p, ast.Name | ast.Call) for p in ast.walk(value)
            )
        case ast.Expr(value):
            receiver = path_of(value.func)[0] if isinstance(value, ast.Call) else None
            step.calls = receiver.name if receiver and receiver.steps else None
            step.peeks = _only_peeked(value) & step.uses
            step.uses -= step.peeks
    called = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
    is_sent = any(_SENDS.fullmatch(getattr(function, "attr", "")) for function in called)
    # No output stands for what is logged or sent away, so the variable itself must.
    if is_sent or _LOGGERS.fullmatch(step.calls or ""):
        step.uses, step.peeks = set(), set()
    return step


def _only_peeked(expression: ast.expr) -> set[str]:
    peeked: list[ast.expr] = []
    for node in ast.walk(expression):
        match node:
            case ast.Attribute(value, attribute) if attribute in _PEEKS:
                peeked.append(value)
            case ast.Call(ast.Name(function), arguments) if function in _PEEKING_CALLS:
                peeked += arguments
    names = [node for node in ast.walk(expression) if isinstance(node, ast.Name)]
    return {n.id for n in names if n in peeked} - {n.id for n in names if n not in peeked}
