"""Small frames share one job, and written Parquet is kept without one."""

import pyarrow.parquet as pq
from support.commands import program

SALES = (
    "path = os.path.abspath\n"
    "spark.range(0, 50, 1, 2).selectExpr('id % 5 as k', 'id / 4 as v').write.parquet(path('in'))\n"
    "sales = spark.read.parquet(path('in'))"
)
JOBS = "spark._jsc.sc().dagScheduler().numTotalJobs()"
TOTALS = "out = sales.groupBy('k').sum('v'); out.write.mode('overwrite').parquet(path('out'))"


def test_a_small_group_by_and_write_takes_one_more_job_and_has_the_same_digests(classic):
    classic.ok(SALES)
    start = classic.value(JOBS)
    classic.task(TOTALS)
    assert classic.value(JOBS) - start == 3  # of which two are the cell's own
    recorded = [classic.dataset("inputs", "sales"), classic.dataset("outputs", "out")]
    alone = classic.value("[fingerprint(frame).data_hash for frame in (sales, out)]")
    assert [dataset["data_hash"] for dataset in recorded] == alone


def test_sharing_a_job_changes_no_fingerprint(spark):
    from ubunye_core.adapters.spark.hashing import spark_fingerprint, spark_fingerprints

    by_partition = ("rand(7)", "monotonically_increasing_id()", "spark_partition_id()")
    ids = spark.range(0, 20, 1, 3)
    frames = [ids.select(), ids.selectExpr(*by_partition), ids.limit(0)]
    alone = [spark_fingerprint(frame, "rows-v1") for frame in frames]
    assert spark_fingerprints(frames, "rows-v1", in_one_task=True) == alone


def test_a_frame_that_fails_in_a_shared_job_costs_no_other_its_hash(classic):
    classic.ok(f"{SALES}\nbad = sales.selectExpr('1 / k')")
    classic.task("n = len(bad.columns + sales.columns)")
    assert "DIVIDE_BY_ZERO" in classic.dataset("inputs", "bad")["hash_error"]
    assert classic.dataset("inputs", "sales")["row_count"] == 50


def test_a_source_that_is_replaced_through_a_link_is_hashed_first(nb):
    nb.ok(f"{SALES}\nos.symlink('in', 'link')")
    nb.task("sales.columns; spark.range(3).write.mode('overwrite').parquet(path('link') + '/.')")
    assert nb.dataset("inputs", "sales")["row_count"] == 50


def test_an_input_is_hashed_without_the_partition_that_the_cell_adds_to_it(nb):
    nb.ok("root = os.path.abspath('t'); spark.range(5).write.parquet(f'{root}/day=1')")
    nb.ok("days = spark.read.parquet(root)")
    nb.task("days.drop('day').write.parquet(f'{root}/day=2')")
    found = nb.dataset("inputs", "days")
    assert found["row_count"] == 5
    assert not found.get("source_changed")


def test_written_parquet_is_kept_as_it_is_unless_its_folders_hold_a_column(classic):
    classic.ok("frame = people.selectExpr('qty', 'item as `a.b c`', 'timestamp_seconds(qty) t')")
    classic.task("out = frame.limit(4); out.write.parquet('a b')")
    classic.task("out = frame.limit(3); out.write.parquet('p', partitionBy='qty')")
    for number, first in enumerate(["qty", "c0"]):
        output = classic.receipts()[number]["outputs"][0]
        (rows,) = classic.folder.glob(f".ubunye/private/tables/{output['kept']['key']}/rows")
        assert pq.read_table(rows).column_names[0] == first
        kept = f"__import__('ubunye_core').read_table('out@{number + 1}')"
        assert classic.value(f"fingerprint({kept}).data_hash") == output["data_hash"]
    assert (
        "1 row removed" in program("ubunye-nb", "diff", "out@1", "out@2", "-d", classic.folder).out
    )
