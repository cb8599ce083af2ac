"""What a task's body reads with Spark itself, as inputs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from ubunye_core.adapters.spark.addresses import Address, named_location, resolved
from ubunye_core.adapters.spark.meter import NoAnswerError
from ubunye_core.adapters.spark.tracker import SparkTracker
from ubunye_core.runtime.accessed_files import AccessedFiles
from ubunye_core.runtime.files_read import unused

SQL = "spark.sql"


class BodyReads:
    def __init__(self, files: AccessedFiles, tracker: SparkTracker) -> None:
        self._recorder, self._files = tracker.recorder, files
        self._meter, self._inputs = tracker.meter, tracker.inputs
        # The locations and views that hold nothing but what this run put there.
        self.own: set[tuple[str, ...]] = set()
        self._seen: list[tuple[Address, object]] = []

    def add(self, address: Address, again: Callable[[], DataFrame], frame: DataFrame) -> None:
        spark, ask = frame.sparkSession, self._meter.ask
        if not (address.paths or address.table or address.options):
            self._recorder.dependencies.untracked["spark.read"] = "what it read has no name"
            return
        try:
            # Connect finds out only now whether the source is there.
            read = ask("find a source", spark, lambda: (resolved(spark, address), frame.schema))
        except NoAnswerError as error:
            name = named_location(address, self._files)[0]
            self._recorder.dependencies.untracked[name] = str(error)
            return
        address = read[0]
        if address.identity in self.own or read in self._seen or not self._files.may_read():
            return
        self._seen.append(read)
        name, location = named_location(address, self._files)
        with self._files.lock:
            name = unused(name, self._recorder.inputs)
            self._inputs.add_read(name, frame, address, location, again=again)

    def add_named(self, session: SparkSession, address: Address) -> None:
        """Add a table that a statement is about to read."""

        def read() -> DataFrame | None:
            is_there = not address.table or session.catalog.tableExists(address.table)
            return address.read(session) if is_there else None

        if address.identity in self.own:
            return
        with suppress(NoAnswerError):
            if (frame := self._meter.ask("find a table", session, read)) is not None:
                self.add(address, partial(address.read, session), frame)
                return
        self._recorder.dependencies.untracked[SQL] = "a table that it names was not found"
