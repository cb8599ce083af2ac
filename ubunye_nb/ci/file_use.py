"""Which files a notebook's code, and the project's code that it calls, may read and write.

A run shows only the branch that it took. This also sees the branch that fills a cache. It errs
towards too much, as what it finds is then tried.
"""

import ast
import posixpath
import re
from collections import ChainMap, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ubunye_core.model.errors import UbunyeError
from ubunye_nb.ci.path_patterns import UNKNOWN, Patterns, joined
from ubunye_nb.notebooks.files import code_cells, is_runnable

_WRITES = re.compile(
    r"to_(csv|parquet|pickle|feather|json|excel|hdf|netcdf|zarr|file|orc|stata|xml|html|disk)"
    r"|write_\w+|(sink|save|dump|export|download)(_\w+)?|save(z|z_compressed|txt|fig)|\w+Writer"
    r"|urlretrieve|extractall|touch|Memory|(Fanout)?Cache|CachedSession"
)
_COPIES = re.compile(r"copy(2|file|tree)?|move|unpack_archive")
_OPENS = re.compile(r"open|\w*File|HDFStore|Dataset")
_READS = re.compile(
    r"(?i)read|load|scan|open|connect|glob|(list|iter)dir|walk|dataset|from_|file$|table$"
)
_CHECKS = re.compile(r"exists|is_?(file|dir)")
# Spark's, which read or write by what they are called on.
_FORMATS = ("parquet", "csv", "json", "orc", "text")
_SAME_PATH = ("str", "fspath", "resolve", "absolute", "abspath", "realpath", "as_posix", "sorted")
_JOINS = ("Path", "PurePath", "join", "joinpath")
_WORD = r"[\w./*:~-]+"
_MODE = re.compile(r"[rwax][bt+]{0,2}")
_DEEPEST, _MOST_CALLS = 5, 2000

_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class FileUse:
    """Patterns for paths from the top of the repository."""

    reads: Patterns = frozenset()
    writes: Patterns = frozenset()
    # The code looks whether they exist, or reads them in a `try`, and can go on without them.
    optional: Patterns = frozenset()
    # The project's files that it imports or runs.
    code: frozenset[str] = frozenset()
    # It reads the clock, a URL, or a path outside the repository.
    reads_outside: bool = False


def file_use(tree: Path, name: str) -> FileUse:
    reader = _Reader(tree, posixpath.dirname(name))
    with suppress(RecursionError):
        reader.follow(name)
        reader.visit_uncalled()
    reads, writes, optional = (reader.placed(kind) for kind in ("read", "write", "optional"))
    leaves = any(re.match(r"/|\.\.|(.*/)?~", path) for path in reads | optional)
    is_outside = leaves or reader.reads_url or reader.reads_clock
    return FileUse(reads, writes, optional, frozenset(reader.followed - {name}), is_outside)


def cells_with_code(path: Path) -> list[str]:
    """Return the code cells that are not blank. A file that cannot be read has none."""
    with suppress(OSError, UbunyeError):
        return [cell for cell in code_cells(path) if cell.strip()]
    return []


def _parsed(code: str) -> ast.AST:
    """Parse a cell, with each magic and shell command as a call of `_shell`."""
    with suppress(SyntaxError, ValueError):
        return ast.parse(code)
    with suppress(SyntaxError, ValueError):
        magic = r"(?m)^([ \t]*)(?:\w+ *= *)?([%!](?!=)\S.*|! .*)"
        return ast.parse(re.sub(magic, lambda line: f"{line[1]}_shell({line[2]!r})", code))
    return ast.Call(ast.Name("_shell"), [ast.Constant(code)], [])


class _Reader(ast.NodeVisitor):
    """Follows the code in order. `config.RAW` and `RAW` are one name, whichever module sets it."""

    def __init__(self, tree: Path, folder: str) -> None:
        self._tree, self._folder = tree, folder
        self.followed: set[str] = set()
        self._found: defaultdict[str, set[str]] = defaultdict(set)
        self._names: ChainMap[str, Patterns] = ChainMap()
        self._functions: dict[str, _Function] = {}
        self._uncalled: dict[_Function, None] = {}
        self._folders = [folder, "", "src"]
        self.reads_clock = self._changes_folder = self._is_branch = self._is_optional = False
        self._calls = 0

    def placed(self, kind: str) -> Patterns:
        paths = (path for path in self._found[kind] if "://" not in path and "\n" not in path)
        return frozenset(map(self._from_top, paths)) - {".", self._folder}

    @property
    def reads_url(self) -> bool:
        return any("://" in path for path in self._found["read"])

    def _from_top(self, path: str) -> str:
        if self._changes_folder or path.startswith("*"):
            return "*" if path == "*" else re.sub(r"^(\*?/|\.\.?/)*(?!\*)", "*/", path)
        return posixpath.normpath(posixpath.join(self._folder, path))

    def follow(self, name: str) -> None:
        path = self._tree / (name := posixpath.normpath(name))
        with suppress(OSError, ValueError):
            if name not in self.followed and path.is_file():
                self.followed.add(name)
                self._folders.append(posixpath.dirname(name))
                if path.suffix == ".py":
                    self.visit(_parsed(path.read_text("utf-8")))
                elif is_runnable(path):
                    for cell in cells_with_code(path):
                        self.visit(_parsed(cell))

    def visit_uncalled(self) -> None:
        """Look into the functions that are called in a way that cannot be followed."""
        while self._uncalled:
            self._enter(self._uncalled.popitem()[0], {})

    def _import(self, module: str) -> None:
        stem = module.replace(".", "/")
        for folder in dict.fromkeys(self._folders):
            for file in (f"{stem}.py", f"{stem}/__init__.py"):
                self.follow(posixpath.join(folder, file))

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._import(alias.name)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            self._import(node.module or alias.name)
            self._import(f"{node.module}.{alias.name}")
            if alias.asname and alias.name in self._names:
                self._names[alias.asname] = self._names[alias.name]

    def visit_FunctionDef(self, node: _Function) -> None:
        self._functions[node.name], self._uncalled[node] = node, None
        for decorator in node.decorator_list:
            self._value(decorator)

    visit_AsyncFunctionDef = visit_FunctionDef

    def _bind(self, target: ast.AST, value: Patterns) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                self._bind(part, value)
        elif name := _last_name(target):
            # Outside a function, an attribute is found again by its name.
            names = self._names.maps[-1 if isinstance(target, ast.Attribute) else 0]
            names[name] = value | names.get(name, value) if self._is_branch else value

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self._value(node.value)
        for target in node.targets:
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                for name, part in zip(target.elts, node.value.elts, strict=False):
                    self._bind(name, self._value(part))
            else:
                self._bind(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._bind(node.target, self._value(node.value))

    def visit_Return(self, node: ast.Return) -> None:
        self._names["return"] = self._names.maps[0].get("return", frozenset()) | self._value(
            node.value
        )

    def visit_For(self, node: ast.For) -> None:
        self._bind(node.target, self._value(node.iter))
        self._visit_all([*node.body, *node.orelse])

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> None:
        self._value(node)

    visit_GeneratorExp = visit_ListComp

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        body, other = ([b] if isinstance(b, ast.expr) else b for b in (node.body, node.orelse))
        checked = set(self._found["optional"])
        self._visit_all([node.test], is_optional=True)
        # As in `if not found:`, after a glob.
        if name := re.fullmatch(r"(?:not )?(?:len\()?(\w+)(?:\).*)?", ast.unparse(node.test)):
            self._found["optional"] |= self._names.get(name[1], UNKNOWN) - UNKNOWN
        if _only_raises(body) or _only_raises(other) or all(map(_makes_nothing, [*body, *other])):
            self._found["optional"] = checked
        self._note_fallback([*body, *other], checked)
        self._visit_all([*body, *other], is_branch=True)

    visit_IfExp = visit_If

    def visit_Assert(self, node: ast.Assert) -> None:
        """A file that is asserted to exist is not optional."""

    def visit_Try(self, node: ast.Try) -> None:
        checked = set(self._found["optional"])
        fallback = [line for h in node.handlers if not _only_raises(h.body) for line in h.body]
        self._visit_all(node.body, is_optional=not all(map(_makes_nothing, fallback)))
        self._note_fallback(fallback, checked)
        self._visit_all([*node.handlers, *node.orelse, *node.finalbody], is_branch=True)

    def _note_fallback(self, lines: Sequence[ast.AST], checked: set[str]) -> None:
        """A call that stands alone where a file is missing, such as `!make`, may write it."""
        alone = (n for line in lines for n in ast.walk(line) if isinstance(n, ast.Expr))
        if self._found["optional"] != checked and not all(map(_makes_nothing, alone)):
            self._found["write"] |= UNKNOWN

    def visit_With(self, node: ast.With) -> None:
        managers = [getattr(item.context_expr, "func", None) for item in node.items]
        is_optional = "suppress" in map(_last_name, managers)
        self._visit_all([*node.items, *node.body], is_optional=is_optional)

    def _visit_all(
        self, nodes: Sequence[ast.AST], is_branch: bool = False, is_optional: bool = False
    ) -> None:
        outer = self._is_branch, self._is_optional
        self._is_branch, self._is_optional = outer[0] or is_branch, outer[1] or is_optional
        for node in nodes:
            self.visit(node)
        self._is_branch, self._is_optional = outer

    def visit_Call(self, node: ast.Call) -> None:
        self._value(node)

    def _value(self, node: ast.AST | None) -> Patterns:
        """Return the paths that an expression may give, and note the calls in it."""
        match node:
            case ast.Constant(value=str() as text):
                return frozenset([text])
            case ast.Name() | ast.Attribute():
                if isinstance(node, ast.Attribute):
                    self._value(node.value)
                return self._names.get(_last_name(node), UNKNOWN)
            case ast.JoinedStr(values=parts):
                return joined(map(self._value, parts)) if parts else UNKNOWN
            case ast.FormattedValue(value=inner) | ast.Subscript(value=inner):
                return self._value(inner)
            case ast.NamedExpr(target=target, value=inner):
                self._bind(target, value := self._value(inner))
                return value
            case ast.BinOp(op=ast.Div() | ast.Add()):
                between = "/" if isinstance(node.op, ast.Div) else ""
                return joined([self._value(node.left), self._value(node.right)], between)
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Dict(values=parts) if parts:
                return frozenset().union(*map(self._value, parts))
            case ast.ListComp() | ast.GeneratorExp():
                for loop in node.generators:
                    self._bind(loop.target, self._value(loop.iter))
                    self._visit_all(loop.ifs)
                return self._value(node.elt)
            case ast.Call():
                return self._call(node)
            case ast.AST():
                self.visit(node)
        return UNKNOWN

    def _call(self, node: ast.Call) -> Patterns:
        name = _last_name(node.func)
        owner = self._value(node.func.value) if isinstance(node.func, ast.Attribute) else UNKNOWN
        given = [self._value(argument) for argument in node.args]
        named = {keyword.arg or "": self._value(keyword.value) for keyword in node.keywords}
        if name == "_shell":
            self._shell(min(given[0]))
        elif name in _JOINS:
            return joined([owner, *given] if name == "joinpath" else given, "/")
        elif name in _SAME_PATH:
            return given[0] if given else owner
        elif name == "format":
            return frozenset(re.sub(r"\{[^{}]*\}", "*", text) for text in owner)
        elif name in ("now", "utcnow", "time"):
            self.reads_clock = True
        elif name == "chdir":
            self._changes_folder = True
        elif name in ("append", "insert") and ast.unparse(node.func).startswith("sys.path"):
            self._folders += [self._from_top(p).removeprefix("*/") for p in given[-1] if given]
        elif name in ("glob", "rglob") and owner != UNKNOWN and given:
            given = [joined([owner, given[0]], "/*" if name == "rglob" else "/")]
            owner = UNKNOWN
        if isinstance(node.func, ast.Attribute) or name not in self._functions:
            self._note(node, name, owner, given, named)
        if function := self._functions.get(name):
            names = [a.arg for a in function.args.args if a.arg not in ("self", "cls")]
            return self._enter(function, dict(zip(names, given, strict=False)) | named)
        return given[0] if name.endswith("glob") and given else UNKNOWN

    def _note(
        self,
        node: ast.Call,
        name: str,
        owner: Patterns,
        given: list[Patterns],
        named: dict[str, Patterns],
    ) -> None:
        paths = [v for key, v in named.items() if re.search("path|file|dir|fname|loc|where", key)]
        # Their first argument is the content.
        given = given[1:] if name in ("dump", "write_text", "write_bytes") else given
        texts = frozenset().union(owner, *given, *paths) - UNKNOWN
        modes = {text for text in texts | named.get("mode", UNKNOWN) if _MODE.fullmatch(text)}
        # With no path in sight, it may be any.
        takes_path = given or paths or name in ("exists", "write_text", "write_bytes")
        targets = texts - modes or (UNKNOWN if takes_path else frozenset())
        if _CHECKS.fullmatch(name):
            self._found["optional"] |= targets
        elif _COPIES.fullmatch(name) and len(given) == 2:
            self._found["read"] |= given[0]
            self._found["write"] |= given[1]
        elif (
            _WRITES.fullmatch(name)
            or (name in _FORMATS and ".write" in ast.unparse(node.func))
            or (_OPENS.fullmatch(name) and any(mode[0] != "r" for mode in modes))
        ):
            self._found["write"] |= targets
        elif _READS.search(name) or name in _FORMATS:
            self._found["read"] |= targets
            self._found["optional"] |= targets if self._is_optional else set()
        for text in texts:
            # The paths in SQL.
            for to, path in re.findall(rf"(?i)(\bto\s+)?'({_WORD}[./]{_WORD})'", text):
                self._found["write" if to else "read"].add(path)

    def _enter(self, function: _Function, arguments: dict[str, Patterns]) -> Patterns:
        self._calls += 1
        if len(self._names.maps) > _DEEPEST or self._calls > _MOST_CALLS:
            return UNKNOWN
        self._uncalled.pop(function, None)
        names = [argument.arg for argument in function.args.args]
        defaults = zip(names[::-1], map(self._value, function.args.defaults[::-1]), strict=False)
        own = dict.fromkeys(names, UNKNOWN) | dict(defaults) | arguments
        self._names = self._names.new_child(own)
        self._visit_all(function.body)
        self._names = self._names.parents
        return own.get("return", UNKNOWN)

    def _shell(self, text: str) -> None:
        def value(name: re.Match[str]) -> str:
            known = self._names.get(name[1] or name[2], UNKNOWN)
            return min(known) if len(known) == 1 else "*"

        text = re.sub(r"\$(\w+)|\$?\{([^{}]*)\}", value, text)
        self._changes_folder |= text.startswith("%cd")
        written = re.findall(rf"""(?i)(?:>|\s-[odP]\s|write\w*|\bto)\s*['"]?({_WORD})""", text)
        self._found["write"].update(written)
        self._found["optional"].update(re.findall(rf"""\s-[efd]\s+['"]?({_WORD})""", text))
        for word in set(re.findall(_WORD, text)) - set(written):
            if "." in word or "/" in word:
                self._found["read"].add(word)
            if re.match(r"%run|.*\b(python|papermill|jupyter)", text):
                for suffix in ("", ".py", ".ipynb"):
                    self.follow(posixpath.join(self._folder, word + suffix))


def _last_name(node: ast.AST | None) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def _only_raises(body: Sequence[ast.AST]) -> bool:
    return bool(body) and bool(re.match(r"raise\b|(sys\.)?exit\(", ast.unparse(body[-1])))


def _makes_nothing(node: ast.AST) -> bool:
    call = getattr(getattr(node, "value", None), "func", None)
    return _last_name(call) in ("print", "warn", "mkdir", "makedirs")
