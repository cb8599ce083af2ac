"""What the views do to a kernel and to a saved notebook. tests/ui/browser has what they look like."""

import json
import re

import nbformat
import pytest
from support.commands import program, write_notebook
from support.kernel import PRELUDE

TASK = "out = src[src.qty > 2]"
COMMANDS = ["show", "compare", "table out", "graph", "timings"]
WIDGETS = "len(__import__('ipywidgets').Widget.widgets)"


@pytest.fixture
def others(kernel):
    """The number of widgets that other tests have left in the kernel."""
    return kernel.value(WIDGETS)


def saved_size(shown):
    cell = nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", shown)])
    return len(nbformat.writes(nbformat.v4.new_notebook(cells=[cell])).encode())


def test_showing_a_receipt_200_times_holds_no_more_than_showing_it_120_times(kernel, others):
    kernel.task(TASK)
    count = (
        "import gc\nfrom ubunye_nb.ui.widget import LiveView\ngc.collect()\n"
        "alive = sum(isinstance(o, LiveView) for o in gc.get_objects() if type(o).__name__ == 'LiveView')"
    )
    for times in (120, 80):
        kernel.run_as(str(times), f"for _ in range({times}):\n    %ubunye show\n{count}")
        assert kernel.value("alive") == 100
        assert kernel.value(WIDGETS) == others + 200
    kernel.ok("%unload_ext ubunye_nb")
    assert kernel.value(WIDGETS) == others


def test_running_a_cell_again_closes_its_own_widget_and_no_other(kernel, others):
    kernel.task(TASK)
    for cell in "abaaa":
        kernel.run_as(cell, "%ubunye show")
    assert kernel.value(WIDGETS) == others + 4  # each has a layout


@pytest.mark.parametrize("cell_id", [None, "vscode-notebook-cell:/a.ipynb#W0"])
def test_other_front_ends_get_the_static_copy_and_no_widget(kernel, others, cell_id):
    kernel.task(TASK)
    kernel.run_as(cell_id, "%ubunye show")
    assert kernel.value(WIDGETS) == others
    assert set(kernel.ok("%ubunye show").displays[0]) == {"text/html", "text/plain"}


@pytest.mark.parametrize("letter", ["a", "&", "表", "\u202e"])
def test_a_receipt_adds_under_20_kb_however_much_the_task_touched(kernel, letter):
    frames = f"{{{letter!r} * 300 + str(n): src.assign(**{{{letter!r} * 900: n + shift}}) for n in range(60)}}"
    for shift in (0, 1):
        kernel.ok(f"shift = {shift}")
        (card,) = kernel.task(f"parts = {frames}").cards
    (view,) = kernel.ok("%ubunye show").cards
    assert "cause: parameter shift 0 -> 1" in card["text/plain"]
    assert max(saved_size(card), saved_size(view)) < 20_000


def test_nbconvert_saves_each_view_as_static_html_and_text_with_no_row(project):
    task = f"%%ubunye_task t\n{TASK}"
    edit = "src.loc[3, 'item'] = 'dur' + 'ian'"
    write_notebook("a.ipynb", PRELUDE, task, edit, task, *(f"%ubunye {c}" for c in COMMANDS))
    done = program("jupyter-nbconvert", "--execute", "--to", "notebook", "--inplace", "a.ipynb")
    assert done.code == 0, done.err
    notebook = json.loads((project / "a.ipynb").read_text())
    assert "widgets" not in notebook["metadata"]
    shown = [[o["data"] for o in cell["outputs"]] for cell in notebook["cells"][-5:]]
    expected = ["Summary", "The gate fails", "t.out@2", "Reads", "transform"]
    for (bundle,), phrase in zip(shown, expected, strict=True):
        assert set(bundle) == {"text/html", "text/plain"}
        assert phrase in "".join(bundle["text/plain"])
    assert "data:image/svg+xml" in "".join(shown[-1][0]["text/html"])
    assert not re.search("durian|pear|<script", json.dumps(shown))


SLOW = """
import time, uuid
class Slow(uuid.UUID):
    def __str__(self):
        time.sleep(pause.pop() if pause else 0)
        return super().__str__()
slow, pause = pd.DataFrame({"v": [Slow(int=1)]}), [1.6]
"""


SLOW_WRITE = """import pyarrow.parquet as pq
real = pq.write_table
def write(*a, **k): time.sleep(1.6); pq.write_table = real; real(*a, **k)
pq.write_table = write
get_ipython().run_cell('%%ubunye_task t --out out=a.parquet\\nout = src')"""


def test_the_progress_of_a_runs_last_steps_gives_its_place_to_the_card(kernel):
    kernel.ok(SLOW)
    shown = []
    kernel.client.execute_interactive(SLOW_WRITE, allow_stdin=True, output_hook=shown.append)
    shown = [m["content"] for m in shown if m["msg_type"].endswith("display_data")]
    assert shown[0]["data"]["text/plain"] == "… t: write out · 1 s"
    assert shown[-1]["data"]["text/plain"].startswith("✓ t · src 4 → out 4 rows")
    assert len({one["transient"]["display_id"] for one in shown}) == 1


@pytest.mark.parametrize(
    ("cell", "title", "cards"),
    [
        ("%%ubunye_task t\nout = slow; IPython.display.clear_output()", "t: hash slow", 1),
        ("from ubunye_core import diff; diff(slow, slow)", "diff", 0),
    ],
)
def test_other_progress_ends_by_saying_how_long_it_took(kernel, cell, title, cards):
    kernel.ok(f"import IPython{SLOW}")
    shown = []
    kernel.client.execute_interactive(cell, allow_stdin=True, output_hook=shown.append)
    updates = [m["content"] for m in shown if m["msg_type"] == "update_display_data"]
    first, *rest = [m["content"] for m in shown if m["msg_type"] == "display_data"]
    assert first["data"]["text/plain"] == f"… {title} · 1 s"
    *_, last = (one for one in updates if one["transient"] == first["transient"])
    assert re.fullmatch(r".+ took \d+ s", last["data"]["text/plain"])
    assert len(rest) == cards


def test_a_notebook_that_nobody_watches_gets_no_progress(kernel):
    kernel.ok(SLOW)
    shown = []
    cell = "%%ubunye_task t\nout = slow"
    kernel.client.execute_interactive(cell, allow_stdin=False, output_hook=shown.append)
    (card,) = (m["content"]["data"] for m in shown if m["msg_type"].endswith("display_data"))
    assert "first run" in card["text/plain"]


@pytest.mark.parametrize(
    "cell", ["%%ubunye_task t --quiet\nout = slow", "%%ubunye_task t\ntime.sleep(1.3)"]
)
def test_a_quiet_task_and_the_users_own_code_show_none(kernel, cell):
    kernel.ok(SLOW)
    assert kernel.ok(cell).passing == []
