"""How one column's values are spread in two frames, on bins that both share."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from ubunye_core.adapters.spark.jobs import run_job
from ubunye_core.adapters.spark.sessions import functions_for
from ubunye_core.compare.windows import as_text
from ubunye_core.plugins.registry import adapt, is_spark
from ubunye_core.progress import working

_BINS, _CATEGORIES = 20, 10
# Of each side's commonest values. Past this, the rest are only "other".
_CANDIDATES = 200

Scale = Literal["number", "time", "category"]


@dataclass(frozen=True)
class Bin:
    label: str
    before: int
    after: int
    # Of a range: its ends, with times as milliseconds since 1970.
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Distribution:
    column: str
    scale: Scale
    bins: Sequence[Bin]
    # Rows that no range holds: null, NaN and infinite ones.
    outside: Bin | None = None


class _Column(Protocol):
    rows: int

    def extent(self, scale: Scale) -> list[float]:
        """The least and the greatest finite value, if there is one."""

    def histogram(self, scale: Scale, edges: list[float]) -> list[int]: ...

    def counts(self, among: list[str | None] | None = None) -> Counter[str | None]:
        """Of these values as text, or else of the commonest."""


def distribution(
    old: Any, new: Any, column: str, types: tuple[str, str], repeat: int = 1
) -> Distribution:
    """`repeat` says which of several columns of that name."""
    with working(f"count the values of {column}"):
        work = partial(_distribution, old, new, column, repeat, _scale(types))
        lazy = next(filter(is_spark, (old, new)), None)
        return work() if lazy is None else run_job(lazy.sparkSession, f"count {column}", work)


def _scale(types: tuple[str, str]) -> Scale:
    if all(kind.startswith(("int", "uint", "float", "decimal")) for kind in types):
        return "number"
    return "time" if all(kind.startswith(("timestamp", "date")) for kind in types) else "category"


def _distribution(old: Any, new: Any, name: str, repeat: int, scale: Scale) -> Distribution:
    sides: list[_Column] = [
        (_OnSpark if is_spark(f) else _Local)(f, name, repeat) for f in (old, new)
    ]
    ends = [] if scale == "category" else [end for side in sides for end in side.extent(scale)]
    is_drawable = ends and math.isfinite(max(ends) - min(ends))
    edges = np.linspace(min(ends), max(ends), _BINS + 1).tolist() if is_drawable else []
    # Values too far apart for a double, or too close, as large ids are, are counted one by one.
    if len(set(edges)) <= _BINS:
        return Distribution(name, "category", _categories(sides))
    before, after = (side.histogram(scale, edges) for side in sides)
    bins = [
        Bin("", was, now, *span)
        for was, now, span in zip(before, after, pairwise(edges), strict=True)
    ]
    outside = Bin("null or not finite", sides[0].rows - sum(before), sides[1].rows - sum(after))
    return Distribution(name, scale, bins, outside if outside.before or outside.after else None)


def _categories(sides: Sequence[_Column]) -> list[Bin]:
    candidates = list(dict.fromkeys(value for side in sides for value in side.counts()))
    old, new = (side.counts(candidates) for side in sides)
    # Those that moved come first, however rare they are.
    candidates.sort(key=lambda v: (-abs(new[v] - old[v]), -new[v], v or ""))
    bins = [Bin(as_text(v), old[v], new[v]) for v in candidates[:_CATEGORIES]]
    rest = Bin(
        "all others",
        sides[0].rows - sum(found.before for found in bins),
        sides[1].rows - sum(found.after for found in bins),
    )
    return [*bins, rest] if rest.before or rest.after else bins


class _Local:
    def __init__(self, frame: object, name: str, repeat: int) -> None:
        self._values = adapt(frame).flat([name]).iloc[:, repeat - 1]
        self.rows = len(self._values)

    def extent(self, scale: Scale) -> list[float]:
        finite = self._finite(scale)
        return [float(finite.min()), float(finite.max())] if len(finite) else []

    def histogram(self, scale: Scale, edges: list[float]) -> list[int]:
        return [int(count) for count in np.histogram(self._finite(scale), edges)[0]]

    def counts(self, among: list[str | None] | None = None) -> Counter[str | None]:
        present = self._values.dropna()
        counts = present.astype(object).map(str).value_counts()
        counts = counts.head(_CANDIDATES) if among is None else counts[counts.index.isin(among)]
        found: Counter[str | None] = Counter({str(value): n for value, n in counts.items()})
        return found + Counter({None: self.rows - len(present)})

    def _finite(self, scale: Scale) -> Any:
        present = self._values.dropna().astype(object if scale == "time" else "float64")
        if scale == "time":
            moments = pd.to_datetime(present, utc=True, errors="coerce").dropna()
            return moments.dt.as_unit("ms").astype("int64").to_numpy("float64")
        return present[np.isfinite(present)].to_numpy()


class _OnSpark:
    """Only counts come to the driver."""

    def __init__(self, frame: Any, name: str, repeat: int) -> None:
        names = [f"c{number}" for number in range(len(frame.columns))]
        own = [
            number for number, column in zip(names, frame.columns, strict=True) if column == name
        ]
        self._values = frame.toDF(*names).selectExpr(f"{own[repeat - 1]} as v")
        self.rows = self._values.count()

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
            counts = counts.orderBy(functions.desc("count"), "v").limit(_CANDIDATES)
        else:
            counts = counts.where(functions.col("v").isin(among) | functions.isnull("v"))
        return Counter(dict(counts.collect()))

    def _finite(self, scale: Scale) -> Any:
        value = "double(unix_millis(timestamp(v)))" if scale == "time" else "double(v)"
        return self._values.selectExpr(f"{value} as v").where("abs(v) < double('inf')")
