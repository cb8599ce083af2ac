"""The result of hashing a frame. This module is light: it imports neither NumPy nor Arrow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, get_args

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError, listed

Method = Literal["rows-x1", "rows-v1"]
METHODS: tuple[Method, ...] = get_args(Method)


class UnhashableError(Exception):
    """A column holds something that the method has no rule for. The message quotes no value."""


@dataclass(frozen=True)
class ColumnSum:
    name: str
    type: str
    sum: str | None


@dataclass(frozen=True)
class Fingerprint:
    """The digests of one value. `data_hash` is None exactly when `error` says why."""

    method: Method
    row_count: int | None = None
    schema_hash: str | None = None
    data_hash: str | None = None
    error: str | None = None
    # The rest comes from rows-x1 under either method.
    columns: tuple[ColumnSum, ...] = ()
    buckets: tuple[int, ...] = ()
    # It covers the order of rows, columns and row labels.
    order_hash: str | None = None
    # It covers those, and how the values are stored: dtypes, zones, category order.
    exact_hash: str | None = None
    # The data hash left out an index that is not 0, 1, 2, ...
    labels_ignored: bool = False
    # For a value that is no table, a few words that hold no data, such as "float64 3x4".
    about: str | None = None
    # The hash left out a connection or the like inside it, through which data can be read.
    holds_handle: bool = False
    # The names of a table's columns in its own order. `columns` is in order of name.
    names: tuple[str, ...] = field(default=(), compare=False)


def checked_method(method: str) -> Method:
    if method not in METHODS:
        raise UbunyeError(f"There is no hash method {method!r}. Use {' or '.join(METHODS)}.")
    return method


def schema_hash(schema: Iterable[tuple[str, str]]) -> str:
    """Return the digest of (name, type) pairs. Columns that share a name keep their order."""
    return digest(sorted(schema, key=lambda column: column[0]), ascii_only=True)


def as_hex(total: int) -> str:
    return f"{total % 2**64:016x}"


def x1_fingerprint(
    columns: Sequence[ColumnSum], row_sum: int, buckets: Sequence[int], problems: Sequence[str]
) -> Fingerprint:
    """Build a fingerprint from the sums of a table whose columns are in order of name."""
    rows, schema = sum(buckets), schema_hash((column.name, column.type) for column in columns)
    found = Fingerprint("rows-x1", rows, schema, columns=tuple(columns))
    if problems:
        error = f"{listed(problems, 3)}; convert it to plain values, or drop it"
        return replace(found, error=error)
    named_sums = [(column.name, column.sum) for column in columns]
    data_hash = digest(["rows-x1", rows, as_hex(row_sum), named_sums])
    return replace(found, data_hash=data_hash, buckets=tuple(buckets))


def check_v1_names(names: Sequence[str]) -> None:
    """Raise UnhashableError unless these sorted names can be the keys of a JSON object."""
    if not names:
        raise UnhashableError("the frame has no columns")
    for name, following in pairwise(names):
        if name == following:
            raise UnhashableError(f"column {name} appears twice")


def v1_fingerprint(
    x1: Fingerprint, schema: Sequence[tuple[str, str]], sums: Sequence[int]
) -> Fingerprint:
    lanes = [total % 2**64 for total in sums]
    summary = {"method": "rows-v1", "rows": x1.row_count, "schema": schema, "sums": lanes}
    types, data = schema_hash(schema), digest(summary, ascii_only=True)
    return replace(x1, method="rows-v1", schema_hash=types, data_hash=data, error=None)


def v1_refused(x1: Fingerprint, error: UnhashableError) -> Fingerprint:
    problem = x1.error or f"rows-v1 has no digest for this: {error}; use rows-x1"
    return replace(x1, method="rows-v1", data_hash=None, error=problem)
