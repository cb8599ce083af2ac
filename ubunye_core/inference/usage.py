"""Which names a block of code reads before it binds them, and which it binds or changes."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ubunye_core.inference.paths import Path, Step, path_of
from ubunye_core.inference.writes import texts_in, unseen_append, unseen_write
from ubunye_core.plugins.registry import integrations

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_NOT_CONSTANT = ast.Name | ast.Call | ast.List | ast.Dict | ast.Set

QUERY_VARIABLE = re.compile(r"(?<![\w.])@([^\W\d]\w*)")
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_MUTATORS = {"append", "extend", "insert", "pop", "setdefault", "update"}
_FILE_METHODS = {"exists", "glob", "is_dir", "is_file", "iterdir", "rglob", "stat"}
_SQL_METHODS = {"execute", "query", "sql"}
SQL_TABLE = re.compile(r"(?i)\b(?:from|join)\s+\"?([^\W\d]\w*)")
# `{x}`, `{{x}}`, `$x` and `:x`, which a magic fills in.
_FILLED_IN = re.compile(r"(?:\{\s*|\$|(?<![\w:]):)([^\W\d]\w*)")
_MAGIC_CALLS = {"run_line_magic", "run_cell_magic", "system", "getoutput"}
# These only set the kernel up.
_QUIET_MAGICS = {"autoreload", "config", "load_ext", "matplotlib", "precision", "reload_ext"}


@dataclass(frozen=True)
class Read:
    path: Path
    # The block may have bound the name itself by then, in a branch or a loop.
    uncertain: bool = False
    # The path starts at a module that the block imports.
    imported: bool = False
    # The variable whose `.sql()` has this name in its query. It counts only if it is a frame.
    in_sql_of: str | None = None
    # The last step is assigned to: `parts["a"] = x` does not read parts["a"].
    stored: bool = False


@dataclass
class Usage:
    # Each read, and the names that the block has surely bound when it first makes it.
    reads: dict[Read, frozenset[str]] = field(default_factory=dict)
    bound: set[str] = field(default_factory=set)
    maybe_bound: set[str] = field(default_factory=set)
    mutated: list[Path] = field(default_factory=list)
    loop_targets: set[str] = field(default_factory=set)
    # The names that an import binds, and `*` if it binds unknown ones.
    imported: set[str] = field(default_factory=set)
    # The names that are set to a constant, and then read.
    constants: set[str] = field(default_factory=set)
    # For each name, the names that are computed from its last value. So there is no cycle.
    feeds: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    file_methods: set[str] = field(default_factory=set)
    unseen_writes: set[str] = field(default_factory=set)
    # The unrecorded calls and SQL that append to a file or a table.
    appends: set[str] = field(default_factory=set)
    has_query: bool = False
    # The variables whose `sql`, `execute` or `query` it calls. Any other receiver is "".
    sql_runners: set[str] = field(default_factory=set)


def block_usage(statements: Sequence[ast.stmt]) -> Usage:
    scanner = _Scanner(statements)
    scanner.visit_all(statements)
    return scanner.usage


def function_usage(function: FunctionNode) -> Usage:
    """Return what a call of the function reads from outside it."""
    scanner = _Scanner([function])
    scanner.visit_function_body(function)
    return scanner.usage


class _Scanner(ast.NodeVisitor):
    """Visits nodes in the order in which Python evaluates them."""

    def __init__(self, nodes: Sequence[ast.AST]) -> None:
        callees = (n.func for top in nodes for n in ast.walk(top) if isinstance(n, ast.Call))
        calls = [callee for callee in callees if isinstance(callee, ast.Attribute)]
        methods = {call.attr for call in calls}
        self.usage = Usage(
            file_methods=methods & _FILE_METHODS,
            has_query=bool(methods & {"query", "eval"}),
            sql_runners={getattr(c.value, "id", "") for c in calls if c.attr in _SQL_METHODS},
        )
        self._unread_constants: set[str] = set()
        self._inner_scopes: list[set[str]] = []
        self._imports: dict[str, Path] = {}
        # A function's body reads nothing until something uses the function.
        self._unused: dict[str, ast.FunctionDef | ast.AsyncFunctionDef] = {}
        self._sources: set[str] = set()

    def visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.stmt) and not self._inner_scopes:
            self._sources = set()
        super().visit(node)

    # Names

    def _is_inner(self, name: str) -> bool:
        return any(name in scope for scope in self._inner_scopes)

    def _read(self, path: Path, *, stored: bool = False, in_sql_of: str | None = None) -> None:
        usage, name = self.usage, path.name
        if module := self._imports.get(name):
            read = Read(Path(module.name, module.steps + path.steps), imported=True)
            usage.reads.setdefault(read, frozenset(usage.bound))
        if self._is_inner(name):
            return
        self._sources.add(name)
        usage.constants |= {name} & self._unread_constants
        if function := self._unused.pop(name, None):
            scopes, self._inner_scopes = self._inner_scopes, []
            self.visit_function_body(function)
            self._inner_scopes = scopes
        if name not in usage.bound and not module:
            read = Read(path, name in usage.maybe_bound, False, in_sql_of, stored)
            usage.reads.setdefault(read, frozenset(usage.bound))

    def _bind(self, name: str) -> None:
        if not self._inner_scopes:
            self.usage.bound.add(name)
            self.usage.maybe_bound.add(name)
            self._imports.pop(name, None)
            self.usage.imported.discard(name)
            self._feed(name)

    def _mutate(self, node: ast.expr) -> None:
        if (path := path_of(node)[0]) and not self._is_inner(path.name):
            self.usage.mutated.append(path)
            self._feed(path.name)

    def _feed(self, name: str) -> None:
        self._unread_constants.discard(name)
        self.usage.constants.discard(name)
        feeds = self.usage.feeds
        # What came from its earlier value came from the sources of that value.
        earlier = feeds.pop(name, set())
        for source, made in feeds.items() if earlier else ():
            made |= earlier - {source} if name in made else set()
        for source in self._sources - {name}:
            feeds[source].add(name)
        # In `a, b = b, a`, the new b does not come from the new a.
        self._sources.discard(name)

    def visit_Global(self, node: ast.Global) -> None:
        self.usage.mutated += map(Path, node.names)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self._read(Path(node.id))
        elif isinstance(node.ctx, ast.Store):
            self._bind(node.id)

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> None:
        path, rest = path_of(node)
        assigned = not isinstance(node.ctx, ast.Load)
        if path:
            self._read(path, stored=assigned and not rest)
        self.visit_all(rest)
        if assigned:
            self._mutate(node)

    visit_Subscript = visit_Attribute

    def visit_BinOp(self, node: ast.BinOp) -> None:
        # A long sum nests on its left side, deeper than recursion could follow.
        operands = [node.right]
        while isinstance(node.left, ast.BinOp):
            node = node.left
            operands.append(node.right)
        self.visit_all([node.left, *reversed(operands)])

    def visit_Constant(self, node: ast.Constant) -> None:
        if self.usage.has_query and isinstance(node.value, str):
            for name in QUERY_VARIABLE.findall(node.value):
                self._read(Path(name))
        for runner in sorted(self.usage.sql_runners) if isinstance(node.value, str) else ():
            for name in SQL_TABLE.findall(str(node.value)):
                self._read(Path(name), in_sql_of=runner)

    def _visit_magic(self, node: ast.Call, method: ast.Attribute) -> None:
        texts = texts_in(node.args)
        name = texts[0] if method.attr.endswith("magic") and texts else "!"
        for variable in _FILLED_IN.findall(" ".join(texts)):
            self._read(Path(variable))
        if any(name in integration.magics for integration in integrations()):
            for table in SQL_TABLE.findall(" ".join(texts)):
                self._read(Path(table), in_sql_of="")
        elif name not in _QUIET_MAGICS:
            self.visit(method)

    def visit_Call(self, node: ast.Call) -> None:
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("get_ipython")), name) if name in _MAGIC_CALLS:
                self._visit_magic(node, node.func)
                self.visit_all(a for a in node.args if not isinstance(a, ast.Constant))
            case ast.Name("eval"):
                self.generic_visit(node)
                for name in _IDENTIFIER.findall(" ".join(texts_in(node.args[:1]))):
                    self._read(Path(name))
            case _:
                self.generic_visit(node)
        if write := unseen_write(node):
            self.usage.unseen_writes.add(write)
        if append := unseen_append(node, write):
            self.usage.appends.add(append)
        if not isinstance(node.func, ast.Attribute):
            return
        flags = (getattr(k.value, "value", None) for k in node.keywords if k.arg == "inplace")
        if next(flags, None) is True or node.func.attr in _MUTATORS:
            self._mutate(node.func.value)
        # duckdb.sql and pd.eval find frames by their bare names.
        runner = getattr(node.func.value, "id", "")
        is_pandas_eval = node.func.attr == "eval" and runner in ("pd", "pandas")
        if (node.func.attr == "sql" or is_pandas_eval) and node.args:
            for name in _IDENTIFIER.findall(" ".join(texts_in(node.args[:1]))):
                self._read(Path(name), in_sql_of=None if is_pandas_eval else runner)

    # Assignments

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit_all([node.value, *node.targets])
        # A list or a dict may be filled later, by code that does not show it.
        if not any(isinstance(part, _NOT_CONSTANT) for part in ast.walk(node.value)):
            self._unread_constants |= _names_bound_in(node.targets)

    def visit_AnnAssign(self, node: ast.AnnAssign | ast.NamedExpr) -> None:
        if node.value:
            self.visit_all([node.value, node.target])

    visit_NamedExpr = visit_AnnAssign

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if path := path_of(node.target)[0]:
            self._read(path)
        self.visit_all([node.value, node.target])

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            self._import(alias.asname or module, Path(module))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            if alias.name == "*":
                self.usage.reads[Read(Path(module), imported=True)] = frozenset()
                self.usage.imported.add("*")
            else:
                self._import(alias.asname or alias.name, Path(module, (Step(alias.name, True),)))

    def _import(self, name: str, path: Path) -> None:
        self._bind(name)
        self._imports[name] = path
        if not self._inner_scopes:
            self.usage.imported.add(name)

    # Branches

    def _branch(self, nodes: Iterable[ast.AST | None]) -> set[str]:
        """Visit code that may not run to its end. Return what is bound if it does."""
        before = set(self.usage.bound)
        self.visit_all(nodes)
        after, self.usage.bound = self.usage.bound, before
        return after

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        self.usage.bound = self._branch(node.body) & self._branch(node.orelse)

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.visit(node.iter)
        if not self._inner_scopes:
            self.usage.loop_targets |= _names_bound_in([node.target])
        self._branch([node.target, *node.body])
        self._branch(node.orelse)

    visit_AsyncFor = visit_For

    def visit_While(self, node: ast.While) -> None:
        self.visit(node.test)
        self._branch(node.body)
        self._branch(node.orelse)

    def visit_With(self, node: ast.With | ast.AsyncWith) -> None:
        self.visit_all(node.items)
        # A context manager can swallow an error, and leave an old value under the name.
        self._branch(node.body)

    visit_AsyncWith = visit_With

    def visit_Try(self, node: Any) -> None:
        endings = [self._branch([*node.body, *node.orelse])]
        endings += [self._branch([handler]) for handler in node.handlers]
        self.usage.bound = set.intersection(*endings)
        self.visit_all(node.finalbody)

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        for case in node.cases:
            self._branch([case])

    def visit_ExceptHandler(self, node: ast.ExceptHandler | ast.MatchAs | ast.MatchStar) -> None:
        if node.name:
            self._bind(node.name)
        self.generic_visit(node)

    visit_TryStar = visit_Try
    visit_MatchAs = visit_MatchStar = visit_ExceptHandler

    # Inner scopes

    @contextmanager
    def _scope(self, names: set[str]) -> Iterator[None]:
        imports = dict(self._imports)
        self._imports = {name: path for name, path in imports.items() if name not in names}
        self._inner_scopes.append(names)
        yield
        self._inner_scopes.pop()
        self._imports = imports

    def visit_function_body(self, node: FunctionNode) -> None:
        body: Sequence[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else node.body
        arguments = node.args
        named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        names = {a.arg for a in [*named, arguments.vararg, arguments.kwarg] if a}
        with self._scope(names | _names_bound_in(body)):
            self.visit_all(body)

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self.visit_all([*node.args.defaults, *node.args.kw_defaults])
        self.visit_function_body(node)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.visit_all([*node.decorator_list, *node.args.defaults, *node.args.kw_defaults])
        self._bind(node.name)
        if self._inner_scopes or node.decorator_list:
            self.visit_function_body(node)
        else:
            self._unused[node.name] = node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.visit_all([*node.decorator_list, *node.bases, *node.keywords])
        self._bind(node.name)
        # A class's names hide nothing from its methods.
        with self._scope(set()):
            self.visit_all(node.body)

    def visit_ListComp(self, node: _Comprehension) -> None:
        first, *others = node.generators
        self.visit(first.iter)
        with self._scope(_names_bound_in([loop.target for loop in node.generators])):
            results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            self.visit_all([*first.ifs, *others, *results])

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp


def _names_bound_in(nodes: Sequence[ast.AST]) -> set[str]:
    """Return the names that these nodes make local to their own scope."""
    names: set[str | None] = set()
    outer: set[str] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            outer.update(node.names)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif not isinstance(node, ast.Lambda | ast.comprehension):
            if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
                names.add(node.name)
            pending.extend(ast.iter_child_nodes(node))
    return {name for name in names if name} - outer
