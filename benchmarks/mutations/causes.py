"""Whether a root cause that the gate shows is the edit."""

import ast
import re

from .cells import Cells
from .edits import Edit


def names_edit(root: str, edit: Edit, cells: Cells) -> bool:
    """Return whether it starts with the edited cell, or the edited function or class."""
    names = [f"cell {edit.cell + 1}"] + [
        node.name
        for node in ast.parse(cells[edit.cell]).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        and node.lineno <= edit.line(cells) <= (node.end_lineno or 0)
    ]
    return any(re.match(rf"{name}\b", root) for name in names)
