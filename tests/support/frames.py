"""Generated tables, and pandas frames that each show one rule of rows-x1."""

import datetime as dt
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import strategies as st

_TEXT = st.text(max_size=12) | st.text("ab\x00é", min_size=25, max_size=150)
_INT64 = st.integers(-(2**63), 2**63 - 1)
_DAYS = dt.timedelta(days=10**6)


def _decimals(digits, scale):
    return st.integers(1 - 10**digits, 10**digits - 1).map(lambda n: Decimal(f"{n}E{-scale}"))


def _nullable(values):
    return st.none() | values


VALUES = {
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.int64(): _INT64,
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.float64(): st.floats() | _INT64.map(float),
    pa.decimal128(10, 2): _decimals(10, 2),
    pa.decimal128(38, 10): _decimals(38, 10) | _INT64.map(Decimal),
    pa.decimal256(50, 0): _decimals(50, 0),
    pa.string(): _TEXT,
    pa.binary(): st.binary(max_size=70),
    pa.date32(): st.dates(),
    pa.timestamp("us"): st.datetimes(),
    pa.timestamp("us", "UTC"): st.datetimes(timezones=st.just(dt.timezone.utc)),
    pa.duration("us"): st.timedeltas(-_DAYS, _DAYS),
    pa.time64("us"): st.times(),
    pa.list_(pa.int64()): st.lists(_nullable(_INT64), max_size=4),
    pa.list_(pa.list_(pa.string())): st.lists(_nullable(st.lists(_TEXT, max_size=2)), max_size=2),
    pa.struct({"b": pa.float64(), "a": pa.string()}): st.fixed_dictionaries(
        {"b": _nullable(st.floats()), "a": _nullable(_TEXT)}
    ),
    pa.map_(pa.int64(), pa.string()): st.dictionaries(
        _INT64, _nullable(_TEXT), min_size=1, max_size=3
    ),
}


@st.composite
def tables(draw, min_rows=0):
    rows = draw(st.integers(min_rows, 8))
    names = draw(st.lists(st.text(max_size=4), min_size=1, max_size=4, unique=True))
    kinds = [draw(st.sampled_from(list(VALUES))) for _ in names]
    values = [draw(st.lists(_nullable(VALUES[k]), min_size=rows, max_size=rows)) for k in kinds]
    return pa.table(list(map(pa.array, values, kinds)), names)


def column(values, dtype=None):
    return pd.DataFrame({"v": pd.Series(values, dtype=dtype)})


def pandas_rules():
    """For each rule: a frame, and the table of plain values that the rule says it stands for."""
    sales = pd.DataFrame({"shop": ["N", "S", "N"], "day": [1, 1, 2], "kg": [4, 9, 2]})
    days = [dt.datetime(2026, 11, 1), dt.datetime(2026, 11, 2)]
    nan = float("nan")
    return {
        "numpy_nan_is_null": (column([1.5, nan]), {"v": [1.5, None]}),
        "nan_among_text_is_null": (
            column(["a", nan, pd.NA, None], object),
            {"v": ["a", *[None] * 3]},
        ),
        "nan_among_booleans_is_null": (column([True, nan], object), {"v": [True, None]}),
        "nan_among_object_numbers_is_nan": (
            column([1.5, nan, None], object),
            {"v": [1.5, nan, None]},
        ),
        "only_nulls": (column([None, nan, pd.NaT], object), {"v": [None] * 3}),
        "nat_is_null": (column(pd.to_datetime([days[0], None])), {"v": [days[0], None]}),
        "nullable_integers": (column([1, None], "Int32"), {"v": pa.array([1, None], pa.int32())}),
        "text": (column(["a", None]), {"v": ["a", None]}),
        "python_strings": (column(["a", None], "string[python]"), {"v": ["a", None]}),
        "categories": (column(["b", None, "a"], "category"), {"v": ["b", None, "a"]}),
        "sparse": (column([0.5, nan], "Sparse[float]"), {"v": [0.5, None]}),
        "intervals": (column(pd.cut([1, 7, 30], [0, 5, 10])), {"v": ["(0, 5]", "(5, 10]", None]}),
        "periods": (column(["2026-11", None], "period[M]"), {"v": ["2026-11", None]}),
        "uuids": (column([UUID(int=1)]), {"v": ["00000000-0000-0000-0000-000000000001"]}),
        "decimals": (
            column([Decimal("1.5"), Decimal("10.25")]),
            {"v": [Decimal("1.50"), Decimal("10.25")]},
        ),
        "dates": (column([days[0].date(), None]), {"v": [days[0].date(), None]}),
        "durations": (column(pd.to_timedelta(["1s"])), {"v": [dt.timedelta(seconds=1)]}),
        "zone_is_storage": (
            column(pd.to_datetime(["2026-11-01 02:00"]).tz_localize("Africa/Johannesburg")),
            {"v": [days[0].replace(tzinfo=dt.timezone.utc)]},
        ),
        "lists_tuples_arrays": (column([[1], (2, 3), np.array([4])]), {"v": [[1], [2, 3], [4]]}),
        "vectors": (
            column(list(np.eye(2, dtype="float32"))),
            {"v": pa.array([[1, 0], [0, 1]], pa.list_(pa.float32()))},
        ),
        "dict_is_struct": (
            column([{"b": 1, "a": None}, {"b": 2, "a": "x"}]),
            {"v": pa.array([(1, None), (2, "x")], pa.struct({"b": pa.int64(), "a": pa.string()}))},
        ),
        "unnamed_integer_index_is_left_out": (sales[["kg"]].iloc[[2, 0]], {"kg": [2, 4]}),
        "named_index": (sales.groupby("day")[["kg"]].sum(), {"day": [1, 2], "kg": [13, 2]}),
        "unnamed_label_index": (pd.DataFrame({"kg": [4]}, ["N"]), {"index": ["N"], "kg": [4]}),
        "date_index": (pd.DataFrame({"kg": [4, 9]}, days), {"index": days, "kg": [4, 9]}),
        "several_levels": (
            pd.DataFrame({"kg": [4]}, pd.MultiIndex.from_tuples([("N", 1)], names=["shop", None])),
            {"shop": ["N"], "level_1": [1], "kg": [4]},
        ),
        "unnamed_series": (pd.Series([4, 9]), {"value": [4, 9]}),
        "named_series": (sales["kg"], {"kg": [4, 9, 2]}),
        "integer_labels": (pd.DataFrame([[4, 9]]), {"0": [4], "1": [9]}),
        "header_levels": (
            sales.groupby("shop").agg({"kg": ["min", "max"]}),
            {"shop": ["N", "S"], '["kg","min"]': [2, 9], '["kg","max"]': [4, 9]},
        ),
        "repeated_labels": (
            pd.DataFrame([[4, 9]], columns=["a", "a"]),
            pa.table([[4], [9]], ["a", "a"]),
        ),
        "mixed": (column([1, "1", True, 1.5, None, b"1"]), None),
    }
