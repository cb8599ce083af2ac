"""A run with the task line on every cell, judged by the gate through the command line."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from .cells import LOAD, Cells, copy_data, marked

_NOTEBOOK, _BASELINE, _STORE = "notebook.ipynb", "receipts", ".ubunye"


@dataclass(frozen=True, order=True)
class Finding:
    task: str
    output: str
    detail: str

    def __str__(self) -> str:
        return f"{self.task} {self.output}: {self.detail}"


@dataclass(frozen=True)
class Gated:
    # None if the marked notebook did not run to its end, which must not count as a catch.
    exit_code: int | None
    # In the notebook's order.
    failures: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()
    error: str | None = None


def make_baseline(cells: Cells, data: Path, folder: Path) -> None:
    copy_data(data, folder)
    for done in (_run(cells, folder), _command(folder, "lineage", "export", "-o", _BASELINE)):
        if done.returncode:
            raise RuntimeError(f"The original notebook gave no baseline:\n{done.stderr}")


def gated_run(cells: Cells, data: Path, baseline: Path, folder: Path, fresh_store: bool) -> Gated:
    """Run in a new folder, which gets the baseline and, unless `fresh_store`, its store."""
    copy_data(data, folder)
    for name in (_BASELINE,) if fresh_store else (_BASELINE, _STORE):
        shutil.copytree(baseline / name, folder / name)
    return _gate(cells, folder)


def gated_rerun(cells: Cells, baseline: Path, folder: Path) -> Gated:
    """Run over the files and tables that the baseline's run left."""
    shutil.copytree(baseline, folder)
    return _gate(cells, folder)


def _gate(cells: Cells, folder: Path) -> Gated:
    if (ran := _run(cells, folder)).returncode:
        return Gated(None, error=" ".join(ran.stderr.splitlines()[-2:]))
    done = _command(folder, "gate", "--baseline", _BASELINE, "--json")
    (folder / "gate.json").write_text(done.stdout)
    try:
        report = json.loads(done.stdout)
    except ValueError:
        return Gated(None, error=f"the gate crashed: {' '.join(done.stderr.splitlines()[-1:])}")

    def findings(status: str) -> tuple[Finding, ...]:
        found = [
            Finding(task["task"].rpartition("/")[2], one["output"] or one["rule"], one["detail"])
            for task in report.get("tasks", [])
            for one in task["findings"]
            if one["status"] == status
        ]
        return tuple(sorted(found))

    notes = tuple(Finding("gate", "note", note) for note in report.get("notes", []))
    return Gated(done.returncode, findings("fail"), findings("warn") + notes, report.get("error"))


def _run(cells: Cells, folder: Path) -> subprocess.CompletedProcess[str]:
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in (LOAD, *marked(cells))])
    nbformat.write(notebook, folder / _NOTEBOOK)
    return _command(folder, "run", _NOTEBOOK)


def _command(folder: Path, *words: str) -> subprocess.CompletedProcess[str]:
    env = os.environ | {"UBUNYE_DIR": str(folder)}
    command = [sys.executable, "-m", "ubunye_nb", *words]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
