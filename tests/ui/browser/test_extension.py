"""The JupyterLab extension. The tests share a page, and each follows one notebook for a while."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect
from support import REPOSITORY
from support.commands import receipt_file, record
from support.kernel import PRELUDE, stored_receipts

LOAD = "%load_ext ubunye_nb"
FRESH = "✓ fresh"
# A changed file shows at the next poll, which is 2 s away at most. The rest is for a busy machine.
PROMPTLY = {"timeout": 20_000}


@pytest.fixture
def lab(lab):
    lab.command("ubunye:show-panel")
    yield lab
    lab.page.get_by_role("searchbox", name="Search", exact=True).fill("")


def badges(lab):
    return lab.cells.locator(".ubunye-badge")


def task_in(lab, name, among="This notebook"):
    tasks = lab.page.get_by_role("list", name=among).locator(".ubunye-task")
    return tasks.filter(has=lab.page.locator(".ubunye-name", has_text=re.compile(f"^{name}$")))


def view(lab):
    return lab.page.locator(".ubunye-view").filter(visible=True)


def tab_titles(lab):
    return lab.page.locator("#jp-main-dock-panel .lm-TabBar-tabLabel")


def notice(lab, text):
    return lab.page.locator(".jp-toast-message", has_text=text).first


def run(lab, number, source):
    lab.edit(number, source)
    lab.command("notebook:run-cell")


def starts(*texts):
    return [re.compile(f"^{re.escape(text)}") for text in texts]


def test_badges_rerun_gate_and_export_agree_with_the_kernel(lab):
    load, double = (
        "# ubunye: task load\ncut = {}",
        "%%ubunye_task double\nbig['qty'] = big['qty'] * {}",
    )
    big = "%%ubunye_task big\nbig = kept[kept.qty > cut].copy()"
    lab.open(
        "agree/a.ipynb",
        [LOAD + PRELUDE, load.format(1), "kept = src.head(cut + 2)", big, double.format(2)],
    )
    expect(badges(lab)).to_have_text(["○ not run"] * 3)
    lab.command("notebook:run-all-cells")
    # The card under each says "first run", and the badge only what a card cannot.
    expect(badges(lab)).to_have_text(starts(FRESH, FRESH, FRESH))
    expect(task_in(lab, "big")).to_contain_text("✓ first run")
    expect(lab.cell(1).locator(".cm-content span", has_text="1")).to_have_css(
        "color", "rgb(0, 136, 0)"
    )
    lab.command("ubunye:export")
    exported = (baseline := lab.file.parent / "receipts/notebooks/default/big.json").read_text()

    # A value reaches `big` both directly and through a plain cell.
    run(lab, 1, load.format(2))
    expect(badges(lab)).to_have_text(starts(FRESH, "! stale", "! stale"))
    lab.command("ubunye:gate")
    expect(view(lab)).to_contain_text("task big: It is stale")
    assert view(lab).inner_text().count("task big") == 1
    expect(view(lab).get_by_role("button", name="Accept")).to_have_count(0)
    lab.command("ubunye:export")
    expect(notice(lab, "Nothing was exported, because of big")).to_be_visible()
    assert baseline.read_text() == exported

    rerun = lab.page.locator(".ubunye-panel").get_by_title("Rerun Stale Cells")
    rerun.click()
    expect(badges(lab)).to_have_text(starts(FRESH, FRESH, FRESH))
    assert lab.value("len(kept), list(big.qty)") == "(4, [8, 12, 16])"
    expect(lab.cell(3).locator(".jp-OutputArea")).to_contain_text("changed")

    # Two clicks at once must not double it twice.
    lab.edit(4, double.format(3))
    expect(badges(lab).last).to_have_text("! staleits cell has been edited since it ran")
    rerun.evaluate("button => { button.click(); button.click(); }")
    expect(badges(lab)).to_have_text(starts(FRESH, FRESH, FRESH))
    assert lab.value("list(big.qty)") == "[12, 18, 24]"
    runs = [receipt["task_name"] for receipt in stored_receipts(lab.file.parent)]
    assert runs.count("double") == 3

    # The open Gate tab follows, and one button accepts a change that was bumped.
    expect(view(lab)).to_contain_text("The gate fails")
    lab.edit(1, load.format(2))
    lab.command("ubunye:bump")
    expect(lab.cell(1)).to_contain_text("# ubunye: task load --version 0.2.0")
    lab.command("ubunye:rerun-stale")
    expect(view(lab)).to_contain_text("version 0.2.0 is ahead of the baseline's 0.1.0")
    expect(view(lab)).not_to_contain_text("ubunye-nb")
    view(lab).get_by_role("button", name="Accept as the baseline").click()
    expect(view(lab)).to_contain_text("The gate passes")

    # Ticked runs are compared, and forgotten in another store.
    task = task_in(lab, "big")
    task.get_by_role("button").first.press("Enter")
    for number in (0, -1):
        task.get_by_role("checkbox").nth(number).press("Space")
    cut_off = "rows => rows.filter(row => row.scrollWidth > row.clientWidth).length"
    assert task.locator(".ubunye-run :is(.ubunye-row, .ubunye-name)").evaluate_all(cut_off) == 0
    task.get_by_role("button", name="Compare").click()
    expect(view(lab)).to_contain_text("pear")
    lab.command("ubunye:gate")
    lab.saved()
    shutil.copytree(lab.file.parent, lab.server.folder / "other")
    lab.page.evaluate(f"jupyterapp.shell.activateById({lab.panel}.id)")
    lab.open("other/a.ipynb")
    expect(task.get_by_role("button", name="Tick two runs to compare")).to_be_visible()
    # That notebook's kernel has run nothing, so nothing can vouch for `big`.
    expect(task).to_contain_text("may be stale: only its kernel can see")
    expect(badges(lab).nth(1)).to_contain_text("? unknown")

    lab.page.get_by_role("searchbox", name="Search", exact=True).fill("doub")
    expect(task).to_have_count(0)
    lab.reload()
    expect(view(lab)).to_contain_text("The gate passes")
    expect(task_in(lab, "double")).to_be_visible()
    expect(task).to_have_count(0)

    lab.command("docmanager:open", path="agree/receipts/notebooks/default/big.json")
    receipt = lab.page.locator(".jp-Document .ubunye-view")
    expect(receipt).to_contain_text("big · success")
    receipt.get_by_role("tab", name="Trace").click()
    expect(receipt.locator(".u-trace")).to_be_visible()


def test_a_notebook_is_followed_through_edits_a_busy_kernel_and_a_move(lab):
    first = "# ubunye: task first\ndf = [int(open('n.txt').read())] * {}"
    wait = "import os, time\nwhile os.path.exists('wait'): time.sleep(0.05)"
    other = "# ubunye: task other\ndf = [0]"
    lab.write(
        "moves/a.ipynb", [LOAD, first.format(1), other, wait, "# ubunye: task last\nn = len(df)"]
    )
    (source := lab.server.folder / "moves/n.txt").write_text("1")
    lab.open("moves/a.ipynb")
    lab.command("notebook:run-all-cells")
    expect(badges(lab)).to_have_text(starts(FRESH, FRESH, FRESH))

    source.write_text("22")
    expect(badges(lab).first).to_have_text("! stalen.txt has changed", **PROMPTLY)
    lab.command("ubunye:rerun-stale")
    expect(badges(lab)).to_have_text(starts(FRESH, FRESH, FRESH))
    assert lab.value("df") == "[0]"
    run(lab, 1, first.format(1))
    expect(badges(lab).nth(1)).to_contain_text("df is now as first left it")
    lab.command("ubunye:rerun-stale")
    expect(badges(lab).nth(1)).to_have_text(FRESH)

    (hold := source.with_name("wait")).touch()
    lab.edit(3, wait)
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    lab.edit(1, first.format(2))
    expect(badges(lab)).to_have_text(starts("! stale", *["? unknownthe kernel is busy"] * 2))
    hold.unlink()
    expect(badges(lab)).to_have_text(starts("! stale", FRESH, FRESH))

    # The edit is not saved, and the graph is wider than its tab.
    lab.command("ubunye:lineage")
    stale = view(lab).locator(".u-node.u-task", has_text="stale")
    expect(stale).to_have_text(re.compile("first"))
    for node in view(lab).locator(".u-node").all():
        expect(node).to_be_in_viewport(ratio=1)
    view(lab).locator(".u-node.u-task", has_text="last").click()
    expect(lab.cell(4)).to_have_class(re.compile("jp-mod-active"))

    (source.parent / "sub").mkdir()
    lab.rename("moves/sub/b.ipynb")
    lab.command("ubunye:lineage")
    expect(tab_titles(lab).filter(has_text="Lineage")).to_have_text(["Lineage: b.ipynb"])
    expect(stale).to_have_text(re.compile("first"))
    lab.command("ubunye:rerun-stale")
    expect(stale).to_have_count(0)
    expect(task_in(lab, "first")).to_contain_text("≠ changed")
    expect(task_in(lab, "other")).to_contain_text("✓")
    assert stored_receipts(source.parent)[-1]["notebook"] == "sub/b.ipynb"

    # Left alone, it asks the kernel nothing, even as the store changes. So that can be culled.
    activity = "jupyterapp.serviceManager.kernels.refreshRunning().then(() => [...jupyterapp.serviceManager.kernels.running()][0].last_activity)"
    lab.page.evaluate("window.now = Date.now; Date.now = () => now() + 120_000; 0")
    for _ in range(2):
        lab.page.wait_for_event("response", lambda r: r.url.partition("?")[0].endswith("/stamp"))
    before = lab.page.evaluate(activity)
    source.write_text("333")
    expect(badges(lab).first).to_contain_text("n.txt has changed", **PROMPTLY)
    assert lab.page.evaluate(activity) == before
    lab.page.evaluate("Date.now = now; 0")
    lab.page.mouse.move(5, 5)
    expect(badges(lab)).to_have_text(starts("! stale", FRESH, FRESH))


def test_new_tasks_get_distinct_names_and_only_a_cell_in_view_is_edited(lab):
    lab.open("names/a.ipynb", [f"# {LOAD}", "df = [1]"])
    lab.cell(1).click()
    lab.cell(1).get_by_role("button", name="Make This Cell a Task").click()
    expect(lab.cell(2).locator(".cm-line").first).to_have_text("# ubunye: task df")
    expect(lab.cell(0).locator(".cm-content")).to_have_text(LOAD)
    lab.open("names/b.ipynb", [f"# {LOAD}", "df = [2]"])
    lab.edit(1, "df = [2]")
    lab.command("ubunye:make-task")
    expect(lab.cell(2).locator(".cm-line").first).to_have_text("# ubunye: task df_2")
    # The command has loaded the extension into the kernel too.
    run(lab, 2, source := "# ubunye: task df_2\ndf = [2]")
    expect(badges(lab)).to_have_text([FRESH])

    lab.command("launcher:create")
    lab.command("ubunye:bump")
    assert lab.page.evaluate(f"{lab.panel}.model.cells.get(2).sharedModel.getSource()") == source


def test_a_notebook_can_have_every_cell_recorded_from_each_kernels_first(lab):
    def set_default(wanted):
        lab.page.evaluate(
            """async (wanted) => {
                const token = [...jupyterapp.pluginRegistry._services.keys()].find(
                    ({name}) => name.endsWith(':ISettingRegistry'));
                const registry = await jupyterapp.resolveRequiredService(token);
                await registry.set('ubunye-nb:plugin', 'recordEveryCell', wanted);
            }""",
            wanted,
        )

    # Its kernel starts under a name that is gone by the time that the extension loads.
    lab.open("auto/Untitled.ipynb", ["a = 1", "b = a + 1"])
    lab.rename("auto/a.ipynb")
    switch = lab.page.get_by_label("Record every cell")
    set_default(True)
    expect(switch).to_be_checked()
    lab.command("notebook:run-all-cells")
    set_default(False)
    expect(badges(lab)).to_have_text(["✓ first run"] * 2)
    expect(switch).not_to_be_checked()
    switch.check()
    assert json.loads(lab.saved())["metadata"]["ubunye"] == {"auto": True}

    lab.restart()
    lab.page.get_by_role("button", name="Restore variables").click()
    expect(lab.page.get_by_text("Restored 2 variables.")).to_be_visible()
    assert lab.value("a, b") == "(1, 2)"
    lab.command("notebook:run-all-cells")
    expect(badges(lab)).to_have_text(["✓ same"] * 2)
    run(lab, 0, "a = 2")
    expect(badges(lab).last).to_contain_text("! stale")

    switch.uncheck()
    lab.command("notebook:run-all-cells")
    expect(badges(lab)).to_have_count(0)
    assert [run["notebook"] for run in stored_receipts(lab.file.parent)] == ["a.ipynb"] * 5


def test_the_quickstart_leaves_no_puzzle_and_the_panel_outlives_its_kernel(lab, monkeypatch):
    (folder := lab.server.folder / "tour").joinpath(".ubunye").mkdir(parents=True)
    shutil.copy(REPOSITORY / "example_notebooks/quickstart.ipynb", folder)
    lab.open("tour/quickstart.ipynb")
    lab.command("notebook:run-all-cells")
    expect(badges(lab)).to_have_text([FRESH] * 4)

    lab.page.evaluate(f"{lab.panel}.sessionContext.shutdown()")
    expect(badges(lab)).to_have_text(starts(*["? unknown"] * 4))
    monkeypatch.chdir(folder)
    first = record("a&b")
    record("a&b")
    receipt_file(first).write_text("{")
    task = task_in(lab, "a&b", "All tasks")
    task.get_by_role("button").click()
    expect(task.locator("li", has_text="damaged")).to_contain_text("is unreadable")

    lab.page.route("**/ubunye/*", lambda route: route.abort())
    expect(badges(lab).first).to_contain_text("Jupyter's server does not answer")
    expect(lab.page.locator(".ubunye-panel [role=alert]")).to_contain_text("does not answer")
    lab.page.unroute("**/ubunye/*")
    expect(task).to_be_visible()
    lab.errors[:] = [error for error in lab.errors if "net::ERR_FAILED" not in error]
