"""rows-x1 cell hashes as Spark SQL, from built-ins alone.

`xxhash64` skips nulls, flattens arrays, and takes narrow integers as four bytes. So every part
is a long, and a null gets a hash of its own.
"""

from pyspark.sql import types

from ubunye_core.adapters.spark.types import text_literal, type_name
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.hashing.tags import Tag

_INT64_MIN, _INT64_MAX = -(2**63), 2**63 - 1
_INT64_DIGITS = 18
_HASHED_DIRECTLY = {
    "string": Tag.TEXT,
    "binary": Tag.BYTES,
    "timestamp": Tag.TIMESTAMP,
    "timestamp_ntz": Tag.TIMESTAMP,
    "duration": Tag.DURATION,
}


def cell(value: str, kind: types.DataType, depth: int = 0) -> str:
    """Return SQL for the cell hash of `value`, which `plain` gave. Raises UnhashableError."""
    if isinstance(kind, types.NullType):
        return _hash(Tag.NULL)
    return f"if({value} is null, {_hash(Tag.NULL)}, {_present(value, kind, depth)})"


def _hash(tag: Tag, *parts: str) -> str:
    return f"xxhash64({', '.join([f'{tag.value}L', *parts])})"


def _present(value: str, kind: types.DataType, depth: int) -> str:
    whole, item = _hash(Tag.WHOLE, f"bigint({value})"), f"item{depth}"
    match kind:
        case types.IntegralType():
            return whole
        case types.BooleanType():
            return _hash(Tag.BOOLEAN, f"bigint({value})")
        case types.FloatType() | types.DoubleType():
            wide, limit = f"double({value})", f"{2**63}D"
            # NaN is above every number in Spark, so it is not whole.
            is_whole = f"{wide} = rint({wide}) and {wide} >= -{limit} and {wide} < {limit}"
            return f"if({is_whole}, {whole}, {_hash(Tag.FLOAT, wide)})"
        case types.DecimalType():
            return _decimal(value, kind, whole)
        case types.DateType():
            return _hash(Tag.DATE, f"bigint(unix_date({value}))")
        case types.ArrayType():
            cells = f"transform({value}, {item} -> {cell(item, kind.elementType, depth + 1)})"
            return _hash(Tag.LIST, f"bigint(size({value}))", cells)
        case types.MapType():
            key = cell(f"{item}.key", kind.keyType, depth + 1)
            entry = f"xxhash64({key}, {cell(f'{item}.value', kind.valueType, depth + 1)})"
            entries = f"sort_array(transform(map_entries({value}), {item} -> {entry}))"
            return _hash(Tag.MAP, f"bigint(size({value}))", entries)
        case types.StructType():
            return _struct(value, kind, depth)
    name = type_name(kind)
    if name == "time":
        return _hash(Tag.TIME, f"{value} - time'00:00:00'")
    if name in _HASHED_DIRECTLY:
        return _hash(_HASHED_DIRECTLY[name], value)
    raise UnhashableError(f"holds values of type {kind.simpleString()}")


def _decimal(value: str, kind: types.DecimalType, whole: str) -> str:
    if kind.precision - kind.scale <= _INT64_DIGITS:
        integer = f"bigint({value})"
    else:
        integer = f"try_cast({value} as decimal(38,0))"
        fits = f"{integer} between {_INT64_MIN}BD and {_INT64_MAX}BD"
        whole = f"if({fits}, {whole}, {_hash(Tag.DECIMAL, f'string({integer})')})"
    if not kind.scale:
        return whole
    # A plain cast gives 1E-10 unless ANSI mode is on. Trimming is slow, and seldom needed.
    text = f"try_cast({value} as string)"
    ends_in_zero = f"{value} = cast({value} as decimal({kind.precision},{kind.scale - 1}))"
    trimmed = f"if({ends_in_zero}, trim(trailing '0' from {text}), {text})"
    # Compared in its own type: a type common to both could round the fraction away.
    is_whole = f"{value} = try_cast({integer} as {kind.simpleString()})"
    return f"if({is_whole}, {whole}, {_hash(Tag.DECIMAL, trimmed)})"


def _struct(value: str, kind: types.StructType, depth: int) -> str:
    parts = []
    for number, field in sorted(enumerate(kind), key=lambda numbered: numbered[1].name):
        if not isinstance(field.dataType, types.NullType):
            member = f"({value}).f{number}"
            both = (text_literal(field.name), _present(member, field.dataType, depth))
            parts += [f"if({member} is null, null, {part})" for part in both]
    return _hash(Tag.STRUCT, *parts)
