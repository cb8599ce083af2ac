"""The gate: pair each current run with its baseline, apply the rules, and reach one verdict."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from ubunye_core.compare.comparison import compare, is_bump
from ubunye_core.gate.rules import Finding, Policy, findings
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.baseline import Exported, read_baseline
from ubunye_core.store.selection import Coverage, Latest, Selector


class Outcome(IntEnum):
    """Also the exit code."""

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


@dataclass(frozen=True)
class GateReport:
    verdicts: Sequence[Verdict]
    notes: Sequence[str] = ()
    # What was set against what, where the runs' ids would not tell.
    compared: str | None = None

    @property
    def outcome(self) -> Outcome:
        outcomes = {verdict.outcome for verdict in self.verdicts}
        return Outcome.FAILED if Outcome.FAILED in outcomes else max(outcomes)


def gate(selector: Selector, baseline: str, candidate: str, policy: Policy) -> GateReport:
    """Raises UbunyeError where not even one task can be set against a baseline."""
    is_folder = baseline not in ("", "previous", "latest") and Path(baseline).is_dir()
    if baseline != "previous" and not is_folder:
        return GateReport([judge(*selector.pair(baseline, candidate), policy)])

    if candidate == "latest":
        coverage = selector.coverage()
    else:
        named = selector.run(candidate)
        selector = selector.of_task(named.task)
        coverage = Coverage([Latest(selector.store.receipts.history(named.task), named)])
    if is_folder:
        verdicts = list(_against_folder(Path(baseline), coverage, selector.pattern, policy))
    else:
        verdicts = [_against_previous(run, selector, policy) for run in coverage.latest]
        verdicts += _dropped_tasks(coverage, selector.pattern, policy)
    verdicts += _unfinished_notebooks(coverage)
    if not verdicts:
        raise UbunyeError(
            f"No task matches {selector.pattern} in the last run of any notebook. "
            "Run a notebook that has a %%ubunye_task cell, or name a task with -t."
        )

    report = GateReport(verdicts, list(_notes(coverage, {verdict.subject for verdict in verdicts})))
    if report.outcome is Outcome.PASSED and not any(verdict.baseline for verdict in verdicts):
        # New tasks only warn beside judged ones, but a gate that compared nothing has not passed.
        error = (
            f"No baseline: {baseline} has none of these tasks. Run {_export_command(baseline)}."
            if is_folder
            else "No baseline: no earlier run succeeded. Run it again, or give --baseline."
        )
        return replace(report, verdicts=[replace(verdict, error=error) for verdict in verdicts])
    return report


def judge(baseline: Receipt | None, candidate: Receipt, policy: Policy) -> Verdict:
    """Raises UbunyeError for two runs that cannot be set against each other."""
    if baseline is None:
        new = Finding("task", "warn", "new: it has no baseline", unjudged=True)
        found = [*findings(candidate, None, policy), new]
    else:
        comparison = compare(baseline, candidate)
        _refuse_unfit(baseline, candidate)
        found = findings(candidate, comparison, policy)
    gaps = [f"{f.output or f.rule}: {f.detail}" for f in found if f.unjudged and policy.strict]
    error = f"--strict needs a verdict on everything. {listed(gaps, 3)}" if gaps else None
    if baseline and (blocked := [f.output or f.rule for f in found if f.blocks]):
        error = error or (
            f"{listed(blocked, 3)} could not be compared, and may have changed "
            f"({comparison.blame.describe()}). Have it hashed, or raise the task's version."
        )
    return Verdict(str(candidate.task), found, baseline, candidate, error)


def _refuse_unfit(baseline: Receipt, candidate: Receipt) -> None:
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
        candidate = current.required()
        in_kernel = selector.kernel_runs is not None
        previous = current.history.previous(candidate, across_notebook_runs=not in_kernel)
        return judge(previous, candidate, policy)
    except UbunyeError as error:
        return Verdict(str(current.history.task), error=str(error))


def _against_folder(
    folder: Path, coverage: Coverage, pattern: TaskPattern, policy: Policy
) -> Iterator[Verdict]:
    exported = read_baseline(folder)
    for current in coverage.latest:
        yield _against_exported(exported.get(current.history.task), current, folder, policy)
    if pattern.task is not None:
        return
    ran = {current.history.task for current in coverage.latest}
    for task, stale in exported.items():
        if task in ran or not pattern.matches(task):
            continue
        if policy.may_remove(task):
            finding = Finding("task", "ok", "removed, as allowed")
        else:
            advice = f"delete {stale.path}, or pass --allow-removed {shlex.quote(task.short)}"
            finding = Finding("task", "fail", f"it did not run. If it was removed, {advice}")
        yield Verdict(str(task), [finding], stale.receipt)


def _against_exported(
    exported: Exported | None, current: Latest, folder: Path, policy: Policy
) -> Verdict:
    try:
        verdict = judge(exported.receipt if exported else None, current.required(), policy)
    except UbunyeError as error:
        return Verdict(str(current.history.task), error=str(error))
    old, new = verdict.baseline, verdict.candidate
    if not (old and new and is_bump(old, new)):
        return verdict
    # Otherwise one bump would excuse every later change.
    detail = (
        f"version {new.version} is ahead of the baseline's {old.version}. "
        f"Run {_export_command(str(folder))} and commit the result"
    )
    return replace(verdict, findings=[*verdict.findings, Finding("version", "fail", detail)])


def _export_command(folder: str) -> str:
    return f"`ubunye-nb lineage export -o {shlex.quote(folder)}`"


def _dropped_tasks(coverage: Coverage, pattern: TaskPattern, policy: Policy) -> Iterator[Verdict]:
    ran: set[TaskName] = {task for notebook in coverage.notebooks for task in notebook.tasks}
    for notebook in coverage.notebooks:
        for task in notebook.earlier_tasks if notebook.finished else ():
            if task not in ran and pattern.matches(task) and not policy.may_remove(task):
                detail = f"{notebook.notebook} no longer runs it"
                yield Verdict(str(task), [Finding("task", "warn", detail)])


def _unfinished_notebooks(coverage: Coverage) -> Iterator[Verdict]:
    for notebook in coverage.notebooks:
        if not notebook.finished:
            detail = "the notebook did not run to its end. Fix it, and run it again"
            yield Verdict(notebook.notebook, [Finding("run", "fail", detail)])


def _notes(coverage: Coverage, judged: set[str]) -> Iterator[str]:
    if tasks := listed([task.short for task in coverage.left_out if str(task) not in judged]):
        yield f"Not in the last run of any notebook, so not gated: {tasks}. Use -t to gate one."
    newer = [
        current.history.task.short
        for current in coverage.latest
        if coverage.notebooks
        and current.receipt
        and current.receipt is not current.history.runs[-1]
    ]
    if newer:
        yield f"There are newer runs of {listed(newer)} than the ones gated. Use -t to gate one."
