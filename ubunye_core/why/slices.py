"""The statements of a cell that lead to one of its outputs: its backward slice.

A cell of headline numbers reads many tables, and each number only some. In doubt, a statement is
kept, which can only add a cause.
"""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import block_usage
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.runtime.sites import site_of_line
from ubunye_core.store.private import Source
from ubunye_core.why.columns import Wanted, column_set_by, columns_used, joined

_WORD = re.compile(r"\w+")
# These magics bind nothing, and would only keep the cell from being parsed.
_HARMLESS_MAGIC = re.compile(r"(?m)^(?=%%time\b|%(matplotlib|load_ext|config|autoreload)\b)")
_SCALAR = re.compile(r"u?int|float|bool|str|decimal|date|time", re.IGNORECASE)
_DECLARATIONS = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef
_ONLY_SHOW = ("print", "display")


@dataclass(frozen=True)
class Slice:
    text: str
    # It is the same for code that differs only in layout. None stands for the whole cell.
    digest: str | None = None
    # The cell's other outputs that it starts from, and the columns that it uses of each.
    starts_from: Mapping[str, Wanted] = field(default_factory=dict)
    # The code that was left out, and the names that only it reads.
    rest: str = ""
    unread: frozenset[str] = frozenset()
    # The columns that it uses of each input.
    columns: Mapping[str, Wanted] = field(default_factory=dict)

    def reads(self, label: str) -> bool:
        return root_of(label) not in self.unread

    def opens(self, location: str) -> bool:
        """Return False for a file that only the other statements name."""
        name = re.compile(rf"(?<![\w.-]){re.escape(PurePosixPath(location).name)}(?![\w.-])")
        return bool(name.search(self.text)) or not name.search(self.rest)


@dataclass(frozen=True)
class _Statement:
    node: ast.stmt
    text: str
    writes: frozenset[str]

    @property
    def replaces(self) -> frozenset[str]:
        """The names whose earlier values no longer matter after it."""
        is_plain = isinstance(self.node, ast.Assign) and all(
            isinstance(part, ast.Name | ast.Tuple | ast.Store)
            for target in self.node.targets
            for part in ast.walk(target)
        )
        return frozenset(block_usage([self.node]).bound if is_plain else ())

    @property
    def reads(self) -> set[str]:
        # Words, and not names, because a query can name a variable inside a string.
        value = self.node.value if isinstance(self.node, ast.Assign) and self.replaces else None
        return set(_WORD.findall(ast.unparse(value) if value else self.text))


def parsed(code: str) -> list[ast.stmt]:
    """Return the statements of a cell, or none if only IPython can read it."""
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warned already, when it ran this code
        return ast.parse(_HARMLESS_MAGIC.sub("#", code)).body
    return []


class Cell:
    """The code of one run."""

    def __init__(self, run: Receipt, source: Source | None, real: Callable[[str], str]) -> None:
        """`real` gives the name that a pseudonym stands for."""
        self.source = source or Source()
        lines = self.source.body.split("\n")
        self._statements = [_statement(node, lines) for node in parsed(self.source.body)]
        self._made = {o.name: o for o in run.outputs if o.location == MEMORY}
        self._variables = {*map(root_of, self._made), *(root_of(r.name) for r in run.inputs)}
        tables = [one for one in (*run.inputs, *run.outputs) if one.columns]
        self._tables = {table.name for table in tables}
        self._columns = {real(column.name) for table in tables for column in table.columns or ()}
        self._last_writer = {n: at for at, s in enumerate(self._statements) for n in s.writes}
        # A call can change these unseen, as `fit` does a model.
        changeable = {*self._last_writer, *map(root_of, self._made)}
        self._stateful = changeable - {n for n, made in self._made.items() if _is_stateless(made)}
        declared = (s.writes for s in self._statements if isinstance(s.node, _DECLARATIONS))
        self._stateful.difference_update(*declared)

    @property
    def whole(self) -> Slice:
        return Slice(self.source.body)

    @property
    def milestones(self) -> set[str]:
        """The outputs at which a slice can stop, because the receipt says whether they changed."""
        names = self._made.keys() & self._last_writer.keys() - self._stateful
        compound = (ast.For, ast.While, ast.AsyncFor)
        return {
            n
            for n in names
            if not isinstance(self._statements[self._last_writer[n]].node, compound)
        }

    def slice(self, output: Dataset, milestones: Collection[str], wanted: Wanted) -> Slice:
        """Return what leads to an output, or to the `wanted` columns of it."""
        name = root_of(output.name) if output.location == MEMORY else None
        seeds = set() if name else self._at_site(output)
        if output.kind == "figure" or not (seeds or name in self._last_writer):
            return self.whole
        # Each name whose value matters at this point, and the columns of it that do.
        needed = {name: wanted if name == output.name else None} if name else {}
        kept, starts = set(), dict[str, Wanted]()
        for at in range(max(seeds, default=len(self._statements) - 1), -1, -1):
            statement = self._statements[at]
            for reached in sorted(needed.keys() & statement.writes & set(milestones) - {name}):
                if self._last_writer[reached] == at and at not in seeds:
                    starts[reached] = needed.pop(reached)
            if at in seeds or self._bears_on(statement, needed):
                kept.add(at)
                needed = self._needed_before(statement, needed)
        own = [s for at, s in enumerate(self._statements) if at in kept]
        rest = "\n".join(s.text for at, s in enumerate(self._statements) if at not in kept)
        others = set(_WORD.findall(rest))
        return Slice(
            "\n".join(statement.text for statement in own),
            syntax_digest([statement.node for statement in own]),
            dict(reversed(starts.items())),
            rest,
            frozenset((others | self._in_functions(others)) - needed.keys()),
            needed,
        )

    def _needed_before(self, statement: _Statement, after: dict[str, Wanted]) -> dict[str, Wanted]:
        needed = {name: after[name] for name in after.keys() - statement.replaces}
        of_target = after.get(min(statement.replaces, default=""))
        in_functions = self._in_functions(statement.reads)
        for word in statement.reads | in_functions:
            is_narrow = word in self._tables and word not in in_functions
            used = (
                columns_used(statement.node, word, self._columns, of_target) if is_narrow else None
            )
            needed[word] = joined(needed.get(word, frozenset()), used)
        return needed

    def _at_site(self, output: Dataset) -> set[int]:
        return {
            at
            for at, statement in enumerate(self._statements)
            if output.site in {site_of_line(line) for line in statement.text.split("\n")}
        }

    def _in_functions(self, words: set[str]) -> set[str]:
        """Return the words of the user's functions that these call, directly or not."""
        pending, found = dict(self.source.functions), set[str]()
        while called := [k for k in pending if root_of(k.rpartition(" ")[0]) in words | found]:
            found.update(*(_WORD.findall(pending.pop(key)) for key in called))
        return found

    def _bears_on(self, statement: _Statement, columns: Mapping[str, Wanted]) -> bool:
        needed = set(columns)
        if set_here := column_set_by(statement.node):
            variable, column = set_here
            if (wanted := columns.get(variable)) is not None and column not in wanted:
                return False
        # Two names with one content may be one object.
        contents = {self._made[name].data_hash for name in needed & self._made.keys()}
        aliases = {n for n, made in self._made.items() if made.data_hash in contents}
        if statement.writes & needed or (statement.writes - statement.replaces) & aliases:
            return True
        if (
            not _only_shows(statement.node)
            and statement.reads & (needed | aliases) & self._stateful
        ):
            return True
        return any(map(self._may_set_state, ast.walk(statement.node)))

    def _may_set_state(self, node: ast.AST) -> bool:
        """Return True for `np.random.seed(1)` or `tidy(df)`, and False for `df.head()`."""
        match node:
            case ast.Expr(ast.Call()) if not _only_shows(node):
                return _first_name(node.value) not in self._variables
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                return _first_name(node) not in self._variables
        return False


def _statement(node: ast.stmt, lines: list[str]) -> _Statement:
    usage = block_usage([node])
    writes = {*usage.bound, *usage.maybe_bound, *usage.imported}
    writes |= {path.name for path in usage.mutated}
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
    return _Statement(node, "\n".join(lines[first - 1 : node.end_lineno]), frozenset(writes))


def _is_stateless(output: Dataset) -> bool:
    is_scalar = output.kind == "value" and bool(_SCALAR.match(output.about or ""))
    return output.kind is None or is_scalar


def _only_shows(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(func=ast.Name(id=name))):
            return name in _ONLY_SHOW
    return False


def _first_name(node: ast.expr) -> str | None:
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
