"""Inferred Spark frames, and what a cell's own jobs look like."""

import json

import pytest
from support.spark import IS_SPARK_4

SLOW = "spark.range(0, 4000, 1, 400).selectExpr(\"java_method('java.lang.Thread', 'sleep', id * 0 + 50L) as nap\")"


def test_a_spark_cell_gets_the_receipt_of_its_pandas_twin(nb):
    nb.task("frame = src[src.qty > 2]", "t --out frame")
    ran = nb.task("frame = people.where(F.col('qty') > 2)")
    assert "people 4 → frame 3 rows · same as last run" in ran.card
    receipt = nb.receipt
    assert receipt["backend"] == "spark"
    assert receipt["untracked"] == {}
    assert "pyspark" in receipt["environment"]["packages"]
    assert nb.dataset("inputs", "people")["hash_basis"] == "recomputed"


def test_a_change_is_blamed_on_the_input_or_on_the_sessions_zone(nb):
    body = "out = people.selectExpr('*', 'hour(timestamp_seconds(qty)) as hour')"
    nb.task(body)
    nb.ok("people = people.withColumn('qty', F.expr('if(qty = 2, 3, qty)'))")
    assert "cause: input people" in nb.task(body).card
    nb.ok("spark.conf.set('spark.sql.session.timeZone', 'Asia/Tokyo')")
    card = nb.task(body).card
    nb.ok("spark.conf.set('spark.sql.session.timeZone', 'UTC')")
    # Rows are counted only where a copy of them is in the store.
    assert "4 of 4 rows (hour)" in card or "column hour" in card
    assert "cause: parameter spark.sql.session.timeZone" in card


@pytest.mark.parametrize(
    "huge",
    [
        "spark.range(10**13)",
        "spark.range(10**13).agg(F.max('id'))",
        "spark.range(10**6).crossJoin(spark.range(10**6))",
        "spark.sql('select (select max(id) from range(10000000000000)) as top')",
    ],
)
def test_a_frame_over_a_huge_table_is_not_computed(nb, huge):
    nb.ok(f"big = {huge}")
    ran = nb.task("out = big.distinct()")
    for dataset in (nb.dataset("inputs", "big"), nb.dataset("outputs", "out")):
        assert dataset["data_hash"] is None
        assert dataset["row_count"] is None
        assert dataset["hash_error"].startswith("not measured: Spark estimates")
        assert dataset["schema_hash"]
    assert "ask with --out" in ran.card


def test_flags_and_writing_ask_for_a_frame_over_the_limit(nb):
    nb.ok("os.environ['UBUNYE_SPARK_AUTO_MB'] = '0.001'; ids = spark.range(1000)")
    nb.task("a = ids.limit(900); b = ids.where('id < 7'); b.write.parquet('b')")
    assert [d["row_count"] for d in nb.receipt["inputs"] + nb.receipt["outputs"]] == [
        None,
        None,
        7,
        7,
    ]
    nb.task("a = ids.limit(900)", "t --in ids --out a")
    assert [d["row_count"] for d in nb.receipt["inputs"] + nb.receipt["outputs"]] == [1000, 900]


def test_small_frames_are_hashed_though_spark_cannot_size_them_or_their_join(classic):
    classic.ok(
        "listed = spark.createDataFrame([(1,), (2,)], 'id long')\n"
        "open('a.txt', 'w').write('x')\n"
        "text = spark.sparkContext.textFile('a.txt').zipWithIndex().toDF('line string, n long')"
    )
    classic.task(
        "joined = listed.join(spark.range(10**5), 'id').join(spark.range(10**5), 'id')\nlines = text"
    )
    assert classic.dataset("outputs", "joined")["row_count"] == 2
    assert "cannot estimate" in classic.dataset("outputs", "lines")["hash_error"]


def test_a_stream_and_a_frame_that_cannot_be_computed_leave_the_cell_alone(nb):
    nb.task(
        "stream = spark.readStream.format('rate').load()\nbad = people.selectExpr('cast(item as int)')"
    )
    assert "stream" in nb.dataset("outputs", "stream")["hash_error"]
    assert "CAST_INVALID_INPUT" in nb.dataset("outputs", "bad")["hash_error"]
    assert "'fig'" not in json.dumps(nb.receipt)


def test_settings_caches_and_job_names_are_left_as_found(classic):
    state = (
        "[spark.sql('set').collect(), people.storageLevel.useMemory, len(sc._jsc.getPersistentRDDs()),"
        " sc.getLocalProperty('spark.job.description'), sc.getLocalProperty('spark.jobGroup.id')]"
    )
    classic.ok("sc = spark.sparkContext; sc.setJobGroup('mine', 'my job'); people.cache().count()")
    before = classic.value(state)
    classic.task(
        "out = people.limit(3)\nexpect('out', not_null='qty', severity='quarantine')",
        "daily --out out=o",
    )
    assert classic.value(state) == before
    classic.ok(
        "jobs = sc._jsc.sc().statusStore().jobsList(None)\n"
        "titles = [jobs.apply(n).description().toString() for n in range(20)]\n"
        "[sc.setLocalProperty(key, None) for key in ('spark.job.description', 'spark.jobGroup.id')]"
    )
    steps = ("compute out", "check out", "hash out", "hash people", "write o")
    assert {f"Some(ubunye daily: {step})" for step in steps} <= set(classic.value("titles"))


def test_a_long_hash_shows_progress_and_ctrl_c_cancels_it(nb, spark_kernels):
    # Connect reports no progress before Spark 4.
    has_progress = IS_SPARK_4 or nb is spark_kernels[0]["classic"]
    progress = "of 400 Spark tasks" if has_progress else "hash out · 9 s"
    first, later = nb.run_all(
        f"%%ubunye_task slow\nout = {SLOW}", "print('later')", interrupt_on=progress
    )
    assert first.ename == "KeyboardInterrupt"
    assert later.status == "aborted"
    assert nb.receipt["status"] == "interrupted"
    assert any("slow: hash out" in text and progress in text for text in first.passing)
    # The job would have taken 100 s.
    server = spark_kernels[0]["classic"]
    server.ok(
        "import time\n"
        "for _ in range(300):\n"
        "    job = spark._jsc.sc().statusStore().jobsList(None).head()\n"
        "    if job.status().toString() == 'RUNNING': time.sleep(0.1)"
    )
    status, tags = server.value(
        "[job.status().toString(), f'{job.jobTags().toString()} {job.description().toString()}']"
    )
    assert status == "FAILED"
    assert "ubunye slow: hash out" in tags
    assert nb.value("int(people.count())") == 4


def test_the_card_names_the_flag_that_skips_a_slow_intermediate(classic):
    body = f"wide = {SLOW.replace('4000, 1, 400', '120, 1, 2')}\nout = wide.limit(0)"
    assert "--out out would save" in classic.task(body).card
    assert "would save" not in classic.task(body, "t --out out").card


def test_a_cell_that_is_the_first_to_import_spark_is_watched(new_kernel, spark_kernels, project):
    new = new_kernel()
    new.task(
        "from pyspark.sql import SparkSession\n"
        f"spark = SparkSession.builder.remote('sc://127.0.0.1:{spark_kernels[1]}').create()\n"
        f"spark.range(3).write.parquet('{project}/ids')"
    )
    assert new.dataset("outputs", "ids")["row_count"] == 3


def test_a_frame_that_does_not_resolve_stops_nothing_else(nb):
    nb.ok("people.createOrReplaceTempView('v')")
    nb.task(
        "try: spark.table('nothing').count()\nexcept Exception: pass\n"
        "gone = spark.table('v'); spark.catalog.dropTempView('v')\nout = people.limit(2)"
    )
    assert nb.receipt["status"] == "success"
    assert nb.dataset("outputs", "out")["row_count"] == 2


def test_an_observation_is_left_for_the_users_own_job(classic):
    classic.ok("from pyspark.sql import Observation; seen = Observation()")
    classic.task("out = people.observe(seen, F.count('*').alias('n'))")
    assert "Observation" in classic.dataset("outputs", "out")["hash_error"]


COUNTED = """
import os
def note(value, log=os.path.abspath('calls')):
    open(log, 'a').write('x')
    return value
def calls():
    return os.path.getsize('calls') if os.path.exists('calls') else 0
def noted_batches(batches):
    for batch in batches:
        yield batch.map(note)
noted = F.udf(note, 'long')
ids = spark.range(10)
"""


@pytest.mark.parametrize(
    ("line", "body", "count"),
    [
        ("t", "out = ids.select(noted('id').alias('n'))", 0),
        ("t", "out = ids.mapInPandas(noted_batches, 'id long')", 0),
        (
            "t",
            "out = ids.select(noted('id').alias('n')); out.write.parquet(os.path.abspath('a'))",
            10,
        ),
        (
            "t",
            "out = ids.select(noted('id').alias('n')); out.coalesce(1).write.csv(os.path.abspath('a'))",
            10,
        ),
        ("t --out out", "out = ids.select(noted('id').alias('n'))", 10),
    ],
)
def test_a_udf_runs_only_as_often_as_it_is_asked_to(nb, line, body, count):
    nb.ok(COUNTED)
    nb.task(body, line)
    assert nb.value("calls()") == count
    assert (10 in [output["row_count"] for output in nb.receipt["outputs"]]) is bool(count)
    nb.task("more = out.limit(3)", "reader")
    assert nb.value("calls()") == count


def test_a_function_on_an_rdd_is_not_run_and_an_edit_to_it_is_not_passed(classic):
    classic.ok(COUNTED)
    body = "out = spark.sparkContext.parallelize([1]).map(lambda n: (note(n) + {},)).toDF('n long')"
    assert (
        "would run your Python function; ask with --out NAME" in classic.task(body.format(1)).card
    )
    classic.task(body.format(1))
    assert classic.run("%ubunye gate -t t").status == "ok"
    classic.task(body.format(2))
    assert (
        "out could not be compared, and may have changed (cause: code;"
        in classic.run("%ubunye gate -t t").evalue
    )
    assert classic.value("calls()") == 0


def test_the_columns_of_a_pivot_are_shared_only_as_digests(nb):
    nb.ok("wide = people.groupBy('qty').pivot('item').count()")
    nb.task("out = wide.where('qty > 2'); out.write.mode('append').parquet(os.path.abspath('a'))")
    assert "kiwi" not in json.dumps(nb.receipt)
    assert nb.receipt["appends"] == ["a"]
    if "connect" not in nb.value("type(spark).__module__"):
        assert "kiwi" in nb.value("__import__('ubunye_core').read_table('out').columns")
