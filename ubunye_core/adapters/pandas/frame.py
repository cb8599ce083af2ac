"""pandas frames and Series: which columns there are, the index included, and their names."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ubunye_core.adapters.pandas.columns import pandas_column
from ubunye_core.adapters.pandas.engine_columns import engine_column
from ubunye_core.hashing.columns import Table
from ubunye_core.hashing.rows_x1 import chunks
from ubunye_core.model.digests import compact_json

_Named = tuple[str, "pd.Series[Any] | pd.Index[Any]"]


class PandasFrame:
    def __init__(self, frame: "pd.DataFrame | pd.Series[Any]") -> None:
        self._frame, self._index = frame, frame.index
        if isinstance(frame, pd.Series):
            self._labels: list[Hashable] = ["value" if frame.name is None else frame.name]
            self._values = [frame]
            self._header = None
        else:
            self._labels = list(frame.columns)
            self._values = [frame.iloc[:, number] for number in range(frame.shape[1])]
            self._header = frame.columns

    def table(self) -> Table:
        index = self._index
        ignored = None
        if _is_position(index) and not _counts_from_zero(index):
            ignored = pandas_column("index", index)
        storage = {
            "index": [*map(_typed, index.names), getattr(index, "freqstr", None)],
            "labels": list(map(_typed, self._labels)),
            "header": None if self._header is None else list(map(_typed, self._header.names)),
        }
        return Table(
            len(index), [pandas_column(*column) for column in self._named()], ignored, storage
        )

    def flat(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        named = [column for column in self._named() if names is None or column[0] in names]
        columns = {
            n: pd.Series(v.array, dtype=v.dtype, copy=False) for n, (_, v) in enumerate(named)
        }
        flat = pd.DataFrame(columns, index=range(len(self._index)), copy=False)
        return flat.set_axis([name for name, _ in named], axis="columns")

    def split(
        self, rejected: NDArray[np.bool_], column: str, reasons: list[str]
    ) -> tuple[Any, Any]:
        rejects = self._frame[rejected]
        if isinstance(rejects, pd.Series):
            rejects = rejects.to_frame(self._labels[0])
        why = pd.array(reasons, dtype="string")
        return self._frame[~rejected].copy(), rejects.assign(**{column: why})

    def _named(self) -> list[_Named]:
        several = isinstance(self._header, pd.MultiIndex)
        names = [_name(label, several) for label in self._labels]
        levels = [] if _is_position(self._index) else _levels(self._index)
        return [*levels, *zip(names, self._values, strict=True)]

    def engine_rows(self) -> Callable[[slice], pa.Table]:
        named: list[_Named] = list(zip(map(str, self._labels), self._values, strict=True))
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
