"""The trials: which refactors are made of which notebook."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, cycle, islice, zip_longest
from pathlib import Path
from random import Random

import nbformat
from mutations import cells
from mutations.cells import Notebook

from . import steps

NOTEBOOKS = (*cells.NOTEBOOKS, "analysis")
KINDS = ("rename", "reformat", "split", "merge", "reorder", "extract", "engine", "combined")

_HERE = Path(__file__).parent
_STEPS = {
    "rename": steps.rename,
    "reformat": steps.reformat,
    "split": steps.split,
    "merge": steps.merge,
    "reorder": steps.reorder,
    "extract": steps.extract,
}
_TRIES = 20


@dataclass(frozen=True)
class Refactor:
    name: str
    kind: str
    described: str
    head: Notebook
    with_ids: bool
    is_reordered: bool


def original(name: str) -> Notebook:
    if name in cells.NOTEBOOKS:
        return Notebook.of(cells.read_cells(name))
    demo = nbformat.read(_HERE.parents[1] / "example_notebooks" / f"{name}.ipynb", 4)
    sources = (cell.source for cell in demo.cells if cell.cell_type == "code")
    plain = (re.sub(r"(?m)^(%|# ubunye:).*\n?", "", source) for source in sources)
    # The cells that use our own functions and commands cannot run without us.
    return Notebook.of([source for source in plain if source and "ubunye" not in source])


def refactors(seed: int, most: int) -> list[Refactor]:
    """The kinds take turns until each runs out. No two refactors are the same."""
    streams = [_of_kind(kind, Random(f"{seed} {kind}")) for kind in KINDS]
    return list(islice((one for turn in zip_longest(*streams) for one in turn if one), most))


def _of_kind(kind: str, rng: Random) -> Iterator[Refactor]:
    names = rng.sample(NOTEBOOKS, len(NOTEBOOKS))
    seen = [original(name).sources for name in names]
    numbers, misses = count(1), 0
    for name in cycle(names):
        tries = (_made(kind, name, rng) for _ in range(_TRIES))
        if made := next((made for made in tries if made[0].sources not in seen), None):
            (head, done), number, misses = made, next(numbers), 0
            seen.append(head.sources)
            is_reordered = any(text.startswith("move") for text in done)
            trial = f"{name}-{kind}{number}"
            yield Refactor(trial, kind, "; ".join(done), head, rng.random() < 0.5, is_reordered)
        elif (misses := misses + 1) == len(names):
            return


def _made(kind: str, name: str, rng: Random) -> tuple[Notebook, list[str]]:
    notebook, done = original(name), []
    ports = _ports(name)
    if ports and (kind == "engine" or (kind == "combined" and rng.random() < 0.5)):
        title = rng.choice(list(ports))
        ported = [
            cell._replace(source=ports[title].get(number, cell.source))
            for number, cell in enumerate(notebook.cells, 1)
        ]
        notebook, done = replace(notebook, cells=ported), [title]
    kinds = rng.sample(list(_STEPS), 3) if kind == "combined" else [kind]
    for step in filter(None, map(_STEPS.get, kinds)):
        notebook, described = step(notebook, rng)
        done.append(described)
    return notebook, done


def _ports(name: str) -> dict[str, dict[int, str]]:
    """Return the hand-written changes of engine: by title, the new source of each cell."""
    path, ports = _HERE / "engines" / f"{name}.py", dict[str, dict[int, str]]()
    text = path.read_text() if path.exists() else ""
    for number, title, source in re.findall(
        r"(?ms)^# %% cell (\d+): (.*?)\n(.*?)(?=^# %%|\Z)", text
    ):
        ports.setdefault(title, {})[int(number)] = source.strip()
    return ports
