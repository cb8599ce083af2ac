"""Declared sources and targets as Spark addresses them, and reading a declared source."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from ubunye_core.adapters.spark.addresses import Address, exists, files_under, location_of, resolved
from ubunye_core.adapters.spark.csv import read_as_saved
from ubunye_core.adapters.spark.inputs import SparkInputs
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.sources.delta import SCHEMA_ADVICE
from ubunye_core.sources.files import locations
from ubunye_core.sources.files.locations import FileLocation, Format
from ubunye_core.sources.tables import DeclaredLocation, TableLocation, anchored, spark_options

_SPARKS_OPTIONS = {
    "header": "header",
    "infer": "inferSchema",
    "sep": "sep",
    "quote": "quote",
    "escape": "escape",
    "encoding": "encoding",
    "null_value": "nullValue",
    "date_format": "dateFormat",
    "multiline": "multiLine",
}
# Spark's own defaults are not those of the CSV that other programs read and write.
_USUAL_CSV = {
    "header": True,
    "escape": '"',
    "multiLine": True,
    "ignoreLeadingWhiteSpace": False,
    "ignoreTrailingWhiteSpace": False,
}
_ADVICE = {
    "PATH_NOT_FOUND": "Check the path",
    "TABLE_OR_VIEW_NOT_FOUND": "Check the table's name",
    "ALREADY_EXISTS": "Remove it, or change the mode",
    "DATA_SOURCE_NOT_FOUND": "Start the session with that format's package, such as delta-spark",
    "MISMATCH": SCHEMA_ADVICE,
    "MERGE_FIELDS": SCHEMA_ADVICE,
    "UNSUPPORTED_DATA_TYPE": "Convert that column, or write Parquet",
    "VERSION_NOT_FOUND": "Choose a version that it has",
}


def table_address(at: TableLocation) -> Address:
    if at.table:
        format = "delta" if at.format == "delta" else at.file_format
        return Address.of_table(at.table, format, at.options)
    return Address(at.format, (at.path,) if at.path else (), None, at.options)


def file_address(at: FileLocation, format: Format) -> Address:
    """Return the files' address. Raises UbunyeError if only pandas could use them."""
    changed = at.options.model_dump(exclude_defaults=True)
    only_pandas = [key for key in changed if key not in _SPARKS_OPTIONS and key != "text"]
    if format == "excel" or locations.is_web_address(at.path) or only_pandas:
        what = f"the option {only_pandas[0]}" if only_pandas else at.shown
        raise UbunyeError(f"Spark has no way with {what}. Use a pandas frame for {at.shown}.")
    options = {_SPARKS_OPTIONS[key]: value for key, value in changed.items() if key != "text"}
    if format in ("csv", "tsv"):
        usual = {} if at.as_engine else _USUAL_CSV
        separator = "\t" if format == "tsv" else None
        options = usual | {"sep": separator, "inferSchema": at.options.infer} | options
    return Address(format.replace("tsv", "csv"), (at.path,), None, spark_options(options))


def as_delta_if_it_is(session: SparkSession, at: DeclaredLocation) -> DeclaredLocation:
    """Treat a Delta folder as Delta. As plain files it would give deleted rows, or be destroyed."""
    if isinstance(at, TableLocation) or not exists(session, Address("delta", (at.path,))):
        return at
    if at.format:
        raise UbunyeError(f"{at.shown} is a Delta table. Give it the format delta.")
    return TableLocation("delta", at.shown, at.path, mode=at.mode)


@contextmanager
def spark_explained(verb: str, shown: str) -> Iterator[None]:
    """Turn Spark's error into an UbunyeError that quotes no row, so that a receipt may hold it."""
    try:
        yield
    except UbunyeError:
        raise
    except Exception as error:
        reason = error_name(error)
        matches = (text for part, text in _ADVICE.items() if part in reason)
        advice = next(matches, f"For its own message, {verb} it in a plain cell")
        raise UbunyeError(f"Spark cannot {verb} {shown}: {reason}. {advice}.") from None


def read_source(name: str, at: DeclaredLocation, session: SparkSession, inputs: SparkInputs) -> Any:
    """Read a declared source, and add it to the inputs. Raises UbunyeError."""
    meter, read = inputs.meter, partial(_read, session, anchored(at))
    with meter.recorder.timed("Reader:spark", "input", name), spark_explained("read", at.shown):
        address, frame = meter.run(f"read {name}", session, read)
    recorded = location_of(address, meter.recorder.declared_location(at))
    return inputs.add_read(name, frame, address, recorded, declared=True, again=lambda: read()[1])


def _read(session: SparkSession, at: DeclaredLocation) -> tuple[Address, DataFrame]:
    at = as_delta_if_it_is(session, at)
    if isinstance(at, TableLocation):
        address = Address("sql") if at.sql else resolved(session, table_address(at))
        frame = session.sql(at.sql) if at.sql else address.read(session)
    else:
        format = at.format or locations.format_of(at.path)
        format = format or locations.common_format(at.shown, files_under(session, at.path))
        address = file_address(at, format)
        if at.as_engine:
            frame = address.read(session)
        elif address.format == "csv":
            frame = read_as_saved(session, address, at)
        else:
            # Otherwise a line that is not JSON becomes a row of nulls.
            frame = address.with_options(mode="FAILFAST").read(session)
    # Connect looks at a source only when it is asked for its schema.
    _ = frame.schema
    return address, frame
