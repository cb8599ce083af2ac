import json
import subprocess
import sys

import pandas as pd
import pytest
from support import RECORDS
from support.commands import receipt_file, record

from ubunye_core import task


def ids(exited):
    return [run["run_id"] for run in exited.json]


def test_list_gives_the_newest_runs_of_every_task_or_of_one(cli):
    runs = [record(name) for name in ["a", "sales/b"] * 6][::-1]
    assert ids(cli("lineage", "list", "--json")) == [run.run_id for run in runs[:10]]
    for where in (
        ["-t", "b"],
        ["-t", "sales/b"],
        ["-p", "sales"],
        ["-u", "notebooks", "-p", "sales", "-t", "b"],
    ):
        assert ids(cli("lineage", "list", *where, "-n", 2, "--json")) == [
            runs[0].run_id,
            runs[2].run_id,
        ]
    assert "people 3 → adults 2 rows" in cli("lineage", "list").out


def test_a_bare_name_prefers_the_default_package(cli):
    default, _ = record("a"), record("sales/a")
    assert ids(cli("lineage", "list", "-t", "a", "--json")) == [default.run_id]


def test_search_filters_by_status_and_time(cli):
    _, failed, last = record(), record(fail=True), record("other")
    assert ids(cli("lineage", "search", "--status", "ERROR", "--json")) == [failed.run_id]
    assert ids(cli("lineage", "search", "--since", failed.started_at, "--json")) == [
        last.run_id,
        failed.run_id,
    ]
    assert cli("lineage", "search", "--since", "2999-01-01").out == "No run matches.\n"
    for date in ("01/02/2026", "20260102"):
        cli("lineage", "search", "--since", date).refused("not an ISO date")


def test_show_and_trace_take_the_latest_run_or_an_id(cli):
    first, second = record(), record(fail=True)
    assert cli("lineage", "show", "--json").json == json.loads(receipt_file(second).read_text())
    assert first.outputs[0].data_hash in cli("lineage", "show", "--run-id", first.short_id).out
    traced = cli("lineage", "trace", "--run-id", first.short_id, "--json").json
    assert traced["task"] == "notebooks/default/adults"
    assert traced["status"] == "success"
    assert traced["outputs"][0]["row_count"] == 2
    assert "LookupError at line" in cli("lineage", "trace").out


@pytest.mark.parametrize("values", [[5, 8], []])
def test_compare_names_a_column_that_was_renamed_even_with_no_rows(cli, values):
    for name in ("net", "gross"):
        with task("prices") as run:
            run.output("out", pd.DataFrame({name: values}))
    assert "new column gross, dropped column net" in cli("lineage", "compare").out


def test_compare_names_the_columns_and_the_cause(cli):
    first, _ = record(), record(ages=(35, 17, 22))
    compared = cli("lineage", "compare", "--json").json
    assert compared["a"]["run_id"] == first.run_id
    assert compared["code_hash"] == {"a": first.code_hash, "b": first.code_hash, "changed": False}
    adults = compared["outputs"]["adults"]
    assert adults["data_hash"]["state"] == "changed"
    assert adults["columns"]["changed"] == ["age"]
    assert compared["causes"] == [{"kind": "input", "text": "input people"}]
    assert "cause: input people" in cli("lineage", "compare").out


@pytest.mark.parametrize(
    ("first", "second", "side", "state"),
    [
        ("baseline", "rerun", "outputs", "unchanged"),
        ("baseline", "edited_before_0_7", "outputs", "not comparable"),
        ("failed_run", "expectation_failed", "outputs", "unknown"),
        ("baseline", "edited_source_changed", "inputs", "unknown"),
    ],
)
def test_compare_never_takes_a_missing_hash_for_evidence(cli, first, second, side, state):
    files = [RECORDS / f"{name}.json" for name in (first, second)]
    compared = cli("lineage", "compare", "--run-id1", files[0], "--run-id2", files[1], "--json")
    assert [one["data_hash"]["state"] for one in compared.json[side].values()] == [state]


@pytest.mark.parametrize("path", sorted(RECORDS.glob("[!g]*.json")), ids=lambda path: path.stem)
def test_every_engine_record_can_be_shown(cli, path):
    shown = cli("lineage", "show", "--run-id", path)
    assert shown.code == 0
    assert "input people" in shown.out


@pytest.mark.parametrize("command", ["list", "search", "show", "trace", "compare", "export -o x"])
def test_an_empty_store_is_one_line(cli, project, command):
    cli("lineage", *command.split()).refused("There are no receipts")
    assert list(project.iterdir()) == []


def test_the_store_can_be_named(cli, project, monkeypatch):
    monkeypatch.setenv("UBUNYE_LINEAGE_DIR", "runs")
    receipt = record()
    monkeypatch.delenv("UBUNYE_LINEAGE_DIR")
    monkeypatch.chdir(project.parent)
    assert ids(cli("lineage", "list", "-d", project, "--lineage-dir", "runs", "--json")) == [
        receipt.run_id
    ]


def test_a_closed_pipe_is_no_error():
    record()
    command = [sys.executable, "-m", "ubunye_nb", "lineage", "list"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert child.stderr.read() == b""
        assert child.wait() == 0
