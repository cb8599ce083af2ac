"""Hashing a Spark frame on its executors: one aggregation, and 256 rows of sums to the driver."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, types

from ubunye_core.adapters.spark.cells import cell
from ubunye_core.adapters.spark.sessions import functions_for
from ubunye_core.adapters.spark.types import (
    SparkColumn,
    by_position,
    plain,
    text_literal,
    type_name,
)
from ubunye_core.hashing import result
from ubunye_core.hashing.result import ColumnSum, Fingerprint, Method, UnhashableError
from ubunye_core.hashing.xxh64 import SEED

STREAMING = "it is a stream, whose rows never end"
_JSON_OPTIONS = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "dateFormat": "yyyy-MM-dd",
    "ignoreNullFields": "true",
}
_SCALARS = ("int", "float", "bool", "string", "binary", "date", "timestamp", "decimal", "null")


def spark_fingerprint(frame: DataFrame, method: Method) -> Fingerprint:
    if frame.isStreaming:
        return Fingerprint(method, error=STREAMING)
    frame, columns = by_position(frame)
    columns = sorted(columns, key=lambda column: column.name)
    cells, problems = {}, []
    for column in columns:
        try:
            cells[f"h{column.alias}"] = cell(plain(column), column.kind)
        except UnhashableError as error:
            problems.append(f"column {column.name} {error}")

    lanes, refusal = [], None
    if method == "rows-v1":
        try:
            lanes = _v1_lanes(columns)
        except UnhashableError as error:
            refusal = error
    buckets, (row_sum, *sums) = _summed(frame, cells, lanes)

    by_alias = dict(zip(cells, map(result.as_hex, sums), strict=False))
    column_sums = [
        ColumnSum(c.name, type_name(c.kind), by_alias.get(f"h{c.alias}")) for c in columns
    ]
    found = result.x1_fingerprint(column_sums, row_sum, buckets, problems)
    if method == "rows-x1":
        return found
    if refusal:
        return result.v1_refused(found, refusal)
    schema = [(column.name, column.type) for column in column_sums]
    return result.v1_fingerprint(found, schema, sums[len(cells) :])


def _summed(
    frame: DataFrame, cells: dict[str, str], lanes: Sequence[str]
) -> tuple[list[int], list[int]]:
    """Return the row count of each bucket, and the sums of row hashes, columns and lanes."""
    named = cells | {f"lane{number}": lane for number, lane in enumerate(lanes)}
    row = f"xxhash64({', '.join(cells)})" if cells else f"{SEED}L"
    hashed = frame.selectExpr(*(f"{sql} as {name}" for name, sql in named.items()), "0 as unused")
    hashed = hashed.selectExpr(f"{row} as row_hash", *named)

    expr = functions_for(frame).expr
    # Each half of a hash is summed apart, because a whole sum overflows and ANSI mode then raises.
    halves = [f"sum(shiftright({n}, 32)), sum({n} & 4294967295L)" for n in ("row_hash", *named)]
    groups = hashed.groupBy(expr("shiftrightunsigned(row_hash, 56)"))
    buckets, sums = [0] * 256, [0] * (len(named) + 1)
    summed = groups.agg(expr("count(1)"), expr(f"array({', '.join(halves)})"))
    for bucket, count, totals in summed.collect():
        buckets[bucket] = count
        for number in range(len(sums)):
            sums[number] += (totals[2 * number] << 32) + totals[2 * number + 1]
    return buckets, sums


def _v1_lanes(columns: Sequence[SparkColumn]) -> list[str]:
    """Return SQL for bytes 1-8 and 9-16 of the SHA-256 of a row's JSON. Raises UnhashableError."""
    result.check_v1_names([column.name for column in columns])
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
