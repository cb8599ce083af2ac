"""Arrow tables, and Polars frames through Arrow."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ubunye_core.hashing.arrow_cells import pending_cells
from ubunye_core.hashing.arrow_types import type_name
from ubunye_core.hashing.columns import Column, Table, TypedColumn
from ubunye_core.hashing.result import UnhashableError


class ArrowFrame:
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        self._table = pa.table(table) if isinstance(table, pa.RecordBatch) else table

    def table(self) -> Table:
        columns = map(_column, self._table.column_names, self._table.columns)
        return Table(self._table.num_rows, list(columns))

    def engine_rows(self) -> Callable[[slice], pa.Table]:
        return lambda rows: self._table[rows]

    def flat(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        table = self._table if names is None else self._table.select(names)
        plain = [
            f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f
            for f in table.schema
        ]
        frame: pd.DataFrame = table.cast(pa.schema(plain)).to_pandas(
            types_mapper=pd.ArrowDtype, ignore_metadata=True
        )
        return frame

    def split(
        self, rejected: NDArray[np.bool_], column: str, reasons: list[str]
    ) -> tuple[Any, Any]:
        rejects = self._table.filter(rejected).append_column(column, pa.array(reasons, pa.string()))
        return self._table.filter(~rejected), rejects


class PolarsFrame(ArrowFrame):
    def __init__(self, frame: Any) -> None:
        self._native = frame
        self._frame = frame.to_frame(frame.name or "value") if hasattr(frame, "to_frame") else frame
        for name, kind in self._frame.schema.items():
            # Polars would export the objects' addresses, and Arrow has no 128-bit integers.
            if kind.is_object() or "Int128" in str(kind):
                raise UnhashableError(
                    f"column {name} holds values of type {kind}; cast it, or drop it"
                )
        super().__init__(self._frame.to_arrow())

    def split(
        self, rejected: NDArray[np.bool_], column: str, reasons: list[str]
    ) -> tuple[Any, Any]:
        polars = sys.modules["polars"]
        why = polars.Series(column, reasons, polars.String)
        return self._native.filter(~rejected), self._frame.filter(rejected).with_columns(why)


def _column(name: str, values: pa.ChunkedArray) -> Column:
    kind = values.type
    return TypedColumn(name, type_name(kind), lambda rows: pending_cells(values[rows]), str(kind))
