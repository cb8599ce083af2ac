"""Recognising and hashing frames. A library is imported only when one of its frames is met."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeGuard

from ubunye_core.adapters.spark.jobs import run_job
from ubunye_core.hashing.result import Fingerprint, UnhashableError, checked_method, v1_refused
from ubunye_core.model.errors import UbunyeError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    from numpy.typing import NDArray
    from pyspark.sql import DataFrame as SparkFrame

    from ubunye_core.hashing.columns import Table

Library = Literal["pandas", "pyarrow", "polars", "spark"]

_FRAME_CLASSES: dict[tuple[str, str], Library] = {
    ("pandas", "DataFrame"): "pandas",
    ("pandas", "Series"): "pandas",
    ("pyarrow", "Table"): "pyarrow",
    ("pyarrow", "RecordBatch"): "pyarrow",
    ("polars", "DataFrame"): "polars",
    ("polars", "Series"): "polars",
}
# Not pyspark.pandas, whose frames have an index and an order of their own.
_SPARK_MODULES = ("pyspark.sql.dataframe", "pyspark.sql.connect.dataframe")


class Frame(Protocol):
    """A frame whose rows are in this process."""

    def table(self) -> "Table":
        """The columns as rows-x1 reads them."""

    def engine_rows(self) -> "Callable[[slice], pa.Table]":
        """Gives some rows of the table that ubunye-engine would hash. Raises UnhashableError."""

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


def is_spark(value: object) -> TypeGuard["SparkFrame"]:
    return library_of(value) == "spark"


def fingerprint(frame: object, method: str = "rows-x1") -> Fingerprint:
    """Hash every row of a pandas or Polars frame or Series, an Arrow table or a Spark frame.

    Row order and column order do not matter; duplicates and every cell do. Values that cannot be
    hashed give no `data_hash`, and an `error` that names the column. Raises UbunyeError for an
    unknown method, or something that is not a frame.

    >>> import pandas as pd
    >>> a, b = pd.DataFrame({"kg": [4, 9]}), pd.DataFrame({"kg": [9, 4]})
    >>> fingerprint(a).data_hash == fingerprint(b).data_hash
    True
    """
    method = checked_method(method)
    if is_spark(frame):
        from ubunye_core.adapters.spark.hashing import spark_fingerprint

        return run_job(frame.sparkSession, "hash", partial(spark_fingerprint, frame, method))
    try:
        adapted = adapt(frame)
    except UnhashableError as error:
        return Fingerprint(method, error=str(error))

    from ubunye_core.hashing.rows_x1 import rows_x1

    result = rows_x1(adapted.table())
    if method == "rows-x1":
        return result

    from ubunye_core.engine.rows_v1 import rows_v1

    try:
        return rows_v1(adapted.engine_rows(), result)
    except UnhashableError as error:
        return v1_refused(result, error)


@lru_cache(maxsize=1024)
def _library_of_class(cls: type) -> Library | None:
    if any(b.__name__ == "DataFrame" and b.__module__ in _SPARK_MODULES for b in cls.__mro__):
        return "spark"
    keys = ((str(base.__module__).partition(".")[0], base.__name__) for base in cls.__mro__)
    return next((_FRAME_CLASSES[key] for key in keys if key in _FRAME_CLASSES), None)


def adapt(value: Any) -> Frame:
    match library_of(value):
        case "pandas":
            from ubunye_core.adapters.pandas.frame import PandasFrame

            return PandasFrame(value)
        case "pyarrow":
            from ubunye_core.adapters.arrow.frame import ArrowFrame

            return ArrowFrame(value)
        case "polars":
            from ubunye_core.adapters.arrow.frame import PolarsFrame

            return PolarsFrame(value)
    raise UbunyeError(
        f"{type(value).__name__} is not a frame. "
        "Pass a pandas or Polars DataFrame or Series, an Arrow table or a Spark DataFrame."
    )
