"""For a lazy frame, the rows that stand for it in this run.

`rand()` gives other rows each time that a frame is computed. So what is judged, hashed and
written is one computation of it: a checkpoint, or the rows that a write left behind.
"""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ubunye_core.adapters.spark.meter import SparkMeter
from ubunye_core.adapters.spark.sessions import is_connect
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.model.receipt import SnapshotRef
from ubunye_core.runtime.datasets import Basis

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Rows(NamedTuple):
    frame: "DataFrame"
    basis: Basis
    # Set if they were written to Delta.
    snapshot: SnapshotRef | None = None


class Checkpoints:
    def __init__(self, meter: SparkMeter) -> None:
        self._meter = meter
        # Each holds its frame, so that no other can take its id.
        self._rows: dict[int, tuple[DataFrame, Rows]] = {}
        self._checkpoints: list[DataFrame] = []

    def of(self, frame: "DataFrame") -> Rows:
        return self._rows.get(id(frame), (frame, Rows(frame, "recomputed")))[1]

    def set(self, frame: "DataFrame", rows: Rows) -> None:
        self._rows[id(frame)] = (frame, rows)

    def checkpoint(self, name: str, frame: "DataFrame") -> "DataFrame":
        """The frame's checkpoint, computed now if it has none. Raises UbunyeError."""
        if (rows := self.of(frame)).basis == "materialised":
            return rows.frame
        refuse_stream(name, frame)
        try:
            with self._meter.recorder.timed("Compute", "output", name):
                work = partial(checkpointed, frame)
                fixed = self._meter.run(f"compute {name}", frame.sparkSession, work)
        except Exception as error:
            raise cannot_compute(name, error) from None
        self._checkpoints.append(fixed)
        self.set(frame, Rows(fixed, "materialised"))
        return fixed

    def close(self) -> None:
        self._rows.clear()
        while self._checkpoints:
            release(self._checkpoints.pop())


def refuse_stream(name: str, frame: "DataFrame") -> None:
    if frame.isStreaming:
        raise UbunyeError(f"{name} is a stream, whose rows never end. Use a task in foreachBatch.")


def cannot_compute(name: str, error: Exception) -> UbunyeError:
    return UbunyeError(
        f"Spark could not compute {name} ({error_name(error)}). For its own message, run "
        f'{name}.write.format("noop").mode("append").save()'
    )


def checkpointed(frame: "DataFrame") -> "DataFrame":
    """Not `persist`: that is the user's cache, and it quietly recomputes a block that is lost."""
    return frame.localCheckpoint(eager=True)


def release(checkpoint: Any) -> None:
    """Connect frees a checkpoint when its frame is collected. The JVM could take half an hour."""
    if not is_connect(checkpoint):
        with suppress(Exception):  # the session has stopped, and freed it
            identity = checkpoint._jdf.queryExecution().analyzed().rdd().id()
            # The RDD's own method would print a warning in the cell.
            checkpoint.sparkSession._jsc.sc().unpersistRDD(identity, True)
