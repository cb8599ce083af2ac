"""The text in a frame's cells and row labels, for finding the names that came from there."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ubunye_core.plugins.registry import library_of

_SAMPLE_ROWS, _SAMPLE_CELLS = 2000, 200_000
# Past this many, it is quicker to pick out the columns of text than to copy them all.
_FEW_COLUMNS = 50
_POLARS_TEXT = ("String", "Categorical", "Enum")


def sample(frame: Any) -> Any:
    """Return a copy of rows from all over the frame; all of them, if it is small."""
    rows, columns = (*frame.shape, 1)[:2]
    most = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(columns, 1)), 1)
    positions = list(range(0, rows, -(-rows // most) or 1))
    if library_of(frame) == "polars":
        return frame[positions]
    if library_of(frame) == "pandas" and columns > _FEW_COLUMNS:
        frame = frame.iloc[:, [n for n, kind in enumerate(frame.dtypes) if kind.kind in "OU"]]
    return frame.take(positions) if positions else None


def texts_among(frame: Any, wanted: set[str]) -> Iterator[tuple[str | None, set[str]]]:
    """Yield the name of each column that holds some of these texts, and those that it holds.

    The name of a pandas index that has none is None.
    """
    search = _in_pandas if library_of(frame) == "pandas" else _in_arrow
    return ((name, found) for name, found in search(frame, wanted) if found)


def _in_pandas(frame: Any, wanted: set[str]) -> Iterator[tuple[str | None, set[str]]]:
    import pandas as pd

    levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
    if frame.ndim == 1:
        columns = [frame]
    else:
        kinds = enumerate(frame.dtypes)
        columns = [frame.iloc[:, number] for number, kind in kinds if kind.kind in "OU"]
    for values in (*levels, *columns):
        if values.dtype.kind in "OU" and not isinstance(values.dtype, pd.SparseDtype):
            # A column of lists, or of another library's type, holds no label.
            with suppress(TypeError, ValueError, NotImplementedError):
                name = None if values.name is None else str(values.name)
                yield name, set(values[values.isin(wanted)].unique()) & wanted


def _in_arrow(frame: Any, wanted: set[str]) -> Iterator[tuple[str | None, set[str]]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    if library_of(frame) == "polars":
        frame = frame.to_frame() if hasattr(frame, "to_frame") else frame
        kinds = frame.schema.items()
        frame = frame[[n for n, kind in kinds if str(kind).startswith(_POLARS_TEXT)]].to_arrow()
    for name, column in zip(frame.column_names, frame.columns, strict=True):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if "string" in str(kind) and not pa.types.is_nested(kind):
            distinct = pc.unique(column.cast(pa.large_string()))
            yield name, wanted.intersection(distinct.to_pylist())
