"""Polars frames and Series, by way of Arrow."""

import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa

from ubunye_core.adapters.arrow.frame import ArrowFrame
from ubunye_core.adapters.eager.frame import Layout, Mask
from ubunye_core.adapters.profiling import Positions
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.model.errors import needs
from ubunye_core.plugins.values import NotKeptError

_TEXT = ("String", "Categorical", "Enum")


class PolarsFrame(ArrowFrame):
    @cached_property
    def _frame(self) -> Any:
        native = self.native
        return native.to_frame(native.name or "value") if hasattr(native, "to_frame") else native

    @cached_property
    def arrow(self) -> pa.Table:
        for name, kind in self._frame.schema.items():
            # Polars would export the objects' addresses, and Arrow has no 128-bit integers.
            if kind.is_object() or "Int128" in str(kind):
                problem = f"column {name} holds values of type {kind}"
                raise UnhashableError(f"{problem}; cast it, or drop it")
        return self._frame.to_arrow()

    def take(self, positions: list[int]) -> Any:
        return self.native[positions]

    def sampled(self, positions: Positions) -> list[tuple[str, Any]]:
        rows = self._frame[positions].to_arrow()
        return list(zip(rows.column_names, rows.columns, strict=True))

    def split(self, rejected: Mask, column: str, reasons: list[str]) -> tuple[Any, Any]:
        polars = sys.modules["polars"]
        why = polars.Series(column, reasons, polars.String)
        return self.native.filter(~rejected), self._frame.filter(rejected).with_columns(why)

    def find_texts(self, texts: set[str]) -> Iterator[tuple[str | None, set[str]]]:
        names = [name for name, kind in self._frame.schema.items() if str(kind).startswith(_TEXT)]
        if names:  # an empty list would select every column, and Arrow may not hold them all
            yield from ArrowFrame(self._frame[names].to_arrow()).find_texts(texts)

    def to_arrow(self) -> tuple[Layout, list[pa.Table]]:
        # A Series with no name must come back with none.
        frame = self.native.to_frame() if hasattr(self.native, "to_frame") else self.native
        layout, tables = ArrowFrame(frame.to_arrow()).to_arrow()
        layout = {"library": "polars", "class": type(self.native).__name__}
        back = self.from_arrow(layout, [tables[0].slice(0, 0)])
        if getattr(back, "schema", None) != getattr(self.native, "schema", None):
            raise NotKeptError("its Polars types would not come back from Arrow")
        return layout, tables

    @staticmethod
    def from_arrow(layout: Layout, tables: list[pa.Table]) -> Any:
        frame = needs("polars", "A version of a Polars frame").from_arrow(tables[0])
        return frame.to_series() if layout["class"] == "Series" else frame
