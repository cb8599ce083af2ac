"""A pandas column of Python objects, as rows-x1 reads it."""

import builtins
import datetime as dt
import hashlib
from contextlib import suppress
from functools import cached_property, partial
from operator import attrgetter, countOf

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ubunye_core.adapters.pandas.float_lists import float_list_cells
from ubunye_core.adapters.pandas.object_types import (
    FLOAT_LISTS,
    MIXED,
    ObjectType,
    object_type,
    without_missing,
)
from ubunye_core.adapters.values.parts import UnmeasurableError
from ubunye_core.adapters.values.walk import Walk
from ubunye_core.hashing import loops
from ubunye_core.hashing.arrow_cells import MOST_ELEMENTS_AT_ONCE, arrow_cells, pending_cells
from ubunye_core.hashing.loops import Cells, computed, word_cells
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.hashing.rows_x1 import Column, TypedColumn, chunks
from ubunye_core.hashing.tags import NULL_CELL, Tag
from ubunye_core.hashing.value_cells import NUMBERS, Kind, kind_of, kinds_in, value_cell
from ubunye_core.hashing.xxh64 import Hashes
from ubunye_core.plugins.registry import adapter_of

Objects = NDArray[np.object_]
NOT_CONVERTED = (pa.ArrowException, ValueError, TypeError, OverflowError)
_SAMPLE_SIZE = 256
_COMMON: dict[type, pa.DataType] = {str: pa.large_string(), dt.date: pa.date32()}
# Arrow converts a value of exactly these classes without loss, or refuses it.
_PLAIN = _COMMON | {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), type(None): pa.null()}
# The classes of missing values. A float is missing only if it is NaN.
_MISSING = {type(None), type(pd.NA), type(pd.NaT), float}
# As in _native.c.
_NO_DAY = -(2**63)


def object_column(name: str, values: Objects) -> Column:
    sampled = set(map(type, values[:: len(values) // _SAMPLE_SIZE + 1])) - _MISSING
    if len(sampled) == 1 and (cls := sampled.pop()) in _COMMON:
        return _UniformColumn(name, values, cls)
    return _scanned_column(name, values)


class _UniformColumn:
    """A column whose sample is all text or all dates. Hashing it checks the rest."""

    def __init__(self, name: str, values: Objects, cls: builtins.type) -> None:
        self.name, self._values, self._cls = name, values, cls
        # The classes in each range of rows that matched the sample.
        self._seen: dict[tuple[int, int], set[builtins.type]] = {}

    def pending(self, rows: slice) -> Cells:
        if (cells := self._fast_cells(rows)) is not None:
            return cells
        return _cells(self._values[rows], MIXED, has_na=True, nan_is_missing=True)

    @property
    def type(self) -> str:
        return self._whole.type

    @property
    def storage(self) -> object:
        return self._whole.storage

    @cached_property
    def _whole(self) -> Column:
        classes = set()
        for rows in chunks(len(self._values)):
            if (rows.start, rows.stop) not in self._seen and self._fast_cells(rows) is None:
                return _scanned_column(self.name, self._values)
            classes |= self._seen[rows.start, rows.stop]
        found = object_type((), {self._cls})
        return TypedColumn(self.name, found.name, self.pending, ["object", _names(classes)])

    def _fast_cells(self, rows: slice) -> Cells | None:
        scan = _scan_in_c if loops.native else _scan_in_arrow
        with suppress(*NOT_CONVERTED):
            cells, classes = scan(self._values[rows], self._cls)
            if classes - _MISSING <= {self._cls}:
                self._seen[rows.start, rows.stop] = classes
                return cells
        return None


def _scan_in_c(chunk: Objects, cls: type) -> tuple[Cells, set[type]]:
    """Hash in C, taking any other class as missing. Raises ValueError for a non-NaN float."""
    hashes = np.empty(len(chunk), np.uint64)
    classes = set(loops.native.over_objects(hashes, chunk, cls is dt.date))
    if cls is str:
        return hashes, classes
    days = hashes.view(np.int64)
    if classes == {cls}:
        return word_cells(Tag.DATE, days), classes
    cells = computed(word_cells(Tag.DATE, days))
    cells[days == _NO_DAY] = NULL_CELL
    return cells, classes


def _scan_in_arrow(chunk: Objects, cls: type) -> tuple[Cells, set[type]]:
    distinct, codes = distinct_objects(chunk)
    is_pure = countOf(map(type, distinct), cls) == len(distinct)
    classes = {cls} if is_pure else set(map(type, distinct))
    # Arrow would take a number for a day.
    if cls is dt.date and float in classes and any(type(v) is float and v == v for v in distinct):
        raise ValueError
    cells = pending_cells(pa.array(distinct, _COMMON[cls], from_pandas=not is_pure))
    return cells if distinct is chunk else computed(cells)[codes], classes


def _scanned_column(name: str, values: Objects) -> Column:
    parts = (distinct_objects(values[rows])[0].tolist() for rows in chunks(len(values)))
    classes = {cls for part in parts for cls in set(map(type, part))}
    present, nan_is_missing = without_missing(values, classes)
    found = object_type(values, present)
    # A decimal can be NaN too.
    nan_is_missing |= found is MIXED and not kinds_in(present) <= NUMBERS
    has_na = any(kind_of(cls) is Kind.NULL for cls in classes - {type(None)})
    cells = partial(_cells, found=found, has_na=has_na, nan_is_missing=nan_is_missing)
    storage = _names(classes) + ([_class_sequence(values)] if found is MIXED else [])
    return TypedColumn(name, found.name, lambda rows: cells(values[rows]), ["object", storage])


def _cells(chunk: Objects, found: ObjectType, has_na: bool, nan_is_missing: bool) -> Hashes:
    """Hash a chunk. `has_na` says that it may hold missing values other than None."""
    distinct, codes = distinct_objects(chunk)
    if has_na or nan_is_missing:
        distinct = distinct.copy()
        for row in np.flatnonzero(pd.isna(distinct)):
            if nan_is_missing or not kinds_in([type(distinct[row])]) & NUMBERS:
                distinct[row] = None
    if found is FLOAT_LISTS and (cells := float_list_cells(distinct)) is not None:
        return cells[codes]
    if found.arrow is not None:
        # A lone surrogate, say, is text to Python and not to Arrow.
        with suppress(*NOT_CONVERTED):
            parts = _in_parts(distinct) if pa.types.is_large_list(found.arrow) else [distinct]
            return np.concatenate([arrow_cells(pa.array(p, found.arrow)) for p in parts])[codes]
    return _mixed_cells(distinct)[codes]


def _in_parts(lists: Objects) -> list[Objects]:
    """Split lists into parts whose elements fit in the processor's cache, to judge by the first."""
    length = next((len(one) for one in lists if one is not None), 0)
    return np.array_split(lists, min(len(lists) * length // MOST_ELEMENTS_AT_ONCE, len(lists)) or 1)


def _mixed_cells(values: Objects) -> Hashes:
    """Hash the values of each plain class together, and any others one by one."""
    cells, is_left = np.empty(len(values), np.uint64), np.ones(len(values), bool)
    classes = np.fromiter(map(id, map(type, values)), np.uintp, len(values))
    for cls, kind in _PLAIN.items():
        if len(rows := np.flatnonzero(classes == id(cls))):
            with suppress(*NOT_CONVERTED):
                cells[rows], is_left[rows] = arrow_cells(pa.array(values[rows], kind)), False
    try:
        cells[is_left] = np.fromiter((value_cell(v, _object_digest) for v in values[is_left]), "u8")
    except RecursionError:
        raise UnhashableError("holds a value that contains itself") from None
    return cells


def _object_digest(value: object) -> str:
    adapter, name = adapter_of(value), type(value).__name__
    # A function is a handle too, but one that its digest describes.
    if adapter.is_lazy or (adapter.kind == "handle" and not callable(value)):
        raise UnhashableError(f"holds {name} objects")
    with suppress(UnmeasurableError):
        digests = (walk := Walk()).digests(value)
        if not walk.holds_handle:
            return digests.data
    raise UnhashableError(f"holds {name} objects whose state cannot be read")


def distinct_objects(chunk: Objects) -> tuple[Objects, NDArray[np.intp] | slice]:
    """Return each object once, and the index that gives the chunk back.

    Readers share one object among equal values. Identity is quick to test, and unlike equality it
    keeps 1, 1.0 and True apart.
    """
    sample = chunk[:_SAMPLE_SIZE]
    if len(set(map(id, sample))) == len(sample):
        return chunk, slice(None)
    codes, addresses = pd.factorize(np.frombuffer(chunk.tobytes(), np.intp))
    rows = np.empty(len(addresses), np.intp)
    rows[codes] = np.arange(len(codes))
    return chunk[rows], codes


def _names(classes: set[type]) -> list[str]:
    return sorted(cls.__name__ for cls in classes)


def _class_sequence(values: Objects) -> str:
    """Hash the values' classes in order, to tell [1, 1.0] from [1.0, 1]."""
    sequence = hashlib.sha256()
    for rows in chunks(len(values)):
        names = map(attrgetter("__name__"), map(type, values[rows]))
        sequence.update(f"{','.join(names)},".encode())
    return sequence.hexdigest()
