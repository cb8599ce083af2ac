"""Frames of every supported library behind one protocol. A library is imported only when met."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ubunye_core.errors import UbunyeError
from ubunye_core.hashing.result import Fingerprint, UnhashableError, checked_method

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    from numpy.typing import NDArray

    from ubunye_core.hashing.rows_x1 import Table

Library = Literal["pandas", "pyarrow", "polars"]

_FRAME_CLASSES: dict[tuple[str, str], Library] = {
    ("pandas", "DataFrame"): "pandas",
    ("pandas", "Series"): "pandas",
    ("pyarrow", "Table"): "pyarrow",
    ("pyarrow", "RecordBatch"): "pyarrow",
    ("polars", "DataFrame"): "polars",
    ("polars", "Series"): "polars",
}


class Frame(Protocol):
    def table(self) -> "Table":
        """The columns as rows-x1 reads them."""

    def engine_table(self) -> "pa.Table":
        """The table that ubunye-engine would hash. Raises UnhashableError."""

    def flat(self, names: Sequence[str] | None = None) -> "pd.DataFrame":
        """These columns, or all, named as rows-x1 names them. An index that is data is one."""

    def split(
        self, rejected: "NDArray[np.bool_]", column: str, reasons: list[str]
    ) -> tuple[Any, Any]:
        """The other rows, and the rejected rows with `reasons` as one more column."""


def library_of(value: object) -> Library | None:
    """The library whose frame this is. Asks only the type: attributes can run a user's code."""
    cls: type = type(value)
    return _library_of_class(cls)


def is_frame(value: object) -> bool:
    return library_of(value) is not None


def fingerprint(frame: object, method: str = "rows-x1") -> Fingerprint:
    """Hash every row of a pandas or Polars frame or Series, or an Arrow table.

    Row order and column order do not matter; duplicates and every cell do. Values that cannot be
    hashed give no `data_hash`, and an `error` that names the column. Raises UbunyeError for an
    unknown method, or something that is not a frame.

    >>> import pandas as pd
    >>> a, b = pd.DataFrame({"kg": [4, 9]}), pd.DataFrame({"kg": [9, 4]})
    >>> fingerprint(a).data_hash == fingerprint(b).data_hash
    True
    """
    method = checked_method(method)
    try:
        adapted = adapt(frame)
    except UnhashableError as error:
        return Fingerprint(method, error=str(error))

    from ubunye_core.hashing.rows_x1 import rows_x1

    result = rows_x1(adapted.table())
    if method == "rows-x1":
        return result

    from ubunye_core.hashing.rows_v1 import rows_v1

    try:
        schema_hash, data_hash = rows_v1(adapted.engine_table())
    except UnhashableError as error:
        problem = result.error or f"rows-v1 has no digest for this: {error}; use rows-x1"
        return replace(result, method=method, data_hash=None, error=problem)
    return replace(result, method=method, schema_hash=schema_hash, data_hash=data_hash, error=None)


@lru_cache(maxsize=1024)
def _library_of_class(cls: type) -> Library | None:
    keys = ((str(base.__module__).partition(".")[0], base.__name__) for base in cls.__mro__)
    return next((_FRAME_CLASSES[key] for key in keys if key in _FRAME_CLASSES), None)


def adapt(value: Any) -> Frame:
    match library_of(value):
        case "pandas":
            from ubunye_core.frames.pandas_frame import PandasFrame

            return PandasFrame(value)
        case "pyarrow":
            from ubunye_core.frames.arrow_frame import ArrowFrame

            return ArrowFrame(value)
        case "polars":
            from ubunye_core.frames.arrow_frame import PolarsFrame

            return PolarsFrame(value)
    raise UbunyeError(
        f"{type(value).__name__} is not a frame. "
        "Pass a pandas or Polars DataFrame or Series, or an Arrow table."
    )
