"""Each row rule as Spark SQL that is true of the rows that break it, as it would be on pandas."""

import datetime as dt
import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import pandas as pd

from ubunye_core.adapters.spark.types import SparkColumn, plain, text_literal, type_name
from ubunye_core.expectations.evaluator import NUMBERS, comparable
from ubunye_core.expectations.rules import Rule

# An escape, a set, or syntax that differs between Python and Java.
_PATTERN_PART = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\?P=\w+\)|\{,|\{(?!\d)", re.S
)


def broken_when(rule: Rule, columns: Sequence[SparkColumn], zone: str | None) -> str:
    """Return the rule's SQL. Raises TypeError or ValueError if it does not fit its column."""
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
