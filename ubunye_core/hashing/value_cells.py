"""rows-x1 cell hashes of single Python values, for object columns that Arrow cannot hold."""

import datetime as dt
import struct
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from enum import Enum, auto
from functools import lru_cache, partial
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from ubunye_core.hashing.result import UnhashableError
from ubunye_core.hashing.tags import NAN_BITS, NULL_CELL, Tag
from ubunye_core.hashing.xxh64 import chain

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_MOST_DECIMAL_DIGITS = 10_000
ObjectDigest = Callable[[object], str]


class Kind(Enum):
    NULL = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    FLOAT = auto()
    DECIMAL = auto()
    TEXT = auto()
    LABEL = auto()
    BYTES = auto()
    DATE = auto()
    TIMESTAMP = auto()
    DURATION = auto()
    TIME = auto()
    LIST = auto()
    DICT = auto()
    OTHER = auto()


NUMBERS = {Kind.INTEGER, Kind.FLOAT, Kind.DECIMAL}

# Order matters: NaT is a datetime, a datetime a date, and a bool or timedelta64 an integer.
_KINDS: dict[Kind, tuple[type, ...]] = {
    Kind.NULL: (type(None), type(pd.NA), type(pd.NaT)),
    Kind.BOOLEAN: (bool, np.bool_),
    Kind.DURATION: (dt.timedelta, np.timedelta64),
    Kind.INTEGER: (int, np.integer),
    Kind.FLOAT: (float, np.float32, np.float16),
    Kind.DECIMAL: (Decimal,),
    Kind.TEXT: (str,),
    Kind.LABEL: (pd.Period, pd.Interval, UUID),
    Kind.BYTES: (bytes, bytearray, memoryview),
    Kind.TIMESTAMP: (dt.datetime, np.datetime64),
    Kind.DATE: (dt.date,),
    Kind.TIME: (dt.time,),
    Kind.LIST: (list, tuple, np.ndarray, pd.api.extensions.ExtensionArray),
    Kind.DICT: (dict,),
}


@lru_cache(maxsize=256)
def kind_of(cls: type) -> Kind:
    return next((kind for kind, bases in _KINDS.items() if issubclass(cls, bases)), Kind.OTHER)


def kinds_in(classes: Iterable[type]) -> set[Kind]:
    return {kind_of(cls) for cls in classes} - {Kind.NULL}


def is_nan(value: object) -> bool:
    return isinstance(value, _KINDS[Kind.FLOAT]) and bool(value != value)


def _no_digest(value: object) -> str:
    raise UnhashableError(f"holds {type(value).__name__} objects")


def value_cell(value: Any, digest_of: ObjectDigest = _no_digest) -> int:
    """Return the cell hash of one value. Raises UnhashableError if rows-x1 has no rule for it.

    `digest_of` gives the digest of an object that is of none of the kinds above.
    """
    cls: type = type(value)
    match kind_of(cls):
        case Kind.NULL:
            return NULL_CELL
        case Kind.BOOLEAN:
            return chain(Tag.BOOLEAN, int(value))
        case Kind.INTEGER:
            return _decimal(Decimal(int(value)))
        case Kind.FLOAT:
            return _float(float(value))
        case Kind.DECIMAL:
            return _decimal(value)
        case Kind.TEXT:
            return chain(Tag.TEXT, _utf8(value))
        case Kind.LABEL:
            return chain(Tag.TEXT, _utf8(str(value)))
        case Kind.BYTES:
            return chain(Tag.BYTES, bytes(value))
        case Kind.DATE:
            return chain(Tag.DATE, (value - _EPOCH.date()).days)
        case Kind.TIMESTAMP:
            return _timestamp(value)
        case Kind.DURATION:
            return _duration(Tag.DURATION, value)
        case Kind.TIME if value.tzinfo is None:
            return _duration(Tag.TIME, dt.datetime.combine(_EPOCH, value) - _EPOCH)
        case Kind.TIME:
            raise UnhashableError("holds a time of day with a zone")
        case Kind.LIST:
            return _list(value, digest_of)
        case Kind.DICT:
            return _dict(value, digest_of)
    return chain(Tag.OBJECT, _utf8(digest_of(value)))


def _utf8(text: str) -> bytes:
    return str.encode(text, "utf-8", "surrogatepass")


def _float(value: float) -> int:
    if value.is_integer() and -(2**63) <= value < 2**63:
        return chain(Tag.WHOLE, int(value))
    return chain(Tag.FLOAT, NAN_BITS if value != value else struct.pack("<d", value))


def _decimal(value: Decimal) -> int:
    if not value.is_finite():
        return _float(float("nan") if value.is_nan() else float(value))
    if abs(value.adjusted()) > _MOST_DECIMAL_DIGITS:
        raise UnhashableError(f"holds a number of more than {_MOST_DECIMAL_DIGITS:,} digits")
    if -(2**63) <= value < 2**63 and value == int(value):
        return chain(Tag.WHOLE, int(value))
    text = format(value, "f")
    return chain(Tag.DECIMAL, _utf8(text.rstrip("0").rstrip(".") if "." in text else text))


def _timestamp(value: dt.datetime | np.datetime64) -> int:
    if isinstance(value, pd.Timestamp):
        value = value.to_datetime64()
    if isinstance(value, np.datetime64):
        return _duration(Tag.TIMESTAMP, value - np.datetime64(0, "s"))
    offset = value.utcoffset() or dt.timedelta()
    return _duration(Tag.TIMESTAMP, value.replace(tzinfo=None) - _EPOCH - offset)


def _duration(tag: Tag, value: dt.timedelta | np.timedelta64) -> int:
    if isinstance(value, pd.Timedelta):
        value = value.to_timedelta64()
    if isinstance(value, dt.timedelta):
        micros, nanos = value // _MICROSECOND, 0
    elif np.isnat(value):
        return NULL_CELL
    else:
        tick = np.ones((), value.dtype) / np.timedelta64(1, "ns")
        if tick < 1:
            raise UnhashableError("holds a time finer than a nanosecond")
        micros, nanos = divmod(int(value.astype(np.int64)) * int(tick), 1000)
    if not -(2**63) <= micros < 2**63:
        raise UnhashableError("holds a time more than 292,000 years from 1970")
    return chain(tag, micros, nanos) if nanos else chain(tag, micros)


def _list(values: Any, digest_of: ObjectDigest) -> int:
    cell = partial(value_cell, digest_of=digest_of)
    if isinstance(values, np.ndarray) and values.ndim == 0:
        return cell(values[()])
    among_numbers = kinds_in(map(type, values)) <= NUMBERS
    cells = [cell(v) if among_numbers or not is_nan(v) else NULL_CELL for v in values]
    return chain(Tag.LIST, len(cells), *cells)


def _dict(fields: Mapping[Any, object], digest_of: ObjectDigest) -> int:
    cell = partial(value_cell, digest_of=digest_of)
    if all(isinstance(name, str) for name in fields):
        cells = sorted((name, cell(value)) for name, value in fields.items())
        present = ((_utf8(name), found) for name, found in cells if found != NULL_CELL)
        return chain(Tag.STRUCT, *(part for field in present for part in field))
    # Turning keys into field names would make {1: x} equal {"1": x}.
    entries = [chain(cell(key), cell(value)) for key, value in fields.items()]
    return chain(Tag.MAP, len(entries), *sorted(entries, key=lambda entry: entry ^ 2**63))
