"""The gate over two runs of the same notebooks: at a base commit, and as they are now."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ubunye_core.compare.comparison import is_bump
from ubunye_core.gate.findings import Finding
from ubunye_core.gate.verdicts import GateReport, Verdict, judge, removed_task
from ubunye_core.model.errors import UbunyeError, counted, sentence
from ubunye_core.model.names import TaskName
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.selection import Selector


@dataclass(frozen=True)
class NotebookOutcome:
    notebook: str
    # The receipt of every run of a task, in order.
    receipts: Sequence[Receipt]
    # Why it did not finish.
    error: str | None = None
    # Why its run proves nothing, whether or not it finished.
    invalid: str | None = None
    # How many of its code cells were not recorded.
    left_out: int = 0


Side = Sequence[NotebookOutcome]
_Runs = Sequence[Receipt]


@dataclass(frozen=True)
class Sides:
    # What to call the base.
    base: str
    # Each is in the order in which its notebooks ran.
    before: Side
    after: Side
    # Runs the base a second time. The result has at least these of its notebooks.
    again: Callable[[Collection[str]], Side] | None = None
    # Git's old and new digest of each file that differs, by its path from the store's root.
    edited_files: Mapping[str, tuple[str | None, str | None]] = field(default_factory=dict)
    # What a notebook was called at the base, if that was another name.
    earlier_names: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()


def gate_sides(selector: Selector, sides: Sides, policy: Policy) -> GateReport:
    """Judge each task against the base, in whichever notebook it ran. Raises UbunyeError."""
    before, after, base = sides.before, sides.after, sides.base
    old, new, pattern = _by_task(before), _by_task(after), selector.pattern
    verdicts = list(_notebooks(before, after, base))
    # After a failure, it is not known which tasks a side has.
    is_old_whole, is_new_whole = (not any(n.error or n.invalid for n in s) for s in (before, after))
    for task in filter(pattern.matches, new | old):
        was, now = old.get(task), new.get(task)
        if was and (was.invalid or was.receipts[-1].status != "success"):
            if not (was.error or was.invalid):
                error = f"It did not succeed at {base}, so it has no baseline. Mend it there first."
                verdicts.append(Verdict(str(task), error=error))
        elif now and not now.invalid and (was or is_old_whole):
            verdicts += _runs(selector.store, was.receipts if was else [], now.receipts, policy)
        elif was and not now and is_new_whole:
            advice = "it no longer runs. If that is intended, pass"
            verdicts.append(removed_task(was.receipts[-1], policy, advice))
    if is_new_whole and not any(v.error or v.candidate or v.baseline for v in verdicts):
        raise UbunyeError(f"No task of these notebooks matches {pattern}. Check -t, -p and -u.")
    return GateReport(verdicts, policy.note, compared=f"{base} against the working tree")


def _by_task(side: Side) -> dict[TaskName, NotebookOutcome]:
    """Return the outcome of each task's notebook, with that task's receipts alone."""
    found: dict[TaskName, NotebookOutcome] = {}
    for outcome in side:
        for task in dict.fromkeys(run.task for run in outcome.receipts):
            if task in found:
                raise UbunyeError(
                    f"{found[task].notebook} and {outcome.notebook} both run a task {task.short}. "
                    f"Give one a prefix, such as reports/{task.task}, or gate them apart."
                )
            found[task] = replace(outcome, receipts=[r for r in outcome.receipts if r.task == task])
    return found


def _runs(store: Store, old: _Runs, new: _Runs, policy: Policy) -> list[Verdict]:
    """Judge a task's runs in order, as of a loop. An earlier run shows only if it has a problem."""
    last = judge(store, old[-1] if old else None, new[-1], policy)
    if not old:
        return [last]
    if len(old) != len(new):
        is_excused = is_bump(old[-1], new[-1]) or policy.allow_data_change
        detail = (
            f"it ran {counted(len(old), 'time')} and now runs {counted(len(new), 'time')}, so "
            "only the last runs were compared. If that is intended, raise its version"
        )
        finding = Finding("task", "warn" if is_excused else "fail", detail)
        return [replace(last, findings=[*last.findings, finding])]
    pairs = zip(old[:-1], new[:-1], strict=True)
    earlier = (judge(store, a if a.status == "success" else None, b, policy) for a, b in pairs)
    return [*(v for v in earlier if v.error or any(f.status != "ok" for f in v.findings)), last]


def _notebooks(before: Side, after: Side, base: str) -> Iterator[Verdict]:
    for was in before:
        if was.invalid:
            yield Verdict(was.notebook, error=f"At {base}, {was.invalid}")
        elif was.error:
            advice = "A file that it needs must be committed, ignored, or named with --data."
            error = f"It fails at {base}, so there is no baseline. {sentence(was.error)} {advice}"
            yield Verdict(was.notebook, error=error)
    known = {was.notebook for was in before}
    old_tasks = {run.task for was in before for run in was.receipts}
    for now in after:
        if now.invalid:
            yield Verdict(now.notebook, error=f"As it is now, {now.invalid}")
        elif now.error:
            yield Verdict(now.notebook, [Finding("run", "fail", now.error)])
        elif not now.receipts:
            error = "It recorded nothing. Put %%ubunye_task NAME at the top of a cell."
            yield Verdict(now.notebook, error=error)
        elif now.notebook not in known and old_tasks.isdisjoint(run.task for run in now.receipts):
            finding = Finding("notebook", "warn", f"new: {base} does not have it")
            yield Verdict(now.notebook, [finding])
