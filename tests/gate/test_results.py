"""The gate on results that are no tables: what fails, what is a note, and who sees the values."""

import json
import shutil

import pandas as pd
import pytest
from support import FIXTURES
from support.commands import write_notebook

from ubunye_core import task


def findings(cli, *flags):
    gated = cli("gate", "--json", *flags)
    found = (finding for one in gated.json["tasks"] for finding in one["findings"])
    return gated.code, {f["output"]: f"{f['status']} {f['rule']}" for f in found if f["output"]}


def gate_of(kernel, cli, monkeypatch, *bodies):
    for body in bodies:
        kernel.task(body)
    monkeypatch.chdir(kernel.folder)
    return findings(cli)


def score(value):
    with task("study") as run:
        run.output("auc", value)


def test_scratch_values_pass_only_if_no_later_cell_reads_them(cli):
    def run(step):
        write_notebook(
            "nb.ipynb",
            "def late():\n    return hidden",
            f"%%ubunye_task a\nstep = {step}\nfor i in range(step):\n    pass\nsign = step > 0",
            f"%%ubunye_task b\nfloor = {step}\nhidden = {step}\nbig = floor + hidden > 0",
            "for i in range(2):\n    print(i, floor, late())",
        )
        assert cli("run", "nb.ipynb").code == 0

    run(2)
    run(3)
    assert findings(cli) == (
        1,
        {
            "step": "ok note",
            "i": "ok note",
            "sign": "ok data",
            "floor": "fail data",
            "hidden": "fail data",
            "big": "ok data",
        },
    )
    assert cli("gate", "-t", "a").code == 0


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("import os", "import os, sys", (0, {})),
        # Outside a run of the whole notebook, the later cells are not known.
        ("k = 2\nok = k > 0", "k = 3\nok = k > 0", (1, {"k": "fail data", "ok": "ok data"})),
        ("print(1)", "print(0)\nprint(1)", (0, {"print 1": "warn output", "print 2": "ok data"})),
        (
            "print(0)\nprint(1)",
            "print(1)",
            (1, {"former print 1": "fail output", "print 1": "ok data"}),
        ),
        (
            "if len(src) > 5:\n    print('many')",
            "if len(src) > 3:\n    print('many')",
            (1, {"print 1": "fail output"}),
        ),
        (
            "if len(src) > 5:\n    src.to_csv('a.csv')",
            "if len(src) > 3:\n    src.to_csv('a.csv')",
            (1, {"a.csv": "fail output"}),
        ),
        (
            "for _ in range(1):\n    display(1)",
            "for _ in range(2):\n    display(1)",
            (1, {"display 1": "ok data", "display 2": "fail output"}),
        ),
        (*["import random\nprint(random.Random().random())"] * 2, (0, {"print 1": "ok note"})),
        (
            *["import random\nx = random.Random().random()\nprint(x)"] * 2,
            (1, {"x": "fail data", "print 1": "fail data"}),
        ),
    ],
)
def test_verdicts(kernel, cli, monkeypatch, old, new, expected):
    assert gate_of(kernel, cli, monkeypatch, old, new) == expected


def test_what_is_unmeasured_passes_in_silence_until_a_cause_changes(kernel, cli, monkeypatch):
    body = "import threading\nout = src.assign(lock=threading.Lock())"
    assert gate_of(kernel, cli, monkeypatch, body, body) == (0, {})
    assert "warning" not in cli("gate").out
    assert cli("gate", "--strict").code == 2
    kernel.ok("src.loc[0, 'qty'] = 2; src = src[::-1]")
    kernel.task(body)
    assert cli("gate").code == 2


@pytest.mark.parametrize(
    ("is_ci", "is_private", "flags", "expected"),
    [
        (False, False, [], "0.881 → 0.657"),
        (True, False, [], "fell 25%"),
        (True, False, ["--show-values"], "0.881 → 0.657"),
        (True, True, [], "0.881 → 0.657"),
    ],
)
def test_who_sees_the_values(cli, monkeypatch, project, is_ci, is_private, flags, expected):
    score(0.881)
    score(0.657)
    (project / "event.json").write_text(json.dumps({"repository": {"private": is_private}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", "event.json")
    monkeypatch.setenv("CI", str(is_ci))
    gated = cli("gate", "--summary", "s.md", "--junit", "j.xml", "--report", "r.html", *flags)
    assert gated.code == 1
    assert expected in gated.out
    for name in ("s.md", "j.xml", "r.html"):
        text = (project / name).read_text().replace("\\", "")
        assert ("0.657" in text) == bool(is_private or flags), name
    receipts = "".join(file.read_text() for file in project.glob(".ubunye/lineage/*/*/*/*.json"))
    assert "0.657," not in receipts


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (1.0, 1.001, 0),
        (1.0, 1.1, 1),
        (1000, 1001, 1),
        ({"a": [1.0]}, {"a": [1.001]}, 0),
        ([1.0, "x"], [1.001, "y"], 1),
        (float("inf"), 1.0, 1),
    ],
)
def test_a_tolerance_is_for_floats(cli, old, new, code):
    score(old)
    score(new)
    assert cli("gate", "--rtol", 0.01).code == code


def test_a_baseline_from_when_only_tables_were_recorded_still_passes(cli, project):
    shutil.copytree(FIXTURES / "baseline_of_tables", project, dirs_exist_ok=True)
    assert cli("run", "report.ipynb").code == 0
    code, found = findings(cli, "--baseline", "receipts")
    assert code == 0
    assert {name for name in found if found[name] == "ok data"} >= {"fruit", "scored", "scored.csv"}
    assert {found[name] for name in ("total", "print 1", "many", "log.csv")} == {"warn output"}

    notebook = project / "report.ipynb"
    notebook.write_text(notebook.read_text().replace("3.0", "4.0"))
    assert cli("run", "report.ipynb").code == 0
    assert findings(cli, "--baseline", "receipts")[1]["scored"] == "fail data"


def test_sets_have_one_order_in_every_run(cli, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    write_notebook("nb.ipynb", "%%ubunye_task t\nletters = list(set('abcdefghijklm'))")
    assert [cli("run", "nb.ipynb").code, cli("run", "nb.ipynb").code, cli("gate").code] == [0, 0, 0]


def test_a_search_table_is_diffed_without_its_timings(cli):
    for seconds, best in ((0.1, 0.8), (0.2, 0.8), (0.3, 0.7)):
        columns = {"mean_fit_time": seconds, "params": [{"C": 1}, {"C": 2}], "rank": [1, 2]}
        score(pd.DataFrame(columns | {"score": [best, 0.5]}))
        gated = cli("gate")
        assert (gated.code == 1) == (best == 0.7)
    assert "score" in gated.out
    assert "mean_fit_time" not in gated.out


def test_a_secret_in_a_changed_line_of_a_long_file_is_not_quoted(kernel, cli, monkeypatch):
    for port in (1, 22):
        text = "a line\n" * 5000 + f"postgresql://ann:hunter2@db:{port}/x"
        (kernel.folder / "in.txt").write_text(text)
        kernel.task("with open('a.txt', 'w') as file:\n    file.write(open('in.txt').read())")
    monkeypatch.chdir(kernel.folder)
    said = cli("gate").out
    assert "db:22/x" in said
    assert "hunter2" not in said
