"""Checkpoints, which fix the rows of a lazy frame for one run.

`rand()` gives other rows each time that a frame is computed. So what is judged, hashed and
written is one computation of it: a checkpoint, or the rows that a write left behind.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from ubunye_core.adapters.spark.sessions import is_connect
from ubunye_core.model.receipt import SnapshotRef
from ubunye_core.runtime.datasets import Basis

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Rows(NamedTuple):
    frame: "DataFrame"
    basis: Basis
    # Set if they were written to Delta.
    snapshot: SnapshotRef | None = None


def checkpointed(frame: "DataFrame") -> "DataFrame":
    """Compute the frame once. `persist` is the user's cache, and would recompute a lost block."""
    return frame.localCheckpoint(eager=True)


def release(checkpoint: Any) -> None:
    """Free a checkpoint now: the JVM could take half an hour. Connect frees it with its frame."""
    if not is_connect(checkpoint):
        with suppress(Exception):  # the session has stopped, and freed it
            identity = checkpoint._jdf.queryExecution().analyzed().rdd().id()
            # The RDD's own method would print a warning in the cell.
            checkpoint.sparkSession._jsc.sc().unpersistRDD(identity, True)
