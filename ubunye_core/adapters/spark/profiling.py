"""The profile of a Spark frame, from a sample of the rows that were stored or are cheap to make."""

from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from ubunye_core.adapters.profiling import MOST_COLUMNS, sample_size, table_profile
from ubunye_core.adapters.spark.meter import SparkMeter
from ubunye_core.adapters.spark.restoring import read_with_arrow
from ubunye_core.adapters.spark.snapshots import read_copy
from ubunye_core.adapters.spark.types import SparkColumn, by_position, type_name
from ubunye_core.model.profiles import Profile
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.registry import adapter_of

# Up to here, Arrow reads a copy on this machine sooner than Spark starts a job.
_MOST_LOCAL_CELLS = 2_000_000


def spark_profile(meter: SparkMeter, dataset: Dataset, frame: DataFrame) -> Profile | None:
    """Return None where that would compute a costly frame again, or is not worth a job."""
    snapshots, session = meter.recorder.snapshots, frame.sparkSession
    rows, names = dataset.row_count or 0, frame.columns
    if not rows or len(names) > MOST_COLUMNS:
        return None
    kept = dataset.kept if dataset.kept and dataset.kept.kind == "spark" else None
    if kept and kept.key and not kept.uri and rows * len(names) <= _MOST_LOCAL_CELLS:
        table = read_with_arrow(snapshots.folder(kept.key), snapshots.layout(kept.key))
        return adapter_of(table).profile(table)
    if not meter.recorder.may_be_daily:
        return None
    if not kept and dataset.hash_basis == "recomputed" and meter.refusal(dataset.name, frame):
        return None

    def sample() -> list[tuple[str, pa.Array]]:
        location = kept and (kept.uri or snapshots.folder(kept.key or ""))
        return _sample(read_copy(session, location, names) if location else frame, rows)

    return table_profile(rows, meter.run(f"profile {dataset.name}", session, sample))


def _sample(frame: DataFrame, rows: int) -> list[tuple[str, pa.Array]]:
    """Return the values of each column in some rows from all over the frame."""
    frame, columns = by_position(frame)
    plain = list(map(_as_plain, columns))
    picked = frame.sample(fraction=min(sample_size(len(columns)) / rows, 1.0), seed=0)
    found: list[Any] = picked.selectExpr(*(sql for sql, _ in plain)).collect()
    return [
        (column.name, pa.array([row[at] for row in found], kind))
        for at, (column, (_, kind)) in enumerate(zip(columns, plain, strict=True))
    ]


def _as_plain(column: SparkColumn) -> tuple[str, pa.DataType]:
    """Return SQL for what a profile needs of a column, and the Arrow type of the result."""
    name, alias = type_name(column.kind), column.alias
    if name.startswith(("int8", "int16", "int32", "int64", "float", "decimal")):
        return f"cast({alias} as double)", pa.float64()
    if name == "duration":
        return (
            f"cast(cast(cast({alias} as interval second) as decimal(38, 6)) as double)",
            pa.float64(),
        )
    if name == "timestamp":
        return f"unix_micros({alias})", pa.timestamp("us")
    if name == "date":
        return f"unix_date({alias})", pa.date32()
    simple = {"string": pa.string(), "bool": pa.bool_(), "timestamp_ntz": pa.timestamp("us")}
    # Of any other type, only the nulls count.
    return (
        (alias, simple[name])
        if name in simple
        else (f"if({alias} is null, null, X'')", pa.binary())
    )
