"""A pandas column after the conversions that ubunye-engine makes before it hashes a frame."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from ubunye_core.adapters.pandas.columns import pandas_column
from ubunye_core.adapters.pandas.object_columns import distinct_objects
from ubunye_core.engine.rows_v1 import naming_column
from ubunye_core.hashing.result import UnhashableError

# Objects of these types are converted a chunk at a time. Other types are inferred from all rows.
_KNOWN = {"string": pa.large_string(), "date": pa.date32()}


def engine_column(
    name: str, values: "pd.Series[Any] | pd.Index[Any]"
) -> Callable[[slice], pa.Array]:
    """Return a function from rows to their Arrow values. Both raise UnhashableError."""
    is_objects = values.dtype == object or getattr(values.dtype, "storage", None) == "python"
    kind = pandas_column(name, values).type if is_objects else ""
    with naming_column(name):
        # Arrow would coerce some mixtures, such as text and bytes, to one type.
        if "mixed" in kind:
            raise UnhashableError("holds values of several types")
        whole = np.asarray(values) if kind in _KNOWN else pa.array(values, from_pandas=True)

    def part(rows: slice) -> pa.Array:
        with naming_column(name):
            if kind not in _KNOWN:
                return _cast(whole[rows])
            distinct, codes = distinct_objects(whole[rows])
            converted = pa.array(distinct, _KNOWN[kind], from_pandas=True)
            return converted if isinstance(codes, slice) else converted.take(codes)

    return part


def _cast(array: pa.Array) -> pa.Array:
    if types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if types.is_timestamp(array.type) and not array.type.tz:
        return array.cast(pa.timestamp(array.type.unit, "UTC"))
    if types.is_float16(array.type):
        return array.cast(pa.float32())
    return array.cast(pa.string()) if types.is_null(array.type) else array
