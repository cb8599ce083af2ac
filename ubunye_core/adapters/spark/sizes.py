"""How much data it takes to compute a frame, from Spark's own estimates.

The estimate of the result would mislead: a count of a huge table is tiny, and Spark multiplies the
sizes of whatever it joins. So this adds up what the plan reads, and its cross joins.
"""

import re
from itertools import pairwise
from typing import Any

from ubunye_core.adapters.spark.plans import plan_text, rdd_leaves

_NODE = re.compile(
    r"^([ :+|-]*)(.*), Statistics\(sizeInBytes=([\d.E+]+) ([KMGTPE]?)i?B[,)]", re.MULTILINE
)
# What Spark says when it does not know: the largest long.
_UNKNOWN = 2**62
_RDD = re.compile(r"(\w+RDD)\[\d+\] at ")
_DRIVER_RDDS = {"ParallelCollectionRDD", "MapPartitionsRDD", "PythonRDD", "LocalCheckpointRDD"}


class ObservedError(Exception):
    """The frame has an Observation, which keeps only the metrics of the first job."""


def estimated_bytes(frame: Any) -> float | None:
    """Return the estimate, or None if Spark cannot tell. Raises ObservedError.

    It cannot tell for a database, or for a partitioned table with no statistics.
    """
    nodes = [
        (len(indent), text, float(size) * 1024 ** " KMGTPE".index(unit or " "))
        for indent, text, size, unit in _NODE.findall(plan_text(frame, "cost"))
    ]
    if any(text.startswith("CollectMetrics ") for _, text, _ in nodes):
        raise ObservedError
    leaves = [node[2] for node, after in pairwise([*nodes, (0, "", 0.0)]) if after[0] <= node[0]]
    known = [size for size in leaves if size < _UNKNOWN]
    unknown = len(leaves) - len(known)
    if not leaves or (unknown and unknown > _driver_leaves(frame)):
        return None
    crossed = [size for _, text, size in nodes if text in ("Join Cross", "Join Inner")]
    return max([sum(known), *(() if unknown else crossed)])


def _driver_leaves(frame: Any) -> int:
    """Count the leaves from `createDataFrame`, which have no size but did fit in memory."""
    return sum(
        float(str(leaf.stats().sizeInBytes())) >= _UNKNOWN
        and _DRIVER_RDDS.issuperset(_RDD.findall(leaf.rdd().toDebugString()))
        for leaf in rdd_leaves(frame)
    )
