"""The endpoints, on a real Jupyter server."""

import json
import shutil
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.commands import receipt_file, record
from support.jupyter import Server

from ubunye_nb.server.endpoints import ENDPOINTS

pytestmark = pytest.mark.xdist_group("server")

T = "notebooks/default/adults"
CONFIG = """
import os, time
from jupyter_server.auth import Authorizer
from ubunye_nb.server import endpoints

class ByHeader(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return f"{action} {resource}" != handler.request.headers.get("Deny")

def slow(workspace, request, real=endpoints.ENDPOINTS["stamp"]):
    while request.task and not os.path.exists(request.task):
        open(request.task + ".started", "w").close()
        time.sleep(0.02)
    return real(workspace, request)

c.ServerApp.authorizer_class, endpoints.ENDPOINTS["stamp"] = ByHeader, slow
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    (home := tmp_path_factory.mktemp("home")).joinpath(".jupyter").mkdir()
    (home / ".jupyter/jupyter_server_config.py").write_text(CONFIG)
    with Server(home) as started:
        yield started


@pytest.fixture
def post(server, request, monkeypatch):
    """Works in a project of its own, with one run, inside the server's root."""
    folder = server.folder / f"p{len(list(server.folder.iterdir()))}"
    (folder / ".ubunye").mkdir(parents=True)
    monkeypatch.chdir(folder)

    def post(endpoint, token=server.token, deny="", **body):
        headers = {"Deny": deny} | ({"Authorization": f"token {token}"} if token else {})
        data = json.dumps({"path": f"{folder.name}/a.ipynb", **body}).encode()
        try:
            answer = urllib.request.urlopen(
                urllib.request.Request(f"http://{server.host}/ubunye/{endpoint}", data, headers)
            )
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, json.load(answer)

    post.run = record()
    return post


def test_every_endpoint_needs_the_token_and_the_right_to_read(post):
    for endpoint in ENDPOINTS:
        assert post(endpoint, token=None)[0] == 403, endpoint
        assert post(endpoint, token="wrong")[0] == 403, endpoint
        assert post(endpoint, deny="read contents")[0] == 403, endpoint
    assert post("tasks")[1]["total"] == 1


def test_exporting_needs_the_right_to_write(post):
    route = {"view": "export", "task": T, "run": post.run.run_id}
    assert post("page", route=route, deny="write contents")[0] == 403
    assert post("may-write", deny="write contents")[0] == 403
    assert post("export", deny="write contents")[0] == 403
    assert not Path("receipts").exists()
    assert post("page", route=route)[0] == 200
    assert Path(f"receipts/{T}.json").exists()


def test_a_mistyped_baseline_folder_is_an_error_and_an_export_makes_a_new_one(post, cli):
    record()
    cells = [{"id": "1", "source": "# ubunye: task adults\npass"}]
    assert post("gate", cells=cells)[0] == 200
    status, body = post("gate", cells=cells, baseline="reciepts")
    assert status == 422
    assert "no baseline folder reciepts" in body["message"]
    for command in (["gate"], ["report", "-o", "r.html"]):
        cli(*command, "--baseline", "reciepts").refused("reciepts")
    for name in ("receipts", "base/lines", "face", "receipts.json"):
        Path("ubunye.toml").write_text(f"baseline = '{name}'")
        status, body = post("gate", cells=cells)
        assert (status, name in body["message"]) == (422, True)
        cli("gate").refused(name)
        cli("report", "-o", "r.html").refused(name)

    Path("ubunye.toml").write_text("baseline = 'base/lines'")
    assert post("page", route={"view": "export", "task": T, "run": post.run.run_id})[0] == 200
    assert post("gate", cells=cells)[0] == 200
    assert cli("gate").code == 0


def test_no_path_leads_outside_the_root(post, project, server):
    shutil.copytree(".ubunye", project / ".ubunye")
    Path("link").symlink_to(project)
    here = Path.cwd().name
    for path in (
        "..",
        f"{here}/../..",
        str(project),
        f"{here}/link",
        f"{here}/link/a.ipynb",
        "a\0b",
    ):
        for endpoint in ENDPOINTS.keys() - {"receipt", "root", "may-write"}:
            status, body = post(
                endpoint, path=path, task="" if endpoint == "stamp" else T, route={"view": "graph"}
            )
            assert status == 403, (path, endpoint)
            assert "outside" in body["message"], (path, endpoint)
    route = {"view": "export", "task": T, "run": post.run.run_id}
    Path("out").mkdir()
    Path("out/notebooks").symlink_to(project)
    for folder in ("../..", "link", "out"):
        assert post("page", route=route, baseline=folder)[0] == 403, folder
    assert post("runs", task="../../x")[0] == 422
    assert [entry.name for entry in project.iterdir()] == [".ubunye"]


@pytest.mark.parametrize(
    "part", [".ubunye", ".ubunye/private/code", f".ubunye/lineage/{T}", "receipt"]
)
def test_nor_does_a_link_inside_the_store(post, project, part):
    linked = receipt_file(post.run) if part == "receipt" else Path(part)
    shutil.move(linked, project / "moved")
    linked.symlink_to(project / "moved")
    assert post("tasks")[0] == 403


def test_a_file_that_a_receipt_names_outside_the_root_is_not_read(post, project):
    import pandas as pd

    import ubunye_core

    (project / "a.csv").write_text("n\n1\n")
    with ubunye_core.task("reader") as run:
        run.output("out", pd.read_csv(project / "a.csv"))
    (project / "a.csv").write_text("n\n2\n")
    assert "! stale" not in post("page", route={"view": "graph"})[1]["html"]


def test_runs_are_paged_and_filtered_and_a_damaged_one_is_one_marked_row(post):
    second, *_ = [record(ages=(n + 20,), fail=n == 2) for n in range(4)]
    record("other", outputs=["teens"])
    receipt_file(second).write_text(receipt_file(second).read_text()[:300])

    def total(**request):
        return post("runs", task=T, **request)[1]["total"]

    def states(**request):
        return [row["badge"]["state"] for row in post("runs", task=T, **request)[1]["rows"]]

    assert total() == 5
    assert states() == ["changed", "failed", "unknown", "damaged", "first run"]
    assert total(offset=1, limit=2) == 5
    assert states(offset=1, limit=2) == ["failed", "unknown"]
    assert total(filter={"status": "error"}) == 2
    assert states(filter={"status": "error"}) == ["failed", "damaged"]
    assert post("runs", task=T, limit=10_000)[0] == 400

    def names(**wanted):
        return [row["name"] for row in post("tasks", filter=wanted)[1]["rows"]]

    assert names() == ["other", "adults"]
    assert names(search="TEEN") == ["other"]
    assert names(status="error") == ["adults"]
    assert names(since="2999-01-01T00:00:00Z") == []
    assert names(search=post.run.short_id) == ["adults"]


def test_the_stamp_moves_with_a_new_run_and_a_watched_file_and_nothing_else(post):
    def stamp():
        return post("stamp", watched=["a.csv", "parts"])[1]["stamp"]

    Path("parts").mkdir()
    stamps = [stamp()]
    Path("unwatched.csv").touch()
    assert stamp() == stamps[0]
    for change in (
        record,
        Path("a.csv").touch,
        lambda: Path("parts/1.csv").write_text("n"),
        lambda: Path("parts/1.csv").write_text("n\n1"),
    ):
        change()
        stamps.append(stamp())
    assert len(set(stamps)) == 5


def test_a_slow_endpoint_does_not_hold_up_the_server(post, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(post, "stamp", task=str(tmp_path / "go"))
        while not ((tmp_path / "go.started").exists() or slow.done()):
            threading.Event().wait(0.02)
        assert post("tasks")[0] == 200
        assert not slow.done()
        (tmp_path / "go").touch()
    assert slow.result()[0] == 200
