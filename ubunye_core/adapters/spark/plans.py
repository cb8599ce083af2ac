"""What a frame's plan shows of how it is computed."""

import re
from contextlib import suppress
from typing import Any

from ubunye_core.adapters.spark.sessions import is_connect

_PIVOT = re.compile(r"(?m)^[ :+|-]*'?(Pivot|(Unresolved)?Transpose)\b|__pivot_|pivotfirst\(")
# The steps that call a UDF, a table function, a data source or `mapInPandas` and its kin.
_PYTHON_STEP = re.compile(
    r"(?m)^[ :+|!*()\d-]*(\w*(Python|InPandas|InArrow|InPySpark)\w* |BatchScan .*\(Python\))"
)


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


def calls_users_code(frame: Any) -> bool:
    """Return whether computing it would run a user's function, which may be slow or costly."""
    if _PYTHON_STEP.search(plan_text(frame, "simple")):
        return True
    return any(_maps_a_function(leaf.rdd()) for leaf in rdd_leaves(frame))


def rdd_leaves(frame: Any) -> list[Any]:
    """Return the parts of a classic frame's plan that are RDDs."""
    if is_connect(frame):
        return []
    plan = frame._jdf.queryExecution().optimizedPlan()
    leaves = (_items(part.collectLeaves()) for part in [plan, *_items(plan.subqueriesAll())])
    return [leaf for found in leaves for leaf in found if leaf.nodeName() == "LogicalRDD"]


def _maps_a_function(rdd: Any) -> bool:
    """Look for pickled notebook code. The Python RDD of `createDataFrame` has none."""
    if rdd.getClass().getSimpleName() == "PythonRDD":
        field = rdd.getClass().getDeclaredField("func")
        field.setAccessible(True)
        if b"__main__" in field.get(rdd).command().unsafeArray():
            return True
    return any(_maps_a_function(parent.rdd()) for parent in _items(rdd.dependencies()))


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(number) for number in range(sequence.size())]
