"""The gate over two runs of the same notebooks: at a base commit, and as they are now."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ubunye_core.analysis.gate import GateReport, Verdict, judge
from ubunye_core.analysis.rules import Finding, Policy
from ubunye_core.errors import UbunyeError, sentence
from ubunye_core.names import TaskName, TaskPattern
from ubunye_core.receipt import Receipt


@dataclass(frozen=True)
class NotebookOutcome:
    notebook: str
    # The last run of each task.
    receipts: Sequence[Receipt]
    # Why it did not finish.
    error: str | None = None
    # Why its run proves nothing, whether or not it finished.
    unfit: str | None = None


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
        if was and (was[0].unfit or was[1].status != "success"):
            if not (was[0].error or was[0].unfit):
                error = f"It did not succeed at {base}, so it has no baseline. Mend it there first."
                verdicts.append(Verdict(str(task), error=error))
        elif now and not now[0].unfit and (was or is_old_whole):
            verdicts.append(judge(was[1] if was else None, now[1], policy))
        elif was and not now and is_new_whole:
            verdicts.append(Verdict(str(task), [_removed(task, policy)], was[1]))
    if (
        not any(verdict.error or verdict.candidate or verdict.baseline for verdict in verdicts)
        and is_new_whole
    ):
        raise UbunyeError(f"No task of these notebooks matches {pattern}. Check -t, -p and -u.")
    return GateReport(verdicts, compared=f"{base} against the working tree")


def _by_task(side: Sequence[NotebookOutcome]) -> dict[TaskName, tuple[NotebookOutcome, Receipt]]:
    found: dict[TaskName, tuple[NotebookOutcome, Receipt]] = {}
    for outcome in side:
        for run in outcome.receipts:
            if (twin := found.setdefault(run.task, (outcome, run))[0]) is not outcome:
                raise UbunyeError(
                    f"{twin.notebook} and {outcome.notebook} both run a task {run.task.short}. "
                    f"Give one a prefix, such as reports/{run.task_name}, or gate them apart."
                )
    return found


def _notebooks(
    before: Sequence[NotebookOutcome], after: Sequence[NotebookOutcome], base: str
) -> Iterator[Verdict]:
    for was in before:
        if was.unfit:
            yield Verdict(was.notebook, error=f"At {base}, {was.unfit}")
        elif was.error:
            advice = "If it needs files that git does not have, give them with --data."
            error = f"It fails at {base}, so there is no baseline. {sentence(was.error)} {advice}"
            yield Verdict(was.notebook, error=error)
    known = {was.notebook for was in before}
    for now in after:
        if now.unfit:
            yield Verdict(now.notebook, error=f"As it is now, {now.unfit}")
        elif now.error:
            yield Verdict(now.notebook, [Finding("run", "fail", now.error)])
        elif not now.receipts:
            error = "It recorded nothing. Put %%ubunye_task NAME at the top of a cell."
            yield Verdict(now.notebook, error=error)
        elif now.notebook not in known:
            yield Verdict(
                now.notebook, [Finding("notebook", "warn", f"new: {base} does not have it")]
            )


def _removed(task: TaskName, policy: Policy) -> Finding:
    if policy.may_remove(task):
        return Finding("task", "ok", "removed, as allowed")
    flag = f"--allow-removed {shlex.quote(task.short)}"
    return Finding("task", "fail", f"it no longer runs. If that is intended, pass {flag}")
