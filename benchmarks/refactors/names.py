"""The names that code reads, binds and changes. A plain run checks what is made from them."""

import ast
import re
from collections.abc import Iterable, Iterator

from mutations.cells import Cells

DEFINITIONS = ast.FunctionDef | ast.ClassDef
IMPORTS = ast.Import | ast.ImportFrom
_SCOPES = DEFINITIONS | ast.Lambda | ast.ListComp | ast.DictComp | ast.GeneratorExp


def statements(cells: Cells) -> list[ast.stmt]:
    return [statement for cell in cells for statement in ast.parse(cell).body]


def walk(code: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for top in code for node in ast.walk(top))


def called(node: ast.AST) -> str:
    """Return the last name of the function that a call, or a statement that is one, calls."""
    call = node.value if isinstance(node, ast.Expr) else node
    return ast.unparse(call.func).rpartition(".")[2] if isinstance(call, ast.Call) else ""


def queries(code: Iterable[ast.AST]) -> list[ast.expr]:
    """Return the texts that may name variables, as DuckDB's and those of `df.query` do."""
    calls = (node for node in walk(code) if isinstance(node, ast.Call))
    return [call.args[0] for call in calls if called(call) in ("sql", "query")]


def reads(code: Iterable[ast.AST]) -> set[str]:
    code = list(code)
    names = {n.id for n in walk(code) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    texts = " ".join(map(ast.unparse, queries(code)))
    return names | set(re.findall(r"(?:FROM |JOIN |@)(\w+)", texts))


def binds(code: Iterable[ast.AST]) -> set[str]:
    """Return the names that are bound in the code's own scope."""
    names = set()
    for node in code:
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, _SCOPES):
            names |= binds(ast.iter_child_nodes(node))
    return names


def changes(code: Iterable[ast.AST]) -> set[str]:
    """Return the names whose values may be changed in place."""
    targets: list[ast.expr] = []
    for node in walk(code):
        match node:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                targets.append(node)
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                targets.append(method)
            case ast.Expr(value=ast.Call(args=arguments)) if called(node) != "print":
                targets += arguments
    return {name for target in targets for name in re.findall(r"^\w+", ast.unparse(target))}
