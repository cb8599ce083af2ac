"""The code of a live function: its digest, and what it reads."""

import ast
import dis
import linecache
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType
from weakref import WeakKeyDictionary

from ubunye_core.inference.changes import changes_an_argument
from ubunye_core.inference.paths import Path
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import FunctionNode, Read, Usage, function_usage
from ubunye_core.model.digests import digest


@dataclass(frozen=True)
class Code:
    digest: str
    usage: Usage
    text: str | None = None
    # Without its source, it may.
    changes_an_argument: bool = True


_cache: WeakKeyDictionary[FunctionType, tuple[CodeType, Code]] = WeakKeyDictionary()


def code_of(function: FunctionType) -> Code:
    """Analyse a function from its source if that is still what runs, or else its bytecode."""
    live = function.__code__
    cached = _cache.get(function)
    if cached is None or cached[0] is not live:  # autoreload swaps the code of a function
        node = _definition(live)
        code = _from_source(node, live.co_filename) if node else _from_bytecode(live)
        cached = _cache[function] = (live, code)
    return cached[1]


def source_tree(filename: str) -> ast.Module | None:
    """Return the syntax tree of a file or of a notebook cell, as it reads now."""
    linecache.checkcache(filename)
    return _parse("".join(linecache.getlines(filename)))


@lru_cache(maxsize=64)
def _parse(source: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warned already, when it compiled this code
        return ast.parse(source)
    return None


@lru_cache(maxsize=16)
def _compiled(tree: ast.Module) -> set[CodeType]:
    with suppress(SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return set(_with_nested(compile(tree, "", "exec", dont_inherit=True)))
    return set()


@lru_cache(maxsize=64)
def _definitions(tree: ast.Module) -> dict[tuple[int, str], list[FunctionNode]]:
    found: dict[tuple[int, str], list[FunctionNode]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            found.setdefault((node.lineno, "<lambda>"), []).append(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found.setdefault((first_line, node.name), []).append(node)
    return found


def _definition(live: CodeType) -> FunctionNode | None:
    if (tree := source_tree(live.co_filename)) is None:
        return None
    nodes = _definitions(tree).get((live.co_firstlineno, live.co_name), [])
    if len(nodes) != 1:
        return None
    # A file can be edited after it is imported. A cell, cached with no time, cannot.
    is_cell = linecache.cache.get(live.co_filename, ())[1:2] == (None,)
    return nodes[0] if is_cell or live in _compiled(tree) else None


def _from_source(node: FunctionNode, filename: str) -> Code:
    # Decorators are left out: they are reached as values, and one of them may hold the version.
    body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
    code_digest, text = syntax_digest([node.args, *body]), text_of(node, filename)
    return Code(code_digest, function_usage(node), text, changes_an_argument(node))


def text_of(node: FunctionNode | ast.With, filename: str) -> str:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
    return textwrap.dedent("".join(linecache.getlines(filename)[first - 1 : node.end_lineno]))


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _from_bytecode(live: CodeType) -> Code:
    steps = [step for code in _with_nested(live) for step in dis.get_instructions(code)]
    names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    reads = {Read(Path(name)): frozenset[str]() for name in (*names, *live.co_freevars)}
    for step in steps:
        if step.opname == "IMPORT_NAME":
            reads[Read(Path(step.argval), imported=True)] = frozenset()
    return Code(digest([(step.opname, _operand(step.argval)) for step in steps]), Usage(reads))


def _operand(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return value.co_name if isinstance(value, CodeType) else repr(value)
