"""The command line, and the notebooks and runs that it works on."""

import json
import re
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pandas as pd

import ubunye_core

# Ages that give `record` another output than its own do.
CHANGED = (35, 17, 22)


@dataclass
class Exited:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *phrases):
        """Exit code 2, and one line that has each phrase."""
        assert self.code == 2, self
        assert self.out == "", self
        assert len(self.err.splitlines()) == 1, self
        assert all(phrase in self.err for phrase in phrases), self.err


def program(name, *words, folder=None, **options):
    """Run a program in its own process. A bare name is one installed beside this Python."""
    command = [Path(sysconfig.get_path("scripts"), name), *map(str, words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=folder, **options)
    return Exited(done.returncode, done.stdout, done.stderr)


def git(*words, folder="."):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-C", folder, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def write_notebook(path, *cells):
    # pandas nearly doubles the cost of a kernel.
    needs_pandas = any(re.search(r"\bpd\b", cell) for cell in cells)
    code = ["%load_ext ubunye_nb" + "\nimport pandas as pd" * needs_pandas, *cells]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, code))), path)


def record(name="adults", ages=(34, 17, 22), *, fail=False, outputs=("adults",), **options):
    """Record one real run in the current folder's store, and return its receipt."""
    people = pd.DataFrame({"age": list(ages)}, dtype="int64")
    try:
        with ubunye_core.task(name, **options) as run:
            run.input("people", people)
            if fail:
                raise LookupError
            for output in outputs:
                run.output(output, people[people["age"] >= 18].reset_index(drop=True))
    except LookupError:
        pass
    return run.receipt


def keep(frame, name="t", reads=None, **options):
    """Record a run whose output `out` is this frame, and return its receipt."""
    with ubunye_core.task(name, **options) as run:
        for label, given in (reads or {}).items():
            run.input(label, given)
        run.output("out", pd.DataFrame(frame) if isinstance(frame, dict) else frame)
    return run.receipt


def receipt_file(receipt):
    return Path(".ubunye/lineage", *receipt.task, f"{receipt.run_id}.json")


def write_unmarked(path, *cells, ids=False):
    """A notebook that knows nothing of us. A cell that starts with `## ` is Markdown."""
    kinds = (nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell)
    notebook = nbformat.v4.new_notebook(cells=[kinds[c.startswith("## ")](c) for c in cells])
    for number, cell in enumerate(notebook.cells):
        cell.update(id=f"id{number}") if ids else cell.pop("id")
    notebook.nbformat_minor = 5 if ids else 4
    Path(path).write_text(json.dumps(notebook, indent=1))
