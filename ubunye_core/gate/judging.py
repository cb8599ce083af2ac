"""Judging one run against its baseline: every rule is applied, those of plugins too."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

from ubunye_core.compare.comparison import Comparison, compare
from ubunye_core.compare.weighing import weighed
from ubunye_core.daily.check import daily_check
from ubunye_core.gate.findings import Finding, Level
from ubunye_core.gate.rules import FAILED_RUN_RULES, RULES
from ubunye_core.gate.verdicts import Verdict
from ubunye_core.model.errors import UbunyeError, listed, sentence
from ubunye_core.model.logs import log_fault
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.unusual import DailyCheck
from ubunye_core.plugins.entry_points import load_plugins
from ubunye_core.store import Store

_PLUGINS = "ubunye.rules"


def judge(
    store: Store,
    baseline: Receipt | None,
    run: Receipt,
    policy: Policy,
    *,
    again: Receipt | None = None,
    count_rows: bool = True,
) -> Verdict:
    """Judge a run by itself. Raises UbunyeError if it cannot be compared with this baseline.

    Without `count_rows`, rows are diffed only if the verdict could depend on them.
    """
    comparison = compared(store, baseline, run, policy, again, count_rows)
    if baseline:
        check_baseline(baseline, run)
    return verdict_on(comparison, baseline, run, policy)


def compared(
    store: Store,
    baseline: Receipt | None,
    run: Receipt,
    policy: Policy,
    again: Receipt | None,
    count_rows: bool = True,
) -> Comparison:
    comparison = compare(baseline or run, run)
    if run.status != "success":
        return comparison
    daily = daily_check(store, store.history_of(run), run, policy, comparison)
    count_rows &= not _expects_change(daily, policy)
    count_rows |= bool(load_plugins(_PLUGINS).loaded)
    return replace(weighed(comparison, store, policy, again, count_rows=count_rows), daily=daily)


def verdict_on(
    comparison: Comparison,
    baseline: Receipt | None,
    run: Receipt,
    policy: Policy,
    settled: Callable[[Finding], Finding] = lambda finding: finding,
) -> Verdict:
    """Apply the rules. `settled` has the last word on each finding, as for an acceptance."""
    plugins, succeeded = load_plugins(_PLUGINS), run.status == "success"
    rules = RULES if succeeded else FAILED_RUN_RULES
    findings = [settled(finding) for rule in rules for finding in rule(comparison, policy)]
    if _expects_change(comparison.daily, policy):
        findings = list(map(_on_a_new_date, findings))
    faults = dict.fromkeys(plugins.broken, "could not be loaded")
    for name, rule in plugins.loaded.items() if succeeded else ():
        try:
            findings += [_checked(finding) for finding in rule(comparison, policy)]
        except (Exception, SystemExit) as error:
            log_fault(f"the rule {name}")
            # The exception's message is left out, because it may quote rows.
            faults[name] = f"raised {type(error).__name__}"
            if isinstance(error, _NotAFinding):
                faults[name] = "yielded something that is not a valid Finding"
    problem = _unjudged_error(findings, comparison, policy)
    if faults:
        text = " ".join(f"The plugin rule {name} {fault}." for name, fault in faults.items())
        problem = f"{text} Set UBUNYE_DEBUG=1 for the traceback."
    results = {
        name for name, c in comparison.outputs.items() if not all(s.intermediate for s in c.sides)
    }
    results |= {f.output for f in findings if f.output and f.nature == "changed"}
    count = len(results) if baseline else 0
    return Verdict(str(run.task), findings, baseline, run, problem, results=count)


def _expects_change(daily: DailyCheck | None, policy: Policy) -> bool:
    """Return whether the data is of a new date, and the policy lets that differ."""
    return bool(
        daily and daily.is_new_date and (policy.fail_on_unusual or policy.allow_data_change)
    )


def _on_a_new_date(finding: Finding) -> Finding:
    if finding.nature == "lead" or (finding.rule, finding.nature) == ("data", "changed"):
        return Finding(
            finding.rule, "ok", "the data of a new date", finding.output, nature="new date"
        )
    return finding


def check_baseline(baseline: Receipt, candidate: Receipt) -> None:
    if baseline.run_id == candidate.run_id:
        raise UbunyeError(
            f"The baseline and the candidate are the same run, {baseline.short_id}. "
            "Run the task again, then gate it."
        )
    if baseline.status != "success":
        raise UbunyeError(
            f"The baseline, run {baseline.short_id}, has status {baseline.status}. "
            "Choose a run that succeeded."
        )


class _NotAFinding(TypeError):
    pass


def _checked(found: object) -> Finding:
    # A misspelt status would otherwise count as a pass.
    if isinstance(found, Finding) and found.status in get_args(Level):
        texts = (found.rule, found.detail, "" if found.output is None else found.output)
        if all(isinstance(text, str) for text in texts):
            return found
    raise _NotAFinding(repr(found))


def _unjudged_error(findings: list[Finding], comparison: Comparison, policy: Policy) -> str | None:
    """Return why these findings leave the gate unable to judge, if they do."""
    gaps = [f"{f.output or f.rule}: {f.detail}" for f in findings if f.unjudged]
    if gaps and policy.strict:
        return f"--strict needs a verdict on everything. {listed(gaps, 3)}"
    blocking = [finding for finding in findings if finding.blocking]
    way_out = "raise the task's version" if comparison.after.is_marked else "accept the edit"
    if volatile := [f.output or f.rule for f in blocking if f.nature == "volatile"]:
        return (
            f"{listed(volatile, 3)} differs from run to run, so the effect of an edit cannot be "
            f"told from chance. Give it a seed or an order, or {way_out}."
        )
    if unhashed := [f.output or f.rule for f in blocking if f.rule == "data"]:
        return (
            f"{listed(unhashed, 3)} could not be compared, and may have changed "
            f"({comparison.blame.describe()}). Have it hashed, or {way_out}."
        )
    return next((sentence(f"{f.rule}: {f.detail}") for f in blocking), None)
