"""Giving variables to a cell that is tagged `parameters`, as papermill does."""

import ast
from collections.abc import Mapping
from contextlib import suppress

from nbformat import NotebookNode

from ubunye_core.model.errors import UbunyeError
from ubunye_nb.notebooks.cell_syntax import cell_statements

_TAGS = {"parameters", "injected-parameters"}
_BOOLEANS = {"true": True, "false": False}


def inject(notebook: NotebookNode, variables: Mapping[str, str]) -> None:
    """Append an assignment for each variable that the cell defines. Raises UbunyeError."""
    code = (cell for cell in notebook.cells if cell.cell_type == "code")
    cells = [cell for cell in code if _TAGS & set(cell.metadata.get("tags", ()))]
    defaults = {name: value for cell in cells for name, value in _assigned(cell.source).items()}
    for name in variables.keys() - defaults.keys():
        if meant := next((known for known in defaults if known.lower() == name.lower()), None):
            raise UbunyeError(
                f"The parameters cell has {meant}, and not {name}. Use --var {meant}."
            )
    lines = [
        f"{name} = {_typed(name, text, defaults[name])!r}"
        for name, text in variables.items()
        if name in defaults
    ]
    if lines:
        cells[-1].source = "\n".join([cells[-1].source.rstrip(), "", "# Set by --var", *lines])


def _assigned(source: str) -> dict[str, object]:
    """Return the value of each name that the cell assigns, or None where it is computed."""
    found: dict[str, object] = {}
    with suppress(SyntaxError):  # the kernel is about to report it
        for statement in cell_statements(source):
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                targets = getattr(statement, "targets", None) or [statement.target]  # type: ignore[union-attr]
                value = _literal(statement.value) if statement.value else None
                found |= {target.id: value for target in targets if isinstance(target, ast.Name)}
    return found


def _typed(name: str, text: str, default: object) -> object:
    """Parse text as the default's type. For a text default it stays text, so 007 is not 7."""
    if isinstance(default, str):
        return text
    value = _BOOLEANS.get(text.lower(), _literal(text))
    if default is None:
        return text if value is None and text != "None" else value
    kinds = {type(default), type(value)}
    if len(kinds) == 1 or kinds in ({int, float}, {list, tuple}) or text == "None":
        return value
    raise UbunyeError(
        f"The parameters cell has {name} as {type(default).__name__}, and --var {name} is not one. "
        "Write it as in Python."
    )


def _literal(code: str | ast.expr) -> object:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        return ast.literal_eval(code)
    return None
