"""What every backend of the store promises, and what only the Delta one has to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import boto3
import deltalake
import pandas as pd
import pytest
from support import FIXTURES, RECORDS
from support.commands import program, record, write_notebook
from support.s3 import s3_server

from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store

ADULTS = TaskName.parse("adults")


@pytest.fixture(scope="module")
def s3():
    with s3_server() as environment:
        yield environment


@pytest.fixture
def bucket(s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    name = uuid4().hex
    boto3.client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(params=["filesystem", "delta", "delta on s3"])
def backend(request, monkeypatch):
    monkeypatch.setenv("UBUNYE_LINEAGE_BACKEND", request.param.split()[0])
    if request.param == "delta on s3":
        monkeypatch.setenv("UBUNYE_LINEAGE_DIR", f"{request.getfixturevalue('bucket')}/receipts")


def test_an_empty_store_has_no_runs(backend):
    store = Store()
    assert store.receipts.histories(TaskPattern()) == store.notebook_runs.all() == []
    assert list(store.receipts.history(ADULTS).runs) == []


def test_runs_come_back_whole_and_in_order_and_each_once(backend):
    runs = [record(), record(fail=True), record(ages=(50,))]
    assert [run.to_dict() for run in Store().receipts.history(ADULTS).runs] == [
        run.to_dict() for run in runs
    ]


def test_another_tools_record_keeps_its_keys(backend):
    theirs = Receipt.from_json((RECORDS / "baseline.json").read_bytes())
    Store().receipts.save(theirs)
    assert Store().receipts.history(theirs.task).latest().to_json() == theirs.to_json()


def test_tasks_are_never_mixed_up_whatever_their_names(backend):
    names = ["Sales", "sales", "eu/sales", "x' or ''='", "売上 %s"]
    ids = {name: record(name).run_id for name in names}
    for name, run_id in ids.items():
        assert [r.run_id for r in Store().receipts.history(TaskName.parse(name)).runs] == [run_id]
    found = Store().receipts.histories(TaskPattern.parse("sales"))
    assert [history.task.short for history in found] == ["sales", "eu/sales"]


def test_a_running_receipt_is_interrupted_once_its_process_is_gone(backend):
    script = (
        "import ubunye_core\nwith ubunye_core.task('adults'):\n    print(flush=True)\n    input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        assert Store().receipts.history(ADULTS).latest().status == "running"
        child.kill()
    assert Store().receipts.history(ADULTS).latest().status == "interrupted"


def test_four_processes_recording_one_new_task_lose_nothing(backend):
    script = (
        "import ubunye_core\ninput()\nfor _ in range(4):\n    with ubunye_core.task('adults'): pass"
    )
    children = [
        subprocess.Popen(
            [sys.executable, "-Werror::UserWarning", "-c", script], stdin=subprocess.PIPE
        )
        for _ in range(4)
    ]
    for child in children:
        child.stdin.write(b"\n")
        child.stdin.close()
    assert [child.wait() for child in children] == [0] * 4
    history = Store().receipts.history(ADULTS)
    assert [run.status for run in history.runs] == ["success"] * 16
    assert history.damaged == []


def test_a_receipt_from_a_newer_release_is_named_and_never_skipped(backend, cli):
    record()
    newer = record().model_copy(update={"ubunye_nb_format": 99})
    Store().receipts.save(newer)
    gated = cli("gate")
    assert gated.code == 2
    assert all(part in gated.out + gated.err for part in (newer.run_id, "upgrade ubunye-nb"))


def test_every_command_is_served(backend, cli):
    write_notebook("n.ipynb", "%%ubunye_task t\nout = pd.DataFrame({'a': [1]})")
    assert cli("run", "n.ipynb").code == cli("lineage", "export", "-o", "base").code == 0
    write_notebook("n.ipynb", "%%ubunye_task t\nout = pd.DataFrame({'a': [2]})")
    assert cli("run", "n.ipynb").code == 0
    assert [len(cli("lineage", verb, "--json").json) for verb in ("list", "search")] == [2, 2]
    assert all("out" in cli("lineage", verb).out for verb in ("show", "trace"))
    assert "cause: code" in cli("lineage", "compare").out
    assert cli("gate").code == cli("gate", "--baseline", "base").code == 1


def test_jobs_that_share_no_disk_share_receipts_and_unfinished_notebooks(bucket, cli, project):
    flags = ["--lineage-backend", "delta", "--lineage-dir", f"{bucket}/receipts"]
    for job, last in (("one", "pass"), ("two", "1 / 0")):
        write_notebook(f"{job}/n.ipynb", "%%ubunye_task t\nout = pd.DataFrame({'a': [1]})", last)
        cli("run", f"{job}/n.ipynb", "-d", job, *flags)
    write_notebook("three/n.ipynb")
    gated = cli("gate", "--verbose", "-d", "three", *flags)
    assert gated.code == 1
    assert "same data" in gated.out
    assert "did not run to its end" in gated.out
    assert not list(project.glob("*/.ubunye/lineage*"))


def test_the_delta_store_needs_no_java_and_no_data_library(monkeypatch):
    monkeypatch.setenv("UBUNYE_LINEAGE_BACKEND", "delta")
    record(), record()
    script = (
        "import sys; from ubunye_nb.cli import execute; code = execute(['gate']).exit_code\n"
        "print(int(code), {'pandas', 'pyarrow', 'pyspark'} & set(sys.modules))"
    )
    bare = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"}
    assert program("python", "-c", script, env=bare | {"PATH": ""}).out == "0 set()\n"


def test_small_files_are_merged_and_the_table_is_found_without_the_flag(monkeypatch, cli):
    monkeypatch.setenv("UBUNYE_LINEAGE_BACKEND", "delta")
    for _ in range(11):
        record()
    monkeypatch.delenv("UBUNYE_LINEAGE_BACKEND")
    assert len(deltalake.DeltaTable(".ubunye/lineage.delta").file_uris()) < 5
    assert (
        len(cli("lineage", "search", "--lineage-dir", ".ubunye/lineage.delta", "--json").json) == 11
    )


def test_a_place_that_holds_something_else_is_refused(cli):
    record()
    deltalake.write_deltalake("orders", pd.DataFrame({"id": [1]}))
    delta = ["lineage", "list", "--lineage-backend", "delta", "--lineage-dir"]
    cli(*delta, "orders").refused("something other than receipts")
    cli(*delta, ".ubunye/lineage").refused("holds receipts as files")
    cli("gate", "--lineage-backend", "filesystem", "--lineage-dir", "orders").refused(
        "delta backend"
    )


def test_a_store_out_of_reach_lets_the_code_run_and_says_so(bucket, monkeypatch):
    monkeypatch.setenv("UBUNYE_LINEAGE_DIR", f"{bucket}-missing/receipts")
    with pytest.warns(
        UserWarning, match="no receipt: Cannot write to the receipts in s3://"
    ) as said:
        assert record().status == "success"
    assert "FAKE1" not in str(said[0].message)


def test_a_delta_store_of_format_1_opens_whole(cli):
    shutil.copytree(FIXTURES / "stores" / "format_1_delta", ".ubunye/lineage.delta")
    Path("people.ipynb").touch()
    gated = cli("gate", "--lineage-backend", "delta")
    assert gated.code == 1
    assert "  floor " in gated.out
    assert "└ adults  3 -> 2 rows" in gated.out
