"""Staleness in a notebook whose cells have ids and an order, as in JupyterLab and VS Code."""

import json
import os
import sqlite3
import time

import pytest
from support.open_notebook import OpenNotebook


def task(name, body):
    return f"# ubunye: task {name}\n{body}"


def status(kernel):
    found = json.loads(kernel.ok("%ubunye status --json").stdout)["tasks"]
    said = {t["task"].rpartition("/")[2]: [t["state"], *t["reasons"], *t["notes"]] for t in found}
    return {name: "; ".join(words) for name, words in said.items()}


def refresh(kernel, words=""):
    ran = kernel.run(f"%ubunye refresh {words}")
    lines = [shown["text/plain"].strip() for shown in ran.displays]
    return "\n".join([*lines, ran.evalue or ""])


def test_a_frame_that_was_saved_does_not_come_from_the_task_that_reads_the_file(kernel):
    cells = {
        "make": "orders = src.copy(); orders.to_csv('orders.csv', index=False)",
        "A": task("A", "raw = pd.read_csv('orders.csv')"),
        "B": task("B", "total = orders[['qty']].sum()"),
    }
    notebook = OpenNotebook(kernel, cells)
    (file := kernel.folder / "orders.csv").write_text("item,qty\nfig,1\n")
    assert status(kernel) == {"A": "stale; orders.csv has changed", "B": "fresh"}
    notebook.run("A")
    assert status(kernel)["B"] == "fresh"
    assert "rerunning" not in refresh(kernel)
    assert file.read_text() == "item,qty\nfig,1\n"
    (step,) = json.loads(kernel.ok("%ubunye lineage plan total --json").stdout)
    assert [read["from"] for read in step["inputs"]] == [None]


def test_each_input_has_the_execution_that_made_it(kernel):
    cells = {
        "load": task("load", "df = src.copy(); cfg = {'floor': 3}"),
        "plain": "mid = df[1:]",
        "use": task("use", "out = mid[mid.qty > cfg['floor']]"),
    }
    OpenNotebook(kernel, cells)
    load, use = kernel.receipts()
    assert use["origins"]["cfg"].items() >= {"cell_id": "load", "run_id": load["run_id"]}.items()
    assert (
        use["origins"]["mid"].items()
        >= {"cell_id": "plain", "through": {load["run_id"]: ["df"]}}.items()
    )
    inputs = json.loads(kernel.ok("%ubunye lineage plan out --json").stdout)[-1]["inputs"]
    assert [(i["name"], i["from"].partition("@")[0], i["through_plain_cells"]) for i in inputs] == [
        ("mid", "load.df", True),
        ('cfg["floor"]', "load.cfg", False),
    ]


@pytest.mark.parametrize("line", [task("load", ""), ""])
def test_all_below_what_cannot_be_checked_is_unknown(kernel, line):
    with sqlite3.connect(kernel.folder / "shop.db") as database:
        database.execute("create table t as select 1 as qty")
    database.close()
    cells = {
        "connect": "import sqlite3, subprocess",
        "load": f"{line}raw = pd.DataFrame({{'qty': [len(subprocess.getoutput('ls'))]}})",
        "sum": task("sum", "total = raw.sum()"),
        "top": task("top", "top = total * 2"),
        "other": task("other", "other = src[:1]"),
        "query": "rows = pd.read_sql('select * from t', sqlite3.connect('shop.db'))",
        "count": task("count", "n = len(rows)"),
    }
    OpenNotebook(kernel, cells)
    found = status(kernel)
    assert found["sum"].startswith("unknown; ")
    assert found["top"] == f"unknown; {'load' if line else 'sum'} is unknown"
    assert found["count"].startswith("unknown; rows was read through")
    assert found["other"] == "fresh"


def test_a_deleted_or_changed_output_file(kernel, cli):
    OpenNotebook(kernel, {"A": task("A", "src.to_csv('out.csv')")})
    saved = (file := kernel.folder / "out.csv").read_text()
    file.write_text(saved)
    assert status(kernel) == {"A": "fresh"}
    file.write_text("other")
    assert status(kernel) == {"A": "unknown; its output out.csv has been changed since it wrote it"}
    file.unlink()
    assert status(kernel) == {"A": "stale; its output out.csv has been deleted"}
    (outside,) = cli("status", "-d", kernel.folder, "--json").json["tasks"]
    assert outside["reasons"] == ["its output out.csv has been deleted"]
    refresh(kernel)
    assert file.read_text() == saved


def test_a_file_that_a_later_cell_tidies_away(kernel):
    cells = {
        "A": task("A", "src.to_csv('tmp.csv')"),
        "B": task("B", "back = pd.read_csv('tmp.csv')"),
        "tidy": "import os; os.remove('tmp.csv')",
    }
    OpenNotebook(kernel, cells)
    assert status(kernel) == {"A": "fresh", "B": "fresh"}


HELPER = "RATE = 2\nLIMIT = 5\ndef scale(x): return x * RATE\ndef other(x): return x\n"


@pytest.mark.parametrize(
    ("imports", "call", "edit"),
    [
        ("import {m}", "{m}.scale(3)", ("x * RATE", "x * RATE + 3")),
        ("from {m} import scale", "scale(3)", ("x * RATE", "x * RATE + 3")),
        ("from {m} import scale", "scale(3)", ("RATE = 2", "RATE = 3")),
        ("from {m} import RATE", "RATE * 3", ("RATE = 2", "RATE = 3")),
    ],
)
def test_a_helper_that_is_edited_on_disk(kernel, request, imports, call, edit):
    name = f"helper_{request.node.callspec.indices['edit']}"
    (file := kernel.folder / f"{name}.py").write_text(HELPER)
    cells = {
        "imports": "import importlib, sys; importlib.invalidate_caches()\n"
        + imports.format(m=name),
        "A": task("A", f"out = {call.format(m=name)}"),
        "B": task("B", "size = sys.getsizeof"),
    }
    OpenNotebook(kernel, cells)
    file.write_text("# A comment.\n" + HELPER.replace("return x\n", "return -x\n"))
    assert status(kernel)["A"] == "fresh"
    file.write_text(HELPER.replace(*edit) + "\n")
    old_code = f"{name}.py has been edited, and the kernel runs old code"
    assert status(kernel)["A"].startswith(f"stale; {old_code}")
    assert not status(kernel)["B"].startswith("stale")
    assert f"{old_code}. Reload that module" in refresh(kernel)
    kernel.ok(f"importlib.reload(sys.modules[{name!r}]);")
    assert "old code" not in status(kernel)["A"]
    refresh(kernel)
    assert kernel.value("out") == 9
    assert status(kernel)["A"] == "fresh"


def test_a_name_that_two_tasks_bind_is_left_as_run_all_leaves_it(kernel):
    cells = {
        "n": "n = 1",
        "first": task("first", "df = src[:n]"),
        "other": task("other", "df = src[3:]"),
    }
    notebook = OpenNotebook(kernel, cells)
    notebook.edit("n", "n = 2")
    refresh(kernel)
    assert kernel.value("df.qty.tolist()") == [8]
    notebook.run("first")
    assert status(kernel)["other"] == "fresh; df is now as first left it"
    assert "restoring df from other.df@1" in refresh(kernel)
    assert kernel.value("df.qty.tolist()") == [8]


def test_a_cell_below_changes_nothing_above_until_a_task_has_read_it(kernel):
    cells = {"n": "n = 1", "A": task("A", "out = src[:n]"), "below": "n = 3"}
    notebook = OpenNotebook(kernel, cells)
    assert status(kernel) == {"A": "fresh"}
    assert "A is above cell [" in refresh(kernel)
    notebook.run("A")
    assert "it read n as cell [" in status(kernel)["A"]
    refresh(kernel)
    assert kernel.value("[len(out), n]") == [1, 3]


def test_a_new_cell_whose_place_is_not_saved_yet(kernel):
    notebook = OpenNotebook(kernel, {"n": "n = 1", "A": task("A", "out = src[:n]")})
    kernel.run_as("new", "n = 2")
    assert status(kernel)["A"].endswith("(n = 2) has set n again, and may be above it")
    *above, last = notebook.cells.items()
    notebook.save(dict([*above, ("new", "n = 2"), last]))
    assert status(kernel)["A"] == "stale; parameter n has changed"


def test_an_edit_to_a_cell_of_imports_and_constants_reaches_only_what_it_changes(kernel):
    setup = "import numpy as np\nlow = 1\nhigh = 2"
    cells = {
        "setup": setup,
        "A": task("A", "a = np.arange(low)"),
        "B": task("B", "b = np.arange(high)"),
    }
    OpenNotebook(kernel, cells).edit("setup", setup.replace("2", "3"), run=False)
    found = status(kernel)
    assert found["A"] == "fresh"
    assert found["B"].endswith("is stale: its cell has been edited since it ran")


@pytest.mark.parametrize("line", [task("add", ""), ""])
def test_running_a_cell_twice_is_harmless_if_that_changes_nothing(kernel, line):
    cells = {
        "load": task("load", "df = src.copy()"),
        "add": f"{line}df['double'] = df.qty * 2",
        "use": task("use", "top = df.double.max()"),
    }
    notebook = OpenNotebook(kernel, cells)
    notebook.run("add")
    assert set(status(kernel).values()) == {"fresh"}
    notebook.edit("add", f"{line}df['double'] = df.qty * 2; df['qty'] += 1")
    notebook.run("add")
    assert status(kernel)["use"].startswith("stale")
    refresh(kernel)
    assert kernel.value("[int(top), int(df.qty.max())]") == [16, 9]


def test_a_plain_cell_shows_again_but_never_sends_or_appends_again(kernel):
    cells = {
        "n": "n = 1",
        "A": task("A", "out = src[:n]"),
        "imports": "import subprocess",
        "show": "print('shown', len(out))",
        "send": "print(subprocess.getoutput(f'echo sent {len(out)}'))",
        "log": "out.to_csv('log.csv', mode='a')",
    }
    OpenNotebook(kernel, cells).edit("n", "n = 2")
    ran = kernel.run("%ubunye refresh")
    assert "It appends (log.csv)" in ran.evalue
    assert ran.stdout == "shown 2\n"
    assert len((kernel.folder / "log.csv").read_text().splitlines()) == 2


def test_a_thread_or_a_widget_that_changes_an_input(kernel):
    cells = {"load": task("load", "df = src.copy(); n = 1"), "A": task("A", "out = df[:n]")}
    OpenNotebook(kernel, cells)
    kernel.client.execute("df.loc[0, 'qty'] = 9", silent=True)
    assert status(kernel)["A"] == "stale; df has changed in memory"
    kernel.client.execute("n = 2", silent=True)
    assert "n" in status(kernel)["A"].split()


@pytest.mark.parametrize("is_saved", [True, False])
def test_after_a_restart_a_tasks_inputs_come_back(new_kernel, is_saved):
    cells = {
        "load": task("load", "df = src.copy(); cut = 3"),
        "scale": "k = 2",
        "big": task("big", "out = df[df.qty > cut]"),
        "more": task("more", "more = out * k"),
    }
    before, after = new_kernel(), new_kernel()
    if is_saved:
        OpenNotebook(before, {"ext": "%load_ext ubunye_nb"} | cells)
        OpenNotebook(after).kernel.run_as("ext", "%load_ext ubunye_nb")
    else:
        before.run_all(*cells.values())
    after.ok("%ubunye refresh --inputs-only big")
    after.run_as("big", cells["big"])
    assert after.value("out.qty.tolist()") == [4, 6, 8]
    ran = after.run("%ubunye refresh --inputs-only more")
    if is_saved:
        assert after.value("k") == 2
    else:
        assert "It also needs k, which no task has kept" in ran.evalue


def test_a_model_is_trained_again_only_for_a_cell_that_changes_it(kernel):
    cells = {
        "make": "from sklearn.linear_model import Ridge\nmodels = [Ridge(), Ridge(9)]; X = src[['qty']]",
        "y": "y = src.qty * 2",
        "fit": "for m in models: m.fit(X, y)\nbest = models[0]; print('trained')",
        "guess": "guess = best.predict(X[:1])",
        "show": task("show", "out = float(guess[0])"),
    }
    notebook = OpenNotebook(kernel, cells)
    notebook.edit("guess", "guess = best.predict(X[3:])", run=False)
    assert kernel.ok("%ubunye refresh").stdout == ""
    notebook.edit("y", "y = src.qty * 0 + 5")
    assert kernel.ok("%ubunye refresh").stdout == "trained\n"
    assert kernel.value("[out, models[1].predict(X)[0]]") == [5, 5]


@pytest.mark.parametrize(
    ("load", "after"),
    [
        ("raw = pl.read_csv(folder / 'in.csv')", "stale"),
        ("name = 'in'; raw = pl.read_csv(f'{folder}/{name}.csv')", "stale"),
        ("raw = pd.concat(pd.read_csv(f'{n}.csv') for n in ['in'])", "stale"),
        ("raw = [len(line) for line in open('in.csv')]", "stale"),
        ("raw = !cat in.csv", "stale"),
        ("raw = pl.read_csv('i*.csv')", "unknown"),
        ("raw = pl.read_csv('IN.csv'.lower())", "unknown"),
    ],
)
def test_a_file_that_a_plain_cell_reads_is_followed_or_else_unknown(kernel, load, after):
    (file := kernel.folder / "in.csv").write_text("n\n1\n")
    cells = {
        "setup": "import pathlib, polars as pl; folder = pathlib.Path('.')",
        "load": load,
        "A": task("A", "size = len(raw)"),
    }
    OpenNotebook(kernel, cells)
    is_followed = after == "stale" and "!" not in load
    assert status(kernel)["A"].startswith("fresh" if is_followed else "unknown")
    file.write_text("n\n1\n2\n")
    assert status(kernel)["A"].startswith(after)


@pytest.mark.parametrize(
    ("imports", "call"), [("import {}", "{}.get"), ("from {} import get", "get")]
)
def test_a_helper_that_fills_its_own_cache_leaves_its_caller_fresh(kernel, imports, call):
    name = f"cached_{len(call)}"
    (kernel.folder / f"{name}.py").write_text(
        "_seen = {}\ndef get(n): return _seen.setdefault(n, n * 2)"
    )
    cells = {
        "imports": "import importlib; importlib.invalidate_caches()\n" + imports.format(name),
        "A": task("A", f"out = {call.format(name)}(2)"),
    }
    OpenNotebook(kernel, cells)
    assert status(kernel) == {"A": "fresh"}


def test_the_cells_below_the_last_that_ran_are_not_run_or_waited_for(kernel):
    cells = {"n": "n = 1", "first": task("first", "df = src[:n]"), "other": "df = src[3:]"}
    notebook = OpenNotebook(kernel, cells)
    notebook.save(notebook.cells | {"later": "df = None"})
    notebook.edit("n", "n = 2")
    refresh(kernel)
    assert kernel.value("df.qty.tolist()") == [8]


def test_a_task_that_a_plain_cell_calls_is_stale_with_that_cell(kernel):
    cells = {
        "def": "from ubunye_core import task\n@task('head')\ndef head(frame, n): return frame[:n]",
        "n": "n = 1",
        "call": "top = head(src, n)",
        "A": task("A", "out = top.qty * 2"),
    }
    notebook = OpenNotebook(kernel, cells)
    assert status(kernel) == {"head": "fresh", "A": "fresh"}
    steps = json.loads(kernel.ok("%ubunye lineage plan out --json").stdout)
    assert [step["task"].rpartition("/")[2] for step in steps] == ["head", "A"]
    notebook.edit("n", "n = 2")
    assert {state.partition(";")[0] for state in status(kernel).values()} == {"stale"}
    refresh(kernel)
    assert kernel.value("out.tolist()") == [4, 8]


@pytest.mark.parametrize("line", [task("save", ""), ""])
@pytest.mark.parametrize(
    "make", ["fig, ax = plt.subplots()", "fig, axes = plt.subplots(2); ax = axes[0]"]
)
def test_a_figure_that_one_cell_draws_on_and_another_saves(kernel, line, make):
    cells = {
        "setup": "import matplotlib.pyplot as plt",
        "n": "n = 3",
        "make": make,
        "draw": "ax.plot(range(n));",
        "save": f"{line}fig.savefig('b.png')",
        "A": task("A", "points = len(fig.axes[0].lines[-1].get_xdata())"),
    }
    notebook = OpenNotebook(kernel, cells)
    before = (kernel.folder / "b.png").read_bytes()
    assert set(status(kernel).values()) == {"fresh"}
    notebook.edit("n", "n = 5")
    assert {state.partition(";")[0] for state in status(kernel).values()} == {"stale"}
    refresh(kernel)
    assert kernel.value("[points, len(ax.lines), ax.figure is fig]") == [5, 1, True]
    assert (kernel.folder / "b.png").read_bytes() != before


@pytest.mark.parametrize("line", [task("load", ""), ""])
def test_a_file_that_was_not_there(kernel, line):
    cells = {
        "load": f"{line}try: extra = pd.read_csv('extra.csv')\nexcept FileNotFoundError: extra = []",
        "A": task("A", "n = len(extra)"),
        "list": "import pathlib; names = sorted(pathlib.Path().glob('*.csv'))",
        "B": task("B", "m = len(names)"),
    }
    OpenNotebook(kernel, cells)
    assert status(kernel)["A"] == "fresh"
    assert status(kernel)["B"].startswith("unknown")
    (kernel.folder / "extra.csv").write_text("n\n1\n")
    assert status(kernel)["A"].startswith("stale")
    refresh(kernel)
    assert kernel.value("n") == 1


@pytest.mark.parametrize(
    "cells",
    [
        ["import glob; found = glob.has_magic('a')", "out = [found]"],
        ["class A:\n    def f(self): return K", "K = 2", "out = A().f()"],
        ["def f(): return K\nfs = {'f': f}; g = lambda: K", "K = 2", "out = fs['f']() + g()"],
        ["def f(): return K", "K = 2; out = f()"],
        [
            "w = pd.ExcelWriter('b.xlsx')",
            "src.to_excel(w)",
            "w.close()",
            "out = pd.read_excel('b.xlsx')",
        ],
    ],
)
@pytest.mark.parametrize("mode", ["pass", "%ubunye auto"])
def test_nothing_is_stale_after_run_all_twice(kernel, cells, mode):
    *above, last = cells
    kernel.ok(mode)
    named = {f"c{at}": cell for at, cell in enumerate(above)} | {"A": task("A", last)}
    OpenNotebook(kernel, named).run_all()
    found = status(kernel)
    assert not [state for state in found.values() if state.startswith("stale")]
    assert "has changed" not in found["A"]
    assert "rerunning" not in refresh(kernel)


@pytest.mark.parametrize("line", [task("save", ""), ""])
def test_a_refresh_never_overwrites_a_file_that_was_edited_by_hand(kernel, line):
    cells = {
        "n": "n = 1",
        "save": f"{line}src[:n].to_csv('labels.csv', index=False)",
        "A": task("A", "total = int(pd.read_csv('labels.csv').qty.sum())"),
    }
    notebook = OpenNotebook(kernel, cells)
    (file := kernel.folder / "labels.csv").write_text("qty\n50\n")
    refresh(kernel)
    assert kernel.value("total") == 50
    assert status(kernel)["A"].startswith("unknown")
    notebook.edit("n", "n = 2")
    assert "It would overwrite labels.csv" in refresh(kernel)
    assert file.read_text() == "qty\n50\n"


def test_a_helper_under_autoreload(new_kernel):
    kernel = new_kernel()
    (file := kernel.folder / "rates.py").write_text("RATE = 2\ndef f(x): return x\n")
    cells = {
        "auto": "%load_ext autoreload\n%autoreload 2",
        "imports": "from rates import f, RATE",
        "A": task("A", "out = f(2) * RATE"),
    }
    OpenNotebook(kernel, cells)
    file.write_text("RATE = 30\ndef f(x): return x + 1\n")
    os.utime(file, (time.time() + 5,) * 2)
    assert "Stopped" not in refresh(kernel)
    assert kernel.value("out") == 90
    assert status(kernel) == {"A": "fresh"}


@pytest.mark.parametrize(
    "new", ["def fix(d): d['qty'] += 1\nfix(df)", "bump(df)", "df.to_csv('mid.csv')", "df = df +"]
)
def test_a_new_or_broken_cell_that_has_not_run(kernel, new):
    cells = {
        "load": "def bump(d): d['qty'] += 1\ndf = src[['qty']].copy(); df.to_csv('mid.csv')",
        "new": "df = df + 0" if new.endswith("+") else "pass",
        "A": task("A", "out = df.qty.sum() + len(pd.read_csv('mid.csv'))"),
    }
    OpenNotebook(kernel, cells).edit("new", new, run=new.endswith("+"))
    assert new[:7] in status(kernel)["A"].partition("stale; ")[2]


@pytest.mark.parametrize("made", ["src.columns", "Sales(src)"])
def test_a_table_that_refresh_gives_back_keeps_its_class(kernel, made):
    cells = {
        "setup": "import pandas as pd\nclass Sales(pd.DataFrame): pass",
        "a": f"# ubunye: task a\nx = {made}",
        "b": "# ubunye: task b\nkind = type(x).__name__",
        "c": "# ubunye: task c\nx = src + src",
    }
    notebook = OpenNotebook(kernel, cells)
    first = kernel.value("kind")
    notebook.edit("b", cells["b"] + " + '!'", run=False)
    kernel.ok("%ubunye refresh")
    assert kernel.value("kind") == f"{first}!"
