"""`%ubunye auto`, on a real kernel."""

import re
from pathlib import Path

import pytest
from support.commands import program, write_unmarked
from support.kernel import stored_receipts, stored_text

NEW_NAME = "__import__('ubunye_core').runtime.context.current_context().notebook = {!r}"


@pytest.fixture
def kernel(kernel):
    yield kernel
    kernel.ok("%ubunye auto off")  # or the next test's set-up would be recorded


@pytest.fixture
def auto(kernel):
    silently(kernel, "%ubunye auto")
    return kernel


def silently(kernel, code):
    reply = kernel.client.execute(code, silent=True, reply=True, timeout=60)
    assert reply["content"]["status"] == "ok"


def as_cell(kernel, cell_id, code):
    kernel.client.session.metadata = {"cellId": cell_id}
    try:
        return kernel.ok(code)
    finally:
        kernel.client.session.metadata = {}


def tasks(kernel):
    return [receipt["task_name"] for receipt in kernel.receipts()]


def test_cells_are_recorded_until_it_is_turned_off(auto):
    auto.ok("big = src[src.qty > 2]")
    assert (auto.names("inputs"), auto.names("outputs")) == (["src"], ["big"])
    auto.ok("%ubunye auto off")
    auto.ok("small = src[src.qty < 4]")
    assert len(tasks(auto)) == 1


def test_only_the_users_own_unmarked_code_is_recorded(auto):
    for cell in ("", "# a note", "%ubunye auto", "%load_ext ubunye_nb\n%ubunye auto", "src?"):
        auto.ok(cell)
    assert auto.run("x = (").ename == "SyntaxError"
    silently(auto, "hidden = 1")
    auto.client.execute("query = 1", store_history=False, reply=True, timeout=60)
    assert "first run" in auto.ok("# ubunye: task mine\nout = src.head(1)").card
    assert tasks(auto) == ["mine"]


def observed(kernel, cell):
    ran = kernel.run(cell)
    texts = (re.sub(r"In ?\[\d+\]|[\d.]+ .?s\b", "", text) for text in (ran.stdout, ran.traceback))
    return ran.status, ran.ename, ran.evalue, *texts, ran.stderr, ran.results, ran.displays


@pytest.mark.parametrize(
    "cell",
    [
        "out = src.head(1)\nout",
        "len(src);",
        "'only a string'",
        "from __future__ import annotations\ndef f(x: Undefined): return 1\nf(0)",
        "\n\nx = 1\n{}['gone']",
        "import asyncio\nawait asyncio.sleep(0)\ndisplay(src)",
        "%%time\nprint(len(src))\nlen(src)",
        "%%bash\necho out; echo err >&2",
        "%%capture kept\nprint('hidden')",
        "get_ipython().run_cell('print(1)')\nget_ipython().run_cell('2').result",
        "import sys\nsys._getframe().f_lineno, In[-1]",
        "%nosuchmagic",
        "pwd",
    ],
)
def test_a_cell_behaves_as_without_it_and_is_recorded_once(kernel, cell):
    plain = observed(kernel, cell)
    kernel.ok("%ubunye auto")
    assert observed(kernel, cell) == plain
    assert [run["status"] for run in kernel.receipts()] == [plain[0].replace("ok", "success")]


def test_an_interrupt_stops_run_all_and_the_next_cell_is_recorded(auto):
    cell = "import time\nprint('go', flush=True)\nwhile True: time.sleep(0.01)"
    stopped, skipped = auto.run_all(cell, "x = 1", interrupt_on="go")
    assert (stopped.ename, stopped.cards, skipped.status) == ("KeyboardInterrupt", [], "aborted")
    assert [run["status"] for run in auto.receipts()] == ["interrupted", "success"]


def test_cells_still_run_when_get_ipython_is_rebound(auto):
    ran = auto.run_all("shell, get_ipython = get_ipython, None", "get_ipython = shell")
    assert [one.status for one in ran] == ["ok", "ok"]


def test_a_card_appears_only_when_a_result_changes(auto):
    cell = "import time\nstarted = time.time()\nn = len(src[src.qty > {}])\nprint(time.time())"
    assert [as_cell(auto, "a", cell.format(cut)).cards for cut in (2, 2, 3)] == [[], [], []]
    card = as_cell(auto, "a", cell.format(4)).card
    assert "cell `started = time.time()`" in card
    assert "n 3 → 2; cause: code" in card
    assert as_cell(auto, "a", cell.format(4)).cards == []


def test_what_differs_in_every_run_has_one_card_and_then_none_below_it(auto):
    cells = [
        "import numpy as np\nnoise = np.random.default_rng().random(len(src))",
        "mean = noise.mean().item()",
        "print(mean * 2)",
    ]

    def cards():
        return [len(ran.cards) for ran in auto.run_all(*cells)]

    assert [cards() for _ in range(4)] == [[0, 0, 0], [1, 1, 1], [0, 0, 0], [0, 0, 0]]
    silently(auto, "src = src.head(2)")
    assert [cards() for _ in range(2)] == [[1, 1, 1], [0, 0, 0]]


def test_a_change_that_the_policy_excuses_is_still_a_cause_below(auto):
    (auto.folder / "pyproject.toml").write_text("[tool.ubunye]\nrtol = 0.1\n")
    for rate in (0.99, 1.01):
        above = as_cell(auto, "a", f"rate = src.qty[0].item() / 2 * {rate}")
        below = as_cell(auto, "b", "verdict = int(rate > 1)")
    assert above.cards == []
    assert "verdict 0 → 1" in below.card


def test_a_store_that_cannot_be_written_is_reported_once(auto):
    (auto.folder / ".ubunye").write_text("in the way")
    assert "no receipt" in auto.ok("a = 1").card
    assert auto.ok("b = 2").cards == []


def test_without_ids_an_edit_keeps_the_history_and_a_copy_does_not(auto):
    auto.ok("big = src[src.qty > 2]")
    assert "3 -> 2 rows" in auto.ok("big = src[src.qty > 4]").card
    auto.ok("other = src[src.qty > 4]")
    first, edited, copy = tasks(auto)
    assert first == edited != copy


def test_without_ids_cells_that_look_alike_stay_apart_in_a_run_all(auto):
    cells = ["df = src[src.qty > 2]", "df.shape", "df = src[src.qty > 4]", "df.shape"]
    assert [ran.cards for _ in range(2) for ran in auto.run_all(*cells)] == [[]] * 8
    names = [run["task_name"] for run in auto.receipts() if run["outputs"]]
    assert len(set(names)) == 4
    assert names[:4] == names[4:]


def test_a_receipt_names_a_cell_without_its_literals(auto):
    auto.ok("who = pd.Series(['Thandi Nkosi', 'sk-abcdef123456'], name=f'n{7331}')")
    auto.ok("ages = {'Thandi': 41, 'Sipho': 7}")
    auto.ok("!echo Thandi Nkosi")
    gists = [receipt["cell"]["gist"] for receipt in auto.receipts()]
    assert gists == ["who = pd.Series([…], name=…)", "ages = {…}", "!…"]
    assert not re.search("Thandi|sk-abc", stored_text(auto.folder / ".ubunye/lineage"))


def test_a_cell_is_one_task_in_a_run_in_lab_after_a_rename_and_without_ids(new_kernel, project):
    cell = "big = pd.DataFrame({{'n': range({})}})".format
    write_unmarked("a.ipynb", "import pandas as pd\n%ubunye auto", "## Load", cell(1), ids=True)
    assert program("ubunye-nb", "run", "a.ipynb").code == 0
    assert [run["task_name"] for run in stored_receipts(project)] == ["id0", "id2"]

    kernel = new_kernel(JPY_SESSION_NAME=str(project / "a.ipynb"))
    kernel.ok("%ubunye auto")
    assert as_cell(kernel, "id2", cell(1)).cards == []
    card = as_cell(kernel, "id2", cell(2)).card
    assert "cell 3, `big = pd.DataFrame({…: range(…)})` · big 2 rows · big changed" in card
    Path("a.ipynb").rename("b.ipynb")
    silently(kernel, NEW_NAME.format("b.ipynb"))
    assert "2 -> 3 rows" in as_cell(kernel, "id2", cell(3)).card

    kernel = new_kernel(JPY_SESSION_NAME=str(project / "b.ipynb"))
    kernel.ok("%ubunye auto")
    assert "3 -> 4 rows" in as_cell(kernel, "id2", cell(4)).card
    assert "4 -> 5 rows" in as_cell(kernel, "vscode-notebook-cell:/b.ipynb#W2s", cell(5)).card
    assert {run["task_path"] for run in kernel.receipts()[1:]} == {"cells/a.ipynb/id2"}


def test_a_marked_notebook_that_turns_it_on_is_run_as_if_it_did_not(project):
    write_unmarked("a.ipynb", "%ubunye auto", "x = 1", "# ubunye: task mine\ny = x + 1")
    assert program("ubunye-nb", "run", "a.ipynb").code == 0
    assert [run["task_name"] for run in stored_receipts(project)] == ["mine"]


def test_in_a_terminal_it_says_what_to_use(cli):
    cli("auto").refused("%ubunye auto", "ubunye-nb run")


@pytest.mark.parametrize("ids", ["abc", [None] * 3])
def test_refresh_reruns_a_cell_as_itself(auto, ids):
    cells = ["CUT = 2", "%%capture\nbig = src[src.qty > CUT]", "len(big)"]
    for cell_id, cell in [*zip(ids, cells, strict=True), (ids[0], "CUT = 4")]:
        as_cell(auto, cell_id, cell)
    assert auto.ok("%ubunye refresh").results == ["2"]
    assert len(set(tasks(auto))) == 3
    assert tasks(auto)[:3] == tasks(auto)[3:]


def test_under_a_runner_refresh_reruns_a_cell_as_itself(project):
    cells = ["n = open('n.txt').read()", "open('n.txt', 'w').write('22');", "%ubunye refresh"]
    write_unmarked("a.ipynb", *cells, ids=True)
    Path("n.txt").write_text("1")
    assert program("ubunye-nb", "run", "a.ipynb").code == 0
    assert [run["task_name"] for run in stored_receipts(project)] == ["id0", "id1", "id2", "id0"]


def test_a_variable_that_several_cells_make_is_that_of_the_last(auto):
    for cut in (2, 4):
        as_cell(auto, "load", "df = src.copy()")
        as_cell(auto, "clean", f"df = df[df.qty > {cut}]")
    read = "len(__import__('ubunye_core').read_table({!r}))".format
    assert [auto.value(read(ref)) for ref in ("df", "df@HEAD^", "load.df")] == [2, 3, 4]
    assert "df of cell `df = df[df.qty > …]`" in auto.ok("%ubunye history df").card
    restore = "import ubunye_core\ndf = ubunye_core.read_table('df@HEAD^')\nlen(df)"
    assert [as_cell(auto, "back", restore).results for _ in range(2)] == [["3"], ["3"]]
    auto.ok("# ubunye: task mine\ndf = src.head(1)")
    as_cell(auto, "load", "df = src.copy()")
    assert auto.value(read("df")) == 1
