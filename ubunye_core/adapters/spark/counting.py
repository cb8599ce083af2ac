"""Counting the values of one column of a Spark frame."""

from collections import Counter
from itertools import pairwise
from typing import Any

from ubunye_core.adapters.spark.sessions import functions_for
from ubunye_core.compare.distributions import CANDIDATES, Scale


def count_rows(frame: Any) -> int:
    return int(frame.count())  # Connect 3.5 gives a NumPy integer


class SparkCounter:
    """Counts on the cluster. Only the counts come to the driver."""

    def __init__(self, frame: Any, name: str, repeat: int) -> None:
        names = [f"c{number}" for number in range(len(frame.columns))]
        own = [names[at] for at, column in enumerate(frame.columns) if column == name]
        self._values = frame.toDF(*names).selectExpr(f"{own[repeat - 1]} as v")
        self.rows = count_rows(self._values)

    def extent(self, scale: Scale) -> list[float]:
        ends = self._finite(scale).selectExpr("min(v)", "max(v)").collect()[0]
        return [end for end in ends if end is not None]

    def histogram(self, scale: Scale, edges: list[float]) -> list[int]:
        at_least = [f"count_if(v >= {edge!r}D)" for edge in edges[1:-1]]
        totals = self._finite(scale).selectExpr("count(1)", *at_least).collect()[0]
        return [more - fewer for more, fewer in pairwise([*totals, 0])]

    def counts(self, among: list[str | None] | None = None) -> Counter[str | None]:
        functions = functions_for(self._values)
        counts = self._values.selectExpr("string(v) as v").groupBy("v").count()
        if among is None:
            counts = counts.orderBy(functions.desc("count"), "v").limit(CANDIDATES)
        else:
            counts = counts.where(functions.col("v").isin(among) | functions.isnull("v"))
        return Counter(dict(counts.collect()))

    def _finite(self, scale: Scale) -> Any:
        value = "double(unix_millis(timestamp(v)))" if scale == "time" else "double(v)"
        return self._values.selectExpr(f"{value} as v").where("abs(v) < double('inf')")
