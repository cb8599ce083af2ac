"""An exported baseline changes only where a run did."""

import difflib
import json
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from support import REPOSITORY
from support.commands import CHANGED, keep, program, receipt_file, record
from support.repositories import snapshot

from ubunye_core import task
from ubunye_core.model.receipt import Cell
from ubunye_core.store import Store
from ubunye_core.store.baseline import read_baseline
from ubunye_core.store.notebook_runs import NotebookRun, RunRef

FOLDER = Path("receipts")
ADULTS = FOLDER / "notebooks/default/adults.json"
CELLS = FOLDER / "cells/n.ipynb.json"


@pytest.fixture
def export(cli):
    def run(*words):
        done = cli("lineage", "export", "-o", FOLDER, "--json", *words)
        assert done.code == 0, done
        return done.json

    return run


def gate(cli, *words):
    return cli("gate", "--baseline", FOLDER, *words).code


def diff(before, path):
    lines = difflib.ndiff(before.splitlines(), path.read_text().splitlines())
    return [line for line in lines if line[0] in "+-"]


def edited(receipt, **changes):
    Store().receipts.save(receipt := receipt.replace(**changes))
    return receipt


def run_notebook(*names, notebook="n.ipynb"):
    """Note a whole run of these tasks. None is a Markdown cell, and `_x` an unmarked one."""
    Path(notebook).touch()
    runs = []
    for number, name in enumerate(names, 1):
        if name:
            marked = not name.startswith("_")
            cell = Cell(number=number, heading="Clean", id=name, marked=marked)
            full = name if marked else f"cells/{Path(notebook).stem}/{name}"
            run = edited(record(full), notebook=notebook, cell=cell)
            runs.append(RunRef(task=run.task, run_id=run.run_id))
    note = NotebookRun(notebook=notebook, notebook_run_id="1", finished=True, runs=runs)
    Store().notebook_runs.save(note)


def places():
    return [(e.receipt.task_name, e.receipt.cell.number) for e in read_baseline(FOLDER).values()]


def test_an_unchanged_rerun_touches_no_file_even_from_another_store(export):
    record(variables={"password": "hunter2"})
    export()
    # As git or a formatter may leave it.
    ADULTS.write_text(json.dumps(json.loads(ADULTS.read_text()), indent=4), newline="\r\n")
    before = snapshot(FOLDER)
    shutil.rmtree(".ubunye")
    record(variables={"password": "hunter2"})
    done = export()
    assert (done["written"], done["unchanged"]) == ([], [str(ADULTS)])
    assert snapshot(FOLDER) == before


def test_one_changed_output_is_one_line_beside_its_run_and_its_cause(cli, export):
    def run(rows):
        with task("adults") as running:
            for name, size in {"a": 2, "b": rows, "c": 2}.items():
                running.output(name, pd.DataFrame({"n": range(size)}))

    run(2)
    export()
    before = ADULTS.read_text()
    assert len(before.splitlines()) < 20
    assert not any(key in before for key in ("process", "identity", "timings", "hash_seconds"))
    run(7)
    assert gate(cli) == 1
    assert export()["written"] == [str(ADULTS)]
    added = [line[1:].strip() for line in diff(before, ADULTS) if line[0] == "+"]
    assert len(added) == 3
    assert added[0].startswith('"run_id"')
    assert '"parameters": {"rows"' in added[1]
    assert added[2].startswith('{"name": "b", "row_count": 7')
    assert gate(cli, "--strict") == 0


@pytest.mark.parametrize(
    ("again", "is_written"),
    [([2.5, 0.3], False), ([0.1 + 0.2, 2.5], False), ([0.31, 2.5], True)],
    ids=["reordered", "float noise", "changed"],
)
def test_a_harmless_difference_is_not_exported_nor_are_its_readers(cli, export, again, is_written):
    for values in ([0.3, 2.5], again):
        keep(sums := pd.DataFrame({"sum": values}), "sums")
        keep({"rows": [len(sums)]}, "reader", reads={"sums": sums})
        written = export()["written"]
    assert len(written) == 2 * is_written
    assert gate(cli) == 0


def test_a_key_that_export_does_not_know_is_kept_and_compared(export):
    for value in (1, 2):
        run = record()
        edited(run, later=value, outputs=[run.outputs[0].replace(newer=value)])
        export()
        exported = json.loads(ADULTS.read_text())
        assert exported["later"] == exported["outputs"][0]["newer"] == value


def test_a_duration_is_renewed_only_past_the_limit(cli, export):
    edited(record(), duration_sec=2)
    export()
    edited(record(), duration_sec=5)
    assert gate(cli, "--max-slowdown", 0.5) == 1
    assert not export()["written"]
    assert not export("--max-slowdown", 2)["written"]
    assert export("--max-slowdown", 0.5)["written"]
    assert gate(cli, "--max-slowdown", 0.5) == 0
    Path("ubunye.toml").write_text("max-slowdown = 0.5")
    edited(record(), duration_sec=2)
    assert export()["written"]


def test_an_exported_file_gives_row_diffs_and_the_engine_reads_it(cli, export):
    record()
    export()
    same, changed = record(), record(ages=CHANGED)
    gated = cli("gate", "--baseline", ADULTS, "--show-rows")
    assert gated.code == 1
    assert "35" in gated.out.split()
    for run, code in ((same, 0), (changed, 1)):
        done = program("ubunye", "gate", "--baseline", ADULTS, "--candidate", receipt_file(run))
        assert done.code == code, done


def test_an_older_export_is_read_and_left_alone(export):
    shutil.copytree(REPOSITORY / "tests/fixtures/baseline_of_tables/receipts", FOLDER)
    before = {path: path.read_bytes() for path in FOLDER.rglob("*.json")}
    run_notebook("other")
    export()
    assert len(read_baseline(FOLDER)) == len(before) + 1 > 1
    assert all(path.read_bytes() == content for path, content in before.items())


def test_inserting_cells_only_adds_lines_to_the_notebooks_file(cli, export):
    run_notebook("_z", None, "adults", "_a")
    assert sorted(export()["written"]) == [str(CELLS), str(ADULTS)]
    assert places() == [("_z", 1), ("adults", 3), ("_a", 4)]
    before = CELLS.read_text()
    run_notebook(None, "_new", "_z", None, "adults", "_a")
    assert export()["written"] == [str(CELLS)]
    assert not [line for line in diff(before, CELLS) if line[0] == "-"]
    assert places() == [("_new", 2), ("_z", 3), ("adults", 5), ("_a", 6)]
    assert all(e.receipt.notebook == "n.ipynb" for e in read_baseline(FOLDER).values())
    assert gate(cli) == 0


def test_only_a_task_that_a_notebook_dropped_here_leaves_the_folder(cli, export):
    record("script")
    export()
    run_notebook("theirs", "_theirs", notebook="theirs.ipynb")
    export()
    shutil.rmtree(".ubunye")
    run_notebook("adults", "sales/gone", "_gone", "_kept")
    export()
    run_notebook(None, "adults", "_kept")
    before = snapshot(FOLDER)
    for narrowing in (("-t", "adults"), ("-p", "default")):
        export(*narrowing)
        assert snapshot(FOLDER) == before
    done = export()
    assert sorted(done["removed"]) == ["cells/n/_gone", "notebooks/sales/gone"]
    assert done["deleted"] == ["receipts/notebooks/sales/gone.json"]
    assert not (FOLDER / "notebooks/sales").exists()
    left = {"script", "theirs", "_theirs", "adults", "_kept"}
    assert {old.receipt.task_name for old in read_baseline(FOLDER).values()} == left


def test_a_renamed_notebook_takes_its_file_along(cli, export):
    run_notebook("adults", "_a")
    export()
    Path("n.ipynb").unlink()
    run_notebook("adults", "_a", notebook="m.ipynb")
    assert export()["deleted"] == [str(CELLS)]
    assert gate(cli) == 0


def test_a_notebooks_damaged_file_stops_the_gate_and_only_a_whole_export_replaces_it(cli, export):
    run_notebook("_a", "_b")
    export()
    CELLS.write_text("<<<<<<< HEAD\n" + CELLS.read_text())
    cli("gate", "--baseline", FOLDER).refused("n.ipynb.json is not readable")
    cli("lineage", "export", "-o", FOLDER, "-p", "n").refused("export every task")
    export()
    assert gate(cli) == 0


def test_an_old_notebook_with_no_line_in_it_is_exported_as_one_file(cli, export):
    sources = [
        "import time\nimport pandas as pd\nstart = time.time()",
        "people = pd.DataFrame({'age': [34, 17, 22]})\npeople.to_excel('people.xlsx')",
        "ages = pd.read_excel('people.xlsx')['age']\nprint('took', time.time() - start)",
        "1 / 0",
        "ages.max()",
    ]

    def run():
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        for cell in cells:
            del cell["id"]
            cell.metadata["tags"] = ["raises-exception"] * (cell.source == "1 / 0")
        notebook = {"nbformat": 4, "nbformat_minor": 2, "metadata": {}, "cells": cells}
        Path("n.ipynb").write_text(json.dumps(notebook))
        assert cli("run", "n.ipynb").code == 0

    run()
    assert export()["files"] == [str(CELLS)]
    assert gate(cli) == 0
    before = CELLS.read_text()
    sources.insert(1, "print('new')")
    run()
    export()
    assert not [line for line in diff(before, CELLS) if line[0] == "-"]
    statuses = [(e.receipt.cell.number, e.receipt.status) for e in read_baseline(FOLDER).values()]
    assert statuses == [(n, "error" if n == 5 else "success") for n in range(1, 7)]
    assert gate(cli) == 0
