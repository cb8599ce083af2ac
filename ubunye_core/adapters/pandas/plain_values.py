"""Plain Python values as JSON that gives back the same type. Reading it runs no code."""

import base64
import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ubunye_core.plugins.values import NotKeptError


def to_json(value: Any) -> Any:
    """Encode a value. Raises NotKeptError, also for a subclass such as an enum."""
    cls = type(value)
    if cls in (type(None), bool, int, str) or (cls is float and math.isfinite(value)):
        return value
    if isinstance(value, np.generic) and value.dtype.kind in "biufMmUS":
        return ["numpy", value.dtype.str, _base64(value.tobytes())]
    if cls not in _WRITERS:
        raise NotKeptError(f"holds values of type {cls.__name__}")
    return [cls.__name__, *_WRITERS[cls](value)]


def from_json(encoded: Any) -> Any:
    return _READERS[encoded[0]](*encoded[1:]) if isinstance(encoded, list) else encoded


def zone_to_json(zone: dt.tzinfo | None) -> Any:
    if zone is None:
        return None
    if type(zone) is dt.timezone:
        return zone.utcoffset(None).total_seconds()
    # zoneinfo's name for it, and pytz's.
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    if (offset := zone.utcoffset(None)) is not None:
        return offset.total_seconds()
    raise NotKeptError(f"has a time zone of type {type(zone).__name__}, which has no name")


def zone_from_json(encoded: Any) -> dt.tzinfo | None:
    if encoded is None or isinstance(encoded, str):
        return ZoneInfo(encoded) if encoded else None
    return dt.timezone(dt.timedelta(seconds=encoded))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _each(values: Any) -> list[Any]:
    return list(map(to_json, values))


def _array(values: "np.ndarray[Any, Any]") -> list[Any]:
    if values.dtype.kind not in "biufMmUSO":
        raise NotKeptError(f"holds arrays of type {values.dtype}")
    items = _each(values.flat) if values.dtype == object else _base64(values.tobytes())
    return [values.dtype.str, list(values.shape), items]


def _read_array(dtype: str, shape: list[int], items: Any) -> Any:
    if isinstance(items, str):
        return np.frombuffer(base64.b64decode(items), dtype).reshape(shape).copy()
    return np.fromiter(map(from_json, items), object, len(items)).reshape(shape)


def _datetime(value: dt.datetime) -> list[Any]:
    # As the instant, because pytz does not say which of a repeated hour it means.
    instant = value.astimezone(dt.timezone.utc) if value.tzinfo else value
    return [instant.isoformat(), zone_to_json(value.tzinfo), value.fold]


def _read_datetime(text: str, zone: Any, fold: int) -> dt.datetime:
    instant = dt.datetime.fromisoformat(text)
    if zone is None:
        return instant.replace(fold=fold)
    local = instant.astimezone(zone_from_json(zone))
    return local.replace(fold=fold) if fold else local


def _time(value: dt.time) -> list[Any]:
    return [value.replace(tzinfo=None).isoformat(), zone_to_json(value.tzinfo), value.fold]


def _read_time(text: str, zone: Any, fold: int) -> dt.time:
    return dt.time.fromisoformat(text).replace(tzinfo=zone_from_json(zone), fold=fold)


def _read_timestamp(instant: Any, zone: Any) -> Any:
    naive = pd.Timestamp(from_json(instant))
    return naive if zone is None else naive.tz_localize("UTC").tz_convert(zone_from_json(zone))


def _read_scalar(dtype: str, data: str) -> Any:
    raw = base64.b64decode(data)
    return np.frombuffer(raw, dtype)[0] if np.dtype(dtype).itemsize else np.dtype(dtype).type()


_WRITERS: dict[type, Callable[[Any], Any]] = {
    float: lambda value: [repr(value)],
    bytes: lambda value: [_base64(value)],
    list: _each,
    tuple: _each,
    dict: lambda value: _each(part for item in value.items() for part in item),
    Decimal: lambda value: [str(value)],
    UUID: lambda value: [str(value)],
    dt.date: lambda value: [value.isoformat()],
    dt.time: _time,
    dt.datetime: _datetime,
    dt.timedelta: lambda value: [value.days, value.seconds, value.microseconds],
    np.ndarray: _array,
    pd.Timestamp: lambda value: [to_json(value.asm8), zone_to_json(value.tzinfo)],
    pd.Timedelta: lambda value: [to_json(value.asm8)],
    pd.Period: lambda value: [value.ordinal, value.freqstr],
    pd.Interval: lambda value: _each([value.left, value.right, value.closed]),
    type(pd.NaT): lambda value: [],
    type(pd.NA): lambda value: [],
}
_READERS: dict[str, Callable[..., Any]] = {
    "float": float,
    "bytes": base64.b64decode,
    "list": lambda *items: list(map(from_json, items)),
    "tuple": lambda *items: tuple(map(from_json, items)),
    "dict": lambda *p: dict(zip(map(from_json, p[::2]), map(from_json, p[1::2]), strict=True)),
    "Decimal": Decimal,
    "UUID": UUID,
    "date": dt.date.fromisoformat,
    "time": _read_time,
    "datetime": _read_datetime,
    "timedelta": dt.timedelta,
    "ndarray": _read_array,
    "numpy": _read_scalar,
    "Timestamp": _read_timestamp,
    "Timedelta": lambda span: pd.Timedelta(from_json(span)),
    "Period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "Interval": lambda *parts: pd.Interval(*map(from_json, parts)),
    "NaTType": lambda: pd.NaT,
    "NAType": lambda: pd.NA,
}
