import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support import RECORDS
from support.commands import CHANGED, program, receipt_file, record

from ubunye_core import task

VERDICTS = json.loads((RECORDS / "gate_verdicts.json").read_text())


def flagged(exited):
    tasks = exited.json.get("tasks", [exited.json])
    return [
        (f["rule"], f["status"], f["output"])
        for t in tasks
        for f in t["findings"]
        if f["status"] != "ok"
    ]


def gate_records(cli, baseline, candidate, *flags):
    files = [RECORDS / f"{name}.json" for name in (baseline, candidate)]
    return cli("gate", "--baseline", files[0], "--candidate", files[1], *flags)


@pytest.mark.parametrize(
    "case", VERDICTS, ids=lambda c: f"{c['baseline']}-{c['candidate']}{c['flags']}"
)
def test_the_verdicts_on_the_engines_records(cli, case):
    gated = gate_records(cli, case["baseline"], case["candidate"], "--json", *case["flags"].split())
    assert gated.code == case["ours"]
    assert gated.json["ok"] == (case["ours"] == 0)
    if case["ours"] == case["engine"]:
        expected = list(map(tuple, case["findings"]))
        if ("run", "fail", None) in expected:
            expected = [finding for finding in expected if finding[0] not in ("data", "output")]
        assert flagged(gated) == expected


@pytest.mark.parametrize(
    ("baseline", "candidate", "cause"),
    [
        ("baseline", "one_cell_changed", "input people changed"),
        ("baseline", "code_changed", "filter_adults: code edited"),
        ("random_a", "random_b", "not deterministic"),
    ],
)
def test_an_engine_records_change_has_a_cause(cli, baseline, candidate, cause):
    assert cause in gate_records(cli, baseline, candidate).out


@pytest.mark.parametrize("candidate", ["edited_before_0_7", "edited_unreadable_output"])
def test_strict_cannot_judge_what_was_not_compared(cli, candidate):
    gate_records(cli, "baseline", candidate, "--strict").refused("--strict", "adults")


def test_a_model_with_no_price_is_limited_by_tokens(cli):
    dearer = json.loads((RECORDS / "edited_llm_dearer.json").read_text())
    dearer["llm_calls"][0]["price_usd_per_mtok"] = None
    Path("c.json").write_text(json.dumps(dearer))
    flags = ["gate", "--baseline", RECORDS / "edited_llm_replayed.json", "--candidate", "c.json"]
    assert cli(*flags, "--max-llm-cost-increase", 0.5).code == 0
    assert "400 -> 600 tokens" in cli(*flags, "--max-llm-cost-increase", 0.4).out


def test_json_has_the_engines_shape(cli):
    first, second = record(), record()
    assert cli("gate", "-t", "adults", "--json").json == {
        "ok": True,
        "task": "notebooks/default/adults",
        "baseline": {"run_id": first.run_id, "version": "0.1.0"},
        "candidate": {"run_id": second.run_id, "version": "0.1.0"},
        "findings": [
            {"rule": "run", "status": "ok", "detail": "succeeded", "output": None},
            {"rule": "data", "status": "ok", "detail": "same data", "output": "adults"},
        ],
    }
    record("other"), record("other", CHANGED)
    gated = cli("gate", "--json")
    assert gated.code == 1
    assert gated.json["ok"] is False
    assert [t["ok"] for t in gated.json["tasks"]] == [True, False]


@pytest.mark.parametrize(
    ("version", "code"), [("0.9.0", 1), ("0.9", 1), ("0.8.5", 1), ("0.10.0", 0)]
)
def test_only_a_higher_version_excuses_a_change(cli, version, code):
    record(version="0.9.0"), record(ages=CHANGED, version=version)
    assert cli("gate").code == code


def test_previous_is_the_last_success_with_the_same_date_and_profile(cli):
    wanted = record(dt="1")
    (
        record(ages=CHANGED, dt="2"),
        record(ages=CHANGED, dt="1", profile="PROD"),
        record(dt="1", fail=True),
    )
    last = record(dt="1")
    assert cli("gate", "--json").json["baseline"]["run_id"] == wanted.run_id
    record(ages=CHANGED, dt="3")
    gated = cli("gate", "--json")
    assert gated.json["baseline"]["run_id"] == last.run_id
    assert "variable dt 1 -> 3" in gated.out


def test_a_run_id_finds_its_own_task(cli):
    first, _, third = record(), record(ages=CHANGED), record(ages=CHANGED)
    record("other")
    assert cli("gate", "--baseline", first.short_id).code == 1
    assert cli("gate", "--candidate", third.short_id).code == 0
    assert cli("gate", "-t", "adults", "--candidate", "previous").code == 1


def test_across_methods_a_column_sum_still_shows_a_change(cli):
    record(), record(hash="rows-v1")
    assert flagged(cli("gate", "--json")) == [("data", "warn", "adults")]
    record(ages=CHANGED)
    assert "1 of 2 rows changed (age)" in cli("gate").out
    assert cli("gate").code == 1


def test_labels_in_an_unnamed_integer_index_warn(cli):
    totals = task("totals")(lambda df: df.groupby(df.index.year).sum())
    for year in (2024, 2025):
        totals(pd.DataFrame({"kg": [4]}, pd.to_datetime([f"{year}-01-01"])))
    gated = cli("gate", "--json")
    assert gated.code == 0
    assert flagged(gated) == [("data", "warn", "totals")]
    assert "order or row labels differ" in gated.out


def test_a_removed_output_fails_unless_allowed(cli):
    record(outputs=("a", "b")), record(outputs=("a",), version="2")
    assert "--allow-removed adults.b" in cli("gate").out
    assert cli("gate", "--allow-removed", "adults.a").code == 1
    assert cli("gate", "--allow-removed", "adults.b").code == 0


def test_a_new_task_warns_beside_a_judged_one(cli):
    record("new")
    cli("gate").refused("No baseline")
    record(), record()
    gated = cli("gate", "--json")
    assert gated.code == 0
    assert flagged(gated) == [("task", "warn", None)]
    assert cli("gate", "--strict").code == 2


def test_a_first_run_that_failed_fails(cli):
    record(fail=True)
    assert cli("gate").code == 1


def test_an_exported_baseline_holds_until_it_is_exported_again(cli):
    record()
    assert cli("lineage", "export", "-o", "receipts", "--json").json["files"] == [
        "receipts/notebooks/default/adults.json"
    ]
    assert cli("gate", "--baseline", "receipts").code == 0
    record()
    assert cli("gate", "--baseline", "receipts").code == 0
    record(ages=CHANGED), record(ages=CHANGED)
    assert cli("gate").code == 0
    assert cli("gate", "--baseline", "receipts").code == 1

    record(ages=CHANGED, version="0.2.0")
    gated = cli("gate", "--baseline", "receipts")
    assert gated.code == 1
    assert "ubunye-nb lineage export -o receipts" in gated.out
    cli("lineage", "export", "-o", "receipts")
    record(ages=CHANGED, version="0.2.0")
    assert cli("gate", "--baseline", "receipts").code == 0


def test_exported_names_that_differ_by_case_get_files_that_differ_by_more(cli):
    for _ in range(2):
        record("Sales"), record("sales", CHANGED)
        files = cli("lineage", "export", "-o", "receipts", "--json").json["files"]
    assert len({file.lower() for file in files}) == len(list(Path("receipts").rglob("*.json"))) == 2
    record("Sales"), record("sales", CHANGED)
    assert cli("gate", "--baseline", "receipts").code == 0


def test_export_refuses_a_failed_run_and_writes_nothing(cli):
    record("fine"), record(), record(fail=True)
    cli("lineage", "export", "-o", "receipts").refused("adults has status error")
    assert not Path("receipts").exists()


def test_a_damaged_receipt_stops_only_a_gate_that_needs_it(cli):
    first, second, _ = record(), record(), record()
    path = receipt_file(second)
    path.write_text(path.read_text()[:900])
    listed = cli("lineage", "list", "--json")
    assert listed.code == 0
    assert len(listed.json) == 2
    assert path.name in listed.err
    cli("gate").refused(path.name)
    cli("gate", "--baseline", second.short_id).refused(path.name)
    assert cli("gate", "--baseline", first.short_id).code == 0
    record()
    assert cli("gate").code == 0


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--allow-data-chnge", "--allow-data-change"),
        ("--max-row-change nan", "0 or more"),
        ("--max-row-change 10%", "such as 0.1"),
        ("--max-seconds -1", "0 or more"),
        ("-t adlts", "Did you mean adults?"),
        ("-p nowhere", "No task matches"),
        ("-t a/adults -p b", "contradicts"),
        ("-t twin", "could be any of"),
        ("-t ../x", "cannot be part of a task name"),
        ("-d empty", "no receipts"),
        ("--baseline gone.json", "no receipt file"),
        ("--baseline zzz", "no run id starts with it"),
        ("--baseline=", "no receipt file"),
        ("--baseline empty", "has none of these tasks"),
        ("--baseline latest", "the same run"),
        ("--baseline notes.txt", "not a readable receipt"),
        ("-t adults --baseline engine.json", "not of adults"),
        ("--summary notes.txt/summary.md", "Cannot use"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(cli, words, phrase):
    for name in ("adults", "adults", "a/twin", "b/twin"):
        record(name)
    Path("empty").mkdir()
    Path("notes.txt").write_text("notes")
    shutil.copy(RECORDS / "baseline.json", "engine.json")
    cli("gate", *words.split()).refused(phrase)
    as_json = cli("gate", *words.split(), "--json")
    assert as_json.code == 2
    assert as_json.json["ok"] is False
    assert as_json.err == ""
    assert phrase in as_json.json["error"]


def test_two_tasks_an_ambiguous_prefix_and_a_failed_baseline_cannot_be_judged(cli):
    failed, ours, other = record(fail=True), record(), record("other")
    cli("gate", "--baseline", ours.run_id, "--candidate", other.run_id).refused(
        "two runs of one task"
    )
    cli("gate", "--baseline", failed.run_id).refused("has status error")
    shutil.copytree(
        RECORDS,
        ".ubunye/lineage/demo/starter/filter_adults",
        ignore=shutil.ignore_patterns("gate_*"),
    )
    cli("gate", "-t", "filter_adults", "--baseline", "ed17ed0").refused("several run ids")


def test_the_summary_is_appended_and_names_stay_text(cli):
    name = "a|b`<i>*[x](y)\n# h"
    record(outputs=(name,)), record(ages=CHANGED, outputs=(name,))
    Path("summary.md").write_text("earlier")
    assert cli("gate", "--summary", "summary.md").code == 1
    cli("gate", "-t", "nope", "--summary", "summary.md")

    html = MarkdownIt("commonmark").enable("table").render(Path("summary.md").read_text())
    assert html.startswith("<p>earlier</p>\n<h3><strong>✗ The gate fails: 1 edit changed")
    assert r"<td><strong>└ a|b`&lt;i&gt;*[x](y)\n# h</strong></td>" in html
    assert "<h3>? The gate could not judge.</h3>" in html


def test_gate_and_lineage_import_no_data_library_and_no_ipython():
    record(), record()
    script = (
        "import sys; from ubunye_nb.cli import execute\n"
        "assert [execute(w.split()).exit_code for w in ('gate', 'lineage list', 'lineage compare')] == [0] * 3\n"
        "print(sorted({'pandas', 'numpy', 'pyarrow', 'IPython', 'nbclient'} & set(sys.modules)))"
    )
    assert program(sys.executable, "-c", script).out == "[]\n"
    assert program(sys.executable, "-m", "ubunye_nb", "gate").code == 0


def test_listing_indexed_runs_loads_no_pydantic(cli):
    for _ in range(30):
        record()
    script = (
        "import sys; from ubunye_nb.cli import execute; from ubunye_nb.ui.documents.text import as_text\n"
        "print(as_text(execute(['lineage', 'list']).document)); assert 'pydantic' not in sys.modules"
    )
    done = program(sys.executable, "-c", script)
    assert done.code == 0
    assert done.out.count("success") == 10
    assert done.out == cli("lineage", "list").out


def test_the_engine_reads_our_store(project):
    where = ["-d", project, "-u", "notebooks", "-p", "default", "-t", "adults"]
    first, second = record(), record()
    listed = program("ubunye", "lineage", "list", *where, "--json")
    assert [run["run_id"] for run in listed.json] == [second.run_id, first.run_id]
    assert program("ubunye", "gate", *where).code == 0
    record(ages=CHANGED)
    gated = program("ubunye", "gate", *where, "--json")
    assert gated.code == 1
    assert flagged(gated) == [("data", "fail", "adults")]
    assert "people" in program("ubunye", "lineage", "trace", *where).out
