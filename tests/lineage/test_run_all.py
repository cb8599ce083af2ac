"""Random notebooks and edits: what is fresh, and what a refresh leaves, is what Run All gives."""

import json
import os
import random

import pytest
from support.notebooks import (
    FILES,
    SOURCE,
    VARIABLES,
    edited,
    random_cell,
    random_notebook,
    reached,
    run_all,
)
from support.open_notebook import OpenNotebook

from ubunye_core import fingerprint

FIRST, SEEDS = int(os.environ.get("FIRST_SEED", "0")), int(os.environ.get("NOTEBOOKS", "12"))
HASHES = f"{{v: __import__('ubunye_core').fingerprint(eval(v)).exact_hash for v in {VARIABLES}}}"


class Trial:
    def __init__(self, kernel, seed, clean):
        self.rng, self.kernel, self.clean = random.Random(seed), kernel, clean
        self.notebook, self.story = OpenNotebook(kernel), []
        self.write_source()
        self.cells = random_notebook(self.rng, self.rng.randint(4, 9), clean)
        self.save()
        self.story += [f"[{cell.id}]\n{cell.source}" for cell in self.cells]
        self.is_auto = seed % 3 == 0
        kernel.ok("%ubunye auto" if self.is_auto else "pass")
        self.notebook.run_all()
        self.touched, self.names = set(), set()

    def write_source(self):
        rows = "".join(f"{self.rng.randint(1, 9)}\n" for _ in range(3))
        for folder in (self.kernel.folder, self.clean):
            (folder / SOURCE).write_text(f"v\n{rows}")

    def save(self):
        self.notebook.save({cell.id: cell.source for cell in self.cells})

    def edit(self):
        rng, cells = self.rng, list(self.cells)
        at = rng.randrange(1, len(cells))
        kind = rng.choice(["edit"] * 4 + ["run"] * 2 + ["insert", "delete", "move", "data", "lose"])
        old = cell = cells[at]
        if kind == "edit":
            cell = cells[at] = edited(rng, old)
        elif kind == "insert":
            cells.insert(at, cell := random_cell(rng))
        elif kind in ("delete", "move") and len(cells) > 3:
            cells.pop(at)
            if kind == "move":
                cells.insert(rng.randrange(1, len(cells) + 1), old)
        if cells[-1].id not in self.notebook.has_run or not run_all(cells, self.clean):
            return
        self.cells = cells
        self.save()
        if kind == "data":
            self.write_source()
            self.names.add(SOURCE)
        elif kind == "lose":
            (self.kernel.folder / (name := rng.choice(FILES))).unlink(missing_ok=True)
            self.names.add(name)
        else:
            self.touched |= {cell.id}
            self.names |= old.writes if kind in ("edit", "delete", "move") else set()
        runs = kind == "run" or (kind in ("edit", "insert") and rng.random() < 0.5)
        self.story.append(f"{kind} at {at}, run: {runs}, {[c.id for c in cells]}\n{cell.source}")
        if runs:
            self.notebook.run(cell.id)

    def check_status(self):
        """Return the states of the tasks on the page."""
        clean = run_all(self.cells, self.clean)
        tasks = {cell.id for cell in self.cells if cell.is_task or self.is_auto}
        receipts = {receipt["run_id"]: receipt for receipt in self.kernel.receipts()}
        reachable, states = reached(self.cells, self.touched, self.names), {}
        for found in json.loads(self.kernel.ok("%ubunye status --json").stdout)["tasks"]:
            if (task := found["task"].rpartition("/")[2]) not in tasks:
                continue
            states[task] = found["state"]
            assert found["state"] == "fresh" or task in reachable, found
            for made in receipts[found["run_id"]]["outputs"] if found["state"] == "fresh" else ():
                if made["name"] in VARIABLES:
                    expected = fingerprint(clean[task][made["name"]]).exact_hash
                    assert made["exact_hash"] == expected, (task, made["name"])
        return states

    def check_refresh(self):
        ran = self.kernel.run("%ubunye refresh")
        self.story += ["refresh", *(shown["text/plain"][:150] for shown in ran.displays)]
        assert ran.status == "ok", ran.evalue or ran.traceback
        last = run_all(self.cells, self.clean)[self.cells[-1].id]
        assert self.kernel.value(HASHES) == {v: fingerprint(last[v]).exact_hash for v in last}
        # A new cell that only adds a file has not been asked for.
        new = (c for c in self.cells if c.id not in self.notebook.has_run)
        unasked = set().union(*(cell.writes for cell in new))
        for name in (name for name in set(FILES) - unasked if (self.clean / name).exists()):
            assert (self.kernel.folder / name).read_text() == (self.clean / name).read_text()
        self.touched, self.names = set(), set()
        assert set(self.check_status().values()) <= {"fresh"}


@pytest.mark.parametrize("seed", range(FIRST, FIRST + SEEDS))
def test_fresh_and_refreshed_mean_what_run_all_gives(kernel, tmp_path, seed):
    (clean := tmp_path / "clean").mkdir()
    trial = Trial(kernel, seed, clean)
    try:
        assert set(trial.check_status().values()) <= {"fresh"}
        for _ in range(3):
            for _ in range(trial.rng.randint(1, 3)):
                trial.edit()
                trial.check_status()
            trial.check_refresh()
    except AssertionError:
        print("\n".join(trial.story))
        raise
