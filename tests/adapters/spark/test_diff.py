import pandas as pd
import pytest
from support import distributions
from support.diffs import CASES, in_order
from support.spark import frame_of

from ubunye_core import diff


@pytest.mark.parametrize("name", CASES)
def test_each_case_gives_what_it_gives_locally(sessions, name):
    old, new, arguments, *expected = CASES[name]
    spark = sessions[
        "connect" if name in ("dotted names", "a tolerance with no key") else "classic"
    ]
    found, local = (
        diff(frame_of(spark, old), frame_of(spark, new), **arguments),
        diff(old, new, **arguments),
    )
    assert [in_order(f.collect()) for f in (found.added, found.removed, found.changed)] == list(
        map(in_order, expected)
    )
    # Only a local diff looks for the columns in which unpaired rows differ.
    assert repr(found) == repr(local).replace(", with other values in eur", "")
    assert found.changed.columns == list(local.changed)


def test_with_no_key_the_rows_are_never_moved_to_one_partition(sessions):
    spark = sessions["classic"]
    executions = spark._jsparkSession.sharedState().statusStore().executionsList
    last = max([-1, *(executions().apply(n).executionId() for n in range(executions().size()))])
    assert diff(spark.range(9), spark.range(3, 12)).counts == (3, 3, 0)
    runs = [executions().apply(n) for n in range(executions().size())]
    plans = [run.physicalPlanDescription() for run in runs if run.executionId() > last]
    assert {"SinglePartition" in plan for plan in plans if "Window" in plan} == {False}


def test_a_pandas_frame_goes_to_spark(spark):
    found = diff(
        pd.DataFrame({"id": [0, 1], "x": [0.5, None]}),
        spark.range(2).selectExpr("id", "0.5D as x"),
        key="id",
    )
    assert in_order(found.changed.collect()) == [(1, None, 0.5)]


@pytest.mark.parametrize("name", distributions.CASES)
def test_each_distribution_is_what_it_is_locally(spark, name):
    distributions.check(name, lambda table: frame_of(spark, table))
