"""What tests/fixtures/stores/format_1_columns holds. Columns of 16 bytes or more were shared."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def stored_versions():
    sales = pd.DataFrame(
        {
            "shop": pd.Categorical(["b", "a", "b"], ["c", "b", "a"], ordered=True),
            "at": pd.date_range("2026-10-25", periods=3, freq="h", tz="Europe/Berlin", unit="us"),
            "qty": pd.array([1, None, 2**55 + 1], "Int64"),
            "eur": [-0.0, np.nan, 2.5],
            "note": pd.array(["first order", None, "é"], "string[pyarrow]"),
            "day": [dt.date(2026, 1, 1), None, dt.date(1, 1, 1)],
        },
        index=[7, 3, 5],
    )
    sales.columns = sales.columns.astype(object)
    wide = pd.DataFrame(np.arange(600).reshape(2, 300)).astype({70: "float32"})
    schema = pa.schema(
        [("flag", pa.bool_()), pa.field("n", pa.int64(), False, {"unit": "kg"})], {"by": "us"}
    )
    return {
        "sales": [sales, sales.assign(eur=sales.eur * 2), sales.iloc[:, ::-1]],
        "wide": [wide],
        "arrow": [pa.table([[True, None, False], [1, 2, 3]], schema=schema)],
        "polars": [pl.DataFrame({"n": [1, 2, 3], "parts": [["a"], [], None]})],
    }
