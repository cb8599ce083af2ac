"""`--in NAME=SOURCE`, `--out NAME=TARGET` and `--config`, in a kernel."""

import json

import pandas as pd
import pytest
from support.commands import program
from support.kernel import stored_text

CONFIG = """\
MODEL: ml
VERSION: 1.10
CONFIG:
  inputs:
    orders:
      format: s3
      path: "{{ task_dir }}/orders/{{ dt }}.csv"
      file_format: csv
      options: {header: "true", inferSchema: "true"}
  outputs:
    clean: {format: s3, path: "{{ task_dir }}/out/clean", file_format: parquet, mode: overwrite}
    rejects: {format: s3, path: "{{ task_dir }}/out/rejects", file_format: parquet}
  expectations:
    orders:
      rules:
        - not_null: id
    clean:
      quarantine: rejects
      max_quarantine_rate: 0.5
      rules:
        - unique: [id]
        - {between: {column: amount, min: 0, max: 1000}, severity: quarantine}
        - {one_of: {column: land, values: [NO, NA]}, severity: warn}
      reconcile:
        - {input: orders, rows: {max_lost: "1%", max_gained: 0}, sum: {column: amount, tolerance: "0.1%"}}
"""
ORDERS = "id,amount,land\n1,10,NO\n2,-5,NA\n3,20,ZA\n"
LINE = "t --config job/config.yaml -dt 2026-11-01"


@pytest.fixture
def job(kernel):
    folder = kernel.folder / "job"
    (folder / "orders").mkdir(parents=True)
    (folder / "config.yaml").write_text(CONFIG)
    (folder / "orders" / "2026-11-01.csv").write_text(ORDERS)
    return folder


def files_in(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes()
        for p in folder.rglob("*")
        if p.is_file() and ".ubunye" not in p.parts
    }


def test_a_source_is_bound_a_target_is_written_and_both_are_timed(kernel, job):
    line = "t -dt 2026-11-01 --var to=north --in orders=job/orders/{{ dt }}.csv --out big='out/{{ to }} side.csv'"
    kernel.task("big = orders[orders.amount > 0]\nother = big", line)
    assert (
        kernel.folder / "out" / "north side.csv"
    ).read_text() == "id,amount,land\n1,10,NO\n3,20,ZA\n"
    places = [
        (d["name"], d["format"], d["location"], d["source_version"]["files"])
        for side in ("inputs", "outputs")
        for d in kernel.receipt[side]
    ]
    assert places == [
        ("orders", "csv", "job/orders/2026-11-01.csv", 1),
        ("big", "csv", "out/north side.csv", 1),
    ]
    steps = {(t["step"], t.get("input") or t.get("output")) for t in kernel.receipt["timings"]}
    assert steps >= {("Reader:csv", "orders"), ("Transform", None), ("Writer:csv", "big")}

    (job / "orders" / "2026-11-01.csv").write_text(ORDERS.replace("10", "11"))
    assert (
        "cause: input orders (job/orders/2026-11-01.csv)"
        in kernel.task("big = orders[orders.amount > 0]\nother = big", line).card
    )


@pytest.mark.parametrize(
    ("line", "body", "phrase"),
    [
        ("--out a=old.csv", "1 / 0", "ZeroDivisionError"),
        (
            "--out a=old.csv --out b=new.parquet",
            "b = src.assign(x=[1, 'a', 2, 'b'])",
            "Cannot write new.parquet: column x",
        ),
        ("--out a=old.csv --out b=old.csv/b.csv", "b = a", "one place"),
        ("--out a=mine/file.txt/a.csv", "", "a.csv: a folder in its path is a file"),
        ("--out a=old.csv", "ubunye_core.expect('a', row_count={'min': 9})", "at least 9 expected"),
        ("--out b=b.csv", "b = pd.Series({2024: 1})", "without its labels"),
        ("--out a=mine", "", "other than a previous output"),
        ("--out a=.", "", "other than a previous output"),
        ("--out a=parts", "", "other than a previous output"),
        ("--out a=a.docx", "", "end it in .csv"),
        ("--out b=b.csv", "b = [a, a]", "a file holds one frame"),
    ],
)
def test_a_failed_task_or_write_changes_no_file_and_stops_run_all(kernel, line, body, phrase):
    for name in ("old.csv", "mine/file.txt", "mine/_SUCCESS", "parts/part-0.csv"):
        (kernel.folder / name).parent.mkdir(exist_ok=True)
        (kernel.folder / name).write_text("old")
    before = files_in(kernel.folder)
    failed, later = kernel.run_all(
        f"%%ubunye_task t {line}\nimport ubunye_core\na = src\n{body}", "print(1)"
    )
    assert failed.status == "error"
    assert later.status == "aborted"
    assert kernel.receipt["status"] == "error"
    assert phrase in failed.traceback
    assert files_in(kernel.folder) == before


def test_a_frame_that_a_cell_only_saves_is_its_input(kernel):
    for rows in (2, 1):
        kernel.ok(f"top = src.head({rows})")
        ran = kernel.task("print('saving')", "t --out top=top.csv")
    assert "cause: input top" in ran.card


@pytest.mark.parametrize(
    ("line", "write"),
    [("t", "o.to_csv('o.csv', header=False)"), ("t --out o=o.csv#header=false", "")],
)
def test_columns_that_swap_places_in_a_file_with_no_header_are_a_change(kernel, line, write):
    kernel.task(f"o = src\n{write}", line)
    assert (
        "changed: written with other options or column positions"
        in kernel.task(f"o = src[['qty', 'item']]\n{write}", line).card
    )


def test_a_previous_output_folder_is_replaced_whole(kernel):
    for rows in (4, 1):
        kernel.task(f"out = src.head({rows})", "t --out out=result/")
    assert len(pd.read_parquet(kernel.folder / "result")) == 1
    assert sorted(path.name for path in kernel.folder.iterdir()) == [".ubunye", "result"]


def test_a_config_reads_checks_quarantines_and_writes(kernel, job):
    for _ in range(2):
        ran = kernel.task("clean = orders.copy()", LINE)
    receipt = kernel.receipt
    assert receipt["version"] == "1.10"
    assert receipt["model"] == "ml"
    assert kernel.names("outputs") == ["clean", "rejects"]
    assert pd.read_parquet(job / "out" / "clean")["id"].tolist() == [1, 3]
    assert kernel.value("clean.id.tolist()") == [1, 3]
    # The engine's default mode appends.
    assert (
        pd.read_parquet(job / "out" / "rejects")["_ubunye_failed_rules"].tolist()
        == ["amount_between"] * 2
    )
    assert [(r["output"], r["rule"], r["failed"]) for r in receipt["expectations"]] == [
        ("orders", "id_not_null", 0),
        ("clean", "id_unique", 0),
        ("clean", "amount_between", 1),
        ("clean", "land_one_of", 1),
        ("clean", "max_quarantine_rate", 0),
        ("clean", "rows_from_orders", 0),
        ("clean", "amount_sum_from_orders", 0),
    ]
    assert "same as last run · 2 expectations broken: amount_between, land_one_of" in ran.card


def test_a_broken_rule_raises_with_counts_writes_nothing_and_keeps_every_result(kernel, job):
    failed, later = kernel.run_all(f"%%ubunye_task {LINE}\nclean = orders.assign(id=1)", "print(1)")
    assert failed.ename == "ExpectationError"
    assert later.status == "aborted"
    assert failed.traceback.startswith("clean id_unique: broken by 3 of 3 rows.")
    assert kernel.receipt["status"] == "error"
    assert len(kernel.receipt["expectations"]) == 7
    assert not (job / "out").exists()
    assert kernel.value("len(clean)") == 3


def test_an_input_contract_is_judged_before_the_body(kernel, job):
    (job / "orders" / "2026-11-01.csv").write_text(ORDERS.replace("2,", ","))
    ran = kernel.run(f"%%ubunye_task {LINE}\nprint('ran')\norders = clean = orders.dropna()")
    assert ran.ename == "ExpectationError"
    assert ran.stdout == ""
    assert "orders id_not_null: broken by 1 of 3 rows" in ran.traceback


def test_flags_override_the_config(kernel, job):
    (kernel.folder / "other.csv").write_text("id,amount,land\n9,1,NO\n")
    kernel.task("clean = orders", f"{LINE} --version 2.0 --in orders=other.csv --out clean")
    assert kernel.receipt["version"] == "2.0"
    assert kernel.value("[str(clean.id.dtype), clean.id.item()]") == ["int32", 9]
    assert not (job / "out" / "clean").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "file_format: csv",
            "file_fromat: csv",
            "line 8: CONFIG.inputs.orders.file_fromat: there is no such key. Did you mean file_format?",
        ),
        (
            "- unique:",
            "- uniq:",
            "line 21: CONFIG.expectations.clean.rules[0].uniq: there is no such key. Did you mean unique?",
        ),
        (
            "inferSchema",
            "inferschema",
            "line 9: CONFIG.inputs.orders.options.inferschema: there is no such key. Did you mean inferSchema?",
        ),
        ("VERSION", "version", "line 2: version: there is no such key. Did you mean VERSION?"),
        (
            "severity: warn",
            "severity: soft",
            "line 23: CONFIG.expectations.clean.rules[2].severity: should be 'fail', 'warn' or 'quarantine'.",
        ),
        (
            "rate: 0.5",
            "rate: 5",
            "line 19: CONFIG.expectations.clean.max_quarantine_rate: should be less than or equal to 1.",
        ),
        (
            "{{ dt }}",
            "{{ day }}",
            "line 7: CONFIG.inputs.orders.path: In '{{ task_dir }}/orders/{{ day }}.csv', 'day' is undefined.",
        ),
        (
            "      format: s3\n",
            "      format: jdbc\n",
            "line 5: CONFIG.inputs.orders: format jdbc takes url",
        ),
        ("MODEL: ml", "VERSION: 2", "line 2: VERSION is there twice."),
        (
            "MODEL: ml",
            "MODEL: !!python/object/apply:os.getcwd []",
            "line 1: could not determine a constructor",
        ),
        ("  outputs:", " outputs:", "line 10: "),
        (
            "MODEL: ml",
            "ENGINE: [&a0 [x,x,x,x,x,x,x,x,x]"
            + "".join(f", &a{n + 1} [{f'*a{n},' * 9}]" for n in range(9))
            + "]",
            "expands to more than",
        ),
    ],
)
def test_a_wrong_config_is_one_line_with_its_place(kernel, job, old, new, message):
    (job / "config.yaml").write_text(CONFIG.replace(old, new))
    ran = kernel.run(f"%%ubunye_task {LINE}\nprint('ran')")
    (line,) = ran.stderr.splitlines()
    assert ran.status == "error"
    assert ran.stdout == ""
    assert line.startswith("UsageError: job/config.yaml")
    assert message in line


def test_the_engines_starter_task_gives_the_engines_hashes_and_either_gate_passes(
    new_kernel, project, cli
):
    where = ["-d", project, "-u", "demo", "-p", "starter", "-t", "filter_adults"]
    assert program("ubunye", "init", *where).code == 0
    run = ["run", *where, "--backend", "pandas", "--lineage", "-dt", "2026-11-01"]
    assert program("ubunye", *run).code == 0

    kernel = new_kernel()
    line = "demo/starter/filter_adults --config demo/starter/filter_adults/config.yaml --hash rows-v1 -dt 2026-11-01"
    kernel.task('adults = people[people["age"] >= 18]', line)
    theirs, ours = kernel.receipts()
    for side, start in (("inputs", "sha256:00d7526f"), ("outputs", "sha256:622fcbc6")):
        assert ours[side][0]["data_hash"].startswith(start)
        assert [ours[side][0][key] for key in ("data_hash", "schema_hash")] == [
            theirs[side][0][key] for key in ("data_hash", "schema_hash")
        ]

    def both_gates_pass():
        for gated in (
            cli("gate", *where, "--strict", "--json"),
            program("ubunye", "gate", *where, "--json"),
        ):
            assert gated.code == 0
            assert {finding["status"] for finding in gated.json["findings"]} == {"ok"}

    both_gates_pass()
    assert program("ubunye", *run).code == 0
    both_gates_pass()


def test_no_secret_reaches_a_receipt_a_card_or_an_export(kernel):
    url = "postgresql://u:FAKE1@db.invalid/x?token=FAKE2"
    (kernel.folder / "FAKE3.csv").write_text(ORDERS)
    kernel.ok(
        f"url = '{url}'\ndb = {{'user': 'u', 'password': 'FAKE4', 'auth': ('u', 'FAKE6')}}\napi_key = 'FAKE5'"
    )
    shown = [
        kernel.run(f"%%ubunye_task t --in orders={url}\nout = orders"),
        kernel.run(f"%%ubunye_task t --in {url}\nout = src"),
        kernel.run("%%ubunye_task t\nraise ConnectionError(url)"),
        kernel.task(
            "url, db, api_key\nout = orders",
            f"t --var api_token=FAKE3 --var db={url} --in orders={{{{ api_token }}}}.csv",
        ),
    ]
    kernel.ok("%ubunye lineage export -t t -o receipts")
    assert "postgresql://***@db.invalid/x?token=*** is not a file" in shown[0].traceback
    # The private store has the cells as they were typed.
    folders = (".ubunye/lineage", ".ubunye/private/values", "receipts")
    stored = "".join(stored_text(kernel.folder / folder) for folder in folders)
    assert (
        "FAKE"
        not in stored
        + json.dumps([ran.displays for ran in shown])
        + shown[0].traceback
        + shown[1].stderr
    )


def test_rotating_a_password_does_not_change_the_config_hash(kernel):
    for password, host in (("one", "a"), ("two", "a"), ("two", "b")):
        kernel.ok(
            f"url = 'mysql://u:{password}@{host}.invalid'\ndb = dict(pwd='{password}')\npassword = '{password}'"
        )
        kernel.task("url, db, password\nout = src", f"t --var secret={password}")
    first, second, third = (receipt["config_hash"] for receipt in kernel.receipts())
    assert first == second
    assert second != third


EXPECT = "from ubunye_core import expect\n"


def test_expect_judges_the_output_as_the_cell_leaves_it(kernel):
    kernel.task(EXPECT + "expect('out', not_null='x')\nout = src.assign(x=None)\nout['x'] = 1")
    assert [result["passed"] for result in kernel.receipt["expectations"]] == [True]
    assert (
        "Did you mean out?"
        in kernel.run(f"%%ubunye_task t\n{EXPECT}expect('uot', unique='x')").traceback
    )


def test_expect_on_a_frame_that_the_cell_only_reads_raises_at_once(kernel):
    ran = kernel.run(
        f"%%ubunye_task t\n{EXPECT}expect('src', between=dict(column='qty', max=5))\nprint('ran')\nout = src"
    )
    assert ran.ename == "ExpectationError"
    assert ran.stdout == ""


@pytest.mark.parametrize("severity", ["fail", "quarantine"])
def test_the_cells_own_write_of_a_broken_frame_does_not_happen(kernel, severity):
    body = f"out = src.copy()\nexpect('out', between=dict(column='qty', max=5), severity='{severity}')\nout.to_csv('o.csv')"
    assert kernel.run(f"%%ubunye_task t\n{EXPECT}{body}").ename == "ExpectationError"
    assert not (kernel.folder / "o.csv").exists()


def test_reconciling_with_a_frame_that_the_cell_changes(kernel):
    check = "expect('src', reconcile=dict(input='src', sum=dict(column='qty')))"
    assert (
        "the sum moved by 100.00%"
        in kernel.run(f"%%ubunye_task t\n{EXPECT}{check}\nsrc['qty'] *= 2").traceback
    )
    assert (
        "Call expect before"
        in kernel.run(f"%%ubunye_task t\n{EXPECT}src['qty'] *= 2\n{check}").traceback
    )


def test_a_fault_in_recording_fails_a_cell_that_has_a_target_and_names_the_fault(kernel):
    ran = kernel.run("%%ubunye_task t --out out=o.csv\nout = src" + ".head()" * 250)
    assert ran.traceback.startswith("Recording raised RecursionError. Please report this")
    assert not (kernel.folder / "o.csv").exists()


def test_a_spark_source_without_pyspark_asks_for_a_session(new_kernel):
    kernel = new_kernel()
    kernel.ok("import sys; sys.modules['pyspark'] = None; src.to_csv('a.csv')")
    ran = kernel.run("%%ubunye_task t --in a=a.csv --backend spark\nout = a")
    assert "no session is running" in ran.traceback


def test_a_config_that_is_a_set_is_refused(kernel):
    (kernel.folder / "config.yaml").write_text("!!set {CONFIG}")
    assert "has no keys" in kernel.run("%%ubunye_task t --config config.yaml\nout = src").stderr
