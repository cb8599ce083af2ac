"""Reading a declared source with Spark."""

from functools import partial
from typing import TYPE_CHECKING

from ubunye_core.adapters.spark.addresses import Address, files_under, resolved
from ubunye_core.adapters.spark.csv import read_as_saved
from ubunye_core.adapters.spark.declared import (
    as_delta_if_it_is,
    file_address,
    spark_explained,
    table_address,
)
from ubunye_core.adapters.spark.inputs import SparkInputs
from ubunye_core.adapters.spark.locations import location_of
from ubunye_core.adapters.spark.meter import SparkMeter
from ubunye_core.sources.files.locations import FileLocation, Format, format_of, the_format
from ubunye_core.sources.tables import DeclaredLocation, TableLocation, anchored

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def read_with_spark(
    name: str,
    place: DeclaredLocation,
    session: "SparkSession",
    meter: SparkMeter,
    inputs: SparkInputs,
) -> "DataFrame":
    """Raises UbunyeError."""
    read = partial(_read, session, anchored(place))
    with meter.recorder.timed("Reader:spark", "input", name), spark_explained("read", place.shown):
        address, frame = meter.run(f"read {name}", session, read)
    recorded = location_of(address, meter.recorder.declared_location(place))
    return inputs.add_read(name, frame, address, recorded, declared=True, again=lambda: read()[1])


def _read(session: "SparkSession", place: DeclaredLocation) -> "tuple[Address, DataFrame]":
    place = as_delta_if_it_is(session, place)
    if isinstance(place, TableLocation):
        address = Address("sql") if place.sql else resolved(session, table_address(place))
        frame = session.sql(place.sql) if place.sql else address.read(session)
    else:
        address = file_address(place, _format(session, place))
        if place.as_engine:
            frame = address.read(session)
        elif address.format == "csv":
            frame = read_as_saved(session, address, place)
        else:
            # Otherwise a line that is not JSON becomes a row of nulls.
            frame = address.with_options(mode="FAILFAST").read(session)
    # Connect looks at a source only when it is asked something.
    _ = frame.schema
    return address, frame


def _format(session: "SparkSession", place: FileLocation) -> Format:
    named = place.format or format_of(place.path)
    return named or the_format(place.shown, files_under(session, place.path))
