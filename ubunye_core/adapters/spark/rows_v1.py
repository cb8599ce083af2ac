"""rows-v1 on Spark: the two numbers that each row's JSON text gives."""

from collections.abc import Sequence

from pyspark.sql import types

from ubunye_core.adapters.spark.types import SparkColumn, text_literal, type_name
from ubunye_core.hashing.result import UnhashableError, check_v1_names

_JSON_OPTIONS = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "dateFormat": "yyyy-MM-dd",
    "ignoreNullFields": "true",
}
_SCALARS = ("int", "float", "bool", "string", "binary", "date", "timestamp", "decimal", "null")


def lanes(columns: Sequence[SparkColumn]) -> list[str]:
    """Return SQL for bytes 1-8 and 9-16 of a row's SHA-256. Raises UnhashableError."""
    check_v1_names([column.name for column in columns])
    members = []
    for column in columns:
        try:
            members += [text_literal(column.name), _sorted_maps(column.alias, column.kind, 0)]
        except UnhashableError as error:
            raise UnhashableError(f"column {column.name} {error}") from None
    options = ", ".join(text_literal(text) for pair in _JSON_OPTIONS.items() for text in pair)
    digest = f"sha2(to_json(named_struct({', '.join(members)}), map({options})), 256)"
    return [f"bigint(conv(substring({digest}, {start}, 16), 16, -10))" for start in (1, 17)]


def _sorted_maps(value: str, kind: types.DataType, depth: int) -> str:
    """Return SQL for `value` with the entries of each map in the order of their keys."""
    item = f"item{depth}"
    match kind:
        case types.MapType():
            if not type_name(kind.keyType).startswith(("string", "int")):
                raise UnhashableError(f"holds maps with keys of type {type_name(kind.keyType)}")
            entry = _sorted_maps(f"({value})[{item}]", kind.valueType, depth + 1)
            keys = f"sort_array(map_keys({value}))"
            return f"map_from_arrays({keys}, transform({keys}, {item} -> {entry}))"
        case types.ArrayType():
            element = _sorted_maps(item, kind.elementType, depth + 1)
            return value if element == item else f"transform({value}, {item} -> {element})"
        case types.StructType():
            fields = [f"({value}).`{field.name.replace('`', '``')}`" for field in kind]
            members = [
                _sorted_maps(v, f.dataType, depth) for v, f in zip(fields, kind, strict=True)
            ]
            if members == fields:
                return value
            named = (f"{text_literal(f.name)}, {v}" for f, v in zip(kind, members, strict=True))
            return f"if({value} is null, null, named_struct({', '.join(named)}))"
    if not type_name(kind).startswith(_SCALARS):
        raise UnhashableError(f"holds values of type {kind.simpleString()}")
    return value
