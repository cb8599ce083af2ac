"""Arrow tables, and Polars frames through Arrow."""

from typing import Any

import pyarrow as pa

from ubunye_core.hashing.arrow_cells import arrow_cells
from ubunye_core.hashing.arrow_types import type_name
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.hashing.rows_x1 import Column, Table


class ArrowFrame:
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        self._table = pa.table(table) if isinstance(table, pa.RecordBatch) else table

    def table(self) -> Table:
        columns = map(_column, self._table.column_names, self._table.columns)
        return Table(self._table.num_rows, list(columns))

    def engine_table(self) -> pa.Table:
        return self._table


def from_polars(frame: Any) -> ArrowFrame:
    if hasattr(frame, "to_frame"):
        frame = frame.to_frame(frame.name or "value")
    for name, kind in frame.schema.items():
        # Polars would export the objects' addresses, and Arrow has no 128-bit integers.
        if kind.is_object() or "Int128" in str(kind):
            raise UnhashableError(f"column {name} holds values of type {kind}; cast it, or drop it")
    return ArrowFrame(frame.to_arrow())


def _column(name: str, values: pa.ChunkedArray) -> Column:
    kind = values.type
    return Column(name, type_name(kind), lambda rows: arrow_cells(values[rows]), str(kind))
