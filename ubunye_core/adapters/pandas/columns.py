"""One pandas column or index level, of any dtype, as rows-x1 reads it."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ubunye_core.adapters.pandas.object_columns import NOT_CONVERTED, object_column
from ubunye_core.hashing.arrow_cells import arrow_cells, pending_cells, time_cells
from ubunye_core.hashing.arrow_types import type_name
from ubunye_core.hashing.loops import Cells, float_cells, with_nulls, word_cells
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.hashing.rows_x1 import Column, TypedColumn, cells_of, chunks, sequence_digest
from ubunye_core.hashing.tags import NULL_CELL, Tag
from ubunye_core.hashing.xxh64 import Hashes, Positions, chain

# NumPy's types that are read as they are, without Arrow, and their names.
_FLOATS = {np.dtype(name): name for name in ("float32", "float64")}
_WHOLE = {dtype: dtype.name for dtype in map(np.dtype, ("i1", "i2", "i4", "i8", "u1", "u2", "u4"))}
_UNITS = {np.dtype(f"M8[{unit}]"): unit for unit in ("s", "ms", "us", "ns")}
_NOT_A_TIME = -(2**63)


def pandas_column(name: str, data: "pd.Series[Any] | pd.Index[Any]") -> Column:
    dtype = data.dtype
    values: Any = data.to_numpy() if isinstance(dtype, np.dtype) else data.array
    if isinstance(dtype, np.dtype) and (plain := plain_column(name, values)):
        return plain

    def typed(kind: str, cells: Callable[[slice], Cells]) -> Column:
        return TypedColumn(name, kind, cells, str(dtype))

    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(name, values)
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return typed("string", lambda rows: _label_cells(values[rows]))
    if isinstance(dtype, pd.SparseDtype):
        return _sparse(name, values)
    if isinstance(dtype, pd.StringDtype) and dtype.storage == "python":
        return typed("string", object_column(name, np.asarray(values)).pending)
    if isinstance(dtype, np.dtype) and dtype.kind in "OSU":
        return object_column(name, values.astype(object, copy=False))
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        array = values.__arrow_array__()
        return typed(type_name(array.type), lambda rows: pending_cells(array[rows]))
    if dtype.name == "geometry":
        return typed("geometry", lambda rows: _geometry_cells(values[rows]))
    try:
        kind = _arrow(values[:0]).type
    except NOT_CONVERTED:
        return TypedColumn(name, str(dtype), _raising(f"holds values of type {dtype}"))
    return typed(type_name(kind), lambda rows: pending_cells(_arrow(values[rows])))


def plain_column(name: str, values: NDArray[Any]) -> Column | None:
    """Return the column of a NumPy array, if that holds ordinary numbers or times."""
    if kind := _FLOATS.get(values.dtype):
        return TypedColumn(name, kind, lambda rows: float_cells(values[rows], NULL_CELL), kind)
    if kind := _WHOLE.get(values.dtype):
        return TypedColumn(name, kind, lambda rows: word_cells(Tag.WHOLE, values[rows]), kind)
    if unit := _UNITS.get(values.dtype):
        cells = partial(_time_cells, values.view(np.int64), unit)
        return TypedColumn(name, "timestamp_ntz", cells, str(values.dtype))
    return None


def _time_cells(ticks: Positions, unit: str, rows: slice) -> Cells:
    ticks = ticks[rows]
    if ticks.min(initial=0) != _NOT_A_TIME:
        return time_cells(Tag.TIMESTAMP, ticks, unit)
    missing = ticks == _NOT_A_TIME
    return with_nulls(time_cells(Tag.TIMESTAMP, np.where(missing, 0, ticks), unit), missing)


def _arrow(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if isinstance(values, np.ndarray) and values.dtype == np.float16:
        values = values.astype(np.float32)
    return pa.array(values, from_pandas=True)


def _raising(reason: str) -> Callable[[slice], NoReturn]:
    def refuse(rows: slice) -> NoReturn:
        raise UnhashableError(reason)

    return refuse


def _by_code(cells: Hashes) -> Hashes:
    """Return a look-up table for pandas codes, in which -1 is a missing value."""
    return np.append(cells, np.uint64(NULL_CELL))


def _label_cells(values: Any) -> Hashes:
    codes, labels = values.factorize()
    cells = arrow_cells(pa.array([str(label) for label in labels], pa.string()))
    return _by_code(cells)[np.asarray(codes, np.intp)]


def _geometry_cells(values: Any) -> Hashes:
    """Hash each shape with its reference system, without which its coordinates mean nothing."""
    written = sys.modules["shapely"].to_wkb(np.asarray(values), byte_order=1)
    system = chain(Tag.OBJECT, (values.crs.srs if values.crs else "").encode())
    cells = arrow_cells(pa.array(written, pa.large_binary()))
    return np.where(cells == NULL_CELL, cells, cells ^ np.uint64(system))


def _sparse(name: str, values: Any) -> Column:
    """Return a column that hashes as its dense form does, made dense one chunk at a time."""
    at = values.sp_index.to_int_index().indices
    # The first absent cell stands for them all, and comes after those that are stored.
    gaps = np.flatnonzero(np.append(at, np.intp(-1)) != np.arange(len(at) + 1))[:1]
    taken = np.append(at, gaps[gaps < len(values)]).astype(np.intp)
    compact = values.take(taken).to_dense() if len(taken) else values.to_dense()
    distinct = pandas_column(name, pd.Series(compact, copy=False))

    def cells(rows: slice) -> Hashes:
        first, last = map(int, np.searchsorted(at, [rows.start, rows.stop]))
        found = np.empty(rows.stop - rows.start, np.uint64)
        if len(taken) > len(at):
            found[:] = absent()
        if last > first:
            found[at[first:last] - rows.start] = cells_of(distinct, slice(first, last))
        return found

    @cache
    def absent() -> np.uint64:
        return np.uint64(cells_of(distinct, slice(len(at), len(taken)))[0])

    return TypedColumn(name, distinct.type, cells, distinct.storage)


def _categories(name: str, values: "pd.Categorical[Any]") -> Column:
    count = len(values.categories)
    categories = pandas_column(name, values.categories.to_flat_index())

    @cache
    def lookup() -> Hashes:
        parts = (cells_of(categories, rows) for rows in chunks(count))
        return _by_code(np.concatenate([*parts, np.empty(0, "u8")]))

    try:
        digest = sequence_digest(categories, count)
    except UnhashableError as error:
        return TypedColumn(name, categories.type, _raising(str(error)))
    storage = ["category", values.ordered, categories.storage, digest]
    return TypedColumn(name, categories.type, lambda rows: lookup()[values.codes[rows]], storage)
