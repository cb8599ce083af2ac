"""Fixing a lazy frame's rows on the executors, so that several jobs see the same ones."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ubunye_core.spark.sessions import is_connect

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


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
