"""`%ubunye restore`, after a restart."""

import json

import pytest
from support.kernel import PRELUDE
from support.open_notebook import OpenNotebook

CELLS = {
    "ext": "%load_ext ubunye_nb",
    "cut": "cut = 3",
    "load": "# ubunye: task load\ndf = src[src.qty > cut].copy(); n = len(df)",
    "add": "# ubunye: task add\ndf['double'] = df.qty * 2",
    "fit": "# ubunye: task fit\nfrom sklearn.linear_model import Ridge\nmodel = Ridge().fit(df[['qty']], df.double)",
    "top": "# ubunye: task top\ntop = df.double.max() + n",
}


def answer(kernel, command):
    return json.loads(kernel.ok(f"%ubunye {command} --json").stdout)


@pytest.fixture
def restarted(new_kernel):
    before, after = new_kernel(), new_kernel()
    cells = OpenNotebook(before, CELLS).cells
    notebook = OpenNotebook(after)
    notebook.cells = cells
    after.run_as("prelude", PRELUDE)
    return notebook


def test_each_variable_comes_from_the_last_task_that_bound_it(restarted):
    kernel = restarted.kernel
    kernel.ok("n = 'mine'")
    done = answer(kernel, "restore")
    assert done["restored"] == {"df": "add.df@1", "model": "fit.model@1", "top": "top@1"}
    assert done["kept"] == ["n"]
    assert [(one["cell"], one["why"]) for one in done["to_run"]] == [
        ("the cell (cut = 3)", "it is not recorded"),
        ("fit", "it also makes Ridge"),
    ]
    assert kernel.value("[df.double.tolist(), n, int(top)]") == [[8, 12, 16], "mine", 19]
    assert answer(kernel, "restore load --overwrite")["restored"] == {
        "df": "load.df@1",
        "n": "load.n@1",
    }
    assert kernel.value("[list(df), n]") == [["item", "qty"], 3]


def test_restored_tasks_are_fresh_and_then_follow_an_edit(restarted):
    kernel = restarted.kernel
    restarted.run("cut")
    kernel.ok("%ubunye restore")
    states = {t["task"].rpartition("/")[2]: t["state"] for t in answer(kernel, "status")["tasks"]}
    assert [states[task] for task in ("load", "add", "top")] == ["fresh"] * 3
    restarted.edit("top", CELLS["top"] + " + 1", run=False)
    reran = [one["task"] for one in answer(kernel, "refresh top") if one["action"] == "rerun"]
    assert (reran, kernel.value("int(top)")) == (["notebooks/default/top"], 20)
    restarted.edit("cut", "cut = 7")
    kernel.ok("%ubunye refresh top")
    assert kernel.value("int(top)") == 18


def test_with_no_saved_notebook_and_with_nothing_to_restore(new_kernel):
    before, after = new_kernel(), new_kernel()
    assert "left anything to restore" in after.run("%ubunye restore").evalue
    before.run_all(*list(CELLS.values())[1:4])
    assert "Restored 2 variables: n, df." in after.ok("%ubunye restore").displays[0]["text/plain"]


def test_no_variable_comes_back_other_than_run_all_leaves_it(new_kernel):
    cells = {
        "ext": "%load_ext ubunye_nb",
        "a": "# ubunye: task a\ndf = src.copy(); train = df; tmp = src + src; names = df.columns",
        "b": "# ubunye: task b\ndf['double'] = df.qty * 2\ndel tmp",
    }
    before, after = new_kernel(), new_kernel()
    OpenNotebook(after).cells = OpenNotebook(before, cells).cells
    done = answer(after, "restore")
    assert set(done["restored"]) == {"df", "names"}
    assert "train is another name" in done["to_run"][0]["why"]
    assert after.value("type(names).__name__") == "Index"
