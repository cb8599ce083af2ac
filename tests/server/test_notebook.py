"""Badges, reruns, the gate, edits and completions, from a real kernel and from the store."""

import json

import nbformat
import pytest
from support.kernel import PRELUDE
from support.panel import Panel

from ubunye_core.model.errors import UbunyeError
from ubunye_core.store import Store
from ubunye_nb.server.edits import as_task, bumped

LOAD = "%load_ext ubunye_nb"
A = "%%ubunye_task a\nimport pandas as pd\nbase = pd.read_csv('in.csv')"
B = "# ubunye: task b\nout = base[:2]"


def load_for_lab(kernel, auto):
    code = f"__import__('ubunye_nb').ipython.extension.load_for_lab(get_ipython(), {auto})"
    reply = kernel.client.execute(code, silent=True, reply=True, timeout=60)
    assert reply["content"]["status"] == "ok"


@pytest.fixture
def panel(kernel):
    """Two tasks that have each run twice."""
    (kernel.folder / "in.csv").write_text("n\n1\n2\n3\n")
    panel = Panel(kernel, A, B)
    panel.run_all()
    panel.run_all()
    return panel


def test_a_badge_follows_the_cell_as_it_now_reads(panel):
    for cells, expected in (
        ([A, B], ["same", "same"]),
        ([f"{A}  # a remark", B], ["same", "same"]),
        ([f"{A}[1:]", B], ["stale", "stale"]),
        ([A.replace("task a", "task a --var n=1"), B], ["stale", "stale"]),
        ([f"{A}\nif (", B], ["stale", "stale"]),
        ([A, B.replace("task b", "task renamed")], ["same", "not run"]),
    ):
        panel.cells = dict(zip("01", cells, strict=True))
        assert panel.states() == expected, cells
        assert panel.states(on_server=True) == expected, cells


def test_the_server_gives_no_tick_to_what_only_a_kernel_can_check(panel):
    for cells, in_kernel, on_server in (
        ({"0": A, "new": "base = base[1:]", "1": B}, "stale", "unknown"),
        ({"0": A, "new": "unrelated = 1", "1": B}, "same", "same"),
        ({"1": B}, "stale", "unknown"),
    ):
        panel.cells = cells
        assert (panel.states()[-1], panel.states(on_server=True)[-1]) == (in_kernel, on_server)
    panel.cells = {"0": A, "1": B}
    assert panel.states(on_server=True, is_busy=True) == ["unknown"] * 2
    panel.cells = {"0": A, "new": "tidy(base)", "1": B}
    assert "may be stale: only its kernel can see base" in panel.gate(on_server=True)
    with pytest.raises(UbunyeError, match="Nothing was exported, because of b"):
        panel.ask("export", on_server=True)


@pytest.mark.parametrize(
    ("first", "second", "state"),
    [
        ("out = src", "out = src.iloc[::-1]", "changed"),
        ("out = src\nmore = src", "out = src", "changed"),
        ("out = src.assign(o=object())", "out = src.assign(o=object())", "unknown"),
        ("len(src);", "len(src);", "no outputs"),
        ("len(src)", "len(src)", "same"),
        ("len(src)", "len(src) + 1", "changed"),
        ("out = src", "1 / 0", "failed"),
    ],
)
def test_a_badge_says_same_only_of_the_same(kernel, first, second, state):
    panel = Panel(kernel, PRELUDE, f"%%ubunye_task t\n{first}")
    panel.run_all()
    panel.cells["1"] = f"%%ubunye_task t\n{second}"
    panel.run("1")
    assert panel.states() == [state]


def test_asking_runs_no_hook_and_leaves_no_trace(panel, kernel):
    kernel.ok(
        "calls, shell = [], get_ipython()\n"
        "def hook(*event): calls.append(shell.kernel.get_parent()['msg_type'])\n"
        "for event in ('pre_execute', 'post_execute'): shell.events.register(event, hook)\n"
        "7"
    )
    try:
        count = kernel.ok("pass").count
        panel.states()
        panel.gate()
        assert kernel.ok("pass").count == count + 1
        assert kernel.value("[_, sorted(set(calls))]") == [7, ["execute_request"]]
    finally:
        kernel.ok(
            "for event in ('pre_execute', 'post_execute'): shell.events.unregister(event, hook)"
        )


def test_the_kernel_keeps_unsaved_edits_for_its_own_commands(panel, kernel):
    panel.cells["1"] += ".copy()"
    panel.ask("follow")
    assert "edited" in kernel.ok("%ubunye status --json").stdout


def test_a_rerun_stops_at_a_failure_and_says_where(panel):
    panel.cells["0"] += "\n1 / 0"
    assert panel.rerun() == (["0"], "Stopped at a. It failed, so nothing after it was rerun.")
    with pytest.raises(UbunyeError, match="restarted meanwhile"):
        panel.ask("continue-refresh")
    panel.cells["0"] = f"{A}[1:]"
    assert panel.rerun() == (["0", "1"], None)
    assert panel.rerun() == ([], None)


def test_the_kernel_names_the_files_to_watch(kernel):
    (kernel.folder / "watched_helper.py").write_text("def twice(n): return 2 * n")
    (kernel.folder / "n.txt").write_text("1")
    plain = "from watched_helper import twice\nn = int(open('n.txt').read())"
    panel = Panel(kernel, plain, "%%ubunye_task t\nopen('out.txt', 'w').write(str(twice(n)));")
    panel.run_all()
    assert panel.ask("cells")["watched"] == ["n.txt", "out.txt", "watched_helper.py"]


def test_an_export_accepts_new_data_a_bump_and_a_removal(panel, kernel):
    assert (
        panel.ask("export")["message"]
        == "Exported 2 receipts of a.ipynb. Commit the folder receipts."
    )
    assert not panel.ask("gate")["may_accept"]
    (kernel.folder / "in.csv").write_text("n\n5\n")
    assert panel.gate().count("It is stale") == 2
    assert not panel.ask("gate")["may_accept"]

    panel.cells["0"] = A.replace("task a", "task a --version 0.2.0")
    panel.rerun()
    assert "is ahead of the baseline" in panel.gate()
    assert panel.ask("gate")["may_accept"]
    panel.ask("export")
    assert "The gate passes" in panel.gate()

    del panel.cells["1"]
    assert "no cell has this task any more" in panel.gate()
    assert panel.ask("gate")["may_accept"]
    assert "and took out b" in panel.ask("export")["message"]
    assert "The gate passes" in panel.gate()


def test_another_notebooks_baseline_is_neither_a_pass_nor_taken_out(panel, kernel):
    panel.ask("export")
    other = Panel(kernel, "# ubunye: task c\nc = 1", path="other.ipynb")
    other.run_all()
    assert "could not judge" in other.gate()
    assert other.ask("gate")["may_accept"]
    other.ask("export")
    exported = (kernel.folder / "receipts").rglob("*.json")
    assert sorted(json.loads(file.read_text())["task_name"] for file in exported) == ["a", "b", "c"]


def test_what_even_its_kernel_cannot_check_has_no_tick_and_only_warns_the_gate(kernel):
    slider = "import ipywidgets\nn = ipywidgets.IntSlider(3).value"
    panel = Panel(kernel, slider, "# ubunye: task t\nm = n + 1")
    panel.run_all()
    assert panel.states() == ["unknown"]
    panel.ask("export")
    assert "The gate passes" in panel.gate()
    assert "t may be stale" in panel.gate()


def test_a_closed_notebook_is_gated_as_it_is_saved(panel):
    panel.ask("export")
    panel.save()
    assert "The gate passes" in panel.gate(on_server=True, cells=None)
    panel.cells["1"] += ".copy()"
    panel.save()
    assert "It is stale" in panel.gate(on_server=True, cells=None)


def test_cells_are_followed_after_a_silent_load_as_jupyterlab_makes(kernel):
    kernel.ok("%unload_ext ubunye_nb\n%reset -f")
    load_for_lab(kernel, auto=None)
    panel = Panel(kernel, "n = 1", "# ubunye: task t\nm = n + 1")
    panel.run_all()
    assert panel.states() == ["first run"]
    panel.cells["0"] = "n = 2"
    assert panel.rerun() == (["0", "1"], None)
    assert kernel.ok(LOAD).stdout == ""


@pytest.fixture
def auto(kernel):
    load_for_lab(kernel, auto=True)
    yield kernel
    load_for_lab(kernel, auto=False)


def test_recorded_cells_are_exported_as_a_run_would_record_them(auto, cli, monkeypatch):
    panel = Panel(auto, "%reload_ext ubunye_nb")
    panel.cells |= {"n": "n = 1", "m": "m = n + 1\nprint(m)", "k": "print(m * 2)"}
    panel.run_all()
    assert panel.states() == ["first run"] * 3
    panel.ask("export")
    assert "The gate passes" in panel.gate()
    panel.save()
    monkeypatch.chdir(auto.folder)
    assert cli("run", "a.ipynb").code == 0
    done = cli("gate", "--baseline", "receipts")
    assert done.code == 0, done

    del panel.cells["k"]
    assert "The gate fails" in panel.gate()
    panel.ask("export")
    assert "The gate passes" in panel.gate()
    load_for_lab(auto, auto=False)
    panel.run("m")
    assert "It has no receipt" in panel.gate()


def test_a_notebook_that_marks_tasks_is_gated_by_those_alone(auto):
    panel = Panel(auto, "n = 1", "# ubunye: task t\nm = n + 1")
    panel.run_all()
    assert panel.states() == ["first run"] * 2
    assert panel.ask("export")["message"].startswith("Exported 1 receipt ")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("t", "t --version 0.2.0"),
        ("'my t' --quiet # --version 9", "'my t' --version 0.2.0 --quiet # --version 9"),
        ("t --version 1.4.2 --no-keep", "t --version 1.5.0 --no-keep"),
        ("t --quiet --version='2'", "t --quiet --version 2.1.0"),
    ],
)
@pytest.mark.parametrize("mark", ["%%ubunye_task", "# ubunye: task", "%%time\n#Ubunye:task"])
def test_a_bump_changes_only_the_version(mark, line, expected):
    cell = f"# about\n{mark} {{}}\nout = src\n"
    assert bumped(Store(), cell.format(line), "a.ipynb") == cell.format(expected)


def test_a_new_task_is_named_after_its_result_and_never_takes_a_name_in_use(kernel):
    kernel.task("out = src", "adults")
    store, folder = Store(kernel.folder), kernel.folder
    saved = nbformat.v4.new_code_cell("# ubunye: task adults_3\npass")
    nbformat.write(nbformat.v4.new_notebook(cells=[saved]), folder / "closed.ipynb")
    assert (
        as_task(store, "x = 1\nadults = x", ["%%ubunye_task adults_2\n"], folder)
        == "# ubunye: task adults_4\nx = 1\nadults = x"
    )
    assert as_task(store, "print(", [], folder) == "# ubunye: task task\nprint("
    with pytest.raises(UbunyeError, match="a task already"):
        as_task(store, A, [], folder)
    with pytest.raises(UbunyeError, match="top of a cell"):
        as_task(store, f"x = 1\n{B}", [], folder)


def test_a_badge_says_when_nothing_loads_the_extension_for_its_cell(kernel):
    for cells, warns in (
        ([LOAD, B], False),
        ([B], True),
        ([f"# {LOAD}", B], True),
        ([B, LOAD], True),
        ([f"{B}\n{LOAD}"], True),
    ):
        (badge,) = Panel(kernel, *cells).badges(on_server=True)
        assert (LOAD in badge["reason"]) is warns, cells


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("%%ubunye_task t --no-k", "%%ubunye_task t --no-keep"),
        ("%%ubunye_task t --hash rows-v", "%%ubunye_task t --hash rows-v1"),
        ("%%ubunye_task sales/cl", "%%ubunye_task sales/clean"),
        ("%%ubunye_task t --in old=ba", "%%ubunye_task t --in old=base@HEAD"),
        ("# ubunye: task sales/cl", "# ubunye: task sales/clean"),
        ("# ubunye: task t --no-k", "# ubunye: task t --no-keep"),
        ("%ubunye lineage exp", "%ubunye lineage export"),
        ("%ubunye diff base@HEAD base@2", "%ubunye diff base@HEAD base@2"),
        ("%ubunye gate -t sal", "%ubunye gate -t sales/clean"),
        ("read_table('ba", "read_table('base@HEAD"),
        (
            "%%ubunye_task t --quiet\nout = src.drop_dup",
            "%%ubunye_task t --quiet\nout = src.drop_duplicates",
        ),
    ],
)
def test_the_kernel_completes(kernel, typed, completed):
    kernel.run_all(*["%%ubunye_task sales/clean\nbase = src.copy()"] * 2)
    reply = kernel.client.complete(typed, reply=True, timeout=60)["content"]
    assert [typed[: reply["cursor_start"]] + match for match in reply["matches"]] == [completed]
