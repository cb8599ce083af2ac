"""`gate --notebook --base`, through the command line, in a git repository."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from .cells import Notebook, copy_data
from .harness import Setup, notebook_of

_NOTEBOOK = "notebook.ipynb"
_EXITS = {0: "passed", 1: "failed", 2: "could not judge", None: "crashed"}


@dataclass(frozen=True)
class Gated:
    # None if the gate crashed, which must not count as a catch.
    exit_code: int | None
    roots: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None

    @property
    def verdict(self) -> str:
        return f"the gate {_EXITS.get(self.exit_code, 'crashed')}"

    def __str__(self) -> str:
        said = [*self.failures, *filter(None, [self.error]), *self.warnings]
        return ": ".join([self.verdict, *said[:1]])


def gate(setup: Setup, name: str, base: Notebook, head: Notebook, with_ids: bool) -> Gated:
    """Judge `head` against `base`. The trial's `name` is the notebook's, a dash and any more."""
    kept = setup.work / f"{name}.done.json"
    if not kept.exists():
        done = _run(setup, name, base, head, with_ids)
        kept.write_text(json.dumps([done.returncode, done.stdout, done.stderr]))
    return _parsed(*json.loads(kept.read_text()))


def _run(
    setup: Setup, name: str, base: Notebook, head: Notebook, with_ids: bool
) -> subprocess.CompletedProcess[str]:
    # A process keeps its repositories, so the gate can use its cache as it does for a team.
    folder = setup.work / "repositories" / f"{notebook_of(name)}-{with_ids}-{os.getpid()}"
    if not folder.exists():
        _commit(base, setup.data, folder, with_ids)
    _git(folder, "clean", "-fdx")
    _write(head, folder, with_ids)
    words = ["gate", "--notebook", _NOTEBOOK, "--base", "main", "--json"]
    command = [sys.executable, "-m", "ubunye_nb", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    shutil.copytree(folder, setup.work / name, dirs_exist_ok=True)
    return done


def _parsed(exit_code: int, stdout: str, stderr: str) -> Gated:
    try:
        report = json.loads(stdout)
    except ValueError:
        return Gated(None, error=" ".join(stderr.splitlines()[-1:]))

    def findings(status: str) -> tuple[str, ...]:
        return tuple(
            f"cell {task.get('cell', '?')}, {one['output'] or one['rule']}: {one['detail']}"
            for task in report.get("tasks", [])
            for one in task["findings"]
            if one["status"] == status
        )

    groups = [group for group in report.get("causes", []) if group["status"] == "fail"]
    roots = dict.fromkeys(root for group in groups for root in group["roots"] or ["no cause"])
    warnings = (*findings("warn"), *report.get("notes", []))
    return Gated(exit_code, tuple(roots), findings("fail"), warnings, report.get("error"))


def _commit(notebook: Notebook, data: Path, folder: Path, with_ids: bool) -> None:
    copy_data(data, folder)
    _write(notebook, folder, with_ids)
    (folder / ".gitignore").write_text("out/\n")
    _git(folder, "init", "-b", "main")
    _git(folder, "add", ".")
    _git(folder, "commit", "-m", "base")


def _write(notebook: Notebook, folder: Path, with_ids: bool) -> None:
    file = new_notebook(cells=[new_code_cell(cell.source, id=cell.id) for cell in notebook.cells])
    if not with_ids:
        file.nbformat_minor = 4
        for cell in file.cells:
            del cell["id"]
    nbformat.write(file, folder / _NOTEBOOK)
    notebook.write_modules(folder)


def _git(folder: Path, *words: str) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)
