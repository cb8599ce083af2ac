"""The JupyterLab extension. Each test also fails on a console error or an outside request."""

import re

import pytest
from playwright.sync_api import expect
from support.commands import receipt_file, record
from support.jupyter import Notebook
from support.kernel import PRELUDE

CELLS = [
    f"%load_ext ubunye_nb{PRELUDE}",
    "%%ubunye_task big\nbig = src[src.qty > 2]",
    "# ubunye: task top\ntop = big.head(1)",
]


@pytest.fixture
def open_notebook(browser, server, request, monkeypatch):
    opened = []

    def start(cells):
        opened.append(
            Notebook(browser, server, f"{request.node.name}/a.ipynb", cells, view="lab/tree")
        )
        monkeypatch.chdir(opened[0].file.parent)
        opened[0].command("ubunye:show-panel")
        return opened[0]

    yield start
    opened[0].close()
    assert opened[0].errors == []
    assert opened[0].refused == []


def task_in(lab, name, among="This notebook"):
    tasks = lab.page.get_by_role("list", name=among).locator(".ubunye-task")
    return tasks.filter(has=lab.page.locator(".ubunye-name", has_text=re.compile(f"^{name}$")))


def test_from_a_first_run_through_a_stale_badge_and_a_rerun_to_a_comparison(open_notebook):
    lab = open_notebook(CELLS)
    badges = lab.page.locator(".ubunye-badge")
    expect(badges).to_have_text(["○ not run"] * 2)
    lab.command("notebook:run-all-cells")
    expect(task_in(lab, "top")).to_contain_text("first run")
    expect(lab.cell(2).locator(".cm-content span", has_text="1")).to_have_css(
        "color", "rgb(0, 136, 0)"
    )

    lab.edit(1, CELLS[1].replace("> 2", "> 4"))
    expect(badges).to_have_text(
        ["! staleits cell has been edited since it ran", "! stalebig is stale"]
    )
    lab.command("notebook:run-cell")
    expect(badges.last).to_contain_text("it read big@1, and there is now big@2")

    lab.edit(1, CELLS[1].replace("> 2", "> 6"))
    lab.page.locator(".ubunye-panel").get_by_title("Rerun Stale Cells").click()
    expect(badges).to_have_text(
        [re.compile("^≠ changed.*cause: code"), re.compile("^≠ changed.*cause: input big")]
    )
    badges.last.press("Enter")
    view = lab.page.locator(".ubunye-view")
    expect(view.locator(".u-values").last).to_contain_text("pear")

    big = task_in(lab, "big")
    big.get_by_role("button").first.press("Enter")
    for run in (0, 2):
        big.get_by_role("checkbox").nth(run).press("Space")
    big.get_by_role("button", name="Compare").click()
    expect(view.filter(visible=True)).to_contain_text("3 → 1")

    lab.page.get_by_role("searchbox", name="Search", exact=True).fill("bi")
    expect(task_in(lab, "top")).to_have_count(0)
    lab.reload()
    expect(task_in(lab, "big").get_by_role("checkbox")).to_have_count(3)
    expect(task_in(lab, "top")).to_have_count(0)
    expect(view.filter(visible=True)).to_contain_text("3 → 1")


def test_the_commands_make_a_task_export_it_gate_it_and_bump_it(open_notebook):
    lab = open_notebook([f"# %load_ext ubunye_nb{PRELUDE}", "big = src[src.qty > 2]"])
    lab.cell(1).click()
    lab.cell(1).get_by_role("button", name="Make This Cell a Task").click()
    expect(lab.cell(2)).to_contain_text("# ubunye: task big")
    expect(lab.cell(0).locator(".cm-content")).to_have_text("%load_ext ubunye_nb")
    lab.edit(0, "# %load_ext ubunye_nb")
    badge = lab.cell(2).locator(".ubunye-badge")
    expect(badge).to_contain_text("no cell above has %load_ext ubunye_nb")
    # The command has loaded it into the kernel too.
    lab.command("notebook:run-all-cells")
    expect(badge).to_have_text("✓ first run")
    lab.cell(2).get_by_role("button", name="Export Receipts as the Baseline").click()
    expect(lab.page.get_by_text("Exported 1 receipt")).to_be_visible()

    lab.edit(2, "# ubunye: task big\nbig = src[src.qty > 4]")
    lab.command("notebook:run-cell")
    lab.command("ubunye:gate")
    expect(lab.page.locator(".ubunye-view")).to_contain_text(
        "changed 1 of 1 result since the baseline in receipts"
    )
    lab.command("ubunye:bump")
    expect(lab.cell(2)).to_contain_text("# ubunye: task big --version 0.2.0")

    lab.command(
        "docmanager:open", path=f"{lab.file.parent.name}/receipts/notebooks/default/big.json"
    )
    receipt = lab.page.locator(".jp-Document .ubunye-view")
    expect(receipt).to_contain_text("big · success")
    receipt.get_by_role("tab", name="Trace").click()
    expect(receipt.locator(".u-trace")).to_be_visible()


def test_the_panel_follows_a_terminal_with_no_kernel_and_the_lineage_leads_to_a_cell(open_notebook):
    lab = open_notebook([*CELLS[:2], *["\n" * 20] * 8, CELLS[2]])
    lab.command("notebook:run-all-cells")
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    first = record("a&b")
    record("a&b")
    receipt_file(first).write_text("{")
    task = task_in(lab, "a&b", "All tasks")
    task.get_by_role("button").click()
    expect(task.locator("li", has_text="damaged")).to_contain_text("is unreadable")

    lab.page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(0)")
    last = lab.page.locator(".jp-Cell", has_text="task top")
    expect(last).not_to_be_in_viewport()
    lab.command("ubunye:lineage")
    lab.page.locator(".ubunye-view").get_by_role("button", name="Fit").click()
    lab.page.locator(".u-node.u-task", has_text="top").click()
    expect(last).to_be_in_viewport()
    expect(last.locator(".ubunye-badge")).to_contain_text("first run")
