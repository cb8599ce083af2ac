"""Reading a declared source, on the record."""

from typing import TYPE_CHECKING, Any

from ubunye_core.recording.datasets import Place
from ubunye_core.recording.recorder import Recorder
from ubunye_core.recording.versions import with_version
from ubunye_core.tasks.declared.pandas_delta import DeltaSource
from ubunye_core.tasks.declared.spark_sources import read_with_spark
from ubunye_core.tasks.files.reading import Source
from ubunye_core.tasks.spark.inputs import SparkInputs
from ubunye_core.tasks.table_places import DeclaredPlace, TablePlace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def read_source(
    name: str,
    place: DeclaredPlace,
    session: "SparkSession | None",
    recorder: Recorder,
    spark_inputs: SparkInputs,
) -> Any:
    """Raises UbunyeError."""
    if session:
        return read_with_spark(name, place, session, recorder, spark_inputs)
    source = DeltaSource(place) if isinstance(place, TablePlace) else Source.find(place)
    with recorder.timed(f"Reader:{source.format}", "input", name):
        version = source.version() if recorder.hashes_inputs else None
        frame = source.read()
    recorded = Place(source.format, recorder.location(place.shown))
    recorder.inputs[name] = with_version(recorder.measure(name, "input", frame, recorded), version)
    return frame
