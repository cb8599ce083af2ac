"""One pandas column or index level, of any dtype, as rows-x1 reads it."""

import datetime as dt
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ubunye_core.frames.object_types import MIXED, object_type, without_missing
from ubunye_core.hashing import kernel
from ubunye_core.hashing.arrow_cells import arrow_cells
from ubunye_core.hashing.arrow_types import type_name
from ubunye_core.hashing.kernel import float_cells, word_cells
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.hashing.rows_x1 import Column, chunks, sequence_digest
from ubunye_core.hashing.tags import NULL_CELL, Tag
from ubunye_core.hashing.value_cells import Kind, is_nan, kind_of, value_cell
from ubunye_core.hashing.xxh64 import Hashes

_PROBED_FOR_SHARING = 256
_NOT_CONVERTED = (pa.ArrowException, ValueError, TypeError, OverflowError)


def pandas_column(name: str, labelled: "pd.Series[Any] | pd.Index[Any]") -> Column:
    dtype = labelled.dtype
    values: Any = labelled.to_numpy() if isinstance(dtype, np.dtype) else labelled.array
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(name, values)
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return Column(name, "string", lambda rows: _label_cells(values[rows]), str(dtype))
    if isinstance(dtype, pd.SparseDtype):
        return pandas_column(name, pd.Series(values.to_dense(), copy=False))
    if isinstance(dtype, pd.StringDtype) and dtype.storage == "python":
        return Column(name, "string", _objects(name, np.asarray(values)).cells, str(dtype))
    if isinstance(dtype, np.dtype) and dtype.kind in "OSU":
        return _objects(name, values.astype(object, copy=False))
    if dtype == np.float64:
        return Column(
            name, "float64", lambda rows: float_cells(values[rows], NULL_CELL), str(dtype)
        )
    if dtype == np.int64:
        return Column(name, "int64", lambda rows: word_cells(Tag.WHOLE, values[rows]), str(dtype))
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        held = values.__arrow_array__()
        return Column(name, type_name(held.type), lambda rows: arrow_cells(held[rows]), str(dtype))
    try:
        kind = _arrow(values[:0]).type
    except _NOT_CONVERTED:
        return Column(name, str(dtype), _refusal(f"holds values of type {dtype}"))
    return Column(name, type_name(kind), lambda rows: arrow_cells(_arrow(values[rows])), str(dtype))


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


def _categories(name: str, values: "pd.Categorical[Any]") -> Column:
    count = len(values.categories)
    categories = pandas_column(name, values.categories.to_flat_index())

    @cache
    def lookup() -> Hashes:
        return _by_code(np.concatenate([*map(categories.cells, chunks(count)), np.empty(0, "u8")]))

    try:
        storage = [
            "category",
            values.ordered,
            categories.storage,
            sequence_digest(categories, count),
        ]
    except UnhashableError as error:
        return Column(name, categories.type, _refusal(str(error)))
    return Column(name, categories.type, lambda rows: lookup()[values.codes[rows]], storage)


def _objects(name: str, values: NDArray[np.object_]) -> Column:
    classes = _classes(values)
    present, nan_is_missing = without_missing(values, classes)
    found = object_type(values, present)
    marks = {cls for cls in classes if kind_of(cls) is Kind.NULL} - {type(None)}

    def cells(rows: slice) -> Hashes:
        if kernel.native and present in ({str}, {dt.date}):
            # Anything else among them is a mark of a missing value.
            with suppress(UnicodeEncodeError):
                kernel.native.texts_and_dates(
                    made := np.empty(len(values[rows]), "u8"), values[rows]
                )
                return made
        distinct, codes = _distinct(values[rows])
        return cells_of(distinct)[codes]

    def cells_of(chunk: NDArray[np.object_]) -> Hashes:
        if marks or nan_is_missing:
            chunk = chunk.copy()
            for row in np.flatnonzero(pd.isna(chunk)):
                if nan_is_missing or not is_nan(chunk[row]):
                    chunk[row] = None
        if found.arrow is not None:
            # A lone surrogate, say, is text to Python and not to Arrow.
            with suppress(*_NOT_CONVERTED):
                return arrow_cells(pa.array(chunk, found.arrow))
        try:
            return np.fromiter(map(value_cell, chunk), np.uint64, len(chunk))
        except RecursionError:
            raise UnhashableError("holds a value that contains itself") from None

    storage = sorted(cls.__name__ for cls in classes)
    if found is MIXED:
        storage.append(_class_sequence(values))
    return Column(name, found.name, cells, ["object", storage])


def _classes(values: NDArray[np.object_]) -> set[type]:
    parts = (values[rows] for rows in chunks(len(values)))
    if kernel.native:
        return {cls for part in parts for cls in set(kernel.native.classes(part))}
    # The commonest case by far, and pandas can tell it ten times as fast.
    if len(values) and pd.api.types.infer_dtype(values, skipna=False) == "string":
        return {str}
    return {cls for part in parts for cls in set(map(type, _distinct(part)[0]))}


def _distinct(chunk: NDArray[np.object_]) -> tuple[NDArray[np.object_], NDArray[np.intp] | slice]:
    """Each object once, and the index that gives the chunk back.

    Readers share one object among equal values. Identity is quick to test, and unlike equality it
    keeps 1, 1.0 and True apart.
    """
    probe = chunk[:_PROBED_FOR_SHARING]
    if len(set(map(id, probe))) == len(probe):
        return chunk, slice(None)
    codes, addresses = pd.factorize(np.frombuffer(chunk.tobytes(), np.intp))
    rows = np.empty(len(addresses), np.intp)
    rows[codes] = np.arange(len(codes))
    return chunk[rows], codes


def _class_sequence(values: NDArray[np.object_]) -> str:
    """Tells [1, 1.0] from [1.0, 1], whose cells are equal."""
    sequence = hashlib.sha256()
    for rows in chunks(len(values)):
        sequence.update("".join([f"{type(value).__name__}," for value in values[rows]]).encode())
    return sequence.hexdigest()
