"""A session that hides its settings and has no checkpoints, as Databricks serverless does."""

import pyarrow.parquet as pq
import pytest

from ubunye_core import fingerprint

LUCKY = "spark.range(2000).selectExpr(\"java_method('java.util.UUID', 'randomUUID') as luck\")"
DATABASE = "jdbc:derby:memory:serverless;create=true"


def test_the_session_refuses_what_serverless_does(serverless):
    for call in (
        "spark.conf.get('spark.master', None)",
        "people.cache()",
        "people.createGlobalTempView('v')",
        "people.localCheckpoint()",
    ):
        assert serverless.run(call).ename == "AnalysisException"
    for call in ("spark.sparkContext", "people.rdd"):
        assert serverless.run(call).status == "error"


def test_reads_and_writes_in_the_default_format_are_recorded_and_a_change_fails(serverless):
    serverless.ok("people.write.save('stock'); floor = 2")
    body = "spark.read.load('stock').where(F.col('qty') > floor).write.mode('overwrite').saveAsTable('big')"
    serverless.task(body)
    assert serverless.dataset("inputs", "stock")["source_version"]["version"] == 0
    serverless.ok("floor = 4")
    serverless.task(body)
    written = serverless.dataset("outputs", "big")
    assert written["data_hash"] == serverless.value("fingerprint(src[src.qty > 4]).data_hash")
    assert (written["format"], written["kept"]["version"]) == ("delta", 1)
    assert serverless.receipt["untracked"] == {}
    assert serverless.run("%ubunye gate -t t").evalue == "%ubunye gate failed."


def test_a_target_has_the_hash_and_the_copy_of_the_rows_that_landed(serverless):
    serverless.ok(f"os.environ['UBUNYE_TABLES_URI'] = 'file://{serverless.folder}/kept'")
    serverless.task(
        f"out = {LUCKY}\nexpect('out', matches={{'column': 'luck', 'pattern': '^[0-7]'}}, severity='warn')",
        "t --out out=o.parquet",
    )
    landed, output = (
        pq.read_table(serverless.folder / "o.parquet"),
        serverless.dataset("outputs", "out"),
    )
    assert (output["data_hash"], output["hash_basis"]) == (fingerprint(landed).data_hash, "written")
    assert (
        fingerprint(pq.read_table(output["kept"]["uri"]).rename_columns(["luck"])).data_hash
        == output["data_hash"]
    )
    (result,) = serverless.receipt["expectations"]
    assert result["failed"] == sum(luck >= "8" for luck in landed["luck"].to_pylist())


def test_a_broken_rule_or_a_frame_that_fails_leaves_the_last_output_whole(serverless):
    serverless.task("out = people", "t --out out=o.parquet")
    for body in (
        "out = people.limit(1); expect('out', row_count={'min': 2})",
        "out = people.selectExpr('int(item)')",
    ):
        assert serverless.run(f"%%ubunye_task t --out out=o.parquet\n{body}").status == "error"
        assert pq.read_table(serverless.folder / "o.parquet").num_rows == 4


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("--out out=p", "out = spark.read.parquet('p').limit(1)"),
        ("--out out=p", "out = spark.read.parquet('link').limit(1)"),
        (
            "--out out=p",
            "out = spark.sql(f'select (select max(qty) from parquet.`{os.getcwd()}/p`) as top')",
        ),
        ("--out a=p --out b=q", "a = people.limit(1); b = spark.read.parquet('p')"),
    ],
)
def test_a_source_is_not_replaced_while_a_frame_still_needs_it(serverless, line, body):
    serverless.ok("people.write.parquet('p'); os.symlink('p', 'link')")
    assert (
        "p is a source of what this task writes"
        in serverless.run(f"%%ubunye_task t {line}\n{body}").evalue
    )
    assert pq.read_table(serverless.folder / "p").num_rows == 4


def test_a_delta_target_may_be_its_own_source(serverless):
    serverless.ok("people.write.save('t.delta')")
    serverless.task("out = spark.read.load('t.delta').where('qty > 4')", "t --out out=t.delta")
    assert serverless.dataset("outputs", "out")["data_hash"] == serverless.value(
        "fingerprint(src[src.qty > 4]).data_hash"
    )


def test_a_database_is_written_and_no_hash_claims_to_be_of_its_rows(serverless):
    serverless.task(f"people.write.mode('overwrite').jdbc('{DATABASE}', 'fruit')")
    assert "cannot be read back" in serverless.dataset("outputs", "fruit")["hash_error"]
    line = f"t --out out='{DATABASE}#table=fruit&mode=overwrite'"
    serverless.task("out = people.limit(3)", line)
    output = serverless.dataset("outputs", "out")
    assert (output["row_count"], output["hash_basis"], output.get("kept")) == (
        3,
        "recomputed",
        None,
    )
    read = f"spark.read.jdbc('{DATABASE}', 'fruit')"
    assert "is a source" in serverless.run(f"%%ubunye_task {line}\nout = {read}").evalue
    assert serverless.value(f"int({read}.count())") == 3


def test_quarantine_splits_a_steady_frame_and_fails_one_that_changes(serverless):
    serverless.task(
        "out = people; expect('out', between={'column': 'qty', 'max': 6}, severity='quarantine')"
    )
    assert [output["row_count"] for output in serverless.receipt["outputs"]] == [3, 1]
    rule = "matches={'column': 'luck', 'pattern': '^[0-7]'}, severity='quarantine'"
    ran = serverless.run(
        f"%%ubunye_task t\nout = {LUCKY.replace('2000', '200_000')}; expect('out', {rule})"
    )
    assert "has other rows each time" in ran.evalue


@pytest.mark.parametrize("line", ["t --out out", "t --out out=new.parquet"])
def test_a_udf_that_is_asked_for_runs_once_for_each_row(serverless, line):
    serverless.ok(
        f"os.environ['UBUNYE_TABLES_URI'] = 'file://{serverless.folder}/kept'\n"
        "def note(n, log=os.path.abspath('calls')):\n    open(log, 'a').write('x'); return n"
    )
    serverless.task("out = spark.range(10).select(F.udf(note, 'long')('id').alias('n'))", line)
    assert serverless.dataset("outputs", "out")["row_count"] == 10
    assert (serverless.folder / "calls").read_text() == "x" * 10


def test_a_diff_needs_no_checkpoint(serverless):
    serverless.ok(
        "from ubunye_core import diff\n"
        "later = pd.DataFrame({'item': ['fig', 'kiwi', 'lime', 'plum'], 'qty': [2, 5, 60, 1]})\n"
        "found = diff(people, spark.createDataFrame(later), key='item', atol=1)"
    )
    assert serverless.value("[found.counts, found.changed.collect()]") == [
        [1, 1, 1],
        [["lime", 6, 60]],
    ]
