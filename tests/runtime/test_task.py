"""`ubunye_core.task`, and the receipt that it leaves."""

import asyncio
import json
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pandas as pd
import pytest
from support import RECORDS
from support.commands import git, receipt_file, record
from support.kernel import stored_receipts

from ubunye_core import UbunyeError, fingerprint, task, variables
from ubunye_core.compare.comparison import compare
from ubunye_core.model.names import TaskName
from ubunye_core.store import Store

PEOPLE = pd.DataFrame({"age": [34, 17, 22]})


def names(side):
    return [dataset["name"] for dataset in stored_receipts(".")[-1][side]]


def last_cause(name):
    return compare(*Store().receipts.history(TaskName.parse(name)).runs[-2:]).blame.describe()


def test_a_decorated_functions_frames_are_its_inputs_and_outputs():
    @task("adults", version="0.2.0")
    def adults(people, floor=18):
        """Docstring."""
        return people[people["age"] >= floor]

    result = adults(PEOPLE)
    (receipt,) = stored_receipts(".")
    assert names("inputs") == ["people"]
    assert names("outputs") == ["adults"]
    assert receipt["version"] == "0.2.0"
    assert receipt["outputs"][0]["data_hash"] == fingerprint(result).data_hash
    assert adults.__doc__ == "Docstring."
    assert receipt["untracked"] == {}
    adults(PEOPLE, floor=30)
    assert last_cause("adults") == "cause: parameter floor"


def test_a_returned_dict_names_the_outputs():
    task("split")(lambda *frames: {"top": frames[0][:1], "rest": frames[0][1:], "n": 3})(PEOPLE)
    assert names("inputs") == ["frames[0]"]
    assert names("outputs") == ["top", "rest", "n"]


def test_a_coroutine_is_recorded_when_it_is_awaited():
    @task("slow", dt="2026-11-01")
    async def slow(people):
        await asyncio.sleep(0)
        return people.assign(dt=variables()["dt"])

    assert asyncio.run(slow(PEOPLE))["dt"][0] == "2026-11-01"
    assert names("outputs") == ["slow"]


def test_tasks_in_threads_each_see_their_own_variables():
    barrier = Barrier(2)

    def region(name):
        with task("t", variables={"region": name}):
            barrier.wait(30)
            return variables()["region"]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(region, "NS")) == ["N", "S"]


@pytest.mark.parametrize(
    ("error", "status"), [(KeyError("a row"), "error"), (KeyboardInterrupt(), "interrupted")]
)
def test_an_exception_passes_through_and_only_its_type_and_line_are_kept(error, status):
    @task("t")
    def fails():
        raise error

    with pytest.raises(type(error)) as raised:
        fails()
    assert raised.value is error
    (receipt,) = stored_receipts(".")
    line = raised.traceback[-1].lineno + 1
    assert receipt["status"] == status
    assert receipt["error"] == f"{type(error).__name__} at line {line}"


def test_a_with_block_hashes_its_own_code_and_notes_frames_that_it_was_not_told_of():
    with task("t") as run:
        run.output("out", run.input("people", PEOPLE).head(1))
    first = run.receipt
    with task("t") as run:
        # The same code.
        run.output("out", run.input("people", PEOPLE).head(1))
    assert run.receipt.code_hash == first.code_hash
    assert run.receipt.untracked == {}
    with task("t") as run:
        run.output("out", PEOPLE.head(2))
    assert run.receipt.code_hash != first.code_hash
    assert list(run.receipt.untracked) == ["PEOPLE"]


def test_misuse_names_the_fix():
    with pytest.raises(UbunyeError, match="needs a name"):
        task(len)
    with pytest.raises(UbunyeError, match="as text"):
        task("t", version=1.10)
    with pytest.raises(UbunyeError, match="returns its results"):
        task("t")(lambda: (yield))
    with task("t") as run:
        run.output("out", PEOPLE)
        with pytest.raises(UbunyeError, match="already"):
            run.output("out", PEOPLE)
        with pytest.raises(UbunyeError, match="a name and a value"):
            run.input("rows", iter([1]))
    with pytest.raises(UbunyeError, match="run is over"):
        run.output("late", PEOPLE)


def test_a_store_that_cannot_be_written_warns_and_the_code_still_runs(project):
    (project / ".ubunye").touch()
    with pytest.warns(UserWarning, match="t has no receipt"):
        assert task("t")(lambda: PEOPLE)() is PEOPLE


def test_a_receipt_has_every_key_of_the_engines():
    ours = json.loads(receipt_file(record()).read_text())
    theirs = json.loads((RECORDS / "baseline.json").read_text())
    assert set(ours) >= {*theirs, "model_runs"}
    assert set(ours["environment"]) >= {*theirs["environment"], "identity"}
    for side in ("inputs", "outputs"):
        assert set(ours[side][0]) >= set(theirs[side][0]) - {"hash_reused_from"}
    assert [key for key in theirs if theirs[key] and not ours[key]] == []


def test_identity_comes_from_git_and_never_moves_the_environment_hash():
    outside = record()
    assert "git_commit" not in outside.environment.identity
    git("init", "-b", "trunk")
    git("commit", "--allow-empty", "-m", "first")
    inside = record()
    identity = inside.environment.identity
    assert identity["git_commit"] == git("rev-parse", "HEAD")
    assert identity["git_branch"] == "trunk"
    assert inside.environment_hash == outside.environment_hash
    git("checkout", "--detach")
    assert "git_branch" not in record().environment.identity


def test_identity_in_github_actions(monkeypatch):
    settings = {
        "ACTIONS": "true",
        "REPOSITORY": "org/repo",
        "WORKFLOW": "ci",
        "RUN_ID": "12",
        "JOB": "gate",
    }
    settings |= {"ACTOR": "bot", "SHA": "abc", "HEAD_REF": "feature", "REF_NAME": "7/merge"}
    for name, value in settings.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    assert record().environment.identity == {
        "platform": "github_actions",
        "workspace": "org/repo",
        "job_id": "ci",
        "job_run_id": "12",
        "task_key": "gate",
        "run_by": "bot",
        "git_commit": "abc",
        "git_branch": "feature",
    }


def test_identity_on_databricks(monkeypatch):
    context = types.SimpleNamespace(
        browserHostName="ws.invalid",
        jobId=7,
        idInJob=8,
        user="bot",
        notebookPath="/Shared/n",
        apiToken="x",
    )
    runtime = types.SimpleNamespace(get_context=lambda: context)
    monkeypatch.setitem(sys.modules, "dbruntime.databricks_repl_context", runtime)
    for name, value in {
        "RUNTIME_VERSION": "16.4",
        "TASK_KEY": "load",
        "BUNDLE_TARGET": "prod",
    }.items():
        monkeypatch.setenv(f"DATABRICKS_{name}", value)
    receipt = record()
    assert receipt.notebook == "/Shared/n"
    assert receipt.environment.identity == {
        "platform": "databricks",
        "workspace": "ws.invalid",
        "job_id": "7",
        "job_run_id": "8",
        "task_key": "load",
        "run_by": "bot",
        "deploy_target": "prod",
    }
