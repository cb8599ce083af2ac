"""Every release that is supported catches a changed write, and an older one is refused."""

import pytest
from support.spark import IS_SPARK_4

WRITE = "people.where(F.col('qty') > floor).write.mode('overwrite').parquet('o')"
TOO_OLD = "needs Spark 3.5 or later, and this is pyspark 3.4.4"


def test_a_change_to_written_rows_fails_the_gate(nb):
    nb.ok("floor = 2")
    nb.task(WRITE)
    for floor, error in ((2, None), (4, "%ubunye gate failed.")):
        nb.ok(f"floor = {floor}")
        nb.task(WRITE)
        assert nb.run("%ubunye gate -t t").evalue == error
    assert nb.dataset("outputs", "o")["data_hash"] == nb.value(
        "fingerprint(src[src.qty > 4]).data_hash"
    )
    assert (nb.receipt["untracked"], nb.receipt["unseen_writes"]) == ({}, [])


@pytest.fixture
def old(classic):
    classic.ok(
        "import pyspark; real, pyspark.__version__ = pyspark.__version__, '3.4.4'; floor = 2"
    )
    yield classic
    classic.ok("pyspark.__version__ = real")


@pytest.mark.parametrize("body", [WRITE, "spark.range(3).write.mode('overwrite').parquet('o')"])
def test_on_an_older_spark_the_cell_runs_and_no_gate_passes_it(old, body):
    for _ in range(2):
        assert TOO_OLD in old.task(body).card
    assert old.value("spark.read.parquet('o').count()") == 3
    gated = old.run("%ubunye gate -t t")
    assert gated.status == "error"
    assert TOO_OLD in gated.displays[0]["text/plain"]
    assert "src 4 → out 1 row" in old.task("out = src.head(1)", "plain").card


def test_on_an_older_spark_work_that_was_asked_for_is_refused_and_not_skipped(old):
    assert TOO_OLD in old.run("%%ubunye_task t --out out=o\nout = people").evalue
    assert TOO_OLD in old.run("%%ubunye_task t\nout = people; expect('out', not_null='qty')").evalue
    assert TOO_OLD in old.run("fingerprint(people)").evalue


@pytest.mark.skipif(not IS_SPARK_4, reason="Delta has a Connect client only from version 4")
@pytest.mark.parametrize("nb", ["connect"], indirect=True)
def test_a_change_through_deltas_connect_client_is_seen(nb):
    nb.ok("from delta.connect.tables import DeltaTable; table = DeltaTable(spark, path='t')")
    # This server lacks Delta's plugin, so the call fails, and its table cannot be named.
    nb.task("try: table.delete()\nexcept Exception: pass")
    assert nb.receipt["unseen_writes"] == ["DeltaTable.delete"]
    assert "failed_hooks" not in nb.receipt
