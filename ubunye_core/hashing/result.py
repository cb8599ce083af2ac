"""What hashing a frame gives. Light to import: it needs neither NumPy nor Arrow."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from ubunye_core.digests import digest
from ubunye_core.errors import UbunyeError

Method = Literal["rows-x1", "rows-v1"]
METHODS: tuple[Method, ...] = get_args(Method)


class UnhashableError(Exception):
    """A column holds something that the method has no rule for. Names types, never values."""


@dataclass(frozen=True)
class ColumnSum:
    name: str
    type: str
    sum: str | None


@dataclass(frozen=True)
class Fingerprint:
    """The digests of one frame. `data_hash` is None exactly when `error` says why."""

    method: Method
    row_count: int | None = None
    schema_hash: str | None = None
    data_hash: str | None = None
    error: str | None = None
    # The rest comes from rows-x1 under either method.
    columns: tuple[ColumnSum, ...] = ()
    buckets: tuple[int, ...] = ()
    # Rows, columns and row labels, in order.
    order_hash: str | None = None
    # The same, and how the values are stored: dtypes, zones, category order.
    exact_hash: str | None = None
    # The data hash left out an index that is not 0, 1, 2, ...
    labels_ignored: bool = False


def checked_method(method: str) -> Method:
    if method not in METHODS:
        raise UbunyeError(f"There is no hash method {method!r}. Use {' or '.join(METHODS)}.")
    return method


def schema_hash(schema: Iterable[tuple[str, str]]) -> str:
    """Digest of (name, type) pairs. Columns that share a name keep their order."""
    return digest(sorted(schema, key=lambda column: column[0]), ascii_only=True)
