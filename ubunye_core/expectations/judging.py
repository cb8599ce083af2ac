"""Applying expectations to a frame of any library."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ubunye_core.expectations.evaluator import NUMBERS, CannotApplyError, Evaluator
from ubunye_core.expectations.rules import ROW_KINDS, Expectations, Reconcile, Rule, allowed
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.receipt import ExpectationResult
from ubunye_core.plugins.registry import table_adapter

# Some of the fields of an ExpectationResult.
_Fields = dict[str, Any]


@dataclass(frozen=True)
class Totals:
    """What a reconciliation needs of an input, taken before the body can change it."""

    rows: int
    # The column's sum, or why it has none.
    sum: int | float | str


def evaluator_of(frame: Any, rules: Sequence[Rule] = (), summed: Sequence[str] = ()) -> Evaluator:
    row_rules = [rule for rule in rules if rule.kind in ROW_KINDS]
    return table_adapter(frame).evaluator(frame, row_rules, summed)


def totals(frame: object, check: Reconcile) -> Totals:
    summed = [check.sum.input_column or check.sum.column] if check.sum else []
    evaluator = evaluator_of(frame, summed=summed)
    return Totals(evaluator.rows, _total(evaluator, *summed) if summed else "none was asked for")


def judge(
    name: str, frame: object, expected: Expectations, inputs: Mapping[Reconcile, Totals]
) -> tuple[list[ExpectationResult], Evaluator]:
    summed = [check.sum.column for check in expected.reconcile if check.sum]
    evaluator = evaluator_of(frame, expected.rules, summed)
    results = []
    for rule in expected.rules:
        about = {"output": name, "rule": rule.title, "kind": rule.kind, "severity": rule.severity}
        try:
            if rule.kind in ROW_KINDS:
                outcome = _outcome(evaluator.broken(rule), evaluator.rows)
            else:
                outcome = (_row_count if rule.row_count else _columns)(evaluator, rule)
        except CannotApplyError as error:
            outcome = _outcome(evaluator.rows or 1, evaluator.rows, str(error))
            # No row can be set aside for it, so carrying on would let every row through.
            about["severity"] = "warn" if rule.severity == "warn" else "fail"
        outcome["column"] = ", ".join(rule.judged_columns) or None
        results.append(about | outcome)

    if (rate := expected.max_quarantine_rate) is not None:
        results.append({"output": name} | _rate(evaluator.rejected, evaluator.rows, rate))
    for check in expected.reconcile:
        results += _reconcile(name, evaluator, check, inputs[check])
    return list(map(ExpectationResult.model_validate, results)), evaluator


def _outcome(failed: int, total: int, detail: str | None = None) -> _Fields:
    return {"failed": failed, "total": total, "passed": not failed, "detail": detail}


def _total(evaluator: Evaluator, column: str) -> int | float | str:
    try:
        kind = evaluator.schema.type_of(column)
    except CannotApplyError as error:
        return str(error)
    if not kind.startswith(NUMBERS):
        return f"column {column} is {kind}, not a number"
    total = evaluator.total(column)
    return f"column {column} is not finite" if math.isnan(total) else total


def _row_count(evaluator: Evaluator, rule: Rule) -> _Fields:
    assert rule.row_count
    low, high, rows = rule.row_count.min, rule.row_count.max, evaluator.rows
    if low is not None and rows < low:
        return _outcome(1, rows, f"{counted(rows, 'row')}, and at least {low:,} expected")
    if high is not None and rows > high:
        return _outcome(1, rows, f"{counted(rows, 'row')}, and at most {high:,} expected")
    return _outcome(0, rows)


def _columns(evaluator: Evaluator, rule: Rule) -> _Fields:
    wanted, types = rule.columns or {}, evaluator.schema.types
    problems = [
        f"{name} is {types.get(name, 'missing')}, not {' or '.join(kinds)}"
        for name, kinds in wanted.items()
        if types.get(name) not in [kind.replace(" ", "") for kind in kinds] + kinds
    ]
    if rule.extra == "forbid":
        problems += [f"{name} is not expected" for name in types if name not in wanted]
    return _outcome(len(problems), len(wanted), listed(problems) or None)


def _rate(rejected: int, rows: int, limit: float) -> _Fields:
    over = rows > 0 and rejected / rows > limit
    detail = f"{rejected:,} of {counted(rows, 'row')} quarantined; the limit is {limit * 100:g}%"
    about = {"rule": "max_quarantine_rate", "kind": "quarantine_rate", "severity": "fail"}
    return about | _outcome(rejected if over else 0, rows, detail)


def _reconcile(name: str, evaluator: Evaluator, check: Reconcile, source: Totals) -> list[_Fields]:
    """Compare an output with its input, before quarantine: a quarantined row is not lost."""
    about = {"output": name, "kind": "reconcile", "severity": check.severity}
    results = []
    if limits := check.rows:
        lost, gained = max(source.rows - evaluator.rows, 0), max(evaluator.rows - source.rows, 0)
        limit = limits.max_lost if lost else limits.max_gained
        over = limit is not None and lost + gained > allowed(limit, source.rows)
        detail = f"{counted(source.rows, 'row')} in {check.input}, {evaluator.rows:,} in {name}"
        detail += f"; at most {limit} may be {'lost' if lost else 'gained'}" if over else ""
        outcome = _outcome(lost + gained if over else 0, source.rows, detail)
        results.append({"rule": check.name or f"rows_from_{check.input}", **outcome})
    if summed := check.sum:
        before, after = source.sum, _total(evaluator, summed.column)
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
    return [about | result for result in results]
