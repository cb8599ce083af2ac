"""Packing a pandas frame as Arrow tables that keep its values, order, labels and dtypes."""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ubunye_core.adapters.pandas.plain_values import (
    from_json,
    to_json,
    zone_from_json,
    zone_to_json,
)
from ubunye_core.plugins.values import NotKeptError

# JSON: a kind, and then what that kind needs. A number stands for one of the arrays.
Layout = list[Any]

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_NATIVE = {str: pa.large_string(), bytes: pa.large_binary(), dt.date: pa.date32()}
# In a frame wider than this, neighbouring columns of one NumPy type are stored as one array.
_WIDE, _RUN_WIDTH = 256, 64
# pandas warns of a fragmented frame when a column is added to one that has 100 blocks.
_MOST_BLOCKS, _NUMPY_BLOCKS = 64, ("numpy", "run", "zoned", "native", "decimal", "json")


def unpack(layout: dict[str, Any], tables: list[pa.Table]) -> Any:
    arrays = {int(name): table[name] for table in tables for name in table.column_names}
    unpacker = Unpacker([arrays[number] for number in sorted(arrays)])
    index = unpacker.index(layout["index"])
    frame: Any
    if "header" in layout:
        frame = unpacker.frame(layout["columns"], len(index))
        frame.columns = unpacker.index(layout["header"])
    else:
        frame = unpacker.series(layout["columns"][0])
        frame.name = from_json(layout["name"])
    frame.index, frame.attrs = index, from_json(layout.get("attrs", ["dict"]))
    return frame


def pack(frame: "pd.DataFrame | pd.Series[Any]") -> tuple[dict[str, Any], list[pa.Table]]:
    packer = Packer()
    layout: dict[str, Any] = {"library": "pandas"}
    layout["index"] = _packed("its index", packer.index, frame.index)
    if isinstance(frame, pd.Series):
        layout["name"] = _packed("its name", to_json, frame.name)
        layout["columns"] = [_packed("it", packer.column, frame)]
    else:
        layout["header"] = _packed("its header", packer.index, frame.columns)
        layout["columns"] = packer.columns(frame)
        if len(layout["columns"]) < frame.shape[1]:
            layout["shared"] = []  # runs came with shared columns, and need that kind of snapshot
    with suppress(NotKeptError):  # they are notes on the table, and not part of it
        layout["attrs"] = to_json(frame.attrs)

    # A file's columns are of one length, and categories and labels have others.
    by_length: dict[int, dict[str, Any]] = defaultdict(dict)
    for number, array in enumerate(packer.arrays):
        by_length[len(array)][str(number)] = array
    return layout, list(map(pa.table, by_length.values()))


def _packed(part: str, convert: Callable[..., Layout], *arguments: Any) -> Layout:
    """Return `convert(*arguments)`, naming this part of the frame in any error."""
    try:
        return convert(*arguments)
    except NotKeptError as error:
        raise NotKeptError(f"{part} {error}") from None


class Packer:
    """Collects the Arrow arrays of a frame. Each method raises NotKeptError."""

    def __init__(self) -> None:
        self.arrays: list[pa.Array | pa.ChunkedArray] = []

    def index(self, index: "pd.Index[Any]") -> Layout:
        names = list(map(to_json, index.names))
        if isinstance(index, pd.RangeIndex):
            return ["range", names, *map(int, (index.start, index.stop, index.step))]
        if isinstance(index, pd.MultiIndex):
            levels = [self.index(level) for level in index.levels]
            return ["multi", names, levels, [self._add(pa.array(c)) for c in index.codes]]
        freq = None
        if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None:
            freq = index.freqstr
            if not _is_name_of_offset(freq, index.freq):
                raise NotKeptError("has a frequency of its own making")
        return ["index", names, self.column(index), freq]

    def columns(self, frame: pd.DataFrame) -> list[Layout]:
        dtypes, labels = list(frame.dtypes), list(frame.columns)
        is_wide, layouts = len(dtypes) > _WIDE, list[Layout]()

        def run_of(at: int) -> object:
            # Runs end at fixed places, so that an edit changes only the run that it is in.
            return (at // _RUN_WIDTH, dtypes[at].str) if is_wide and _is_plain(dtypes[at]) else at

        for _, run in groupby(range(len(dtypes)), run_of):
            first, *others = run
            if others:
                block = frame.iloc[:, first : others[-1] + 1].to_numpy()
                layouts.append(["run", self._numpy(block.ravel("F")), block.shape[1]])
            else:
                column = frame.iloc[:, first]
                layouts.append(_packed(f"column {labels[first]}", self.column, column))
        return layouts

    def column(self, data: "pd.Series[Any] | pd.Index[Any]") -> Layout:
        dtype, values = data.dtype, data.array
        if isinstance(dtype, np.dtype):
            return self._numpy(data.to_numpy())
        if isinstance(values, pd.Categorical):
            codes = self._add(pa.array(values.codes))
            return ["category", codes, self.index(values.categories), bool(values.ordered)]
        if isinstance(dtype, pd.DatetimeTZDtype):
            instants = self._numpy(data.to_numpy(f"datetime64[{dtype.unit}]"))
            return ["zoned", instants, zone_to_json(dtype.tz)]
        if isinstance(values, _MASKED):
            filled = values.to_numpy(np.dtype(values.dtype.type), na_value=0)
            return ["masked", self._numpy(filled), self._numpy(values.isna())]
        if isinstance(dtype, pd.StringDtype):
            missing = to_json(dtype.na_value)
            if dtype.storage == "python":
                texts = np.where(values.isna(), np.array(None), np.asarray(values, object))
                return ["text", self._objects(texts), "python", missing]
            return ["text", ["arrow", self._add(pa.array(values))], dtype.storage, missing]
        if isinstance(dtype, pd.ArrowDtype):
            return ["arrow", self._add(pa.array(values))]
        if isinstance(values, pd.arrays.PeriodArray):
            return ["period", self._add(pa.array(pd.PeriodIndex(values).asi8)), str(dtype)]
        if isinstance(values, pd.arrays.IntervalArray):
            ends = [self.column(end) for end in (values.left, values.right)]
            return ["interval", *ends, values.closed]
        if isinstance(values, pd.arrays.SparseArray):
            sparse: Any = values
            at = self._add(pa.array(sparse.sp_index.to_int_index().indices))
            stored = self._numpy(sparse.sp_values)
            return ["points", at, stored, len(values), to_json(values.fill_value)]
        raise NotKeptError(f"is of type {dtype}")

    def _add(self, array: pa.Array | pa.ChunkedArray) -> int:
        self.arrays.append(array)
        return len(self.arrays) - 1

    def _numpy(self, values: "np.ndarray[Any, Any]") -> Layout:
        dtype = values.dtype
        if dtype.kind == "O":
            return self._objects(values)
        if not _is_plain(dtype):
            raise NotKeptError(f"is of type {dtype}")
        # As bits, so that Arrow takes no NaN or NaT for a null.
        bits = pa.array(np.ascontiguousarray(values).view(f"u{dtype.itemsize}"))
        return ["numpy", self._add(bits), dtype.str]

    def _objects(self, values: "np.ndarray[Any, Any]") -> Layout:
        classes = set(map(type, values))
        present = classes - {type(None), float}
        only = present.pop() if len(present) == 1 else None
        # pandas marks missing text with NaN.
        floats = [v for v in values if type(v) is float] if only and float in classes else []
        if not floats or (type(None) not in classes and np.isnan(floats).all()):
            missing = to_json(np.nan if floats else None)
            if only in _NATIVE:
                with suppress(UnicodeError):  # a lone surrogate
                    array = pa.array(values, _NATIVE[only], from_pandas=True)
                    return ["native", self._add(array), missing]
            if only is Decimal:
                texts = [str(value) if type(value) is Decimal else None for value in values]
                return ["decimal", self._add(pa.array(texts, pa.large_string())), missing]
        texts = [json.dumps(to_json(value)) for value in values]
        return ["json", self._add(pa.array(texts, pa.large_string()))]


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biufMm" and dtype.itemsize <= 8


def _is_name_of_offset(name: str | None, offset: object) -> bool:
    try:
        return bool(name) and pd.tseries.frequencies.to_offset(str(name)) == offset
    except ValueError:
        return False


def _sparse(values: Any, positions: Any, length: int, fill: Any) -> Any:
    kind: Any = pd.arrays.SparseArray
    if hasattr(kind, "from_indices"):  # since pandas 3.1
        return kind.from_indices(values, positions, length, fill)
    index = type(kind([]).sp_index)(length, positions)
    return kind(values, sparse_index=index, dtype=pd.SparseDtype(values.dtype, fill))


class Unpacker:
    def __init__(self, arrays: Sequence[pa.ChunkedArray]) -> None:
        self._arrays = arrays

    def index(self, layout: Layout) -> "pd.Index[Any]":
        kind, written_names, *rest = layout
        names = list(map(from_json, written_names))
        if kind == "range":
            return pd.RangeIndex(rest[0], rest[1], rest[2], name=names[0])
        if kind == "multi":
            codes: Any = [self._arrays[number].to_numpy() for number in rest[1]]
            levels: Any = list(map(self.index, rest[0]))
            return pd.MultiIndex(levels, codes, names=names, verify_integrity=False)
        values = self.column(rest[0])
        index: Any = pd.Index(values, dtype=values.dtype, name=names[0], tupleize_cols=False)
        result: pd.Index[Any] = type(index)(index, freq=rest[1]) if rest[1] else index
        return result

    def frame(self, layouts: list[Layout], height: int) -> pd.DataFrame:
        rows, parts = pd.RangeIndex(height), list[pd.DataFrame]()
        for is_run, group in groupby(layouts, lambda layout: layout[0] == "run"):
            if is_run:
                blocks = (self.column(cells).reshape(width, height).T for _, cells, width in group)
                parts += [pd.DataFrame(block, rows, copy=False) for block in blocks]
            else:
                columns = dict(enumerate(map(self.series, group)))
                parts.append(pd.DataFrame(columns, rows, copy=False))
        if len(parts) > 1:
            frame = pd.concat(parts, axis="columns", ignore_index=True)
        else:
            frame = parts[0] if parts else pd.DataFrame({}, rows)
        # A copy joins the blocks of each type.
        is_fragmented = sum(layout[0] in _NUMPY_BLOCKS for layout in layouts) > _MOST_BLOCKS
        return frame.copy() if is_fragmented else frame

    def series(self, layout: Layout) -> "pd.Series[Any]":
        values = self.column(layout)
        # Without a stated dtype, pandas would infer another for objects.
        series: pd.Series[Any] = pd.Series(values, dtype=values.dtype, copy=False)
        return series

    def column(self, layout: Layout) -> Any:
        """Return a writable NumPy or pandas array."""
        match layout:
            case ["numpy", number, dtype]:
                return self._writable(number).view(dtype)
            case ["category", codes, categories, ordered]:
                dtype = pd.CategoricalDtype(self.index(categories), ordered)
                return pd.Categorical.from_codes(self._writable(codes), dtype=dtype)
            case ["zoned", instants, zone]:
                utc = pd.DatetimeIndex(self.column(instants)).tz_localize("UTC")
                # By name, so that it is the kind of zone that this pandas uses.
                return utc.tz_convert(zone if isinstance(zone, str) else zone_from_json(zone)).array
            case ["masked", filled, missing]:
                values = self.column(filled)
                cls = _MASKED["ifb".index(values.dtype.kind.replace("u", "i"))]
                return cls(values, self.column(missing))
            case ["text", texts, storage, missing]:
                is_arrow = texts[0] == "arrow"
                held = self._arrays[texts[1]] if is_arrow else self.column(texts)
                return pd.array(held, dtype=_text_dtype(storage, from_json(missing)))
            case ["arrow", number]:
                return pd.arrays.ArrowExtensionArray(self._arrays[number])
            case ["period", number, dtype]:
                return pd.arrays.PeriodArray(self._writable(number), dtype=dtype)
            case ["interval", left, right, closed]:
                ends = self.column(left), self.column(right)
                return pd.arrays.IntervalArray.from_arrays(*ends, closed)
            case ["points", at, stored, length, fill]:
                return _sparse(self.column(stored), self._writable(at), length, from_json(fill))
            case ["sparse", dense, fill]:  # as stores of format 1 may have it
                values = self.column(dense)
                sparse_dtype = pd.SparseDtype(values.dtype, from_json(fill))
                return pd.arrays.SparseArray(values, dtype=sparse_dtype)
        return self._objects(layout)

    def _writable(self, number: int) -> Any:
        array = self._arrays[number]
        values = array.to_numpy()
        if array.num_chunks == 1 and len(array):
            # Arrow's own view is read-only, even of memory that was read for this array alone.
            chunk = array.chunk(0)
            if (memory := chunk.buffers()[1]).is_mutable and not chunk.offset:
                return np.frombuffer(memory, values.dtype, len(array))
        return values.copy()

    def _objects(self, layout: Layout) -> Any:
        kind, number, *missing = layout
        array = self._arrays[number]
        if kind == "json":
            values = (from_json(json.loads(text)) for text in array.to_pylist())
        elif kind == "decimal":
            values = (text and Decimal(text) for text in array.to_pylist())
        elif pa.types.is_date(array.type):
            values = array.to_pandas(date_as_object=True).to_numpy(object)
        else:
            values = array.to_numpy()
        objects = np.fromiter(values, object, len(array))
        if missing and array.null_count:
            objects[array.is_null().to_numpy()] = from_json(missing[0])
        return objects


def _text_dtype(storage: str, missing: object) -> pd.StringDtype:
    """Return this pandas' dtype for text that any pandas has stored."""
    make: Any = pd.StringDtype
    if missing is pd.NA:
        dtype: pd.StringDtype = make(storage)
    elif pd.__version__.startswith(("2.1.", "2.2.")):
        dtype = make("pyarrow_numpy")  # their only text whose missing value is NaN
    else:
        dtype = make(storage.removesuffix("_numpy"), na_value=np.nan)
    return dtype
