"""Cutting a plain script into cells that do, in a kernel, what `python script.py` does."""

import ast
import re
import warnings
from collections.abc import Iterator

from IPython.core.inputtransformer2 import TransformerManager

from ubunye_nb.notebooks.cell_syntax import split_task_cell

_DEFINITIONS = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def script_cells(text: str) -> list[str]:
    """Return a cell for each paragraph of top-level statements. Raises SyntaxError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the kernel warns about the same code itself
        return list(map(_as_cell, _paragraphs(text)))


def only_defines(text: str) -> bool:
    """Return whether code is a module's: imports, definitions and constants."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(text).body
    except (SyntaxError, ValueError):
        return False
    rest = (s for s in statements if not isinstance(s, _DEFINITIONS))
    return not any(isinstance(node, ast.Call) for s in rest for node in ast.walk(s))


def _paragraphs(text: str) -> Iterator[str]:
    # Not splitlines, which also breaks at a form feed.
    lines, start, tree = re.findall(r".*\n", text + "\n"), 0, ast.parse(text)
    for before, after in zip(tree.body, tree.body[1:], strict=False):
        end = before.end_lineno or 0
        first = min(node.lineno for node in (after, *getattr(after, "decorator_list", ())))
        between = lines[end : first - 1]
        # Last in a cell, the docstring would be a value to show, and not `__doc__`.
        is_docstring = before is tree.body[0] and ast.get_docstring(tree) is not None
        if split_task_cell(between) or (any(map(str.isspace, between)) and not is_docstring):
            yield "".join(lines[start:end])
            start = end
    yield "".join(lines[start:])


def _as_cell(paragraph: str) -> str:
    code = paragraph.strip()
    tree = ast.parse(code)
    if not _survives_ipython(code, tree):
        code = "\n".join([*code.split("\n")[: tree.body[0].lineno - 1], ast.unparse(tree)])
        tree = ast.parse(code)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        # A script shows no value, so neither may the cell. Columns count bytes.
        lines, at = code.encode().split(b"\n"), (last.end_lineno or 0) - 1
        head, rest = lines[at][: last.end_col_offset], lines[at][last.end_col_offset :]
        lines[at] = head + (b"" if rest.lstrip().startswith(b";") else b";") + rest
        code = b"\n".join(lines).decode()
    # In a cell of one line, IPython takes `config: dict = {}` for the magic %config.
    return code + "\n\n"


def _survives_ipython(code: str, tree: ast.Module) -> bool:
    """IPython strips prompts such as `>>>`, and the spaces of blank lines, even in strings."""
    try:
        return ast.dump(ast.parse(TransformerManager().transform_cell(code))) == ast.dump(tree)
    except SyntaxError:
        return False
