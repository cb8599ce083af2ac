"""What a pandas object column holds, judged by every value and whatever their order."""

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from ubunye_core.adapters.pandas.float_lists import holds_floats
from ubunye_core.hashing.arrow_types import type_name
from ubunye_core.hashing.value_cells import NUMBERS, Kind, is_nan, kind_of, kinds_in

_MAX_DEPTH = 32

# Arrow converts exactly these without loss. A subclass, such as Timestamp, may hold more.
_CONVERTIBLE = {
    *(type(None), bool, int, float, Decimal, str, bytes, list, tuple, dict),
    *(dt.date, dt.datetime, dt.timedelta, dt.time, np.bool_, np.int64, np.float64, np.ndarray),
}
_SIMPLE = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.FLOAT: pa.float64(),
    Kind.TEXT: pa.large_string(),
    Kind.LABEL: pa.large_string(),
    Kind.BYTES: pa.large_binary(),
    Kind.DATE: pa.date32(),
    Kind.DURATION: pa.duration("us"),
}


@dataclass(frozen=True)
class ObjectType:
    name: str
    # The Arrow type that holds these values unchanged; None sends them value by value.
    arrow: pa.DataType | None = None


MIXED = ObjectType("mixed")
FLOAT_LISTS = ObjectType("list<float64>", pa.large_list(pa.float64()))


def without_missing(values: Collection[Any], classes: set[type]) -> tuple[set[type], bool]:
    """Return the classes of the values that are present, and whether NaN means missing."""
    present = {cls for cls in classes if kind_of(cls) is not Kind.NULL}
    floats = {cls for cls in present if kind_of(cls) is Kind.FLOAT}
    kinds = kinds_in(present)
    if not floats or (kinds <= NUMBERS and len(kinds) > 1):
        return present, False
    if all(is_nan(value) for value in values if type(value) in floats):
        return present - floats, True
    return present, not kinds <= NUMBERS


def object_type(values: Collection[Any], present: set[type], depth: int = 0) -> ObjectType:
    """Return the type of those `values` whose class is in `present`."""
    kinds = kinds_in(present)
    if not kinds:
        return ObjectType("null", pa.null())
    if kinds == {Kind.TEXT, Kind.LABEL}:
        return ObjectType("string")
    if len(kinds) > 1 or depth > _MAX_DEPTH:
        return MIXED
    (kind,) = kinds
    if kind in _SIMPLE:
        found = _of(_SIMPLE[kind])
    else:
        found = _by_values(kind, [value for value in values if type(value) in present], depth)
    return found if present <= _CONVERTIBLE else ObjectType(found.name)


def _of(kind: pa.DataType) -> ObjectType:
    return ObjectType(type_name(kind), kind)


def _by_values(kind: Kind, values: list[Any], depth: int) -> ObjectType:
    match kind:
        case Kind.INTEGER if min(values) >= -(2**63) and max(values) < 2**63:
            return _of(pa.int64())
        case Kind.INTEGER if min(values) >= 0 and max(values) < 2**64:
            return _of(pa.uint64())
        case Kind.DECIMAL if all(map(Decimal.is_finite, values)):
            return _decimals(values)
        case Kind.TIME if not any(value.tzinfo for value in values):
            return _of(pa.time64("us"))
        case Kind.TIMESTAMP:
            zoned = {getattr(value, "tzinfo", None) is not None for value in values}
            if len(zoned) == 1:
                return _of(pa.timestamp("us", "UTC" if zoned.pop() else None))
        case Kind.LIST:
            return _lists(values, depth)
        case Kind.DICT:
            return _dicts(values, depth)
    return MIXED


def _decimals(values: list[Decimal]) -> ObjectType:
    try:
        return _of(pa.infer_type(values))
    except (ValueError, OverflowError):  # wider than any Arrow decimal
        return MIXED


def _nested(values: list[Any], depth: int) -> ObjectType:
    classes = set(map(type, values))
    present, _ = without_missing(values, classes)
    found = object_type(values, present, depth + 1)
    # NaN, NA and NaT are turned into None only at the top level.
    return found if classes <= present | {type(None)} else ObjectType(found.name)


def _lists(values: list[Any], depth: int) -> ObjectType:
    # The same list can be reached many times over, and can hold itself.
    values = list({id(value): value for value in values}.values())
    if depth < _MAX_DEPTH and holds_floats(values):
        return FLOAT_LISTS
    shapes = {(v.dtype, v.ndim) if isinstance(v, np.ndarray) else (None, 1) for v in values}
    if any(dimensions == 0 for _, dimensions in shapes):
        return MIXED
    dtype, dimensions = next(iter(shapes))
    if len(shapes) == dimensions == 1 and dtype is not None and dtype.char in "?bhilqBHILQfd":
        element = _of(pa.from_numpy_dtype(dtype))
    else:
        element = _nested(list(chain.from_iterable(values)), depth)
    arrow = None if element.arrow is None else pa.large_list(element.arrow)
    return ObjectType(f"list<{element.name}>", arrow)


def _dicts(values: list[dict[Any, Any]], depth: int) -> ObjectType:
    orders = set(map(tuple, values))
    names = next(iter(orders))
    # Keys that vary by row are data, and a type's name goes into the receipt.
    if len(set(map(frozenset, orders))) > 1 or not all(type(name) is str for name in names):
        return MIXED
    fields = {
        name: _nested([value[name] for value in values], depth)
        for name in (names if len(orders) == 1 else sorted(names))
    }
    name = f"struct<{','.join(f'{name}:{field.name}' for name, field in fields.items())}>"
    if any(field.arrow is None for field in fields.values()):
        return ObjectType(name)
    return ObjectType(name, pa.struct({name: field.arrow for name, field in fields.items()}))
