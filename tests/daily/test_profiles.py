import datetime as dt
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.daily import broken, orders, run_on

from ubunye_core.store import Store


def profile_of(value, **options):
    return Store().profiles.of_run(run_on(0, value, **options).run_id).get("orders")


def test_a_profile_has_rows_nulls_range_quantiles_and_categories():
    table = pd.DataFrame({"n": [*range(-1, 10), None], "t": ["a"] * 6 + ["b"] * 5 + ["Thandi"]})
    profile = profile_of(table)
    numbers, texts = profile.columns["n"], profile.columns["t"]
    assert (profile.rows, numbers.nulls, numbers.zeros, numbers.negatives) == (12, 1, 1, 1)
    assert numbers.quantiles == list(range(-1, 10))
    assert (texts.categories, texts.distinct) == ({"a": 6, "b": 5}, 3)  # a rare text is not kept


@pytest.mark.parametrize("copies", [1, 9])
@pytest.mark.parametrize(
    "convert",
    [
        lambda t: pa.Table.from_batches(pa.table(t).to_batches(max_chunksize=700)),
        pl.from_pandas,
        lambda t: pl.from_pandas(t).lazy(),
        lambda t: duckdb.from_arrow(pa.table(t)),
        lambda t: t.astype({"country": "category", "label": object}),
        lambda t: t.convert_dtypes(),
        lambda t: t.set_index("id"),
    ],
)
def test_every_engine_gives_the_same_profile(convert, copies):
    table = pd.concat([broken(orders(0))] * copies, ignore_index=True)
    expected = profile_of(table)
    assert expected.sampled == min(len(table), 5000)
    assert profile_of(convert(table)).columns == expected.columns


def test_a_sample_is_not_misled_by_order_or_by_a_cycle():
    rows = np.arange(100_000)
    columns = profile_of(pd.DataFrame({"sorted": rows, "cycle": rows % 2})).columns
    assert columns["sorted"].quantiles[5] == pytest.approx(50_000, rel=0.01)
    assert columns["cycle"].zeros == pytest.approx(2500, rel=0.1)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([Decimal("1.5"), None], "number"),
        ([1e308, np.inf], "number"),
        (pd.to_timedelta([1, None], "s"), "number"),
        ([dt.date(2026, 1, 1), None], "time"),
        (pd.to_datetime(["2026-01-01", None], utc=True), "time"),
        ([True, None], "text"),
        ([[1], None], "other"),
        ([b"x", None], "other"),
        ([2**70, None], "other"),
        (pd.arrays.SparseArray([1.0, np.nan]), "other"),
    ],
)
def test_any_column_has_its_nulls_counted(values, kind, recwarn):
    column = profile_of(pd.DataFrame({"c": values})).columns["c"]
    assert (column.kind, column.nulls) == (kind, 1)
    assert not recwarn


def test_only_a_number_among_plain_values_has_a_profile():
    numbers = [3, np.float32(0.5), Decimal("2.5")]
    assert [profile_of(value).number for value in numbers] == [3, 0.5, 2.5]
    assert [profile_of(value) for value in (True, "7", [7])] == [None] * 3


def test_no_keep_and_a_very_wide_table_leave_only_the_row_count():
    wide = pd.DataFrame(np.ones((4, 201))).add_prefix("c")
    for profile in (profile_of(orders(0).head(4), keep=False), profile_of(wide)):
        assert (profile.rows, profile.columns) == (4, None)
    assert profile_of(3.5, keep=False) is None


def test_a_cached_run_has_the_profile_of_the_run_that_it_stands_for(kernel):
    for _ in range(2):
        kernel.task("out = src.head(3)", "t --cache")
    assert kernel.receipt["cached"]
    profiles = Store(kernel.folder).profiles.of_run(kernel.receipt["run_id"])
    assert profiles["out"].columns["qty"].quantiles[-1] == 6
