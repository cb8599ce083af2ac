"""The examples of docs/extending.md, installed as a package and used through its entry points."""

import re
import sys
from pathlib import Path

import pytest
from support import REPOSITORY
from support.commands import program
from support.kernel import stored_receipts

pytestmark = [pytest.mark.install, pytest.mark.xdist_group("plugin")]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    manual = (REPOSITORY / "docs/extending.md").read_text()
    for name, code in re.findall(r"(?s)```\w+\n# (\S+)\n(.*?)```", manual):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(code)
    done = program("uv", "pip", "install", "--python", sys.executable, "--target", target, source)
    assert done.code == 0, done.err
    return target


@pytest.fixture
def notebook(installed, new_kernel, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(installed))
    kernel = new_kernel()
    kernel.ok("import networkx as nx, ubunye_core")
    return kernel


def test_a_plugins_value_is_recorded_kept_and_gated(notebook):
    notebook.task("roads = nx.path_graph(3)")
    assert "same as last run" in notebook.task("roads = nx.path_graph(3)").card
    assert notebook.dataset("outputs", "roads")["kind"] == "object"
    assert program("ubunye-nb", "gate", "--strict").code == 0

    assert "roads changed" in notebook.task("roads = nx.path_graph(5)").card
    gated = program("ubunye-nb", "gate")
    assert gated.code == 1
    assert "2 -> 4 edges" in gated.out
    assert notebook.value("list(ubunye_core.read_table('roads@HEAD^').edges)") == [[0, 1], [1, 2]]
    assert program("ubunye-nb", "verify").code == 0
    for command in ("show", "compare", "table roads", "graph", "history roads"):
        assert "roads" in notebook.ok(f"%ubunye {command}").displays[-1]["text/plain"]
    assert program("ubunye-nb", "report", "-o", "report.html", "--show-rows").code == 0


def test_a_plugins_value_links_tasks_and_makes_them_stale(notebook):
    notebook.task("roads = nx.path_graph(3)", "build")
    notebook.task("out = pd.DataFrame(list(roads.edges))", "list")
    assert notebook.names("inputs") == ["roads"]
    assert notebook.receipt["untracked"] == {}
    notebook.ok("roads.add_edge(7, 8)")
    assert "roads has changed in memory" in notebook.ok("%ubunye status").card


def test_a_plugins_calls_are_inputs_and_outputs(notebook):
    notebook.task("nx.write_gml(nx.path_graph(3), 'roads.gml')", "save")
    assert notebook.names("outputs") == ["roads.gml"]
    notebook.task("roads = nx.read_gml('roads.gml')", "load")
    assert notebook.names("inputs") == ["roads.gml"]
    assert notebook.receipt["untracked"] == {}
    notebook.ok("nx.write_gml(nx.path_graph(4), 'roads.gml')")
    assert "roads.gml has changed" in notebook.ok("%ubunye status").card


def test_a_plugins_rule_fails_the_gate(notebook):
    notebook.task("out = src[src.qty > 3]")
    notebook.task("out = src[src.qty > 30]", "t --version 2.0")
    gated = program("ubunye-nb", "gate")
    assert gated.code == 1
    assert "it has no rows left" in gated.out


@pytest.mark.parametrize("code", ["import no_such_module", "raise SystemExit(0)"])
def test_a_plugin_that_cannot_be_imported_is_named_and_the_cell_runs(project, new_kernel, code):
    (about := Path("site/broken-1.dist-info")).mkdir(parents=True)
    (about / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[ubunye.adapters]\nlost = lost:Adapter\n")
    Path("site/lost.py").write_text(code)
    kernel = new_kernel(PYTHONPATH=str(project / "site"))
    kernel.task("out = src.head(2)")
    ran = kernel.task("out = src.head(2)")
    assert program("ubunye-nb", "gate").code == 2
    assert "could not watch: plugin lost" in ran.card
    assert stored_receipts(project)[0]["status"] == "success"
