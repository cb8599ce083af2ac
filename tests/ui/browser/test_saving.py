"""What a saved notebook holds of the views, and how it reads once the kernel is gone."""

import json
import re
import shutil

import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect
from support.jupyter import Notebook, Server, Tab, choose, settled
from support.kernel import PRELUDE

TASK = "%%ubunye_task t\nout = src[src.qty > 2]\nsecret_code = 0"
RUNS = [f"%load_ext ubunye_nb{PRELUDE}", TASK]
RUNS += ["src.loc[3, 'item'] = 'dur' + 'ian'", TASK, "src = src.head(3)", TASK]
VIEWS = {
    "show": "Since last run",
    "compare": "The gate fails",
    "table out": "t.out@3",
    "graph": "Lineage · 1 task",
    "timings": "t · success",
    "why out": "Why out moved",
}


def outputs(lab, cell=-1):
    (output,) = json.loads(lab.saved())["cells"][cell]["outputs"]
    return {mime: "".join(lines) for mime, lines in output["data"].items()}


def expect_views(areas):
    for at, phrase in enumerate(VIEWS.values(), start=-len(VIEWS)):
        expect(areas.nth(at).get_by_text(phrase).first).to_be_visible()


@pytest.fixture
def ran(lab, request):
    lab.open(f"{request.node.name}/a.ipynb", [*RUNS, ""])
    lab.command("notebook:run-all-cells")
    return lab


def test_each_view_reads_the_same_with_no_kernel_and_in_nbconvert(browser, lab, tmp_path):
    tall = {"viewport": {"width": 1100, "height": 4000}}
    with Server(tmp_path, without=["ubunye-nb"]) as plain:
        first = Notebook(
            browser, plain, "a.ipynb", [*RUNS, *(f"%ubunye {v}" for v in VIEWS)], **tall
        )
        first.command("notebook:run-all-cells")
        expect(first.page.locator(".u-live:has(.u-toolbar)")).to_have_count(len(VIEWS))
        (stateless := tmp_path / "stateless.ipynb").write_text(first.saved())
        first.command("@jupyter-widgets/jupyterlab-manager:saveWidgetState")
        assert "widgets" in json.loads(first.saved())["metadata"]
        shutil.copy(first.file, stateful := tmp_path / "stateful.ipynb")
        first.clear()
        first.open("a.ipynb")
        expect_views(first.cells.locator(".jp-OutputArea"))
        expect(first.page.locator(".u-live")).to_have_count(0)
        first.close()
    assert first.errors == []

    # Our extension is in this one, which does not trust the file.
    shutil.copy(stateless, lab.server.folder)
    lab.page.set_viewport_size(tall["viewport"])
    lab.open(stateless.name)
    expect_views(lab.cells.locator(".jp-OutputArea"))
    lab.page.set_viewport_size({"width": 1100, "height": 1600})

    offline = Tab(browser)
    for notebook in (stateless, stateful):
        (page := notebook.with_suffix(".html")).write_text(
            HTMLExporter().from_filename(notebook)[0]
        )
        offline.page.goto(page.as_uri())
        expect_views(offline.page.locator(".jp-OutputArea"))
    offline.page.close()


def test_the_file_holds_the_runs_on_screen_and_none_of_their_rows_or_code(ran):
    view = ran.live("compare")
    assert "3 -> 2 rows" in outputs(ran)["text/plain"]
    choose(view, "After", "#2")
    expect(view).to_contain_text("the same run")
    choose(view, "Before", "#1")
    expect(view).to_contain_text("durian")
    saved = outputs(ran)
    assert re.search("Before: #1 .* After: #2 ", saved["text/plain"])
    assert "After: #2 " in saved["text/html"]
    assert "3 -> 2 rows" not in saved["text/plain"]

    view.get_by_role("button", name="out", exact=True).click()
    view.get_by_role("tab", name="Sample").click()
    expect(view).to_contain_text("kiwi")
    assert outputs(ran)["text/plain"].startswith("t.out@2")
    assert not re.search("durian|kiwi", json.dumps(outputs(ran)))
    view.get_by_role("button", name="Back").click()
    assert outputs(ran)["text/plain"] == saved["text/plain"]

    ran.reload()
    view = ran.cells.last.locator(".u-live")
    expect(view).to_contain_text("durian")
    choose(view, "After", "#3")
    expect(view).to_contain_text("3 -> 2 rows")
    assert re.search("Before: #1 .* After: #3 ", outputs(ran)["text/plain"])
    ran.restart()
    expect(view).to_have_count(0)
    expect(ran.cells.last).to_contain_text("After: #3 ")


def test_the_file_holds_the_graph_as_it_was_last_drawn_and_the_box_that_is_open(ran):
    view = ran.live("graph")
    ran.edit(1, "%%ubunye_task later\nmore = out.head(1)")
    ran.command("notebook:run-cell")
    view.get_by_role("button", name="Look again").click()
    view.locator(".u-node.u-task", has_text="later").click()
    view.get_by_role("tab", name="Code").click()
    expect(view).to_contain_text("out.head(1)")
    saved = outputs(ran)
    assert saved["text/plain"].startswith("Lineage · 2 tasks")
    assert "later · success" in saved["text/plain"]
    assert "head(1)" not in json.dumps(saved)


def test_a_changed_card_leads_to_why_and_back(ran):
    ran.live("show")
    card, before = ran.cell(5).locator(".u-live"), outputs(ran, 5)
    card.get_by_role("button", name="Why?").click()
    expect(card).to_contain_text("Why out moved")
    settled(card)
    card.get_by_role("button", name="Back").click()
    assert outputs(ran, 5)["text/plain"] == before["text/plain"]
    assert "%ubunye why out" in before["text/html"]


def test_a_failed_export_says_which_file_is_in_the_way(ran):
    (ran.file.parent / "receipts").write_text("")
    view = ran.live("compare")
    view.get_by_role("button", name="Export as baseline").click()
    expect(view.get_by_role("status")).to_contain_text(
        re.compile("Cannot use .*receipts.*: Not a dir")
    )


def test_a_view_goes_live_on_a_page_too_busy_for_anywidgets_time_limit(ran):
    ran.live("show")
    ran.page.evaluate(
        "window.limit = AbortSignal.timeout; AbortSignal.timeout = () => limit.call(AbortSignal, 0); null"
    )
    try:
        expect(ran.live("show")).to_contain_text("t · success")
    finally:
        ran.page.evaluate("AbortSignal.timeout = limit; null")
