"""Row rules on a Spark frame: one query counts them all, and no row reaches the driver."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame

from ubunye_core.adapters.spark.conditions import broken_when, java_pattern
from ubunye_core.adapters.spark.sessions import functions_for
from ubunye_core.adapters.spark.types import by_position, text_literal, type_name
from ubunye_core.expectations.evaluator import CannotApplyError, Schema
from ubunye_core.expectations.rules import Rule

# A double has 53 bits, and log2 may be out by one.
_MANTISSA_BITS = 55


class SparkEvaluator:
    def __init__(self, frame: DataFrame, rules: Sequence[Rule], summed: Sequence[str]) -> None:
        self._names = frame.columns
        self._frame, columns = by_position(frame)
        self._columns = {column.name: column for column in columns}
        self.schema = Schema([(column.name, type_name(column.kind)) for column in columns])
        types, exact = self.schema.types, ("int", "decimal", "bool")
        self._summed = [name for name in summed if types.get(name, "").startswith(exact)]

        self._conditions: dict[str, str] = {}
        self._problems: dict[str, CannotApplyError] = {}
        for rule in rules:
            try:
                self._conditions[_flag(rule)] = self._condition(rule)
            except CannotApplyError as error:
                self._problems[_flag(rule)] = error
        usable = (rule for rule in rules if _flag(rule) in self._conditions)
        self._quarantining = [rule for rule in usable if rule.severity == "quarantine"]
        self._is_rejected = " or ".join(map(_flag, self._quarantining)) or "false"

    @property
    def rows(self) -> int:
        return int(self._counts["all_rows"])

    @property
    def rejected(self) -> int:
        return int(self._counts["rejected"])

    def broken(self, rule: Rule) -> int:
        if problem := self._problems.get(_flag(rule)):
            raise problem
        return int(self._counts[_flag(rule)])

    def total(self, column: str) -> int | float:
        kind, alias = self.schema.types[column], self._columns[column].alias
        if kind.startswith("float"):
            return self._float_total(alias)
        if column not in self._summed or not self._counts[f"count_{alias}"]:
            return 0
        exact = self._counts[f"sum_{alias}"]
        return math.nan if exact is None else float(exact) if "decimal" in kind else int(exact)

    def split(self, reasons: str) -> tuple[DataFrame, DataFrame]:
        own = [f"c{number}" for number in range(len(self._names))]
        titles = (f"if({_flag(r)}, {text_literal(r.title)}, null)" for r in self._quarantining)
        why = f"concat_ws({', '.join([repr(','), *titles])})"
        kept = self._flagged.where(f"not ({self._is_rejected})").selectExpr(*own)
        rejects = self._flagged.where(self._is_rejected).selectExpr(*own, why)
        return kept.toDF(*self._names), rejects.toDF(*self._names, reasons)

    @cached_property
    def _flagged(self) -> DataFrame:
        flags = (f"{condition} as {flag}" for flag, condition in self._conditions.items())
        return self._frame.selectExpr("*", *flags)

    @cached_property
    def _counts(self) -> dict[str, Any]:
        aggregates = {"all_rows": "count(1)", "rejected": f"count_if({self._is_rejected})"}
        aggregates |= {flag: f"count_if({flag})" for flag in self._conditions}
        for name in self._summed:
            alias, is_decimal = self._columns[name].alias, "decimal" in self.schema.types[name]
            wide = alias if is_decimal else f"cast({alias} as decimal(20,0))"
            aggregates |= {f"sum_{alias}": f"try_sum({wide})", f"count_{alias}": f"count({alias})"}
        (row,) = self._flagged.selectExpr(*aggregates.values()).collect()
        return dict(zip(aggregates, row, strict=True))

    def _condition(self, rule: Rule) -> str:
        kinds = [self.schema.type_of(name) for name in rule.judged_columns]
        session = self._frame.sparkSession
        if rule.matches:
            try:
                pattern = text_literal(java_pattern(rule.matches.pattern))
                session.range(1).selectExpr(f"'' rlike {pattern}").collect()
            except Exception:
                raise CannotApplyError(
                    "Spark's regular expressions lack part of its pattern"
                ) from None
        columns = [self._columns[name] for name in rule.judged_columns]
        try:
            return broken_when(rule, columns, session.conf.get("spark.sql.session.timeZone"))
        except (TypeError, ValueError, KeyError):
            raise CannotApplyError.misfit(columns[0].name, kinds[0]) from None

    def _float_total(self, alias: str) -> float:
        """Add whole mantissas by exponent, because Spark's own sum depends on the partitions."""
        values = self._frame.selectExpr(f"double({alias}) as x").where("x != 0")
        is_finite = "abs(x) < double('inf')"
        power = f"if({is_finite}, int(floor(log2(abs(x)))) - {_MANTISSA_BITS}, null) as power"
        # In two steps, because one power of two could overflow.
        mantissa = "bigint(x * pow(2, -(power div 2)) * pow(2, power div 2 - power))"
        total = functions_for(values).expr(f"sum(cast({mantissa} as decimal(20,0)))")
        sums = values.selectExpr("x", power).groupBy("power").agg(total).collect()
        if any(exponent is None for exponent, _ in sums):
            return math.nan
        return float(sum(int(whole) * Fraction(2) ** exponent for exponent, whole in sums))


def _flag(rule: Rule) -> str:
    return f"broken{id(rule)}"
