import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from support.commands import program, record, write_notebook
from support.kernel import stored_receipts

A = "%%ubunye_task a\nout = pd.DataFrame({'n': [1]})"
B = "%%ubunye_task b\nmore = out + 1"


def test_a_notebook_runs_in_its_folder_with_the_callers_store_and_variables(project):
    body = "import ubunye_core\n!pwd\n__import__('os').system('echo noise')\nprint(ubunye_core.variables()['region'])\nout = pd.DataFrame()"
    path = project / "sub" / "n.ipynb"
    write_notebook(path, f"%%ubunye_task a -dt 1 --var region=N --var kept=yes\n{body}")
    notebook = nbformat.read(path, 4)
    notebook.metadata.kernelspec = {"name": "someone-elses", "display_name": "x"}
    nbformat.write(notebook, path)
    before = path.read_bytes()

    ran = program(
        "ubunye-nb",
        "run",
        "sub/n.ipynb",
        "-dt",
        "2",
        "--var",
        "region=S",
        "-o",
        "out/n.ipynb",
        "--json",
    )
    (receipt,) = stored_receipts(project)
    assert ran.code == 0
    assert ran.json["notebooks"][0]["tasks"][0]["run_id"] == receipt["run_id"]
    assert receipt["variables"] == {"dt": "2", "mode": "DEV", "region": "S", "kept": "yes"}
    assert receipt["notebook"] == "sub/n.ipynb"
    assert path.read_bytes() == before
    printed = "".join(
        o.get("text", "") for o in nbformat.read("out/n.ipynb", 4).cells[1].outputs
    ).split()
    assert {str(path.parent), "S"} <= set(printed)
    assert "cell 2 of 2" in ran.err


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1 / 0", "Cell 3 (1 / 0) failed: ZeroDivisionError"),
        (
            "%%ubunye_task b --nope\nx = 1",
            "Cell 3 (%%ubunye_task b --nope) failed: UsageError: No such option",
        ),
        (
            "%%ubunye_task b\nimport os; os._exit(1)",
            "Cell 3 (%%ubunye_task b) failed: the kernel died",
        ),
    ],
)
def test_an_unfinished_notebook_names_its_cell_and_fails_the_gate(cli, cell, message):
    record("a")
    write_notebook("n.ipynb", A, cell, "print('never')")
    ran = cli("run", "n.ipynb", "-o", "out.ipynb")
    assert ran.code == 1
    assert message in ran.err
    cells = nbformat.read("out.ipynb", 4).cells
    assert len(cells[1].outputs) == 1
    assert cells[3].outputs == []
    gated = cli("gate")
    assert gated.code == 1
    assert "did not run to its end" in gated.out
    cli("lineage", "export", "-o", "receipts").refused("n.ipynb did not run to its end")


def test_a_deleted_task_does_not_pass_on_its_old_receipt(cli):
    write_notebook("n.ipynb", A, B)
    cli("run", "n.ipynb")
    cli("lineage", "export", "-o", "receipts")
    cli("run", "n.ipynb")
    assert cli("gate", "--baseline", "receipts").code == 0

    write_notebook("n.ipynb", A)
    cli("run", "n.ipynb")
    gated = cli("gate", "--baseline", "receipts")
    assert gated.code == 1
    assert "task b: removed" in gated.out
    assert "not gated" not in gated.out
    assert cli("gate", "--baseline", "receipts", "--allow-removed", "b").code == 0
    cli("gate", "--baseline", "receipts", "-t", "b").refused("n.ipynb did not run b")
    assert "n.ipynb no longer runs it" in cli("gate").out

    Path("n.ipynb").unlink()
    assert cli("gate").code == 2
    assert cli("gate", "--baseline", "receipts").code == 1


def test_a_task_that_a_notebook_runs_twice_is_judged_against_the_run_before(cli):
    for cell in (A, A.replace("[1]", "[2]")):
        write_notebook("n.ipynb", cell, cell)
        cli("run", "n.ipynb")
    assert cli("gate").code == cli("gate", "-t", "a").code == 1


def test_every_notebook_runs_and_one_failure_fails_the_command(cli):
    write_notebook("bad.ipynb", "1 / 0")
    write_notebook("good.ipynb", "import ubunye_core\nwith ubunye_core.task('api'):\n    pass")
    ran = cli("run", "bad.ipynb", "good.ipynb", "--json")
    assert ran.code == 1
    assert [notebook["ok"] for notebook in ran.json["notebooks"]] == [False, True]
    assert ran.json["notebooks"][1]["tasks"][0]["task"] == "notebooks/default/api"


def test_a_receipt_that_cannot_be_saved_fails_the_run(cli):
    Path(".ubunye/lineage").mkdir(parents=True)
    Path(".ubunye/lineage/notebooks").touch()
    write_notebook("n.ipynb", A)
    ran = cli("run", "n.ipynb")
    assert ran.code == 1
    assert "a has no receipt" in ran.err


def test_ctrl_c_stops_everything_and_leaves_an_interrupted_run(cli):
    write_notebook(
        "n.ipynb",
        "%%ubunye_task a\nopen('started', 'w').close()\nwhile True: __import__('time').sleep(0.05)",
    )
    write_notebook("later.ipynb", A.replace("task a", "task later"))
    command = [sys.executable, "-m", "ubunye_nb", "run", "n.ipynb", "later.ipynb"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        while not Path("started").exists():
            assert child.poll() is None
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.communicate(timeout=60)[1]
    assert child.returncode != 0
    assert [run["status"] for run in cli("lineage", "list", "--json").json] == ["interrupted"]
    assert cli("gate").code == 1


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("gone.ipynb", "does not exist"),
        ("rows.csv", "not a notebook"),
        ("broken.ipynb", "not a notebook"),
        ("other.ipynb", "not a notebook"),
        ("n.ipynb -o n.ipynb", "overwrite the notebook"),
        ("n.ipynb n.ipynb -o out.ipynb", "one notebook"),
        ("n.ipynb -o script.py", "End it in .ipynb"),
        ("n.ipynb --var region", "NAME=VALUE"),
        ("n.ipynb --kernel nope", "no kernel nope"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(cli, words, phrase):
    write_notebook("n.ipynb", A)
    Path("rows.csv").write_text("x\n1")
    Path("broken.ipynb").write_text("<<<<<<< HEAD")
    Path("other.ipynb").write_text('{"nbformat": 4, "cells": 3}')
    cli("run", *words.split()).refused(phrase)
    assert cli("gate").code != 0
