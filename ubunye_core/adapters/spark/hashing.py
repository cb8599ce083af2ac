"""Hashing Spark frames on their executors: one aggregation, and 256 rows of sums for each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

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
_BUCKETS, _BUCKET = 256, "first_bucket + shiftrightunsigned(h0, 56)"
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
    return spark_fingerprints([frame], method, in_one_task=False)[0]


def spark_fingerprints(
    frames: Sequence[DataFrame], method: Method, *, in_one_task: bool
) -> list[Fingerprint]:
    """Hash frames of one session in one query. One task needs no shuffle, and so is one job."""
    tables = [_Table(frame, method, number) for number, frame in enumerate(frames)]
    rows = reduce(lambda a, b: a.unionByName(b, True), (table.hashes for table in tables))
    width, expr = max(len(table.sums) for table in tables), functions_for(rows).expr
    # Each half of a hash is summed apart, because a whole sum overflows and ANSI mode then raises.
    halves = [f"sum(shiftright(h{n}, 32)), sum(h{n} & 4294967295L)" for n in range(width)]
    groups = (rows.coalesce(1) if in_one_task else rows).groupBy(expr(_BUCKET))
    summed = groups.agg(expr(f"array(count(1), {', '.join(halves)})"))
    for bucket, (count, *totals) in summed.collect():
        table = tables[bucket // _BUCKETS]
        table.buckets[bucket % _BUCKETS] = count
        for number in range(len(table.sums)):
            table.sums[number] += (totals[2 * number] << 32) + totals[2 * number + 1]
    return [table.fingerprint() for table in tables]


class _Table:
    """One frame's part of the query, and its sums: of the rows, each column, and rows-v1."""

    def __init__(self, frame: DataFrame, method: Method, number: int) -> None:
        frame, columns = by_position(frame)
        self._names = tuple(column.name for column in columns)
        self._method, self._columns = method, sorted(columns, key=lambda column: column.name)
        self._cells: dict[str, str] = {}
        self._problems: list[str] = []
        for column in self._columns:
            try:
                self._cells[column.alias] = cell(plain(column), column.kind)
            except UnhashableError as error:
                self._problems.append(f"column {column.name} {error}")
        self._refusal: UnhashableError | None = None
        try:
            lanes = _v1_lanes(self._columns) if method == "rows-v1" else []
        except UnhashableError as error:
            lanes, self._refusal = [], error

        named = {f"h{n}": sql for n, sql in enumerate([*self._cells.values(), *lanes], 1)}
        row = f"xxhash64({', '.join([*named][: len(self._cells)])})" if self._cells else f"{SEED}L"
        hashed = frame.selectExpr(*(f"{sql} as {name}" for name, sql in named.items()), "0 as pad")
        self.hashes = hashed.selectExpr("*", f"{row} as h0", f"{number * _BUCKETS} as first_bucket")
        self.buckets, self.sums = [0] * _BUCKETS, [0] * (len(named) + 1)

    def fingerprint(self) -> Fingerprint:
        row_sum, *sums = self.sums
        by_alias = dict(zip(self._cells, map(result.as_hex, sums), strict=False))
        columns = [
            ColumnSum(c.name, type_name(c.kind), by_alias.get(c.alias)) for c in self._columns
        ]
        found = result.x1_fingerprint(columns, row_sum, self.buckets, self._problems)
        found = replace(found, names=self._names)
        if self._method == "rows-x1":
            return found
        if self._refusal:
            return result.v1_refused(found, self._refusal)
        schema = [(column.name, column.type) for column in columns]
        return result.v1_fingerprint(found, schema, sums[len(self._cells) :])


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
