"""Arrow tables and record batches."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ubunye_core.adapters.eager.frame import Frame, Layout, Mask
from ubunye_core.adapters.profiling import Positions, taken_from
from ubunye_core.hashing.arrow_cells import pending_cells
from ubunye_core.hashing.arrow_types import type_name
from ubunye_core.hashing.rows_x1 import Column, Table, TypedColumn

_WORKABLE = {
    "string_view": pa.large_string(),
    "binary_view": pa.large_binary(),
    "halffloat": pa.float32(),
}


class ArrowFrame(Frame):
    @cached_property
    def arrow(self) -> pa.Table:
        return pa.table(self.native) if isinstance(self.native, pa.RecordBatch) else self.native

    def table(self) -> Table:
        return Table(self.height, list(map(_column, self.arrow.column_names, self.arrow.columns)))

    def engine_rows(self) -> Callable[[slice], pa.Table]:
        return lambda rows: self.arrow[rows]

    def flat(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        table = self.arrow if names is None else self.arrow.select(names)
        columns = list(map(_workable, table.columns))
        table = pa.table(columns, table.column_names) if columns else table
        frame: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        return frame

    def sampled(self, positions: Positions) -> list[tuple[str, Any]]:
        rows = pa.Table.from_batches(
            taken_from(self.arrow.to_batches(), positions), self.arrow.schema
        )
        return list(zip(rows.column_names, rows.columns, strict=True))

    def split(self, rejected: Mask, column: str, reasons: list[str]) -> tuple[Any, Any]:
        rejects = self.arrow.filter(rejected).append_column(column, pa.array(reasons, pa.string()))
        return self.arrow.filter(~rejected), rejects

    def find_texts(self, texts: set[str]) -> Iterator[tuple[str | None, set[str]]]:
        for name, column in zip(self.arrow.column_names, self.arrow.columns, strict=True):
            if "string" in str(kind := _decoded(column.type)) and not pa.types.is_nested(kind):
                distinct = pc.unique(column.cast(pa.large_string()))
                yield name, texts.intersection(distinct.to_pylist())

    def to_arrow(self) -> tuple[Layout, list[pa.Table]]:
        layout = {"library": "pyarrow", "class": type(self.native).__name__}
        return layout, [self.arrow]

    @staticmethod
    def from_arrow(layout: Layout, tables: list[pa.Table]) -> Any:
        (table,) = tables
        if layout["class"] != "RecordBatch":
            return table
        return pa.record_batch([column.combine_chunks() for column in table.columns], table.schema)


def _workable(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the values in a type that Arrow can take rows from, and sort."""
    kind = _decoded(values.type)
    kind = _WORKABLE.get(str(kind), kind)
    # Arrow cannot cast a sliced list of nulls, even to its own type.
    return values if kind == values.type else values.cast(kind)


def _decoded(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _column(name: str, values: pa.ChunkedArray) -> Column:
    kind = values.type
    return TypedColumn(name, type_name(kind), lambda rows: pending_cells(values[rows]), str(kind))
