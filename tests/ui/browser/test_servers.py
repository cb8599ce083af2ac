"""The extension on the oldest JupyterLab that it claims, and for a user who may only read."""

import sys
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from playwright.sync_api import expect
from support.commands import program, record
from support.jupyter import Notebook, Server

READ_ONLY = """
from jupyter_server.auth import Authorizer

class ReadOnly(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return action == "read"

c.ServerApp.authorizer_class = ReadOnly
"""


def oldest_lab():
    (wanted,) = {
        r.specifier for r in map(Requirement, requires("ubunye-nb")) if r.name == "jupyterlab"
    }
    return next(limit.version for limit in wanted if limit.operator == ">=")


@pytest.mark.install
def test_the_oldest_jupyterlab_has_badges_reruns_lineage_and_auto(browser, tmp_path):
    # Laid over this environment, whose other extensions need a newer JupyterLab.
    old, ours = tmp_path / "old", tmp_path / "extensions"
    wanted = ["--no-deps", "--target", old, f"jupyterlab=={oldest_lab()}", "httpx", "httpcore"]
    done = program("uv", "pip", "install", "--python", sys.executable, *wanted)
    assert done.code == 0, done.err
    ours.mkdir()
    (ours / "ubunye-nb").symlink_to(Path(sys.prefix, "share/jupyter/labextensions/ubunye-nb"))
    places = {"PYTHONPATH": str(old), "JUPYTERLAB_DIR": f"{old}/share/jupyter/lab"}
    with Server(tmp_path, flags=[f"--LabApp.labextensions_path={ours}"], **places) as server:
        cells = ["a = 1", "# ubunye: task b\nb = a + 1"]
        lab = Notebook(browser, server, "a.ipynb", cells, view="lab/tree")
        assert lab.page.evaluate("jupyterapp.version").startswith(f"{oldest_lab()}.")
        lab.command("ubunye:show-panel")
        lab.page.get_by_label("Record every cell").check()
        lab.restart()
        lab.command("notebook:run-all-cells")
        badges = lab.cells.locator(".ubunye-badge")
        expect(badges).to_have_text(["✓ first run", "✓ fresh"])
        lab.command("ubunye:export")
        lab.command("ubunye:lineage")
        lab.edit(0, "a = 2")
        expect(lab.page.locator(".u-node.u-task", has_text="stale")).to_have_count(2)
        lab.command("ubunye:rerun-stale")
        expect(badges).to_have_text(["✓ fresh"] * 2)
        assert lab.value("b") == "3"
        lab.command("ubunye:gate")
        lab.page.get_by_role("button", name="Accept as the baseline").click()
        expect(lab.page.get_by_text("The gate passes")).to_be_visible()
        # This JupyterLab has no widget manager, so it refuses the comm of a card's live view.
        errors = [error for error in lab.errors if error != "Exception opening new comm"]
        lab.close()
    assert (errors, lab.refused) == ([], [])


def test_a_user_who_may_only_read_sees_runs_and_cannot_export(browser, tmp_path, monkeypatch):
    (tmp_path / ".jupyter").mkdir()
    (tmp_path / ".jupyter/jupyter_server_config.py").write_text(READ_ONLY)
    with Server(tmp_path) as server:
        lab = Notebook(browser, server)
        lab.write("a.ipynb", ["%load_ext ubunye_nb", "# ubunye: task adults\npass"])
        monkeypatch.chdir(server.folder)
        record(ages=(34, 17))
        record(ages=(35, 17))
        lab.path = "a.ipynb"
        lab.command("docmanager:open", path=lab.path)
        # JupyterLab says that it can make no checkpoint, and start no kernel.
        dismiss = lab.page.locator(".jp-Dialog-button").last
        lab.page.add_locator_handler(dismiss, lambda: dismiss.click(), no_wait_after=True)
        lab.command("ubunye:show-panel")
        lab.cell(1).locator(".ubunye-badge").click()
        view = lab.page.locator(".ubunye-view")
        expect(view).to_contain_text("The gate fails")
        view.get_by_role("button", name="Export as baseline").click()
        expect(view).to_contain_text("You may not write files on this server.")
        lab.command("ubunye:export")
        expect(lab.page.locator(".jp-toast-message")).to_contain_text("You may not write")
        lab.page.close()
    assert not (server.folder / "receipts").exists()
    assert lab.refused == []
