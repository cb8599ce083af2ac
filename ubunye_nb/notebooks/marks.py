"""Whether a notebook's code marks a task, in any of the ways that it can."""

import ast
from collections.abc import Sequence

from ubunye_core.model.errors import UbunyeError
from ubunye_nb.notebooks.cell_syntax import cell_statements, split_task_cell, task_comment_problem


def marks_a_task(cells: Sequence[str]) -> bool:
    """Return whether a cell has a task line, even a faulty one, or uses `ubunye_core.task`."""
    for lines in (cell.splitlines(keepends=True) for cell in cells):
        if split_task_cell(lines) or task_comment_problem(lines):
            return True
    if not any("ubunye_" in cell for cell in cells):
        return False
    nodes: list[ast.AST] = []
    for cell in cells:
        try:
            nodes += (node for statement in cell_statements(cell) for node in ast.walk(statement))
        except UbunyeError:  # `%%ubunye_task` below code
            return True
        except (SyntaxError, ValueError, RecursionError):
            if "ubunye_" in cell:
                return True
    aliases = (node for node in nodes if isinstance(node, ast.alias))
    modules = {"ubunye_core", *(alias.asname for alias in aliases if alias.name == "ubunye_core")}
    return any(_is_task_api(node, modules) for node in nodes)


def _is_task_api(node: ast.AST, modules: set[str | None]) -> bool:
    match node:
        case ast.ImportFrom("ubunye_core", names):
            return any(alias.name in ("task", "*") for alias in names)
        case ast.Attribute(ast.Name(name), "task"):
            return name in modules
    return False
