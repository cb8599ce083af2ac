"""Parsing a cell: its task line into words, and its body into Python statements."""

import ast
import re
import shlex
import warnings

from IPython.core.inputtransformer2 import TransformerManager, leading_indent

from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName

# These run their code once, in the notebook's namespace.
_TRANSPARENT = {"time", "capture", "prun"}
_TASK_LINE = re.compile(r"\s*%%ubunye_task(\s.*)?", re.DOTALL)
_MAGIC_CALL = re.compile(r"get_ipython\(\)\.run_(line|cell)_magic")
# Not shlex: a backslash in a Windows path, a # in a word and `{{ dt }}` must all stay whole.
_PIECE = re.compile(r"""(\{\{[^{}]*\}\})|"([^"]*)"|'([^']*)'|([^\s"'])""")
_WORD = re.compile(rf"""(?:{_PIECE.pattern})+|["']""")
_INVALID = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")


def split_task_cell(lines: list[str]) -> tuple[list[str], str, list[str]] | None:
    """Split a task cell into the comments above it, its magic's arguments, and its body."""
    first = next((n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), None)
    if first is None or not (match := _TASK_LINE.fullmatch(lines[first])):
        return None
    return lines[:first], (match[1] or "").strip(), leading_indent(lines[first + 1 :])


def named_task(cell: str) -> tuple[TaskName | None, str]:
    """Return the task that a cell's first word names, if any, and the cell's code."""
    if not (parts := split_task_cell(cell.splitlines(keepends=True))):
        return None, cell
    try:
        return TaskName.parse(shlex.split(parts[1], comments=True)[0]), "".join(parts[2])
    except (UbunyeError, ValueError, IndexError):
        return None, ""


def split_words(line: str) -> list[str]:
    """Split a line at spaces outside quotes, up to any # comment. Raises UbunyeError."""
    if invalid := _INVALID.search(line):
        raise UbunyeError(f"The line has the stray character {invalid[0]!a}. Type it again.")
    return ["".join(map("".join, _PIECE.findall(line[a:b]))) for a, b in word_spans(line)]


def word_spans(line: str) -> list[tuple[int, int]]:
    spans = []
    for word in _WORD.finditer(line):
        if word[0].startswith("#"):
            break
        if word[0] in ("'", '"'):
            raise UbunyeError(f"A {word[0]} is never closed. Close it, or quote the whole value.")
        spans.append(word.span())
    return spans


def cell_statements(body: str) -> list[ast.stmt]:
    """Parse a body, even inside `%time`. Raises SyntaxError, or UbunyeError for a second task."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # IPython warns about the same code itself
        tree = ast.parse(TransformerManager().transform_cell(body))
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                block[:] = [inner for outer in block for inner in _unwrapped(outer)]
    return tree.body


def body_digest(body: str) -> str:
    return syntax_digest(cell_statements(body))


def _unwrapped(statement: ast.stmt) -> list[ast.stmt]:
    match statement:
        case ast.Expr(ast.Call(func, [ast.Constant(str(magic)), *_, ast.Constant(str(code))])):
            if not _MAGIC_CALL.fullmatch(ast.unparse(func)):
                return [statement]
            if magic.lstrip("%") == "ubunye_task":
                raise UbunyeError("A cell can hold one task. Give the second a cell of its own.")
            if magic in _TRANSPARENT and not code.startswith("-"):
                return cell_statements(code)
    return [statement]
