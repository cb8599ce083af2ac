"""What a frame's plan shows of how it is computed, and of how much data that takes."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from ubunye_core.adapters.spark.addresses import FILE_FORMATS
from ubunye_core.adapters.spark.sessions import is_connect

_PIVOT = re.compile(r"(?m)^[ :+|-]*'?(Pivot|(Unresolved)?Transpose)\b|__pivot_|pivotfirst\(")
# The steps that call a UDF, a table function, a data source or `mapInPandas` and its kin.
_PYTHON_STEP = re.compile(
    r"(?m)^[ :+|!*()\d-]*(\w*(Python|InPandas|InArrow|InPySpark)\w* |BatchScan .*\(Python\))"
)
_SOURCE = re.compile(r"(?m)^(?:\(\d+\) \w*Scan |Location: ).*")
_NODE = re.compile(r"(?m)^([ :+|-]*)(.*), Statistics\(sizeInBytes=([\d.E+]+) ([KMGTPE]?)i?B[,)]")
# What Spark says when it does not know: the largest long.
_UNKNOWN = 2**62
# Not a catalog's table, which can gain files after its frame was made.
_SCAN = re.compile(rf"LocalRelation .*|Relation \[.*\] ({'|'.join(FILE_FORMATS)})")
# By default, Spark gives a file of this size to one task too.
_SMALL_BYTES, _FEW_FILES = 4 << 20, 32
_RDD = re.compile(r"(\w+RDD)\[\d+\] at ")
_DRIVER_RDDS = {"ParallelCollectionRDD", "MapPartitionsRDD", "PythonRDD", "LocalCheckpointRDD"}


def plan_text(frame: Any, mode: str) -> str:
    """Return what `explain` prints. Capturing that would swallow what other threads print."""
    if is_connect(frame):
        return str(frame._explain_string(mode=mode))
    utilities = frame.sparkSession._jvm.PythonSQLUtils
    return str(utilities.explainString(frame._jdf.queryExecution(), mode))


def is_pivoted(frame: Any) -> bool:
    with suppress(Exception):  # a frame that cannot be planned has said so in its `hash_error`
        return bool(_PIVOT.search(plan_text(frame, "extended")))
    return False


def scanned(frame: Any) -> str:
    """Return the lines of the plan and its subqueries that name a table or a path."""
    return "\n".join(_SOURCE.findall(plan_text(frame, "formatted")))


def calls_users_code(frame: Any) -> bool:
    """Return whether computing it would run a user's function, which may be slow or costly."""
    if _PYTHON_STEP.search(plan_text(frame, "simple")):
        return True
    return any(_maps_a_function(frame, leaf.rdd()) for leaf in rdd_leaves(frame))


def rdd_leaves(frame: Any) -> list[Any]:
    """Return the parts of a classic frame's plan that are RDDs."""
    if is_connect(frame):
        return []
    plan = frame._jdf.queryExecution().optimizedPlan()
    leaves = (_items(part.collectLeaves()) for part in [plan, *_items(plan.subqueriesAll())])
    return [leaf for found in leaves for leaf in found if leaf.nodeName() == "LogicalRDD"]


def _maps_a_function(frame: Any, rdd: Any) -> bool:
    """Look for pickled notebook code. The Python RDD of `createDataFrame` has none."""
    if rdd.getClass().getSimpleName() == "PythonRDD":
        field = rdd.getClass().getDeclaredField("func")
        field.setAccessible(True)
        as_bytes = getattr(frame.sparkSession._jvm, "scala.reflect.ClassTag").Byte()
        if b"__main__" in field.get(rdd).command().toArray(as_bytes):
            return True
    return any(_maps_a_function(frame, parent.rdd()) for parent in _items(rdd.dependencies()))


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(number) for number in range(sequence.size())]


class ObservedError(Exception):
    """The frame has an Observation, which keeps only the metrics of the first job."""


def estimated_bytes(frame: Any) -> float | None:
    """Return how much data it takes to compute the frame, or None if Spark cannot tell.

    It adds up what the plan reads, and its cross joins. The estimate of the result would mislead:
    a count of a huge table is tiny, and Spark multiplies the sizes of whatever it joins. Spark
    cannot tell for a database, or for a partitioned table with no statistics.
    Raises ObservedError.
    """
    nodes = _nodes(frame)
    if any(text.startswith("CollectMetrics ") for _, text, _ in nodes):
        raise ObservedError
    leaves = [node[2] for node, after in pairwise([*nodes, (0, "", 0.0)]) if after[0] <= node[0]]
    known = [size for size in leaves if size < _UNKNOWN]
    unknown = len(leaves) - len(known)
    if not leaves or (unknown and unknown > _driver_leaves(frame)):
        return None
    crossed = [size for _, text, size in nodes if text in ("Join Cross", "Join Inner")]
    return max([sum(known), *(() if unknown else crossed)])


def small_scan(frame: Any) -> list[str] | None:
    """Return the frame's files if it only selects from a few small ones, or from a few rows.

    Such a frame runs none of the user's functions, and reads nothing else: no cache or subquery.
    """
    if frame.isStreaming or not (nodes := _nodes(frame)):
        return None
    *steps, (_, leaf, size) = nodes
    is_plain = all(text.startswith(("Project ", "Filter ")) for _, text, _ in steps)
    if not (is_plain and _SCAN.fullmatch(leaf) and size <= _SMALL_BYTES):
        return None
    files: list[str] = frame.inputFiles()
    return files if len(files) <= _FEW_FILES else None


def _nodes(frame: Any) -> list[tuple[int, str, float]]:
    """Return the depth, text and estimated bytes of each step of the plan and its subqueries."""
    return [
        (len(indent), text, float(size) * 1024 ** " KMGTPE".index(unit or " "))
        for indent, text, size, unit in _NODE.findall(plan_text(frame, "cost"))
    ]


def _driver_leaves(frame: Any) -> int:
    """Count the leaves from `createDataFrame`, which have no size but did fit in memory."""
    return sum(
        float(str(leaf.stats().sizeInBytes())) >= _UNKNOWN
        and _DRIVER_RDDS.issuperset(_RDD.findall(leaf.rdd().toDebugString()))
        for leaf in rdd_leaves(frame)
    )
