"""The profile of a table of any engine, from a sample of its rows."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ubunye_core.model.profiles import ColumnProfile, Profile

Positions = NDArray[np.int64]
_Rows = TypeVar("_Rows", pa.Array, pa.RecordBatch)

MOST_COLUMNS = 200
_MOST_ROWS, _MOST_CELLS = 5000, 100_000
_MOST_CATEGORIES, _LONGEST_CATEGORY = 30, 80
# A rarer text may be one person's name, and says nothing about the table.
_FEWEST_IN_CATEGORY = 5
_TENTHS = np.linspace(0, 1, 11)
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_NOT_CONVERTED = (pa.ArrowException, TypeError, ValueError, OverflowError)


def sample_size(width: int) -> int:
    return min(_MOST_ROWS, _MOST_CELLS // max(width, 1))


def sample_positions(height: int, width: int) -> Positions:
    """Return a row from each of many equal stretches. Even steps could follow a cycle in them."""
    if height <= (size := sample_size(width)):
        return np.arange(height)
    edges = np.arange(size + 1) * height // size
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def taken_from(chunks: Iterable[_Rows], positions: Positions) -> list[_Rows]:
    """Take ascending positions chunk by chunk. Arrow would first join the chunks, in a copy."""
    parts, start = [], 0
    for chunk in chunks:
        first, last = np.searchsorted(positions, [start, start + len(chunk)])
        if last > first:
            is_whole = last - first == len(chunk)
            parts.append(chunk if is_whole else chunk.take(positions[first:last] - start))
        start += len(chunk)
    return parts


def table_profile(rows: int, sample: Sequence[tuple[str, Any]]) -> Profile:
    """`sample` has the name of each column, and its values as Arrow or pandas holds them."""
    columns = {name: _column_profile(values) for name, values in sample}
    return Profile(rows=rows, sampled=len(sample[0][1]) if sample else 0, columns=columns)


def _column_profile(values: Any) -> ColumnProfile:
    try:
        array = _as_arrow(values)
    except _NOT_CONVERTED:  # such as objects of several types
        return ColumnProfile(kind="other", nulls=int(pd.isna(values).sum()))
    kind, types, nulls = array.type, pa.types, array.null_count
    if nulls == len(array):
        return ColumnProfile(nulls=nulls)
    with suppress(*_NOT_CONVERTED):
        if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
            return _of_numbers(array.cast(pa.float64(), safe=False))
        if types.is_duration(kind):
            return _of_numbers(_seconds(array))
        if types.is_timestamp(kind) or types.is_date(kind):
            return _of_times(array.cast(pa.timestamp("s")) if types.is_date(kind) else array)
        if types.is_boolean(kind) or str(kind) in ("string", "large_string", "string_view"):
            return _of_texts(array.cast(pa.large_string()))
    return ColumnProfile(kind="other", nulls=nulls)


def _as_arrow(values: Any) -> pa.Array:
    if isinstance(values, pd.arrays.NumpyExtensionArray):
        values = np.asarray(values)  # or Arrow would read it item by item
    array = values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _seconds(array: pa.Array) -> pa.Array:
    return pc.divide(
        array.cast(pa.int64()).cast(pa.float64(), safe=False), _PER_SECOND[array.type.unit]
    )


def _of_numbers(array: pa.Array) -> ColumnProfile:
    values = array.to_numpy(zero_copy_only=False)
    # NaN and infinity are missing values too, whichever of them an engine makes of 1 / 0.
    finite = np.sort(values[np.isfinite(values)])
    if not len(finite):
        return ColumnProfile(nulls=len(values))
    starts = np.flatnonzero(finite[1:] != finite[:-1]) + 1
    sizes = np.sort(np.abs(finite[finite != 0]))
    middle = sizes[len(sizes) // 10 : len(sizes) - len(sizes) // 10]
    # Divided first, so that the sum cannot overflow.
    level = float((middle / len(middle)).sum()) if len(middle) else None
    return ColumnProfile(
        kind="number",
        nulls=len(values) - len(finite),
        distinct=len(starts) + 1,
        commonest=int(np.diff(np.concatenate([[0], starts, [len(finite)]])).max()),
        quantiles=_quantiles(finite),
        zeros=len(finite) - len(sizes),
        negatives=int(finite.searchsorted(0)),
        level=level if level and math.isfinite(level) else None,
    )


def _of_times(array: pa.Array) -> ColumnProfile:
    seconds = np.sort(_seconds(array.drop_null()).to_numpy())
    return ColumnProfile(kind="time", nulls=array.null_count, quantiles=_quantiles(seconds))


def _quantiles(ordered: NDArray[np.float64]) -> list[float]:
    found: list[float] = ordered[np.rint(_TENTHS * (len(ordered) - 1)).astype(int)].tolist()
    return found


def _of_texts(array: pa.Array) -> ColumnProfile:
    texts, tally = array.drop_null().value_counts().flatten()
    counts, lengths = tally.to_numpy(), pc.utf8_length(texts).to_numpy()
    is_category = (counts >= _FEWEST_IN_CATEGORY) & (lengths <= _LONGEST_CATEGORY)
    ranked = np.flatnonzero(is_category)
    listed = ranked[np.argsort(-counts[ranked], kind="stable")[:_MOST_CATEGORIES]]
    return ColumnProfile(
        kind="text",
        nulls=array.null_count,
        distinct=len(counts),
        commonest=int(counts.max()),
        length=float(lengths @ counts / counts.sum()),
        categories=dict(zip(texts.take(listed).to_pylist(), counts[listed].tolist(), strict=True)),
        unlisted=int(np.delete(counts, listed).max(initial=0)),
    )
