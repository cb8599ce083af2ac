"""Spark and Delta, classic and Connect alike. Each method imports its part when first needed."""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ubunye_core.adapters.spark.sessions import running_session, setting
from ubunye_core.hashing.result import Fingerprint, Method
from ubunye_core.plugins.tables import Rows, TableAdapter
from ubunye_core.plugins.values import Namespace

if TYPE_CHECKING:
    from ubunye_core.compare.browsing import Arranged, Arrangement
    from ubunye_core.compare.diff_terms import TermsFor
    from ubunye_core.compare.distributions import ColumnCounter
    from ubunye_core.compare.keys import Key
    from ubunye_core.compare.row_diff import Diff
    from ubunye_core.expectations.evaluator import Evaluator
    from ubunye_core.expectations.rules import Rule
    from ubunye_core.runtime.plan import Plan
    from ubunye_core.runtime.tracker import Tracker
    from ubunye_core.store.snapshots.reading import Snapshot

_T = TypeVar("_T")
_MOST_WEIGHED_CELLS = 20_000_000


class SparkAdapter(TableAdapter):
    name = "spark"
    # Not pyspark.pandas, whose frames have an index and an order of their own.
    classes = ("pyspark.sql.dataframe.DataFrame", "pyspark.sql.connect.dataframe.DataFrame")
    is_lazy = is_distributed = True
    settings = ("spark.sql.session.timeZone", "spark.sql.ansi.enabled")
    snapshot_kinds = ("delta",)

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        from ubunye_core.adapters.spark.hashing import spark_fingerprint

        return self.run_job(value, "hash", partial(spark_fingerprint, value, method))

    def restore(self, snapshot: "Snapshot", namespace: Namespace, exact_type: bool) -> Any:
        from ubunye_core.adapters.spark.restoring import restore

        return restore(snapshot, running_session(namespace), exact_type)

    def comparable(self, snapshot: "Snapshot") -> object:
        """Return a copy in the store, read without Spark, unless it is too large for that."""
        from ubunye_core.adapters.eager.weighed_rows import TableBlock

        cells = (snapshot.dataset.row_count or 0) * len(snapshot.dataset.columns or ())
        return TableBlock(self.local_rows(snapshot)) if cells <= _MOST_WEIGHED_CELLS else None

    def local_rows(self, snapshot: "Snapshot") -> Any:
        from ubunye_core.adapters.spark.restoring import restore

        return restore(snapshot, None, False)

    def tracker_class(self) -> "type[Tracker]":
        from ubunye_core.adapters.spark.tracker import SparkTracker

        return SparkTracker

    def current_settings(self, namespace: Namespace) -> dict[str, str]:
        session = running_session(namespace)
        return {key: repr(setting(session, key)) for key in self.settings} if session else {}

    def claims_sources(self, plan: "Plan", code: Sequence[ast.stmt], namespace: Namespace) -> bool:
        from ubunye_core.adapters.spark.idioms import used_as_spark

        # A table in a catalog or a database has no path, and only Spark can reach it.
        locations = [*plan.sources.values(), *plan.targets.values()]
        is_pathless = any(at.path is None for at in locations)
        return is_pathless or used_as_spark(code, plan.sources, namespace)

    def column_names(self, frame: Any) -> list[str]:
        return list(frame.columns)

    def window(self, frame: Any, start: int, count: int) -> Rows:
        return frame.columns, list(map(list, frame.limit(start + count).collect()[start:]))

    def arranged(self, frame: Any, how: "Arrangement") -> "Arranged":
        from ubunye_core.adapters.spark.browsing import arranged

        return self.run_job(frame, "filter", partial(arranged, frame, how))

    def counter(self, frame: Any, column: str, repeat: int) -> "ColumnCounter":
        from ubunye_core.adapters.spark.counting import SparkCounter

        return SparkCounter(frame, column, repeat)

    def evaluator(self, frame: Any, rules: "Sequence[Rule]", sums: Sequence[str]) -> "Evaluator":
        from ubunye_core.adapters.spark.expectations import SparkEvaluator

        return SparkEvaluator(frame, rules, sums)

    def diff(self, old: Any, new: Any, terms: "TermsFor") -> "Diff":
        from ubunye_core.adapters.spark.diff import spark_diff

        return spark_diff(old, new, terms)

    def unique_keys(self, old: Any, new: Any, terms: "TermsFor") -> "Iterator[Key]":
        from ubunye_core.adapters.spark.diff import spark_keys

        return spark_keys(old, new, terms)

    def pivoted_columns(self, frame: Any, names: set[str]) -> set[str]:
        from ubunye_core.adapters.spark.plans import is_pivoted

        return names if is_pivoted(frame) else set()

    def run_job(self, frame: Any, title: str, work: Callable[[], _T]) -> _T:
        from ubunye_core.adapters.spark.jobs import run_job

        return run_job(frame.sparkSession, title, work)


ADAPTER = SparkAdapter()
