"""Reading a declared source, on the record."""

from typing import TYPE_CHECKING, Any

from ubunye_core.adapters.spark.inputs import SparkInputs
from ubunye_core.adapters.spark.reader import read_with_spark
from ubunye_core.runtime.datasets import Location
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.sources.delta import DeltaSource
from ubunye_core.sources.files.reading import Source
from ubunye_core.sources.tables import DeclaredLocation, TableLocation
from ubunye_core.sources.versions import with_version

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def read_source(
    name: str,
    location: DeclaredLocation,
    session: "SparkSession | None",
    recorder: Recorder,
    spark_inputs: SparkInputs,
) -> Any:
    """Raises UbunyeError."""
    if session:
        return read_with_spark(name, location, session, recorder, spark_inputs)
    source = DeltaSource(location) if isinstance(location, TableLocation) else Source.find(location)
    with recorder.timed(f"Reader:{source.format}", "input", name):
        version = source.version() if recorder.hashes_inputs else None
        frame = source.read()
    recorded = Location(source.format, recorder.location(location.shown))
    recorder.inputs[name] = with_version(recorder.measure(name, "input", frame, recorded), version)
    return frame
