"""Two notebooks that each have a task `clean`, and a task that changes its notebook."""

import json
import shutil
from pathlib import Path

import pytest
from support.commands import keep, receipt_file, write_notebook

from ubunye_core import read_table
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.runtime import context
from ubunye_core.store import Store

CLEAN = TaskName.parse("clean")
BOTH = "Choose one: a.ipynb:clean.out, b.ipynb:clean.out."


def cell(number):
    return f"%%ubunye_task clean\nout = pd.DataFrame({{'x': [{number}]}})"


@pytest.fixture
def run():
    """Records `clean` as a kernel of that notebook would, which is far quicker than starting one."""

    def run(notebook, number, name="clean"):
        if notebook and not Path(notebook).exists():
            write_notebook(notebook, cell(0))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(context, "_pinned", context.Context(Store(), notebook))
            return keep({"x": [number]}, name)

    return run


def histories():
    found = Store().histories(TaskPattern(task="clean"))
    return {history.notebook: len(history.runs) for history in found}


def x(reference):
    return read_table(reference)["x"].item()


def exported():
    files = Path("receipts/notebooks/default").iterdir()
    return {file.name: json.loads(file.read_text()).get("notebook") for file in files}


def test_in_its_kernel_each_is_compared_with_its_own_runs_and_reads_its_own(new_kernel, project):
    kernels = []
    for name in ("a.ipynb", "b.ipynb"):
        write_notebook(name, cell(0))
        kernels.append(new_kernel(JPY_SESSION_NAME=str(project / name)))
    a, b = kernels
    assert "first run" in a.ok(cell(1)).card
    failed = b.run("%%ubunye_task clean --in out=clean.out@HEAD\npass")
    assert "has not made clean.out yet" in failed.traceback + failed.stderr
    assert "first run in this notebook" in b.ok(cell(2)).card
    for kernel, number in ((a, 1), (b, 2)):
        assert "same as last run" in kernel.ok(cell(number)).card
    for kernel, number in ((a, 1), (b, 2)):
        kernel.ok("from ubunye_core import read_table")
        assert kernel.value("int(read_table('out').x[0])") == number
        assert kernel.value("int(read_table('b.ipynb:clean.out@1').x[0])") == 2
        assert "passes" in str(kernel.ok("%ubunye gate -t clean").displays)
    a.task("seen = old + 0", "after --in old=b.ipynb:out@HEAD")
    assert x("seen") == 2
    offered = a.client.complete('read_table("b.ip', reply=True, timeout=60)["content"]["matches"]
    assert offered == ["b.ipynb:clean.out@HEAD"]


@pytest.mark.parametrize("backend", ["filesystem", "delta"])
def test_outside_a_kernel_the_name_alone_is_an_error_that_says_how_to_choose(
    run, cli, backend, monkeypatch
):
    monkeypatch.setenv("UBUNYE_LINEAGE_BACKEND", backend)
    first, other, *_ = [
        run(f"{name}.ipynb", n) for name, n in zip("abab", (1, 5, 2, 5), strict=True)
    ]
    with pytest.raises(UbunyeError, match=BOTH):
        read_table("out")
    for words in (["history", "out"], ["diff", "out@1", "out@2"], ["lineage", "plan", "clean.out"]):
        cli(*words).refused(BOTH)
    for words in (["gate", "-t"], ["compare"], ["show"], ["history", "--code"]):
        cli(*words, "clean").refused("Choose one: a.ipynb:clean, b.ipynb:clean.")
    cli("gate", "-t", "c.ipynb:clean").refused("No task matches c.ipynb:clean")

    assert [x(f"a.ipynb:out@{v}") for v in ("1", "2", "HEAD^")] == [1, 2, 1]
    assert x(f"out@{other.run_id}") == 5
    assert len(cli("history", "b.ipynb:out", "--json").json) == 2
    assert [cli("gate", "-t", f"{name}.ipynb:clean").code for name in "ab"] == [1, 0]
    assert "task a.ipynb:clean" in cli("gate").out
    assert cli("lineage", "list", "-t", "clean").out.count("b.ipynb:clean") == 2
    across = ["--run-id1", first.short_id, "--run-id2", other.short_id]
    assert cli("compare", *across).code == cli("lineage", "compare", *across).code == 0
    freed = cli("gc", "-t", "a.ipynb:clean", "--keep", "1", "--json").json["versions"]
    assert freed == ["a.ipynb:clean.out@1"]


def test_a_renamed_notebook_keeps_its_history_beside_a_namesake(run, cli):
    run("x/a.ipynb", 1), run("x/b.ipynb", 5), run("x/b.ipynb", 5)
    Path("x").rename("y")
    assert len(Store().history(CLEAN, "y/a.ipynb").runs) == 1
    run("y/a.ipynb", 2), run("y/b.ipynb", 5)
    assert histories() == {"y/a.ipynb": 2, "y/b.ipynb": 3}
    assert [cli("gate", "-t", f"y/{name}.ipynb:clean").code for name in "ab"] == [1, 0]
    run("x/a.ipynb", 7)  # a new notebook takes the old name
    assert histories() == {"y/a.ipynb": 2, "y/b.ipynb": 3, "x/a.ipynb": 1}


def test_deleting_a_notebook_does_not_renumber_its_namesake(run):
    run("a.ipynb", 1), run("b.ipynb", 5)
    Path("a.ipynb").unlink()
    assert x("b.ipynb:out@1") == 5


def test_receipts_that_do_not_say_what_they_continue_are_sorted_by_the_files(run):
    runs = [run(f"{name}.ipynb", 1) for name in ("gone", "b", "gone", "old")]
    Path("old.ipynb").rename("new.ipynb")
    runs.append(run("new.ipynb", 1))
    for file in map(receipt_file, runs):
        fields = json.loads(file.read_text())
        file.write_text(json.dumps({key: fields[key] for key in fields.keys() - {"continues"}}))
    assert histories() == {"gone.ipynb": 2, "b.ipynb": 1, "new.ipynb": 2}
    Path("gone.ipynb").unlink()
    assert histories()["b.ipynb"] == 1


def test_a_paired_text_file_and_a_run_with_no_notebook_join_the_notebook(run, cli):
    run(None, 1), run("a.ipynb", 1), run("a.py", 1), run(None, 2)
    assert histories() == {"a.py": 4}
    assert cli("gate").code == 1


def test_a_run_with_no_notebook_joins_neither_of_two_that_have_its_code(run):
    run("a.ipynb", 1), run("b.ipynb", 5), run(None, 1)
    assert histories() == {"a.ipynb": 1, "b.ipynb": 1, None: 1}
    assert x(":out") == 1


def test_a_copy_whose_original_is_then_deleted_needs_no_notebook_in_its_name(run):
    run("a.ipynb", 1), run("copy.ipynb", 2)
    Path("a.ipynb").unlink()
    assert (x("out"), x("a.ipynb:out")) == (2, 1)


def test_a_first_run_never_passes_in_silence_beside_a_namesake(run, cli):
    run("a.ipynb", 1), (last := run("a.ipynb", 1)), (copy := run("copy.ipynb", 2))
    flags = f"--baseline {last.short_id} --candidate {copy.short_id}"
    gated = cli("gate")
    assert gated.code == 0
    assert f"same task as a.ipynb:clean, gate it with {flags}" in gated.out
    assert cli("gate", *flags.split()).code == 1

    write_notebook("a.ipynb", "from steps import clean\nclean()")  # so it may have moved
    gated = cli("gate")
    assert gated.code == 2
    assert flags in gated.out


def test_runs_of_unknown_notebooks_are_told_apart_by_their_code_or_are_not_judged(new_kernel, cli):
    kernel = new_kernel()
    kernel.ok("from ubunye_core.runtime.context import current_context")
    for name, number in [("a.ipynb", 1), ("b.ipynb", 5)] * 2 + [(None, 1)]:
        if name:
            write_notebook(name, cell(number))
        kernel.run_all(f"current_context().notebook = {name!r}", cell(number))
    assert histories() == {"a.ipynb": 3, "b.ipynb": 2}
    assert cli("gate").code == 0
    assert "first run outside a known notebook" in kernel.ok(cell(2)).card
    assert cli("gate").code == 2


def test_a_task_that_moves_to_another_notebook_takes_its_history_and_its_export(cli):
    write_notebook("a.ipynb", cell(1), "%%ubunye_task stays\nn = 1")
    assert cli("run", "a.ipynb").code == cli("lineage", "export", "-o", "receipts").code == 0
    write_notebook("a.ipynb", "# clean has moved\nclean = 1", "%%ubunye_task stays\nn = 1")
    write_notebook("b.ipynb", cell(2))
    assert "the last run was in a.ipynb" in cli("run", "b.ipynb", "a.ipynb").out
    assert (x("out@1"), x("out@2")) == (1, 2)
    assert cli("gate").code == cli("gate", "--baseline", "receipts").code == 1
    assert cli("lineage", "export", "-o", "receipts").code == 0
    assert exported() == {"clean.json": "b.ipynb", "stays.json": "a.ipynb"}


def test_each_is_exported_and_gated_against_its_own_even_in_a_clone(run, cli):
    def gate():
        tasks = cli("gate", "--baseline", "receipts", "--json").json["tasks"]
        return {task.get("notebook"): task["ok"] for task in tasks}

    run("a.ipynb", 1), run("b.ipynb", 5)
    for name in "ab":
        assert cli("lineage", "export", "-o", "receipts", "-t", f"{name}.ipynb:clean").code == 0
    files = exported()
    assert sorted(files.values()) == ["a.ipynb", "b.ipynb"]

    shutil.rmtree(".ubunye")
    Path("a.ipynb").rename("c.ipynb")
    run("b.ipynb", 5)
    assert gate() == {"b.ipynb": True, "a.ipynb": False}
    run("c.ipynb", 5)
    assert gate() == {"b.ipynb": True, "c.ipynb": False}
    assert cli("lineage", "export", "-o", "receipts").code == 0
    assert exported() == files | {"clean.json": "c.ipynb"}
    assert gate() == {"b.ipynb": True, "c.ipynb": True}

    shutil.rmtree(".ubunye")
    run("new.ipynb", 5)
    assert gate() == {"new.ipynb": True, "b.ipynb": False, "c.ipynb": False}
