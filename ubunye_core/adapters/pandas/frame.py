"""pandas frames and Series: which columns there are, the index included, and their names."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ubunye_core.adapters.eager.frame import Frame, Layout, Mask
from ubunye_core.adapters.pandas.columns import pandas_column
from ubunye_core.adapters.pandas.engine_columns import engine_column
from ubunye_core.adapters.pandas.packing import pack, unpack
from ubunye_core.adapters.values.libraries import timing_names
from ubunye_core.hashing.rows_x1 import Table, chunks
from ubunye_core.model.digests import compact_json

# Past this many, it is quicker to pick out the columns of text than to copy them all.
_FEW_COLUMNS = 50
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
        index, ignored = self._index, None
        if _is_position(index) and not _counts_from_zero(index):
            ignored = pandas_column("index", index)
        storage = {
            "index": [*map(_typed, index.names), getattr(index, "freqstr", None)],
            "labels": list(map(_typed, self._labels)),
            "header": None if self._header is None else list(map(_typed, self._header.names)),
        }
        timings = timing_names({name for name, _ in self._named})
        # Timings differ in every run. Their columns stay, as zeros, so that no position moves.
        zeros = pd.Series(np.zeros(len(index) if timings else 0))
        columns = [pandas_column(n, zeros if n in timings else v) for n, v in self._named]
        return Table(len(index), columns, ignored, storage)

    def flat(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        named = [column for column in self._named if names is None or column[0] in names]
        columns = dict(enumerate(pd.Series(v.array, dtype=v.dtype, copy=False) for _, v in named))
        flat = pd.DataFrame(columns, index=range(len(self._index)), copy=False)
        return flat.set_axis([name for name, _ in named], axis="columns")

    def split(self, rejected: Mask, column: str, reasons: list[str]) -> tuple[Any, Any]:
        rejects = self.native[rejected]
        if isinstance(rejects, pd.Series):
            rejects = rejects.to_frame(self._labels[0])
        why = pd.array(reasons, dtype="string")
        return self.native[~rejected].copy(), rejects.assign(**{column: why})

    def rows(self, rows: slice) -> Any:
        return self.native.iloc[rows]

    def take(self, positions: list[int]) -> Any:
        if self.width > _FEW_COLUMNS:
            return self.native.iloc[:, self._text_columns()].take(positions)
        return self.native.take(positions)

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
    def _named(self) -> list[_Named]:
        several = isinstance(self._header, pd.MultiIndex)
        names = [_name(label, several) for label in self._labels]
        levels = [] if _is_position(self._index) else _levels(self._index)
        return [*levels, *((name, self._column(n)) for n, name in enumerate(names))]

    def engine_rows(self) -> Callable[[slice], pa.Table]:
        named: list[_Named] = [(str(name), self._column(n)) for n, name in enumerate(self._labels)]
        if any(name is not None for name in self._index.names):
            # The engine calls reset_index, which pads a label to the depth of the header.
            padding = [""] * (0 if self._header is None else self._header.nlevels - 1)
            levels = _levels(self._index)
            named = [(str((n, *padding)) if padding else n, level) for n, level in levels] + named
        names, columns = [name for name, _ in named], [engine_column(*one) for one in named]
        return lambda rows: pa.table([column(rows) for column in columns], names)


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
