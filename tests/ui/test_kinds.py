"""The views of outputs that are no tables, from the store of a real kernel."""

import base64
import os
import re
from pathlib import Path

import pytest
from support.kernel import PRELUDE, Kernel

from ubunye_core.model.names import TaskName
from ubunye_core.store import Store
from ubunye_nb.server.listing import Filter, task_rows
from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.html import as_fragment, as_html
from ubunye_nb.ui.documents.text import as_text
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.site import Site

pytestmark = pytest.mark.xdist_group("kinds")

T = "notebooks/default/study"
SETUP = """
import sqlite3, time, numpy as np, matplotlib.pyplot as plt, plotly.graph_objects as go
class Model:
    def __init__(self, slope): self.slope = slope
db = sqlite3.connect("shop.db")
"""
STUDY = """
began = time.time()
auc, weights, model = float(given.auc[0]), np.arange(4.0) * given.auc[0], Model(given.auc[0])
who = given.who[0]
fig, ax = plt.subplots(figsize=(3, 2))
for i, step in enumerate([1, 2]):
    ax.plot([0, step, step * auc])
ax.set_title(who)
fig.savefig("chart.svg")
plt.show()
bars = go.Figure(go.Bar(x=["a", who], y=[1, auc]))
print(f"Report\\nby {who}\\nEnd")
with open("notes.txt", "w") as file:
    file.write(f"first\\n{who}\\n")
given.to_sql("scores", db, if_exists="replace", index=False);
"""
FIRST, SECOND = "<b>Thandi</b>", "<script>Sipho</script>"
PRIVATE = re.compile(r"Thandi|Sipho|data:image/png")


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (folder := home / "project").mkdir()
    kernel = Kernel(folder, os.environ | {"HOME": str(home), "CI": ""})
    try:
        kernel.ok(f"%load_ext ubunye_nb{PRELUDE}{SETUP}")
        for auc, who in ((0.875, FIRST), (0.625, SECOND)):
            kernel.ok(f"given = pd.DataFrame({{'auc': [{auc}], 'who': [{who!r}]}})")
            kernel.task(STUDY, "study")
        yield kernel, folder
    finally:
        kernel.stop()


@pytest.fixture
def runs(studied, monkeypatch):
    monkeypatch.chdir(studied[1])
    for name in ("CI", "GITHUB_ACTIONS", "GITHUB_EVENT_PATH"):
        monkeypatch.delenv(name, raising=False)
    return [run.run_id for run in Store().receipts.history(TaskName.parse(T)).runs]


def html(route):
    return as_fragment(page(Site(Store()), route))


def text(route):
    return as_text(page(Site(Store()), route))


def pictures(markup):
    found = re.findall(r'<img src="data:([^;]+);base64,([^"]+)"', markup)
    return [(mime, base64.b64decode(data)) for mime, data in found]


def test_compare_says_what_each_result_is_and_how_it_moved(runs, cli):
    for shown in (cli("compare").out, cli("lineage", "compare").out):
        assert re.search(r"auc .*float .*0\.875 → 0\.625", shown)
        assert re.search(r"figure 1 .*figure, 2 series, 6 points .*2 of 6 points", shown)
        assert re.search(r"print 1 .*text, 3 lines .*1 of 3 lines", shown)
        assert re.search(r"model .*Model .*slope", shown)
        assert "not counted" not in shown
    assert cli("compare").out.count("If that is intended") == 1


def test_scratch_values_are_folded_and_a_timer_is_never_new(runs, cli):
    for command in (["compare"], ["show"], ["lineage", "trace"], ["lineage", "compare"]):
        shown = cli(*command).out
        assert re.search(r"Scratch values: .*\bstep\b", shown)
        assert not re.search(r"(output|intermediate) +(step|began|ax) ", shown)
    names = {node["name"] for node in cli("graph", "--json").json["nodes"]}
    assert {"weights", "figure 1", "notes.txt"} <= names
    assert not {"i", "step", "ax", "began"} & names
    assert not re.search(r"(hash|keep) (i|step|ax) ", cli("timings").out)


@pytest.mark.parametrize(
    ("name", "mime"),
    [("figure 1", "image/png"), ("chart.svg", "image/svg+xml"), ("bars", "image/svg+xml")],
)
def test_a_figure_shows_before_and_after_as_images_only(runs, name, mime):
    markup = html(routes.Sides(T, *runs, name))
    before, after = pictures(markup)
    assert (before[0], after[0]) == (mime, mime)
    assert before != after
    assert "<svg" not in markup
    assert not pictures(as_html(page(Site(Store()), routes.Sides(T, *runs, name))))


def test_a_figure_that_is_held_shown_and_saved_is_compared_once(runs):
    asked = re.findall(
        r"output&quot;:&quot;([^&]+)&quot;,&quot;view&quot;:&quot;sides",
        html(routes.Compared(T, *runs)),
    )
    assert len({"fig", "ax", "figure 1", "chart.svg"} & set(asked)) == 1
    assert {"bars", "print 1", "notes.txt"} <= set(asked)


def test_printed_text_and_text_files_are_diffed_by_line_and_stay_text(runs, cli):
    route = routes.Sides(T, *runs, "print 1")
    assert text(route) == f"@@ line 1\n Report\n-by {FIRST}\n+by {SECOND}\n End"
    assert "<script" not in html(route)
    assert f"-{FIRST}\n+{SECOND}" in cli("diff", "notes.txt@1", "notes.txt@2").out
    assert "0.875 → 0.625" in cli("diff", "auc@1", "auc@2").out


def test_every_output_has_a_history_and_a_page_and_none_is_unpickled(runs, cli, monkeypatch):
    monkeypatch.delattr("pickle.load")
    for output in Site(Store()).runs(T, runs[1])[0].outputs:
        shown = cli("history", output.name).out + text(routes.TableAt(T, runs[1], output.name))
        assert "@2" in shown
        if output.kind:
            assert not re.search(r"(?i)\b(rows?|columns?|schema)\b", shown)
        if output.kept:
            assert html(routes.Sample(T, runs[1], output.name))
    assert text(routes.Sample(T, runs[1], "auc")) == "0.625"
    assert "0.875 → 0.625" in cli("history", "auc").out


def test_a_report_has_pictures_and_text_only_on_request(runs, cli, tmp_path):
    cli("report", "-o", path := tmp_path / "report.html", "--show-code")
    plain = Path(path).read_text()
    assert not PRIVATE.search(plain)
    assert "fell 29%" in plain
    assert "0.625" not in plain
    cli("report", "-o", path, "--show-rows")
    full = Path(path).read_text()
    assert len(pictures(full)) >= 4
    assert "0.875 → 0.625" in full
    assert "&lt;script&gt;Sipho" in full


COMMANDS = ["compare", "show", "graph", "history who", "table who", "lineage compare"]


def test_ci_is_told_no_value(runs, cli, monkeypatch):
    monkeypatch.setenv("CI", "true")
    printed = "".join(cli(*command.split()).out for command in (*COMMANDS, "history auc"))
    assert "fell 29%" in printed
    assert not re.search(rf"{PRIVATE.pattern}|0\.625", printed)


def test_a_notebook_saves_numbers_and_no_text_or_picture(studied):
    saved = str([studied[0].ok(f"%ubunye {command}").cards for command in COMMANDS])
    assert "0.875 → 0.625" in saved
    assert not PRIVATE.search(saved)


def test_the_panel_names_the_results_that_changed(runs):
    (row,) = task_rows(Store(), Filter(search="figure"), 0, 10)["rows"]
    assert row.badge.opens == routes.Compared(T, *runs)
    assert "changed" in row.badge.reason
