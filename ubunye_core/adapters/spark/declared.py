"""A declared place as Spark addresses it, and Spark's errors in words that a receipt may hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ubunye_core.adapters.spark.addresses import Address, exists
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.sources.delta import SCHEMA_ADVICE
from ubunye_core.sources.files.locations import FileLocation, Format, is_web_address
from ubunye_core.sources.tables import DeclaredLocation, TableLocation, spark_options

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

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


def table_address(place: TableLocation) -> Address:
    if place.table:
        format = "delta" if place.format == "delta" else place.file_format
        return Address.of_table(place.table, format, place.options)
    return Address(place.format, (place.path,) if place.path else (), None, place.options)


def file_address(place: FileLocation, format: Format) -> Address:
    """Raises UbunyeError."""
    given = place.options.model_dump(exclude_defaults=True)
    only_pandas = [key for key in given if key not in _SPARKS_OPTIONS and key != "text"]
    if format == "excel" or is_web_address(place.path) or only_pandas:
        what = f"the option {only_pandas[0]}" if only_pandas else place.shown
        raise UbunyeError(f"Spark has no way with {what}. Use a pandas frame for {place.shown}.")
    options = {_SPARKS_OPTIONS[key]: value for key, value in given.items() if key != "text"}
    if format in ("csv", "tsv"):
        usual = {} if place.as_engine else _USUAL_CSV
        separator = "\t" if format == "tsv" else None
        options = usual | {"sep": separator, "inferSchema": place.options.infer} | options
    return Address(
        "csv" if format == "tsv" else format, (place.path,), None, spark_options(options)
    )


def as_delta_if_it_is(session: "SparkSession", place: DeclaredLocation) -> DeclaredLocation:
    """As plain files, a Delta table would give deleted rows, or be destroyed."""
    if isinstance(place, TableLocation) or not exists(session, Address("delta", (place.path,))):
        return place
    if place.format:
        raise UbunyeError(f"{place.shown} is a Delta table. Give it the format delta.")
    return TableLocation("delta", place.shown, place.path, mode=place.mode)


@contextmanager
def spark_explained(verb: str, shown: str) -> Iterator[None]:
    try:
        yield
    except UbunyeError:
        raise
    except Exception as error:
        fault = error_name(error)
        advice = (text for part, text in _ADVICE.items() if part in fault)
        otherwise = f"For its own message, {verb} it in a plain cell"
        raise UbunyeError(
            f"Spark cannot {verb} {shown}: {fault}. {next(advice, otherwise)}."
        ) from None
