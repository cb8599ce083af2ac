"""Row rules on a Spark frame: one query counts them all, and no row reaches the driver."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame

from ubunye_core.adapters.spark.sessions import functions_for, setting
from ubunye_core.adapters.spark.types import (
    SparkColumn,
    by_position,
    plain,
    text_literal,
    type_name,
)
from ubunye_core.expectations.evaluator import NUMBERS, CannotApplyError, Schema, comparable
from ubunye_core.expectations.rules import Rule

# A double has 53 bits, and log2 may be out by one.
_MANTISSA_BITS = 55
# An escape, a set, or syntax that differs between Python and Java.
_PATTERN_PART = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\?P=\w+\)|\{,|\{(?!\d)", re.S
)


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
            return _broken_when(rule, columns, setting(session, "spark.sql.session.timeZone"))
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


def _broken_when(rule: Rule, columns: Sequence[SparkColumn], zone: str | None) -> str:
    """Return SQL that is true of the rows that would break the rule on pandas.

    Raises TypeError or ValueError if the rule does not fit its column.
    """
    values = [plain(column) for column in columns]
    value, kind = values[0], type_name(columns[0].kind)
    if rule.not_null is not None:
        return f"{value} is null"
    if kind == "null":
        return "false"
    if rule.unique:
        if any("map<" in type_name(column.kind) for column in columns):
            raise TypeError
        holds = f"count(1) over (partition by {', '.join(values)}) = 1"
    elif rule.matches:
        holds = f"{_as_text(value, kind)} rlike {text_literal(java_pattern(rule.matches.pattern))}"
    else:
        holds = _within(rule, f"int({value})" if kind == "bool" else value, kind, zone)
    return f"{' and '.join(f'{v} is not null' for v in values)} and not ({holds})"


def java_pattern(pattern: str) -> str:
    """Translate a Python pattern to Java: Unicode classes, and only \\n ends a line."""
    groups = re.compile(pattern).groupindex

    def translate(match: re.Match[str]) -> str:
        part = match[0]
        if part.startswith("["):
            inner = re.sub(r"\\.|[\[\]&]", lambda m: m[0].rjust(2, "\\"), part[1:-1], flags=re.S)
            return f"[{inner}]"
        if part.startswith("(?P"):
            return "(" if part[3] == "<" else f"(?:\\{groups[part[4:-1]]})"
        return {"\\Z": "\\z", "\\v": "\\x0B", "{,": "{0,", "{": "\\{"}.get(part, part)

    java = _PATTERN_PART.sub(translate, pattern)
    return f"(?d){java[4:]}" if java.startswith("(?a)") else f"(?dU){java}"


def _as_text(value: str, kind: str) -> str:
    if kind.startswith("float"):
        whole = f"try_cast({value} as bigint)"
        return f"if({value} = {whole}, string({whole}), string({value}))"
    return f"initcap(string({value}))" if kind == "bool" else f"try_cast({value} as string)"


def _within(rule: Rule, value: str, kind: str, zone: str | None) -> str:
    if rule.one_of:
        literals = (_literal(comparable(v, kind, zone), kind) for v in rule.one_of.values)
        fitting = ", ".join(filter(None, literals))
        return f"{value} in ({fitting})" if fitting else "false"
    assert rule.between
    # In Spark, NaN is above every number.
    conditions = [f"not isnan({value})"] if kind.startswith("float") else []
    for sign, bound in ((">=", rule.between.min), ("<=", rule.between.max)):
        if bound is not None:
            if (literal := _literal(comparable(bound, kind, zone), kind)) is None:
                raise TypeError
            conditions.append(f"{value} {sign} {literal}")
    return " and ".join(conditions)


def _literal(value: Any, kind: str) -> str | None:
    """Return SQL for a value, or None if the column cannot hold it: Spark would cast or raise."""
    if kind.startswith(NUMBERS) and isinstance(value, Real | Decimal):
        if kind == "float32":
            return f"float('{float(value)!r}')"
        if isinstance(value, Integral):
            return str(int(value))
        is_exact = isinstance(value, Decimal) and value.is_finite()
        return f"{value:f}BD" if is_exact else f"double('{float(value)!r}')"
    match kind, value:
        case "string", str():
            return text_literal(value)
        case "binary", bytes():
            return f"X'{value.hex()}'"
        case "date", dt.date():
            return f"date'{value.isoformat()}'"
        case "timestamp", pd.Timestamp():
            return f"timestamp_ltz'{value.tz_convert('UTC').isoformat()}'"
        case "timestamp_ntz", pd.Timestamp() if not value.tzinfo:
            return f"timestamp_ntz'{value.isoformat()}'"
        case "duration", dt.timedelta():
            return f"make_dt_interval({value.days}, 0, 0, {value.seconds}.{value.microseconds:06})"
    return None
