"""Links, staleness and refresh for numbers, arrays, models, figures and ambient inputs."""

import json

import numpy as np
import pytest

from ubunye_core import task
from ubunye_core.lineage.graph import Graph
from ubunye_core.lineage.pipeline import current_pipeline
from ubunye_core.store import Store
from ubunye_core.store.versions import Tables

IMPORTS = """
import os, random, time
import numpy as np
from sklearn.linear_model import Ridge
from ubunye_core import read_table
"""
STUDY = {
    "setup": "cfg = {'alpha': alpha, 'rows': rows}; rng = np.random.default_rng(0); t0 = time.time()",
    "data": "X = rng.normal(size=(cfg['rows'], 2)); y = X.sum(axis=1)\nfor i in range(3): print(i)",
    "noise": "noise = rng.normal(size=3) * scale\nfor i in range(5): pass\nprint(i)",
    "make": "model = Ridge(alpha=cfg['alpha'])",
    "fit": "model.fit(X[skip:], y[skip:])",
    "score": "r2 = float(model.score(X, y)); print(f'{r2:.2f} in {time.time() - t0:.1f} s')",
    "report": "t0 = time.time(); percent = round(100 * r2, 3); percent",
}


def answered(kernel, command):
    return json.loads(kernel.ok(f"%ubunye {command} --json").stdout)


def not_fresh(kernel):
    found = answered(kernel, "status")
    states = {t["task"].rpartition("/")[2]: [t["state"], *t["reasons"]] for t in found["tasks"]}
    altered = {"altered": found["altered"]} if found["altered"] else {}
    return {name: "; ".join(said) for name, said in states.items() if said != ["fresh"]} | altered


def refresh(kernel):
    known = len(kernel.receipts())
    kernel.ok("%ubunye refresh")
    return [receipt["task_name"] for receipt in kernel.receipts()[known:]]


def producers(kernel, output):
    inputs = answered(kernel, f"lineage plan {output}")[-1]["inputs"]
    return {read["name"]: read["from"] and read["from"].partition("@")[0] for read in inputs}


def run_study(kernel):
    for name, body in STUDY.items():
        kernel.task(body, name)


@pytest.fixture
def kernel(kernel):
    kernel.ok(IMPORTS)
    return kernel


@pytest.fixture
def study(kernel):
    kernel.ok("alpha = 1.0; rows = 20; scale = 1; skip = 0")
    run_study(kernel)
    return kernel


def test_nothing_is_stale_after_run_all_and_each_value_is_linked(study):
    assert not_fresh(study) == {}
    assert producers(study, "percent") == {"r2": "score.r2"}
    assert producers(study, "r2").items() >= {"model": "fit.model", "X": "data.X"}.items()
    readers = [step["task"].rpartition("/")[2] for step in answered(study, "lineage downstream y")]
    assert readers == ["fit", "score", "report"]
    run_study(study)
    study.ok("t0 = time.time()\nfor i in 'ab': pass")
    assert not_fresh(study) == {}


def test_another_model_makes_its_readers_stale(study):
    study.task("model = Ridge(alpha=50)", "make")
    assert not_fresh(study) == {
        "fit": "stale; it read make.model@1, and there is now make.model@2",
        "score": "stale; fit is stale",
        "report": "stale; fit is stale",
    }
    assert refresh(study) == ["fit", "score", "report"]
    assert not_fresh(study) == {}


@pytest.mark.parametrize(
    ("change", "reran"),
    [
        ("skip = 5", ["fit", "score", "report"]),
        # The generator is put back to where the task above left it.
        ("scale = 2", ["noise"]),
        # Another key of the same dict leaves `make` alone, and the fitted model is put back.
        ("rows = 30", ["setup", "data", "noise", "fit", "score", "report"]),
    ],
)
def test_a_refresh_gives_what_run_all_gives(study, change, reran):
    results = "[percent, noise.tolist(), model.coef_.tolist(), rng.bit_generator.state]"
    study.ok(change)
    assert refresh(study) == reran
    assert not_fresh(study) == {}
    refreshed = study.value(results)
    run_study(study)
    assert refreshed == study.value(results)


def test_a_model_that_is_edited_by_hand(study):
    study.ok("model.coef_[0] = 9")
    found = not_fresh(study)
    assert found["score"].startswith("stale; model has changed in memory")
    assert found["altered"] == ["fit.model"]


@pytest.mark.parametrize(
    "fitting",
    ["model.fit(X, X[:, 0])", "%%ubunye_task fit --out n\nmodel.fit(X, X[:, 0]); n = 1"],
)
def test_a_model_that_is_fitted_off_the_record(kernel, fitting):
    kernel.task("model = Ridge(); X = np.eye(3)", "make")
    kernel.task("alpha = model.get_params()['alpha']", "before")
    kernel.ok(fitting)
    if "--out" not in fitting:
        kernel.task("guess = model.predict(X)", "after")
    assert not any(str(said).startswith("stale") for said in not_fresh(kernel).values())


def test_a_part_that_a_later_task_fits_inside_another_model(kernel):
    kernel.ok("from sklearn.pipeline import make_pipeline; X = np.eye(3)")
    kernel.task("step = Ridge(); first = make_pipeline(step)", "make")
    kernel.task("size = len(first.steps)", "look")
    kernel.task("second = make_pipeline(step).fit(X, X[0])", "fit")
    assert not_fresh(kernel) == {}
    kernel.ok("step.set_params(alpha=9)")
    assert "look" not in not_fresh(kernel)
    kernel.task("step = Ridge(alpha=9); first = make_pipeline(step)", "make")
    assert not_fresh(kernel)["look"] == "stale; it read make.first@1, and there is now make.first@2"


def test_figures_that_later_cells_draw_on_or_make_again(kernel):
    kernel.ok("import matplotlib.pyplot as plt; top = 3")
    kernel.task("fig, ax = plt.subplots(); ax.plot([1, top]);", "first")
    kernel.task("fig.suptitle('Sales'); fig", "title")
    kernel.task("ax.axhline(2);", "line")
    assert not_fresh(kernel) == {}
    kernel.task("fig, ax = plt.subplots(1, 2); ax[0].bar([1], [2]);", "second")
    kernel.ok("fig, ax = plt.subplots(); plt.close()")
    assert not_fresh(kernel) == {}
    kernel.ok("top = 4")
    assert set(not_fresh(kernel)) == {"first", "title", "line"}


def test_a_value_that_tasks_change_in_turn_is_never_changed_twice(kernel):
    kernel.ok("step = 1")
    kernel.task("total = 0; seen = []", "start")
    kernel.task("total += step; seen.append(step)", "add")
    kernel.task("total *= 10; seen.append('end')", "scale")
    assert not_fresh(kernel) == {}
    kernel.ok("step = 2")
    assert refresh(kernel) == ["add", "scale"]
    assert kernel.value("[total, seen]") == [20, [2, "end"]]


def test_equal_values_are_not_linked_by_chance(kernel):
    kernel.task("n = 3; w = np.zeros(3); print(3)", "make")
    kernel.ok("k = 3; v = np.zeros(3)")
    kernel.task("out = [k, v.sum(), n, w.sum()]", "use")
    assert producers(kernel, "out") == {"v": None, "w": "make.w", "n": "make.n"}


def test_the_graph_has_what_is_read_or_shown_and_no_scratch_values(kernel):
    kernel.task("for i in range(3): n = i", "make")
    kernel.task("print(n)", "use")
    pipeline = current_pipeline(Graph(Tables.in_store(Store(kernel.folder))))
    edges = [[pipeline.nodes[key].name for key in edge] for edge in pipeline.edges]
    assert edges == [["make", "n"], ["n", "use"], ["use", "print 1"]]
    assert {node.kind for node in pipeline.nodes.values()} == {"task", "table"}


def test_a_value_that_another_process_made_is_not_linked(cli, project):

    with task("make") as run:
        run.output("n", 3)
    use = task("use")(lambda n: n + 1)
    use(3)
    assert cli("lineage", "plan", "use", "--json").json[0]["outputs"] == ["n@1"]
    (path,) = (project / ".ubunye/lineage").glob("*/*/make/*.json")
    receipt = json.loads(path.read_text())
    receipt["process"]["pid"] += 1
    path.write_text(json.dumps(receipt))
    assert [step["outputs"] for step in cli("lineage", "plan", "use", "--json").json] == [["use@1"]]


def test_what_a_function_returns_is_linked_under_any_name(cli):

    weights = task("train")(lambda: np.arange(4.0))()
    task("score")(lambda w: float(w.sum()))(weights)
    assert "train@1 as w" in cli("lineage", "plan", "score").out


def test_references_give_back_every_kind(study):
    study.task(
        "same = [auc == r2, (old.coef_ == model.coef_).all(), (rows_then == X).all()]",
        "again --in auc=score.r2@HEAD --in old=fit.model@HEAD --in rows_then=X@1",
    )
    assert study.value("list(map(bool, same))") == [True, True, True]
    assert study.value("read_table('report.percent@HEAD') == percent")
    assert producers(study, "same").items() >= {"auc": "score.r2", "old": "fit.model"}.items()
    assert [version["version"] for version in answered(study, "history r2")] == [1]
    assert not_fresh(study) == {}


def test_a_changed_environment_variable_makes_its_reader_stale(kernel):
    kernel.ok("os.environ['FRUIT'] = 'fig'; os.environ.pop('SIZE', None)")
    kernel.task("first = os.environ['FRUIT']; size = os.environ.setdefault('SIZE', 'S')", "first")
    kernel.ok("os.environ['FRUIT'] = 'kiwi'")
    kernel.task("second = os.getenv('FRUIT')", "second")
    assert "second" not in not_fresh(kernel)
    kernel.ok("os.environ['FRUIT'] = 'lime'")
    assert not_fresh(kernel)["second"] == "stale; environment variable FRUIT has changed"
    assert refresh(kernel) == ["second"]
    kernel.task(
        "first = os.environ['FRUIT'] * 2; size = os.environ.setdefault('SIZE', 'M')", "first"
    )
    assert refresh(kernel) == ["first"]
    assert kernel.value("[second, size]") == ["lime", "M"]


def test_only_another_seed_makes_a_task_that_draws_stale(kernel):
    kernel.task("np.random.seed(0)", "seeding")
    kernel.task("a = np.random.rand(); b = random.random()", "draw")
    kernel.ok("np.random.rand()")
    assert not_fresh(kernel) == {}
    kernel.task("np.random.seed(1)", "seeding")
    assert not_fresh(kernel) == {"draw": "stale; random state (NumPy) has changed"}
    assert refresh(kernel) == ["draw"]
    assert kernel.value("a == np.random.RandomState(1).rand()")
