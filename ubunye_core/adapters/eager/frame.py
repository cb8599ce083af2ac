"""The base class that wraps an in-memory frame. Each library has a subclass."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ubunye_core.adapters.eager.storing import pack_tables
from ubunye_core.adapters.profiling import MOST_COLUMNS, Positions, sample_positions, table_profile
from ubunye_core.hashing.coarse import rounded_array
from ubunye_core.hashing.loops import computed, float_cells
from ubunye_core.hashing.result import Fingerprint
from ubunye_core.hashing.rows_x1 import Column, Table, TypedColumn, cells_of, rows_x1
from ubunye_core.hashing.tags import NULL_CELL
from ubunye_core.hashing.xxh64 import Hashes
from ubunye_core.model.profiles import Profile
from ubunye_core.plugins.values import NotKeptError, Packed
from ubunye_core.store.snapshots.writing import check_size

Layout = dict[str, Any]
Mask = NDArray[np.bool_]

_SAMPLE_ROWS, _SAMPLE_CELLS = 2000, 200_000


class Frame(ABC):
    def __init__(self, native: Any) -> None:
        self.native = native
        self.height, self.width = (*native.shape, 1)[:2]

    @abstractmethod
    def table(self) -> Table:
        """Return the columns as rows-x1 reads them. Raises UnhashableError."""

    @abstractmethod
    def engine_rows(self) -> Callable[[slice], pa.Table]:
        """Return a function that slices the table as ubunye-engine would hash it."""

    @abstractmethod
    def flat(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Return these columns, or all, under rows-x1's names. An index of data is a column."""

    @abstractmethod
    def sampled(self, positions: Positions) -> list[tuple[str, Any]]:
        """Return each column's name, and its values at these ascending positions."""

    @abstractmethod
    def split(self, rejected: Mask, column: str, reasons: list[str]) -> tuple[Any, Any]:
        """Return the other rows, and the rejected rows with `reasons` as one more column."""

    @abstractmethod
    def find_texts(self, texts: set[str]) -> Iterable[tuple[str | None, set[str]]]: ...

    @abstractmethod
    def to_arrow(self) -> tuple[Layout, list[pa.Table]]:
        """Return the tables to store, and the layout that reads them. Raises NotKeptError."""

    @staticmethod
    @abstractmethod
    def from_arrow(layout: Layout, tables: list[pa.Table]) -> Any: ...

    def series(self, at: int) -> "pd.Series[Any]":
        """Return one column of `flat`."""
        return self._flat.iloc[:, at]

    @cached_property
    def _flat(self) -> pd.DataFrame:
        return self.flat()

    def labels(self) -> NDArray[Any] | None:
        """Return row labels that are neither data nor 0, 1, 2, ..., if it has them."""
        return None

    def rows(self, rows: slice) -> Any:
        return self.native[rows]

    def take(self, positions: list[int]) -> Any:
        return self.native.take(positions)

    def pivoted(self, names: set[str]) -> set[str]:
        return set()

    def dense_width(self) -> int:
        return int(self.width)

    def sample(self) -> Any:
        limit = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(self.width, 1)), 1)
        step = math.ceil(self.height / limit)
        return self.take([*range(0, self.height, step)]) if self.height else None

    def profile(self) -> Profile | None:
        if self.width > MOST_COLUMNS:
            return None
        return table_profile(self.height, self.sampled(sample_positions(self.height, self.width)))

    def coarse(self, offset: float | None, without: Collection[str]) -> Fingerprint:
        table, columns = self.table(), []
        for at, column in enumerate(table.columns):
            if offset is not None and column.type == "float64":
                floats = self.series(at).to_numpy("float64", na_value=np.nan)
                cells = partial(_rounded_cells, column, floats, offset)
                column = TypedColumn(column.name, column.type, cells)
            columns += [] if column.name in without else [column]
        return rows_x1(replace(table, columns=columns))

    def pack(self) -> Packed:
        # Refuse a huge frame before converting it: each cell takes at least a byte.
        check_size(self.height * self.dense_width())
        try:
            layout, tables = self.to_arrow()
        except NotKeptError as error:
            raise NotKeptError(f"{error}, which would not read back as it is") from None
        return pack_tables(layout, tables)


def _rounded_cells(column: Column, floats: NDArray[Any], offset: float, rows: slice) -> Hashes:
    cells = computed(float_cells(rounded_array(floats[rows], offset), NULL_CELL))
    # Only the column itself can tell null from NaN.
    is_missing = np.isnan(floats[rows])
    return np.where(is_missing, cells_of(column, rows), cells) if is_missing.any() else cells
