"""pandas frames and Series: which columns there are, the index included, and their names."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ubunye_core.adapters.eager.frame import Frame, Layout, Mask
from ubunye_core.adapters.pandas.columns import pandas_column, plain_column
from ubunye_core.adapters.pandas.engine_columns import engine_column
from ubunye_core.adapters.pandas.packing import pack, unpack
from ubunye_core.adapters.profiling import Positions, taken_from
from ubunye_core.adapters.values.libraries import timing_names
from ubunye_core.hashing.rows_x1 import Column, Table, chunks
from ubunye_core.model.digests import compact_json

# Past this many, it is quicker to pick out the columns of text than to copy them all.
_FEW_COLUMNS = 50
# Past this many, it is quicker to take rows from each column, and from each of its chunks.
_MANY_ROWS = 100_000
_Named = tuple[str, "pd.Series[Any] | pd.Index[Any]"]


class PandasFrame(Frame):
    def __init__(self, frame: "pd.DataFrame | pd.Series[Any]") -> None:
        super().__init__(frame)
        self._index = frame.index
        self._header = None if isinstance(frame, pd.Series) else frame.columns

    @cached_property
    def _labels(self) -> list[Hashable]:
        if self._header is None:
            return ["value" if self.native.name is None else self.native.name]
        return list(self._header)

    @property
    def _dtypes(self) -> list[Any]:
        return [self.native.dtype] if self._header is None else list(self.native.dtypes)

    def _column(self, number: int) -> Any:
        return self.native if self._header is None else self.native.iloc[:, number]

    def table(self) -> Table:
        index = self._index
        ignored = pandas_column("index", index) if _is_ignored(index) else None
        storage = {
            "index": [*map(_typed, index.names), getattr(index, "freqstr", None)],
            "labels": list(map(_typed, self._labels)),
            "header": None if self._header is None else list(map(_typed, self._header.names)),
        }
        timings = timing_names(set(self._names))
        # Timings differ in every run. Their columns stay, as zeros, so that no position moves.
        zeros = pd.Series(np.zeros(len(index) if timings else 0))
        columns = [
            pandas_column(name, zeros) if name in timings else self._hashed(at)
            for at, name in enumerate(self._names)
        ]
        return Table(len(index), columns, ignored, storage)

    def flat(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        chosen = [at for at, name in enumerate(self._names) if names is None or name in names]
        columns = dict(enumerate(map(self.series, chosen)))
        flat = pd.DataFrame(columns, index=range(len(self._index)), copy=False)
        return flat.set_axis([self._names[at] for at in chosen], axis="columns")

    def series(self, at: int) -> "pd.Series[Any]":
        values = self._values(at)
        series: pd.Series[Any] = pd.Series(values.array, dtype=values.dtype, copy=False)
        return series

    def split(self, rejected: Mask, column: str, reasons: list[str]) -> tuple[Any, Any]:
        rejects = self.native[rejected]
        if isinstance(rejects, pd.Series):
            rejects = rejects.to_frame(self._labels[0])
        why = pd.array(reasons, dtype="string")
        return self.native[~rejected].copy(), rejects.assign(**{column: why})

    def labels(self) -> NDArray[Any] | None:
        return self._index.to_numpy() if _is_ignored(self._index) else None

    def rows(self, rows: slice) -> Any:
        return self.native.iloc[rows]

    def take(self, positions: list[int]) -> Any:
        """Return these rows, perhaps of only the index and the columns that may hold text."""
        if self.height < _MANY_ROWS:
            is_wide = self.width > _FEW_COLUMNS
            return (self.native.iloc[:, self._text_columns()] if is_wide else self.native).take(
                positions
            )
        index, columns = self._index.take(positions), list(map(self._column, self._text_columns()))
        taken = {
            n: pd.Series(_taken(c.array, positions), dtype=c.dtype) for n, c in enumerate(columns)
        }
        frame = pd.DataFrame(taken, index=range(len(positions)), copy=False).set_axis(index)
        names = pd.Index([column.name for column in columns], dtype=object, tupleize_cols=False)
        return frame.set_axis(names, axis="columns")

    def sampled(self, positions: Positions) -> list[tuple[str, Any]]:
        timings, is_whole = timing_names(set(self._names)), len(positions) == self.height
        arrays = ((n, self._values(at).array) for at, n in enumerate(self._names))
        return [(n, a if is_whole else _taken(a, positions)) for n, a in arrays if n not in timings]

    def pivoted(self, names: set[str]) -> set[str]:
        # `pivot` and `unstack` leave the header named after the column that it came from.
        is_named = self._header is not None and any(self._header.names)
        return names - set(map(str, self._index.names)) if is_named else set()

    def dense_width(self) -> int:
        return sum(not isinstance(kind, pd.SparseDtype) for kind in self._dtypes)

    def find_texts(self, texts: set[str]) -> Iterator[tuple[str | None, set[str]]]:
        levels = map(self._index.get_level_values, range(self._index.nlevels))
        for values in (*levels, *map(self._column, self._text_columns())):
            if values.dtype.kind in "OU" and not isinstance(values.dtype, pd.SparseDtype):
                # A column of lists, or of another library's type, holds no label.
                with suppress(TypeError, ValueError, NotImplementedError):
                    name = None if values.name is None else str(values.name)
                    yield name, set(values[values.isin(texts)].unique()) & texts

    def to_arrow(self) -> tuple[Layout, list[pa.Table]]:
        return pack(self.native)

    from_arrow = staticmethod(unpack)

    def _text_columns(self) -> list[int]:
        return [number for number, kind in enumerate(self._dtypes) if kind.kind in "OU"]

    @cached_property
    def _levels(self) -> list[_Named]:
        return [] if _is_position(self._index) else _levels(self._index)

    @cached_property
    def _names(self) -> list[str]:
        """Those of the index's levels that are data, and then those of the columns."""
        several = isinstance(self._header, pd.MultiIndex)
        return [name for name, _ in self._levels] + [_name(one, several) for one in self._labels]

    def _values(self, at: int) -> Any:
        levels = self._levels
        return levels[at][1] if at < len(levels) else self._column(at - len(levels))

    @cached_property
    def _arrays(self) -> list[object]:
        """What `_values` wraps, where pandas will tell. A Series costs more than 100 rows' hash."""
        arrays = getattr(pd.DataFrame, "_iter_column_arrays", None)
        found = arrays(self.native) if arrays and self._header is not None else [None] * self.width
        return [*[None] * len(self._levels), *found]

    def _hashed(self, at: int) -> Column:
        name, array = self._names[at], self._arrays[at]
        plain = plain_column(name, array) if type(array) is np.ndarray else None
        return plain or pandas_column(name, self._values(at))

    def engine_rows(self) -> Callable[[slice], pa.Table]:
        named: list[_Named] = [(str(name), self._column(n)) for n, name in enumerate(self._labels)]
        if any(name is not None for name in self._index.names):
            # The engine calls reset_index, which pads a label to the depth of the header.
            padding = [""] * (0 if self._header is None else self._header.nlevels - 1)
            levels = _levels(self._index)
            named = [(str((n, *padding)) if padding else n, level) for n, level in levels] + named
        names, columns = [name for name, _ in named], [engine_column(*one) for one in named]
        return lambda rows: pa.table([column(rows) for column in columns], names)


def _taken(values: Any, positions: list[int] | Positions) -> Any:
    """Return the values at these positions, which ascend."""
    if not isinstance(values, pd.arrays.ArrowExtensionArray):
        return values.take(positions)
    whole = values.__arrow_array__()
    parts = taken_from(whole.chunks, np.asarray(positions))
    dtype: Any = values.dtype
    return dtype.__from_arrow__(pa.chunked_array(parts, whole.type))


def _name(label: Any, several_levels: bool) -> str:
    return compact_json([str(part) for part in label]) if several_levels else str(label)


def _typed(label: Hashable) -> tuple[str, bool]:
    return str(label), isinstance(label, str)


def _is_position(index: "pd.Index[Any]") -> bool:
    if index.nlevels > 1 or index.name is not None:
        return False
    if index.dtype == object:
        return index.inferred_type in ("integer", "empty")
    return pd.api.types.is_integer_dtype(index.dtype)


def _is_ignored(index: "pd.Index[Any]") -> bool:
    return _is_position(index) and not _counts_from_zero(index)


def _counts_from_zero(index: "pd.Index[Any]") -> bool:
    if isinstance(index, pd.RangeIndex):
        return range(index.start, index.stop, index.step) == range(len(index))
    return not index.hasnans and all(
        np.array_equal(index[rows], np.arange(rows.start, rows.stop)) for rows in chunks(len(index))
    )


def _levels(index: "pd.Index[Any]") -> list[_Named]:
    levels: list[_Named] = []
    for number, name in enumerate(index.names):
        unnamed = f"level_{number}" if index.nlevels > 1 else "index"
        levels.append((unnamed if name is None else str(name), index.get_level_values(number)))
    return levels
