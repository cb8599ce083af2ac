"""Hashing a Spark frame on its executors: one aggregation, and 256 rows of sums to the driver."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from ubunye_core.adapters.spark import rows_v1 as spark_v1
from ubunye_core.adapters.spark.cells import cell
from ubunye_core.adapters.spark.sessions import functions_for
from ubunye_core.adapters.spark.types import by_position, plain, type_name
from ubunye_core.hashing.result import (
    ColumnSum,
    Fingerprint,
    Method,
    UnhashableError,
    as_hex,
    v1_fingerprint,
    v1_refused,
    x1_fingerprint,
)
from ubunye_core.hashing.xxh64 import SEED

STREAMING = "it is a stream, whose rows never end"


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
            lanes = spark_v1.lanes(columns)
        except UnhashableError as error:
            refusal = error
    buckets, (row_sum, *sums) = _summed(frame, cells, lanes)

    by_alias = dict(zip(cells, map(as_hex, sums), strict=False))
    column_sums = [
        ColumnSum(c.name, type_name(c.kind), by_alias.get(f"h{c.alias}")) for c in columns
    ]
    found = x1_fingerprint(column_sums, row_sum, buckets, problems)
    if method == "rows-x1":
        return found
    if refusal:
        return v1_refused(found, refusal)
    schema = [(column.name, column.type) for column in column_sums]
    return v1_fingerprint(found, schema, sums[len(cells) :])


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
