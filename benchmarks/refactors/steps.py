"""Mechanical refactors. Each chooses its place at random."""

import ast
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from textwrap import indent

from mutations.cells import Cell, Notebook
from mutations.edits import span

from .names import DEFINITIONS, IMPORTS, binds, called, changes, queries, reads, statements, walk

# The new notebook, and what was done.
Step = tuple[Notebook, str]

# These return None, so a cell that ends with one shows nothing more.
_SILENT = re.compile(
    r"print|display|show|mkdir|makedirs|to_csv|write_csv|close|drop|set_theme|set_printoptions"
    r"|add_celsius|step_\w+"
)
_DRAWS = re.compile(r"\bplt\.|\.plot\.")
_STYLES = (
    ("line-length=60",),
    ("line-length=79", "format.quote-style='single'"),
    ("line-length=140", "format.quote-style='single'", "indent-width=2"),
)


def rename(notebook: Notebook, rng: Random) -> Step:
    """Rename one, three or all of the variables and functions."""
    code = statements(notebook.sources)
    # A class's name and fields are shown in its repr, and a module's names are in another file.
    kept = [node for node in code if isinstance(node, IMPORTS | ast.ClassDef)]
    fields = (field for node in kept if isinstance(node, ast.ClassDef) for field in node.body)
    names = sorted(name for name in binds(code) - binds([*kept, *fields]) if name[0] != "_")
    chosen = rng.sample(names, min(rng.choice((1, 3, len(names))), len(names)))
    new = {name: f"{name}_V2" if name.isupper() else f"my_{name}" for name in chosen}
    cells = [cell._replace(source=_renamed(cell.source, new)) for cell in notebook.cells]
    return replace(notebook, cells=cells), f"rename {'all' if chosen[3:] else ', '.join(chosen)}"


def _renamed(source: str, new: dict[str, str]) -> str:
    tree = ast.parse(source)
    # Python 3.11 does not always know where the names in an f-string are, so it is searched.
    texts = [node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
    inner = set(walk(part for text in texts for part in text.values))
    words = rf"\b(?:{'|'.join(new)})\b"
    places = set()
    for node in set(ast.walk(tree)) - inner:
        if isinstance(node, ast.Name | ast.arg):
            pattern = f"({words})"
        elif isinstance(node, ast.FunctionDef):
            pattern = f"def ({words})"
        elif isinstance(node, ast.JoinedStr):
            fields = re.compile(r"\{[^}]*").finditer(source, *span(source, node))
            search = re.compile(f"(?<![.']){words}").finditer
            places |= {found.span() for field in fields for found in search(source, *field.span())}
            continue
        elif node in queries([tree]):
            pattern = f"(?:FROM |JOIN |@)({words})"
        else:
            continue
        assert isinstance(node, ast.expr | ast.stmt | ast.arg)
        places |= {
            found.span(1) for found in re.compile(pattern).finditer(source, *span(source, node))
        }
    for start, end in sorted(places, reverse=True):
        source = source[:start] + new[source[start:end]] + source[end:]
    return source


def reformat(notebook: Notebook, rng: Random) -> Step:
    """Format every cell with ruff, or print it from its tree, which drops comments and brackets."""
    style = rng.choice((*_STYLES, None))
    cells = []
    for cell in notebook.cells:
        source = _by_ruff(cell.source, style) if style else ast.unparse(ast.parse(cell.source))
        comment = "# Checked in review.\n" if rng.random() < 0.3 else ""
        cells.append(cell._replace(source=comment + source))
    return replace(notebook, cells=cells), f"reformat ({', '.join(style or ['ast.unparse'])})"


@cache
def _by_ruff(source: str, style: tuple[str, ...]) -> str:
    command = [str(Path(sys.executable).with_name("ruff")), "format", "--isolated", "-"]
    settings = [f"--config={setting}" for setting in style]
    return subprocess.check_output([*command, *settings], input=source, text=True).strip()


def split(notebook: Notebook, rng: Random) -> Step:
    """Cut a cell in two. A figure is shown when its cell ends, so none is cut."""
    places = [
        (index, statement.end_lineno)
        for index, cell in enumerate(notebook.sources)
        for statement in ast.parse(cell).body[:-1]
        if not _shows(statement) and not _DRAWS.search(cell[: span(cell, statement)[1]])
    ]
    index, line = rng.choice(places)
    cell = notebook.cells[index]
    lines = cell.source.split("\n")
    top, bottom = ("\n".join(part).strip() for part in (lines[:line], lines[line:]))
    # Editors differ in which half keeps the id.
    ids = rng.sample([cell.id, _new_id(rng)], 2)
    halves = [Cell(ids[0], top), Cell(ids[1], bottom)]
    return _spliced(notebook, index, 1, halves), f"split cell {index + 1} after line {line}"


def merge(notebook: Notebook, rng: Random) -> Step:
    """Join two cells. What the first showed by its last line, it shows with `display`."""
    # Without `plt.show()`, a figure would be drawn over by the second cell.
    index = rng.choice(
        [
            index
            for index, cell in enumerate(notebook.sources[:-1])
            if not _DRAWS.search(cell) or cell.endswith("plt.show()")
        ]
    )
    first, second = notebook.cells[index : index + 2]
    top = first.source
    if _shows(last := ast.parse(top).body[-1]):
        start, end = span(top, last)
        top = f"{top[:start]}display({top[start:end]}){top[end:]}"
    merged = Cell(rng.choice((first.id, second.id)), f"{top}\n\n{second.source}")
    return _spliced(notebook, index, 2, [merged]), f"merge cells {index + 1} and {index + 2}"


def reorder(notebook: Notebook, rng: Random) -> Step:
    """Move a cell up or down, past cells that it has nothing to do with."""
    code = [statements([cell]) for cell in notebook.sources]
    functions = [node for cell in code for node in cell if isinstance(node, ast.FunctionDef)]
    made = [binds(cell) | changes(cell) for cell in code]
    used = [reads(cell) for cell in code]
    used = [names | reads(f for f in functions if f.name in names) for names in used]

    def is_free(one: int, other: int) -> bool:
        return not (made[one] & (made[other] | used[other]) or made[other] & used[one])

    places = range(len(code))
    moves = [
        (old, new)
        for old in places
        for new in places
        if old != new
        and all(is_free(old, n) for n in range(min(old, new), max(old, new) + 1) if n != old)
    ]
    if not moves:
        return notebook, "move nothing"
    old, new = rng.choice(moves)
    cells = list(notebook.cells)
    cells.insert(new, cells.pop(old))
    return replace(notebook, cells=cells), f"move cell {old + 1} to {new + 1}"


def extract(notebook: Notebook, rng: Random) -> Step:
    """Make a function of some statements: in the same cell, in a new one, or in a module."""
    sources = notebook.sources
    places = [
        (index, start, stop)
        for index, body in enumerate(statements([cell]) for cell in sources)
        for start in range(len(body))
        for stop in range(start + 2, len(body) + 1 - _shows(body[-1]))
        if not any(isinstance(node, DEFINITIONS | IMPORTS) for node in body[start:stop])
    ]
    # The cell is chosen first, or the longest would take most turns.
    index = rng.choice(sorted({place[0] for place in places}))
    _, start, stop = rng.choice([place for place in places if place[0] == index])
    cell, body = notebook.cells[index], statements([sources[index]])
    above, moved = [*statements(sources[:index]), *body[:start]], body[start:stop]
    below = [*body[stop:], *statements(sources[index + 1 :])]
    imports = [node for node in above if isinstance(node, IMPORTS)]
    functions = [node for node in above if isinstance(node, DEFINITIONS)]

    name, lines = f"step_{_new_id(rng)[:4]}", cell.source.split("\n")
    arguments = ", ".join(sorted(reads(moved) & binds(above) - binds(imports)))
    results = ", ".join(sorted(binds(moved) & reads([*below, *functions])))
    first, last = moved[0].lineno - 1, moved[-1].end_lineno
    inside = "\n".join([*lines[first:last], f"return {results}" if results else ""]).strip()
    function = f"def {name}({arguments}):\n{indent(inside, '    ')}\n"
    call = f"{results} = {name}({arguments})" if results else f"{name}({arguments})"

    home = rng.choice(("the same cell", "a new cell", "a module"))
    lead = {"the same cell": [function], "a module": [f"from {name} import {name}"]}.get(home, [])
    cells = [cell._replace(source="\n".join([*lines[:first], *lead, call, *lines[last:]]))]
    if home == "a new cell":
        cells.insert(0, Cell(_new_id(rng), function.strip()))
    elif home == "a module":
        needed = (ast.unparse(node) for node in imports if binds([node]) & reads(moved))
        module = "\n".join([*needed, function])
        notebook = replace(notebook, modules={**notebook.modules, f"{name}.py": module})
    described = f"extract lines {first + 1} to {last} of cell {index + 1} to {home}"
    return _spliced(notebook, index, 1, cells), described


def _shows(statement: ast.stmt) -> bool:
    """Return whether a cell that ends with it shows its value."""
    return isinstance(statement, ast.Expr) and not _SILENT.fullmatch(called(statement))


def _spliced(notebook: Notebook, index: int, count: int, new: Sequence[Cell]) -> Notebook:
    cells = notebook.cells
    return replace(notebook, cells=[*cells[:index], *new, *cells[index + count :]])


def _new_id(rng: Random) -> str:
    return rng.randbytes(4).hex()
