"""The gate over two runs of the same notebooks: at a base commit, and as they are now."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ubunye_core.compare.comparison import is_bump
from ubunye_core.gate.rules import Finding, Policy
from ubunye_core.gate.verdicts import GateReport, Verdict, judge
from ubunye_core.model.errors import UbunyeError, counted, sentence
from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.receipt import Receipt


@dataclass(frozen=True)
class NotebookOutcome:
    notebook: str
    # Every run, in order.
    receipts: Sequence[Receipt]
    # Why it did not finish.
    error: str | None = None
    # Why its run proves nothing, whether or not it finished.
    unfit: str | None = None


@dataclass(frozen=True)
class _Ran:
    outcome: NotebookOutcome
    runs: list[Receipt]


def gate_sides(
    before: Sequence[NotebookOutcome],
    after: Sequence[NotebookOutcome],
    base: str,
    pattern: TaskPattern,
    policy: Policy,
) -> GateReport:
    """A task is itself in whichever notebook. Raises UbunyeError."""
    old, new = _by_task(before), _by_task(after)
    verdicts = list(_notebooks(before, after, base))
    # Past a failure, it is not known which tasks a side has.
    is_old_whole, is_new_whole = (not any(n.error or n.unfit for n in s) for s in (before, after))
    for task in filter(pattern.matches, new | old):
        was, now = old.get(task), new.get(task)
        if was and (was.outcome.unfit or was.runs[-1].status != "success"):
            if not (was.outcome.error or was.outcome.unfit):
                error = f"It did not succeed at {base}, so it has no baseline. Mend it there first."
                verdicts.append(Verdict(str(task), error=error))
        elif now and not now.outcome.unfit and (was or is_old_whole):
            verdicts += _runs(was.runs if was else [], now.runs, policy)
        elif was and not now and is_new_whole:
            verdicts.append(Verdict(str(task), [_removed(task, policy)], was.runs[-1]))
    if (
        not any(verdict.error or verdict.candidate or verdict.baseline for verdict in verdicts)
        and is_new_whole
    ):
        raise UbunyeError(f"No task of these notebooks matches {pattern}. Check -t, -p and -u.")
    return GateReport(verdicts, compared=f"{base} against the working tree")


def _by_task(side: Sequence[NotebookOutcome]) -> dict[TaskName, _Ran]:
    found: dict[TaskName, _Ran] = {}
    for outcome in side:
        for run in outcome.receipts:
            ran = found.setdefault(run.task, _Ran(outcome, []))
            if ran.outcome is not outcome:
                raise UbunyeError(
                    f"{ran.outcome.notebook} and {outcome.notebook} both run a task "
                    f"{run.task.short}. Give one a prefix, such as reports/{run.task_name}, "
                    "or gate them apart."
                )
            ran.runs.append(run)
    return found


def _runs(before: Sequence[Receipt], after: Sequence[Receipt], policy: Policy) -> list[Verdict]:
    """A task may run several times, as in a loop. An earlier run shows only if it has a finding."""
    last = judge(before[-1] if before else None, after[-1], policy)
    if not before:
        return [last]
    if len(before) != len(after):
        is_excused = is_bump(before[-1], after[-1]) or policy.allow_data_change
        detail = (
            f"it ran {counted(len(before), 'time')} and now runs {counted(len(after), 'time')}, so "
            "only the last runs were compared. If that is intended, raise its version"
        )
        finding = Finding("task", "warn" if is_excused else "fail", detail)
        return [replace(last, findings=[*last.findings, finding])]
    pairs = zip(before[:-1], after[:-1], strict=True)
    earlier = (judge(was if was.status == "success" else None, now, policy) for was, now in pairs)
    return [*(v for v in earlier if any(f.status != "ok" for f in v.findings)), last]


def _notebooks(
    before: Sequence[NotebookOutcome], after: Sequence[NotebookOutcome], base: str
) -> Iterator[Verdict]:
    for was in before:
        if was.unfit:
            yield Verdict(was.notebook, error=f"At {base}, {was.unfit}")
        elif was.error:
            advice = "A file that it needs must be committed, ignored, or named with --data."
            error = f"It fails at {base}, so there is no baseline. {sentence(was.error)} {advice}"
            yield Verdict(was.notebook, error=error)
    known = {was.notebook for was in before}
    old_tasks = {run.task for was in before for run in was.receipts}
    for now in after:
        if now.unfit:
            yield Verdict(now.notebook, error=f"As it is now, {now.unfit}")
        elif now.error:
            yield Verdict(now.notebook, [Finding("run", "fail", now.error)])
        elif not now.receipts:
            error = "It recorded nothing. Put %%ubunye_task NAME at the top of a cell."
            yield Verdict(now.notebook, error=error)
        elif now.notebook not in known and old_tasks.isdisjoint(run.task for run in now.receipts):
            yield Verdict(
                now.notebook, [Finding("notebook", "warn", f"new: {base} does not have it")]
            )


def _removed(task: TaskName, policy: Policy) -> Finding:
    if policy.may_remove(task):
        return Finding("task", "ok", "removed, as allowed")
    flag = f"--allow-removed {shlex.quote(task.short)}"
    return Finding("task", "fail", f"it no longer runs. If that is intended, pass {flag}")
