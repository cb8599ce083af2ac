"""Sorting and filtering a table that is held in this process."""

from typing import Any

import numpy as np
import pandas as pd

from ubunye_core.adapters.eager.frame import Frame, Mask
from ubunye_core.compare.browsing import Arranged, Arrangement, Condition


def arranged(frame: Frame, how: Arrangement) -> Arranged:
    flat = frame.flat()
    names, rows = list(flat.columns), np.arange(len(flat))
    if isinstance(how.where, Condition):
        rows = rows[_passing(flat.iloc[:, names.index(how.where.column)], how.where)]
    elif how.where:
        columns = (_as_text(values) for _, values in flat.items())
        found = [_mask(texts.str.contains(how.where, regex=False)) for texts in columns]
        rows = rows[np.any([np.zeros(len(rows), bool), *found], axis=0)]
    if how.sort_by is not None:
        values = flat.iloc[rows, names.index(how.sort_by)]
        rows = values.sort_values(ascending=not how.is_descending, kind="stable").index.to_numpy()
    labels = frame.labels()
    return Arranged(
        flat.take(rows).reset_index(drop=True), len(rows), rows if labels is None else labels[rows]
    )


def _passing(values: "pd.Series[Any]", condition: Condition) -> Mask:
    is_null = values.isna()
    if not condition.is_numeric:
        values = _as_text(values).str.slice(0, condition.length)
    elif values.dtype.kind not in "iu":
        values = pd.Series(values.astype("Float64").to_numpy("float64", na_value=np.nan))
        is_null = values.isna()
    return _mask(condition.test(values, is_null))


def _as_text(values: "pd.Series[Any]") -> "pd.Series[Any]":
    if values.dtype.kind in "OS" and not isinstance(values.dtype, pd.StringDtype):
        # Lists and bytes have no cast to text.
        values = values.astype(object).map(str, na_action="ignore")
    return values.astype("string").str.lower()


def _mask(passed: "pd.Series[Any]") -> Mask:
    return passed.to_numpy(bool, na_value=False)
