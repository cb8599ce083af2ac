"""One pandas column or index level, of any dtype, as rows-x1 reads it."""

from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from ubunye_core.adapters.pandas.object_columns import NOT_CONVERTED, object_column
from ubunye_core.hashing.arrow_cells import arrow_cells, pending_cells
from ubunye_core.hashing.arrow_types import type_name
from ubunye_core.hashing.columns import Column, TypedColumn, cells_of
from ubunye_core.hashing.loops import float_cells, word_cells
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.hashing.rows_x1 import chunks, sequence_digest
from ubunye_core.hashing.tags import NULL_CELL, Tag
from ubunye_core.hashing.xxh64 import Hashes


def pandas_column(name: str, labelled: "pd.Series[Any] | pd.Index[Any]") -> Column:
    dtype = labelled.dtype
    values: Any = labelled.to_numpy() if isinstance(dtype, np.dtype) else labelled.array
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(name, values)
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return TypedColumn(name, "string", lambda rows: _label_cells(values[rows]), str(dtype))
    if isinstance(dtype, pd.SparseDtype):
        return _sparse(name, values)
    if isinstance(dtype, pd.StringDtype) and dtype.storage == "python":
        return TypedColumn(
            name, "string", object_column(name, np.asarray(values)).pending, str(dtype)
        )
    if isinstance(dtype, np.dtype) and dtype.kind in "OSU":
        return object_column(name, values.astype(object, copy=False))
    if dtype == np.float64:
        return TypedColumn(
            name, "float64", lambda rows: float_cells(values[rows], NULL_CELL), str(dtype)
        )
    if dtype == np.int64:
        return TypedColumn(
            name, "int64", lambda rows: word_cells(Tag.WHOLE, values[rows]), str(dtype)
        )
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        held = values.__arrow_array__()
        return TypedColumn(
            name, type_name(held.type), lambda rows: pending_cells(held[rows]), str(dtype)
        )
    try:
        kind = _arrow(values[:0]).type
    except NOT_CONVERTED:
        return TypedColumn(name, str(dtype), _refusal(f"holds values of type {dtype}"))
    return TypedColumn(
        name, type_name(kind), lambda rows: pending_cells(_arrow(values[rows])), str(dtype)
    )


def _arrow(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if isinstance(values, np.ndarray) and values.dtype == np.float16:
        values = values.astype(np.float32)
    return pa.array(values, from_pandas=True)


def _refusal(reason: str) -> Callable[[slice], NoReturn]:
    def refuse(rows: slice) -> NoReturn:
        raise UnhashableError(reason)

    return refuse


def _by_code(cells: Hashes) -> Hashes:
    """A look-up table for pandas codes, in which -1 is a missing value."""
    return np.append(cells, np.uint64(NULL_CELL))


def _label_cells(values: Any) -> Hashes:
    codes, labels = values.factorize()
    cells = arrow_cells(pa.array([str(label) for label in labels], pa.string()))
    return _by_code(cells)[np.asarray(codes, np.intp)]


def _sparse(name: str, values: Any) -> Column:
    """It hashes as its dense form does, of which only a chunk exists at a time."""
    at = values.sp_index.to_int_index().indices
    # The first absent cell stands for them all, and comes after those that are stored.
    gaps = np.flatnonzero(np.append(at, -1) != np.arange(len(at) + 1))[:1]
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
        storage = [
            "category",
            values.ordered,
            categories.storage,
            sequence_digest(categories, count),
        ]
    except UnhashableError as error:
        return TypedColumn(name, categories.type, _refusal(str(error)))
    return TypedColumn(name, categories.type, lambda rows: lookup()[values.codes[rows]], storage)
