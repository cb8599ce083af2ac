import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import FIXTURES, RECORDS
from support.commands import git, receipt_file, record

from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store

ADULTS = TaskName.parse("adults")
ENGINE_RECORDS = [p for p in RECORDS.glob("*.json") if p.stem != "gate_verdicts"]


@pytest.mark.parametrize("path", sorted(ENGINE_RECORDS), ids=lambda path: path.stem)
def test_an_engine_record_survives_a_read_and_a_write(path):
    original = json.loads(path.read_text()) | {"later": {"key": [1]}}
    assert json.loads(Receipt.from_json(json.dumps(original).encode()).to_json()) == original


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_receipt_saved_by_an_editor_reads_as_the_clean_one(encoding):
    receipt = record()
    path = receipt_file(receipt)
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert Store().receipts.history(ADULTS).latest().to_dict() == receipt.to_dict()


def test_the_root_is_the_nearest_store_within_the_repository(project, monkeypatch):
    deep = project / "repo" / "a" / "b"
    deep.mkdir(parents=True)
    monkeypatch.chdir(deep)
    (project.parent / ".ubunye").mkdir()
    assert Store().root == deep  # not the home folder's
    (project / ".ubunye").mkdir()
    assert Store().root == project
    git("init", folder=project / "repo")
    assert Store().root == project / "repo"
    (deep.parent / ".ubunye").mkdir()
    assert Store().root == deep.parent
    monkeypatch.setenv("UBUNYE_DIR", str(project / "set"))
    assert Store().root == project / "set"


def test_a_write_that_fails_leaves_the_old_receipt_whole(monkeypatch):
    receipt = record()

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        Store().receipts.save(receipt.model_copy(update={"status": "error"}))
    assert list(receipt_file(receipt).parent.iterdir()) == [receipt_file(receipt)]
    assert Store().receipts.history(ADULTS).latest().status == "success"


def test_names_that_differ_by_case_stay_apart_in_one_folder():
    upper, lower = record("Sales"), record("sales")
    # As on a file system that ignores case.
    receipt_file(lower).rename(receipt_file(upper).with_name(receipt_file(lower).name))
    for receipt in (upper, lower):
        (history,) = Store().receipts.histories(TaskPattern.parse(receipt.task_name))
        assert [run.run_id for run in history.runs] == [receipt.run_id]


def test_a_copy_of_a_receipt_is_not_a_second_run():
    path = receipt_file(record())
    shutil.copy(path, path.with_name("copy.json"))
    path.with_name("._resource.json").write_bytes(b"\0")
    history = Store().receipts.history(ADULTS)
    assert len(history.runs) == 1
    assert history.damaged == []


@pytest.mark.posix
def test_parameter_values_are_private_and_ignored_by_git():
    git("init")
    record(ages=(20,), outputs=("a_private_word",))
    public = "".join(path.read_text() for path in Path(".ubunye/lineage").rglob("*.json"))
    private = "".join(path.read_text() for path in Path(".ubunye/private/values").iterdir())
    assert "['a_private_word']" in private
    assert "['a_private_word']" not in public
    assert Path(".ubunye/private").stat().st_mode & 0o777 == 0o700
    assert "private" not in git("status", "--porcelain", "--untracked-files=all")


@pytest.mark.parametrize("backend", ["filesystem", "delta"])
@pytest.mark.parametrize("finished", [True, False])
def test_an_old_note_still_tells_which_task_a_notebook_dropped(cli, monkeypatch, backend, finished):
    monkeypatch.setenv("UBUNYE_LINEAGE_BACKEND", backend)
    Path("n.ipynb").touch()
    store, kept, dropped = Store(), record("kept"), record("dropped")
    store.receipts.save(dropped.replace(notebook="n.ipynb", notebook_run_id="first"))
    note = {"notebook": "n.ipynb", "notebook_run_id": "second", "finished": finished}
    note["runs"] = [{"task": kept.task, "run_id": record("kept").run_id}]
    note["earlier_tasks"] = [kept.task, dropped.task]
    store.notebook_runs.save(SimpleNamespace(**note, to_json=json.dumps(note).encode))
    if finished:
        assert "n.ipynb no longer runs it" in cli("gate").out
    else:
        earlier = store.notebook_runs.begin("n.ipynb", "third").earlier_runs
        assert [run.run_id for run in earlier] == [dropped.run_id]


def test_a_store_of_format_1_opens_whole(cli, project):
    shutil.copytree(FIXTURES / "stores" / "format_1", project, dirs_exist_ok=True)
    (project / "store").rename(project / ".ubunye")
    files = [json.loads(path.read_text()) for path in Path(".ubunye/lineage").rglob("*.json")]
    listed = cli("lineage", "search", "--json")
    assert listed.err == ""
    assert sorted(listed.json, key=lambda r: r["run_id"]) == sorted(
        files, key=lambda r: r["run_id"]
    )
    assert "cause: parameter floor 18 -> 21" in cli("lineage", "compare", "-t", "adults").out
    for baseline in ("previous", "receipts"):
        gated = cli("gate", "--baseline", baseline)
        assert gated.code == 1
        assert "  floor " in gated.out
    assert "└ adults  3 -> 2 rows" in gated.out
