"""Whether the gate's cause names the edit."""

import ast
import re
from collections.abc import Iterator, Sequence

from .cells import Cells, task_name
from .edits import Edit
from .product import Finding

_NO_CAUSE = re.compile("not deterministic|cause unknown")
_CAUSE = re.compile(r"\bcause: (.*?)(?:; untracked|\. [A-Z]|$)")


def wrong_cause(
    edit: Edit, cells: Cells, changed: Sequence[str], failures: Sequence[Finding]
) -> Finding | None:
    """Return the failure that gives a wrong cause or none, if there is one.

    The first task to fail must name its own code if it is the edited cell. A later one must name
    the edited function, or a variable, file or table that the edited cell makes.
    """
    if vague := next((found for found in failures if _NO_CAUSE.search(found.detail)), None):
        return vague
    first, source = failures[0], cells[edit.cell]
    if first.task == task_name(edit.cell):
        names = {"code"}
    elif first.task > task_name(edit.cell):
        written = (re.split("[ /]", name)[-1] for name in changed if " cell " not in name)
        names = {*_made(ast.parse(source), edit.line(cells)), *(n for n in written if n in source)}
    else:
        return first
    details = (found.detail for found in failures if found.task == first.task)
    said = " ".join(cause for detail in details for cause in _CAUSE.findall(detail))
    return None if any(re.search(rf"\b{re.escape(name)}\b", said) for name in names) else first


def _made(node: ast.AST, edited_line: int) -> Iterator[str]:
    """Yield the variables that the code binds or changes, and the edited function or class."""
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            if node.lineno <= edited_line <= (node.end_lineno or 0):
                yield node.name
            return
        case (
            ast.Name(ctx=ast.Store())
            | ast.Subscript(ctx=ast.Store())
            | ast.Attribute(ctx=ast.Store())
            | ast.Expr(value=ast.Call(func=ast.Attribute()))
        ):
            yield from re.findall(r"^\w+", ast.unparse(node))
    for child in ast.iter_child_nodes(node):
        yield from _made(child, edited_line)
