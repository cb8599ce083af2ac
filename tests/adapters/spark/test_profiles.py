"""A Spark output has the profile that its rows have in any engine, for at most one more query."""

import pytest

ROWS = (
    "rows = spark.range(0, 600, 1, 2).selectExpr('id', 'cast(id / 4 as decimal(9, 2)) as `a.b`', "
    "\"if(id % 3 = 0, null, 'k' || id % 2) as k\", 'id % 2 = 0 as even', 'timestamp_seconds(id) t', "
    "'date_from_unix_date(int(id)) d', 'make_dt_interval(int(id)) gap', 'array(id) ids')\n"
    "from ubunye_core.store import Store"
)
JOBS = "spark._jsc.sc().dagScheduler().numTotalJobs()"
TO_DELTA = "out = rows.drop('gap', 'a.b'); out.write.format('delta').mode('overwrite').save(os.path.abspath('t'))"


def profile(kernel):
    return kernel.value(f"Store().profiles.of_run({kernel.receipt['run_id']!r})['out'].to_dict()")


def test_a_local_copy_and_a_sample_by_spark_give_one_profile(nb):
    nb.ok(ROWS)
    nb.ok("import ubunye_core; from ubunye_core.plugins.registry import adapter_of")
    nb.ok("os.environ['UBUNYE_TABLES_URI'] = os.path.abspath('copies')")
    nb.task("out = rows.limit(600)", "t -dt 2026-03-01")
    columns = profile(nb)["columns"]
    assert (columns["k"]["nulls"], columns["k"]["categories"]) == (200, {"k0": 200, "k1": 200})
    nb.ok(
        "import pyarrow as pa; table = pa.Table.from_pylist([r.asDict() for r in rows.collect()])"
    )
    local = nb.value("adapter_of(table).profile(table).to_dict()")["columns"]
    assert columns.pop("t")["quantiles"][-1] == 599  # `collect` gives local times
    assert columns == {name: column for name, column in local.items() if name != "t"}


# Delta takes one job to plan a query.
@pytest.mark.parametrize(("body", "more_jobs"), [("out = rows.limit(500)", 0), (TO_DELTA, 2)])
def test_only_rows_that_are_not_on_this_machine_take_a_job(classic, body, more_jobs):
    classic.ok(ROWS)
    classic.ok("from unittest import mock; import ubunye_core.adapters.spark.tracker as tracker")
    classic.ok(
        "jobs, real = [], tracker.SparkTracker.profile\n"
        "def counting(*given):\n"
        f"    start, found = {JOBS}, real(*given)\n"
        f"    jobs.append({JOBS} - start)\n"
        "    return found\n"
        "patch = mock.patch.object(tracker.SparkTracker, 'profile', counting); patch.start()"
    )
    try:
        classic.task(body, "undated")
        assert classic.value("sum(jobs)") == 0
        classic.task(body, "t -dt 2026-03-01")
    finally:
        classic.ok("patch.stop()")
    assert classic.value("sum(jobs)") == more_jobs
    assert profile(classic)["columns"]["k"]["nulls"] > 150


def test_a_users_function_is_not_called_again(classic):
    classic.ok(f"{ROWS}\ncalls = spark.sparkContext.accumulator(0)")
    classic.ok("count = F.udf(lambda n: calls.add(1) or n, 'long')")
    classic.task("out = rows.select(count('id').alias('n'))", "t -dt 2026-03-01 --out out")
    assert classic.value("calls.value") == 600
    assert profile(classic)["columns"]["n"]["quantiles"][-1] == 599
