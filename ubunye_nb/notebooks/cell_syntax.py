"""Parsing a cell: its task line into words, and its body into Python statements."""

import ast
import re
import shlex
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO

from IPython.core.inputtransformer2 import TransformerManager, leading_indent

from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName

# These run their code once, in the notebook's namespace.
_TRANSPARENT = {"time", "capture", "prun"}
_TRANSPARENT_LINE = re.compile(rf"\s*%%({'|'.join(_TRANSPARENT)})\b")
# What comes before a task's name, in either form.
TASK_MARK = r"(?:%%ubunye_task|(?i:#[ \t]*ubunye[ \t]*:[ \t]*task))"
_TASK_LINE = re.compile(rf"\s*{TASK_MARK}(\s.*)?", re.DOTALL)
# A comment that was meant as a task line, even with our name misspelt or the colon left out.
_ATTEMPT = re.compile(r"#[# \t]*(u[bunye]{4,6}[ \t]*:|ubunye[ _-]+task\b)", re.IGNORECASE)
_ONE_TASK = "A cell can hold one task. Give the second a cell of its own."
_MAGIC_CALL = re.compile(r"get_ipython\(\)\.run_(line|cell)_magic")
# Not shlex: a backslash in a Windows path, a # in a word and `{{ dt }}` must all stay whole.
_PIECE = re.compile(r"""(\{\{[^{}]*\}\})|"([^"]*)"|'([^']*)'|([^\s"'])""")
_WORD = re.compile(rf"""(?:{_PIECE.pattern})+|["']""")
_INVALID = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")


def split_task_cell(lines: list[str]) -> tuple[list[str], str, list[str]] | None:
    """Split a task cell into what is above its task line, that line's arguments, and its body.

    Only comments, blank lines and magics such as `%%time` can be above it.
    """
    for at, line in enumerate(lines):
        if match := _TASK_LINE.fullmatch(line):
            return lines[:at], (match[1] or "").strip(), leading_indent(lines[at + 1 :])
        if _is_code(line) and not _TRANSPARENT_LINE.match(line):
            break
    return None


def task_comment_problem(lines: list[str]) -> str | None:
    """Return what to do about a comment that looks like a task line, and marks no task."""
    if not any(map(_ATTEMPT.search, lines)):
        return None
    parts = split_task_cell(lines)
    for comment in _comments([*parts[0], *parts[2]] if parts else lines):
        if _TASK_LINE.fullmatch(comment):
            return _ONE_TASK if parts else f"`{comment}` must be at the top of a cell. Move it."
        if _ATTEMPT.match(comment):
            return f"`{comment}` is not a task line. Write `# ubunye: task NAME`, or reword it."
    return None


def from_cell_magic(lines: list[str]) -> list[str] | None:
    """Return the lines from a cell magic on, if only comments are above it."""
    first = next((at for at, line in enumerate(lines) if _is_code(line)), None)
    return lines[first:] if first is not None and lines[first].startswith("%%") else None


def _is_code(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _comments(lines: list[str]) -> Iterator[str]:
    """Yield a cell's comments, and never what only looks like one inside a string."""
    if magic := from_cell_magic(lines):
        yield from map(str.strip, lines[: -len(magic)])
        if _TRANSPARENT_LINE.match(magic[0]):
            yield from _comments(magic[1:])
        elif not magic[0].startswith(("%%writefile", "%%file")):
            # The rest is in another language, whose strings we cannot tell.
            yield from map(str.strip, magic[1:2])
        return
    with suppress(SyntaxError, tokenize.TokenError):  # the kernel is about to report it
        python = StringIO(TransformerManager().transform_cell("".join(lines)))
        tokens = tokenize.generate_tokens(python.readline)
        yield from (token.string.strip() for token in tokens if token.type == tokenize.COMMENT)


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
    # IPython looks for a cell magic on the first line only, and a task may have comments there.
    body = "".join(from_cell_magic(body.splitlines(keepends=True)) or [body])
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
                raise UbunyeError(_ONE_TASK)
            if magic in _TRANSPARENT and not code.startswith("-"):
                return cell_statements(code)
    return [statement]
