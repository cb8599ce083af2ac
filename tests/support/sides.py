"""The notebook gate, with a list of the runs that it made."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat

from support.repositories import snapshot
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import Policy
from ubunye_nb.ci.notebook_gate import NotebookGate


@dataclass
class Gated:
    code: int
    runs: list[str]
    errors: str
    notes: str


def gate(*notebooks, base="main", **keys):
    runs = []

    @contextmanager
    def progress(title):
        runs.append(title)
        yield lambda number, count: None

    before, policy = snapshot(), Policy(notebook=notebooks, **keys)
    with NotebookGate(policy, base, progress).run(Path.cwd(), TaskPattern()) as (report, _):
        errors = " ".join(verdict.error or "" for verdict in report.verdicts)
    assert snapshot() == before
    return Gated(int(report.outcome), runs, errors, " ".join(report.notes))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def notebook(path, *cells):
    """Write a notebook that knows nothing of us."""
    made = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    write(path, nbformat.writes(made))
