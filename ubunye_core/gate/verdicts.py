"""The gate: pair each current run with its baseline, apply the rules, and reach one verdict."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import get_args

from ubunye_core.compare.comparison import Comparison, compare, is_bump
from ubunye_core.compare.weighing import weighed
from ubunye_core.gate.findings import Finding, Level
from ubunye_core.gate.rules import FAILED_RUN_RULES, RULES
from ubunye_core.model.errors import UbunyeError, listed, sentence
from ubunye_core.model.logs import log_fault
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.wording import Shown
from ubunye_core.plugins.entry_points import load_plugins
from ubunye_core.store import Store
from ubunye_core.store.baseline import read_baseline
from ubunye_core.store.selection import Coverage, Latest, Selector

_ABORTED = Finding("run", "fail", "the notebook did not run to its end. Fix it, and run it again")


class Outcome(IntEnum):
    """The result of the gate, which is also its exit code."""

    PASSED = 0
    FAILED = 1
    UNJUDGED = 2


@dataclass(frozen=True)
class Verdict:
    # A task's full name, or a notebook's path.
    subject: str
    findings: Sequence[Finding] = ()
    baseline: Receipt | None = None
    candidate: Receipt | None = None
    # Why it could not be judged.
    error: str | None = None

    @property
    def outcome(self) -> Outcome:
        if any(finding.status == "fail" for finding in self.findings):
            return Outcome.FAILED
        return Outcome.UNJUDGED if self.error else Outcome.PASSED

    def showing(self, shown: Shown) -> "Verdict":
        """Return it with as much of the values as its reader may see."""
        return replace(self, findings=[finding.showing(shown) for finding in self.findings])


@dataclass(frozen=True)
class GateReport:
    verdicts: Sequence[Verdict]
    # Names the policy's file and its keys, so that a change that loosens the policy shows.
    policy_note: str | None = None
    warnings: Sequence[str] = ()
    # What was compared with what, if the runs' ids would not tell.
    compared: str | None = None

    def showing(self, shown: Shown) -> "GateReport":
        return replace(self, verdicts=[verdict.showing(shown) for verdict in self.verdicts])

    @property
    def notes(self) -> list[str]:
        return [*self.warnings, *filter(None, [self.policy_note])]

    @property
    def outcome(self) -> Outcome:
        outcomes = {verdict.outcome for verdict in self.verdicts}
        return Outcome.FAILED if Outcome.FAILED in outcomes else max(outcomes)


def gate(selector: Selector, policy: Policy) -> GateReport:
    """Judge runs that are in the store. Raises UbunyeError if not even one task can be judged."""
    store, baseline, candidate = selector.store, policy.baseline, policy.candidate
    is_folder = baseline not in ("", "previous", "latest") and Path(baseline).is_dir()
    if baseline != "previous" and not is_folder:
        return GateReport([judge(store, *selector.pair(baseline, candidate), policy)], policy.note)

    if candidate == "latest":
        coverage = selector.coverage()
    else:
        named = selector.run(candidate)
        selector = selector.of_task(named.task)
        coverage = Coverage([Latest(store.receipts.history(named.task), named)])
    if is_folder:
        verdicts = list(_against_folder(coverage, selector, policy))
    else:
        verdicts = [_against_previous(run, selector, policy) for run in coverage.latest]
        verdicts += _dropped_tasks(coverage, selector.pattern, policy)
    verdicts += [Verdict(n.notebook, [_ABORTED]) for n in coverage.notebooks if not n.finished]
    if not verdicts:
        raise UbunyeError(
            f"No task matches {selector.pattern} in the last run of any notebook. "
            "Run a notebook that has a %%ubunye_task cell, or name a task with -t."
        )

    warnings = list(_warnings(coverage, {verdict.subject for verdict in verdicts}))
    report = GateReport(verdicts, policy.note, warnings)
    if report.outcome is Outcome.PASSED and not any(verdict.baseline for verdict in verdicts):
        # New tasks only warn beside judged ones, but a gate that compared nothing has not passed.
        error = (
            f"No baseline: {baseline} has none of these tasks. Run {_export_command(baseline)}."
            if is_folder
            else "No baseline: no earlier run succeeded. Run it again, or give --baseline."
        )
        return replace(report, verdicts=[replace(verdict, error=error) for verdict in verdicts])
    return report


def judge(
    store: Store,
    baseline: Receipt | None,
    run: Receipt,
    policy: Policy,
    *,
    again: Receipt | None = None,
    count_rows: bool = True,
) -> Verdict:
    """Apply every rule to a run. Raises UbunyeError if it cannot be compared with this baseline.

    Without `count_rows`, rows are diffed only if the verdict could depend on them.
    """
    comparison, plugins = compare(baseline or run, run), load_plugins("ubunye.rules")
    if baseline:
        _check_baseline(baseline, run)
    succeeded = run.status == "success"
    if succeeded:
        counts = count_rows or bool(plugins.loaded)
        comparison = weighed(comparison, store, policy, again, count_rows=counts)
    rules = RULES if succeeded else FAILED_RUN_RULES
    findings = [finding for rule in rules for finding in rule(comparison, policy)]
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
    return Verdict(str(run.task), findings, baseline, run, problem)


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
    if unhashed := [f.output or f.rule for f in findings if f.blocking and f.rule == "data"]:
        return (
            f"{listed(unhashed, 3)} could not be compared, and may have changed "
            f"({comparison.blame.describe()}). Have it hashed, or raise the task's version."
        )
    return next((sentence(f"{f.rule}: {f.detail}") for f in findings if f.blocking), None)


def _check_baseline(baseline: Receipt, candidate: Receipt) -> None:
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


def _against_previous(current: Latest, selector: Selector, policy: Policy) -> Verdict:
    try:
        run, in_kernel = current.required(), selector.kernel_runs is not None
        previous = current.history.previous(run, across_notebook_runs=not in_kernel)
        return judge(selector.store, previous, run, policy)
    except UbunyeError as error:
        return Verdict(str(current.history.task), error=str(error))


def _against_folder(coverage: Coverage, selector: Selector, policy: Policy) -> Iterator[Verdict]:
    exported = read_baseline(Path(policy.baseline))
    for current in coverage.latest:
        old = exported.get(current.history.task)
        before = old.baseline_of(current.receipt) if old and current.receipt else None
        yield _against_exported(selector.store, before, current, policy)
    ran = {current.history.task for current in coverage.latest}
    for task, old in exported.items() if selector.pattern.task is None else ():
        if task not in ran and selector.pattern.matches(task):
            advice = f"it did not run. If it was removed, delete {old.path}, or pass"
            yield removed_task(old.receipt, policy, advice)


def _against_exported(store: Store, old: Receipt | None, latest: Latest, policy: Policy) -> Verdict:
    try:
        verdict = judge(store, old, new := latest.required(), policy)
    except UbunyeError as error:
        return Verdict(str(latest.history.task), error=str(error))
    if not (old and is_bump(old, new)):
        return verdict
    # Otherwise one bump would excuse every later change.
    detail = (
        f"version {new.version} is ahead of the baseline's {old.version}. "
        f"Run {_export_command(str(Path(policy.baseline)))} and commit the result"
    )
    return replace(verdict, findings=[*verdict.findings, Finding("version", "fail", detail)])


def removed_task(baseline: Receipt, policy: Policy, advice: str) -> Verdict:
    """Judge a task that only the baseline has. The flag that would allow it follows `advice`."""
    task = baseline.task
    if policy.may_remove(task):
        return Verdict(str(task), [Finding("task", "ok", "removed, as allowed")], baseline)
    detail = f"{advice} --allow-removed {shlex.quote(task.short)}"
    return Verdict(str(task), [Finding("task", "fail", detail)], baseline)


def _export_command(folder: str) -> str:
    return f"`ubunye-nb lineage export -o {shlex.quote(folder)}`"


def _dropped_tasks(coverage: Coverage, pattern: TaskPattern, policy: Policy) -> Iterator[Verdict]:
    ran = {task for notebook in coverage.notebooks for task in notebook.tasks}
    for notebook in coverage.notebooks:
        for task in notebook.earlier_tasks if notebook.finished else ():
            if task not in ran and pattern.matches(task) and not policy.may_remove(task):
                detail = f"{notebook.notebook} no longer runs it"
                yield Verdict(str(task), [Finding("task", "warn", detail)])


def _warnings(coverage: Coverage, judged: set[str]) -> Iterator[str]:
    if tasks := listed([task.short for task in coverage.left_out if str(task) not in judged]):
        yield f"Not in the last run of any notebook, so not gated: {tasks}. Use -t to gate one."
    older = [c for c in coverage.latest if c.receipt and c.receipt is not c.history.runs[-1]]
    if coverage.notebooks and (newer := [run.history.task.short for run in older]):
        yield f"There are newer runs of {listed(newer)} than the ones gated. Use -t to gate one."
