"""Applying expectations to a frame. Each row rule is one narwhals expression, for any library."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from operator import and_, or_
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ubunye_core.errors import counted, did_you_mean, listed
from ubunye_core.frames import adapt
from ubunye_core.receipt import ExpectationResult
from ubunye_core.tasks.expectations.rules import ROW_KINDS, Expectations, Reconcile, Rule, allowed

Mask = NDArray[np.bool_]


class _CannotApplyError(Exception):
    """A rule does not fit the frame. The message names columns and types, never values."""


@dataclass(frozen=True)
class Totals:
    """What a reconciliation needs of an input, taken before the body can change it."""

    rows: int
    # The column's sum, or why it has none.
    sum: int | float | str


@dataclass(frozen=True)
class Judgement:
    results: list[ExpectationResult]
    # For each row, whether it broke a quarantine rule; and for each that did, which.
    rejected: Mask
    reasons: list[str]


class _Subject:
    def __init__(self, frame: object) -> None:
        self._frame = adapt(frame)
        table = self._frame.table()
        self.rows = table.row_count
        self._names = [column.name for column in table.columns]
        self.types = {column.name: column.type for column in table.columns}

    def select(self, names: Sequence[str], as_text: bool = False) -> nw.DataFrame[Any]:
        for name in names:
            if name not in self.types:
                raise _CannotApplyError(
                    f"there is no column {name}.{did_you_mean(name, self.types)}".rstrip(".")
                )
            if self._names.count(name) > 1:
                raise _CannotApplyError(f"several columns are named {name}")
        flat = self._frame.flat(list(dict.fromkeys(names)))
        for name in names:
            values, kind = flat[name], self.types[name]
            if as_text:
                # Python's own strings, so that a pattern means the same whatever the storage.
                plain = values.convert_dtypes() if kind.startswith("float") else values
                flat[name] = plain.astype("string[python]")
            elif isinstance(values.dtype, pd.CategoricalDtype) or kind.startswith("decimal"):
                # A category counts as its value, and Arrow compares only decimals of one scale.
                flat[name] = values.astype(object)
        return nw.from_native(flat, eager_only=True)

    def total(self, name: str) -> int | float | str:
        try:
            values = self.select([name])[name].drop_nulls().to_list()
        except _CannotApplyError as error:
            return str(error)
        if not self.types[name].startswith(("int", "uint", "float", "decimal", "bool", "null")):
            return f"column {name} is {self.types[name]}, not a number"
        if not self.types[name].startswith("float"):
            exact: int | Decimal = sum(values)
            return exact if isinstance(exact, int) else float(exact)
        # Exact, so that row order cannot move it.
        return (
            math.fsum(values) if all(map(math.isfinite, values)) else f"column {name} is not finite"
        )


def totals(frame: object, check: Reconcile) -> Totals:
    subject, summed = _Subject(frame), check.sum
    total = subject.total(summed.input_column or summed.column) if summed else "none was asked for"
    return Totals(subject.rows, total)


def judge(
    name: str, frame: object, expected: Expectations, inputs: Mapping[Reconcile, Totals]
) -> Judgement:
    subject = _Subject(frame)
    results = []
    quarantined: list[tuple[str, Mask]] = []
    for rule in expected.rules:
        about: dict[str, Any] = {
            "output": name,
            "rule": rule.title,
            "kind": rule.kind,
            "severity": rule.severity,
        }
        about["column"] = ", ".join(rule.judged_columns) or None
        try:
            if rule.kind in ROW_KINDS:
                broken = _broken_rows(subject, rule)
                outcome = _outcome(int(broken.sum()), subject.rows)
                if rule.severity == "quarantine":
                    quarantined.append((rule.title, broken))
            else:
                outcome = _row_count(subject, rule) if rule.row_count else _columns(subject, rule)
        except _CannotApplyError as error:
            outcome = _outcome(subject.rows or 1, subject.rows, str(error))
            # No row can be set aside for it, so carrying on would let every row through.
            about["severity"] = "warn" if rule.severity == "warn" else "fail"
        results.append(ExpectationResult.model_validate(about | outcome))

    rejected = reduce(or_, (mask for _, mask in quarantined), np.zeros(subject.rows, bool))
    reasons = [
        ",".join(t for t, mask in quarantined if mask[row]) for row in np.flatnonzero(rejected)
    ]
    if (rate := expected.max_quarantine_rate) is not None:
        results.append(_rate(name, len(reasons), subject.rows, rate))
    for check in expected.reconcile:
        results += _reconcile(name, subject, check, inputs[check])
    return Judgement(results, rejected, reasons)


def _outcome(failed: int, total: int, detail: str | None = None) -> dict[str, Any]:
    return {"failed": failed, "total": total, "passed": not failed, "detail": detail}


def _broken_rows(subject: _Subject, rule: Rule) -> Mask:
    names = rule.judged_columns
    frame, kind = subject.select(names, as_text=bool(rule.matches)), subject.types[names[0]]
    if rule.not_null is not None:
        return np.asarray(frame[rule.not_null].is_null().to_numpy(), bool)
    # Null passes every other rule.
    present = reduce(and_, (np.asarray((~frame[n].is_null()).to_numpy(), bool) for n in names))
    broken = np.zeros(subject.rows, bool)
    if present.any():
        frame = frame.filter(present.tolist()) if not present.all() else frame
        try:
            if rule.unique:
                found = frame.is_duplicated()
            else:
                found = frame.select(~_holds(rule, kind, frame.schema[names[0]]))[names[0]]
        except (TypeError, ValueError, NotImplementedError, nw.exceptions.NarwhalsError):
            raise _CannotApplyError(f"it does not fit column {names[0]}, which is {kind}") from None
        broken[present] = np.asarray(found.fill_null(True).to_numpy(), bool)
    return broken


def _holds(rule: Rule, kind: str, dtype: Any) -> nw.Expr:
    column = nw.col(rule.judged_columns[0])
    if rule.one_of:
        return column.is_in([_comparable(value, kind, dtype) for value in rule.one_of.values])
    if rule.matches:
        return column.str.contains(rule.matches.pattern)
    assert rule.between
    low, high = (_comparable(bound, kind, dtype) for bound in (rule.between.min, rule.between.max))
    bounds = ((column.__ge__, low), (column.__le__, high))
    return reduce(and_, [within(bound) for within, bound in bounds if bound is not None])


def _comparable(value: Any, kind: str, dtype: Any) -> Any:
    """YAML and templates give text where the column holds dates or numbers."""
    if value is None:
        return None
    if kind == "date":
        return pd.Timestamp(value).date()
    if kind.startswith("timestamp"):
        moment = pd.Timestamp(value)
        zone = getattr(dtype, "time_zone", None) or "UTC"
        return moment.tz_localize(zone) if kind == "timestamp" and not moment.tzinfo else moment
    if kind.startswith("decimal") and isinstance(value, str | int | float):
        return Decimal(str(value)) if _is_number(value) else value
    if kind.startswith(("int", "uint", "float")) and isinstance(value, str) and _is_number(value):
        return int(value) if value.lstrip("-").isdigit() else float(value)
    return value


def _is_number(value: str | float) -> bool:
    try:
        float(value)
    except ValueError:
        return False
    return True


def _row_count(subject: _Subject, rule: Rule) -> dict[str, Any]:
    assert rule.row_count
    low, high, rows = rule.row_count.min, rule.row_count.max, subject.rows
    if low is not None and rows < low:
        return _outcome(1, rows, f"{counted(rows, 'row')}, and at least {low:,} expected")
    if high is not None and rows > high:
        return _outcome(1, rows, f"{counted(rows, 'row')}, and at most {high:,} expected")
    return _outcome(0, rows)


def _columns(subject: _Subject, rule: Rule) -> dict[str, Any]:
    wanted = rule.columns or {}
    problems = [
        f"{name} is {subject.types.get(name, 'missing')}, not {' or '.join(kinds)}"
        for name, kinds in wanted.items()
        if subject.types.get(name) not in [kind.replace(" ", "") for kind in kinds] + kinds
    ]
    if rule.extra == "forbid":
        problems += [f"{name} is not expected" for name in subject.types if name not in wanted]
    return _outcome(len(problems), len(wanted), listed(problems) or None)


def _rate(name: str, rejected: int, rows: int, limit: float) -> ExpectationResult:
    over = rows > 0 and rejected / rows > limit
    return ExpectationResult(
        output=name,
        rule="max_quarantine_rate",
        kind="quarantine_rate",
        severity="fail",
        failed=rejected if over else 0,
        total=rows,
        passed=not over,
        detail=f"{rejected:,} of {counted(rows, 'row')} quarantined; the limit is {limit * 100:g}%",
    )


def _reconcile(
    name: str, subject: _Subject, check: Reconcile, source: Totals
) -> list[ExpectationResult]:
    """Judged before rows are set aside: a quarantined row is not lost."""
    about = {"output": name, "kind": "reconcile", "severity": check.severity}
    results = []
    if limits := check.rows:
        lost, gained = max(source.rows - subject.rows, 0), max(subject.rows - source.rows, 0)
        limit = limits.max_lost if lost else limits.max_gained
        over = limit is not None and lost + gained > allowed(limit, source.rows)
        detail = f"{counted(source.rows, 'row')} in {check.input}, {subject.rows:,} in {name}"
        detail += f"; at most {limit} may be {'lost' if lost else 'gained'}" if over else ""
        outcome = _outcome(lost + gained if over else 0, source.rows, detail)
        results.append({"rule": check.name or f"rows_from_{check.input}", **outcome})
    if summed := check.sum:
        before, after = source.sum, subject.total(summed.column)
        if isinstance(before, str) or isinstance(after, str):
            outcome = _outcome(1, 1, str(before if isinstance(before, str) else after))
        elif abs(after - before) > allowed(summed.tolerance, before):
            # The sums themselves are data, and a receipt is shared.
            share = f"by {abs(after - before) / abs(before):.2%}" if before else "from zero"
            outcome = _outcome(1, 1, f"the sum moved {share}; the tolerance is {summed.tolerance}")
        else:
            outcome = _outcome(0, 1)
        title = check.name or f"{summed.column}_sum_from_{check.input}"
        results.append({"rule": title, "column": summed.column, **outcome})
    return [ExpectationResult.model_validate(about | result) for result in results]
