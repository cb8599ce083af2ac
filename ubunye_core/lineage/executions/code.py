"""What a cell's text says that it may read and write."""

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ubunye_core.inference.changes import possibly_changed
from ubunye_core.inference.paths import path_of
from ubunye_core.inference.setup import imports_in
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import FunctionNode, Usage, block_usage
from ubunye_core.model.digests import digest
from ubunye_core.model.names import TaskName

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
_IMPORTS = ast.Import | ast.ImportFrom


@dataclass(frozen=True, eq=False)
class CellCode:
    source: str
    statements: Sequence[ast.stmt] = ()
    task: TaskName | None = None
    # The words of its task line.
    line: Sequence[str] = ()
    # It asks about the other cells, or refreshes them.
    is_command: bool = False
    is_valid: bool = True

    @cached_property
    def digest(self) -> str:
        body = syntax_digest(self.statements) if self.statements else self.source
        return digest([*self.line, body])

    @cached_property
    def usage(self) -> Usage:
        return block_usage(self.statements)

    @cached_property
    def reads(self) -> set[str]:
        """The names whose earlier value it uses. `del` needs one too."""
        reads = (read for read in self.usage.reads if not read.imported)
        names = {read.path.name for read in reads if read.path.name not in self.loop_variables}
        return names | (self.deletes - self.usage.bound)

    @cached_property
    def deletes(self) -> set[str]:
        return {n.id for n in self._nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Del}

    @cached_property
    def aliases(self) -> dict[str, set[str]]:
        """For each name that it binds as in `train = df`, the other name."""
        return {
            target.id: {statement.value.id}
            for statement in self.statements
            if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Name)
            for target in statement.targets
            if isinstance(target, ast.Name)
        }

    @cached_property
    def uncertain_reads(self) -> set[str]:
        """The names that it may bind before it reads them, or may leave as they were."""
        certain = {read.path.name for read in self.usage.reads if not read.uncertain}
        return self.usage.maybe_bound - self.binds - certain

    @cached_property
    def optional_reads(self) -> set[str]:
        """The names that need not exist when it runs, such as those that only its methods use."""
        pending, mentioned = list[ast.AST](self.statements), set[str]()
        for node in pending:
            mentioned |= {node.id} if isinstance(node, ast.Name) else set()
            pending += () if isinstance(node, FunctionNode) else ast.iter_child_nodes(node)
        deferred = set[str]().union(*self.deferred.values())
        return self.uncertain_reads | (deferred - mentioned)

    @cached_property
    def binds(self) -> set[str]:
        return self.usage.bound | self.loop_variables

    @cached_property
    def changes(self) -> set[str]:
        """The names whose value it changes in place. `x += 1` does if x is a list or a frame."""
        added_to = (node.target for node in self._nodes if isinstance(node, ast.AugAssign))
        names = {target.id for target in added_to if isinstance(target, ast.Name)}
        return (names | {path.name for path in self.usage.mutated}) & self.reads

    @cached_property
    def may_change(self) -> set[str]:
        return possibly_changed(self.statements) & self.reads

    @cached_property
    def writes(self) -> set[str]:
        return self.usage.maybe_bound | self.changes | self.may_change

    def sources_of(self, name: str, reads: set[str]) -> set[str]:
        """Return those of an execution's reads that the statements which write the name use."""
        if name not in self.writes:
            return reads
        needed, has_call = {name}, False
        for part in reversed(self.each_statement):
            if part.writes & needed:
                needed = (needed - part.binds) | part.reads
                has_call |= any(isinstance(node, ast.Call) for node in part.assignments_and_calls)
        # A call may read a file, or a variable that the cell does not mention.
        return {read for read in reads if read in needed or (has_call and read not in self.reads)}

    @cached_property
    def deferred(self) -> dict[str, set[str]]:
        """For each name that holds code, the names which that code reads when it is called."""
        found: dict[str, set[str]] = {}
        for statement in self.statements:
            inner = (node for node in ast.walk(statement) if isinstance(node, _DEFINITIONS))
            for code in inner:
                call = [ast.Expr(ast.Name(code.name, ast.Load()))] if hasattr(code, "name") else []
                body = code.body if isinstance(code, ast.ClassDef) else [code]
                reads = block_usage([*body, *call]).reads
                for name in block_usage([statement]).maybe_bound:
                    found.setdefault(name, set[str]()).update(read.path.name for read in reads)
        return found

    @cached_property
    def constants(self) -> dict[str, str]:
        """The digest of each name that one statement sets, from nothing but its own text."""
        found, times = dict[str, str](), Counter[str]()
        for statement in self.statements:
            usage = block_usage([statement])
            times.update(usage.maybe_bound | {path.name for path in usage.mutated})
            if isinstance(statement, _IMPORTS | ast.Assign | ast.FunctionDef) and not usage.reads:
                found |= dict.fromkeys(usage.bound, syntax_digest([statement]))
        return {name: found[name] for name in found if times[name] == 1}

    @cached_property
    def methods(self) -> dict[str, set[str]]:
        """For each variable, the methods that it calls on that or on a part of it."""
        found = defaultdict(set)
        for call in (node for node in self._nodes if isinstance(node, ast.Call)):
            if path := path_of(call.func)[0]:
                found[path.name].add(getattr(call.func, "attr", "__call__"))
        return dict(found)

    @cached_property
    def magics(self) -> list[ast.stmt]:
        """Its statements that are line magics, such as `%matplotlib inline`."""
        calls = ((s, getattr(getattr(s, "value", None), "func", None)) for s in self.statements)
        return [s for s, func in calls if getattr(func, "attr", "") == "run_line_magic"]

    @cached_property
    def imports(self) -> dict[str, str]:
        """The full name of what each of its imports binds."""
        return imports_in(self.statements)

    @cached_property
    def assignments_and_calls(self) -> list[ast.Assign | ast.Call]:
        nodes = (node for node in self._nodes if isinstance(node, ast.Assign | ast.Call))
        return sorted(nodes, key=lambda node: (node.end_lineno, node.end_col_offset))

    @cached_property
    def loop_variables(self) -> set[str]:
        """Those that it does not read first. Only an empty loop leaves an older value."""
        certain = {read.path.name for read in self.usage.reads if not read.uncertain}
        return self.usage.loop_targets - certain

    @cached_property
    def each_statement(self) -> list["CellCode"]:
        return [CellCode("", [statement]) for statement in self.statements]

    @property
    def _nodes(self) -> Iterator[ast.AST]:
        return (node for statement in self.statements for node in ast.walk(statement))


# Parses a cell as the front end has it, with its magics and task line.
Parser = Callable[[str], CellCode]
