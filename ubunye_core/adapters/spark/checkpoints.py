"""Computing a frame once, on the sessions that can."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ubunye_core.adapters.spark.jobs import run_job
from ubunye_core.adapters.spark.sessions import is_connect

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_answers: "WeakKeyDictionary[SparkSession, bool]" = WeakKeyDictionary()


def has_checkpoints(session: "SparkSession") -> bool:
    """Spark Connect 3.5 has none, and Databricks serverless refuses them.

    No version tells, as Databricks gives its own, so the session is tried once.
    """
    if is_connect(session) and session not in _answers:
        try:
            run_job(session, "try a checkpoint", partial(checkpointed, session.range(0)))
            _answers[session] = True
        except Exception:
            _answers[session] = False
    return _answers.get(session, True)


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
