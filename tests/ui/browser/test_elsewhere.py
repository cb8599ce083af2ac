"""The report as a file, and Notebook 7 from a plain install."""

import shutil

import pytest
from playwright.sync_api import expect
from support.commands import record
from support.installs import install
from support.jupyter import Notebook, Server, Tab
from support.kernel import PRELUDE


def test_a_report_works_from_a_file_with_no_network(browser, cli, project):
    for ages in ((34, 17), (35, 17)):
        record("adults", ages)
        record("steady", outputs=["kept"])
    assert cli("report", "-o", "report.html").code == 0
    tab = Tab(browser)
    tab.page.goto((project / "report.html").as_uri())
    expect(tab.page.locator(".u-banner").first).to_contain_text("The gate fails: 1 edit changed")
    steady = tab.page.locator("details", has=tab.page.locator("summary", has_text="steady"))
    expect(steady.get_by_role("tab", name="Timings")).to_be_hidden()
    tab.page.locator(".u-node.u-task", has_text="steady").click()
    steady.get_by_role("tab", name="Timings").click()
    expect(steady.locator('svg path[aria-label^="transform: "]')).to_be_visible()
    assert tab.errors == []
    assert tab.refused == []


@pytest.mark.install
def test_notebook_7_shows_a_live_view_after_a_git_install_with_no_node(browser, tmp_path, capfd):
    programs = install(tmp_path, "git", "notebook>=7")
    assert shutil.which("node", path=programs) is None
    with Server(tmp_path, programs / "python", "notebook", str(programs)) as server:
        notebook = Notebook(browser, server, "a.ipynb", [""])
        notebook.run(f"%load_ext ubunye_nb{PRELUDE}")
        for factor in (1, 2):
            notebook.run(f"%%ubunye_task t\nout = src.assign(qty=src.qty * {factor})")
        view = notebook.live("compare")
        expect(view.locator(".u-moved").first).to_have_text("2 → 4")
        expect(view.locator(".u-picture svg")).to_be_visible()
        expect(notebook.live("graph").locator(".u-node")).to_have_count(3)
        notebook.close()
    assert notebook.refused == []
    assert "no JupyterLab panel: building that needs Node.js" in capfd.readouterr().err
