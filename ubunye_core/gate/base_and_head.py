"""The gate over two runs of the same notebooks: at a base commit, and as they are now."""

import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ubunye_core.compare.comparison import is_bump
from ubunye_core.gate.acceptances import Accepted
from ubunye_core.gate.edits import EditedFiles
from ubunye_core.gate.findings import Finding
from ubunye_core.gate.together import Evidence, judge_together
from ubunye_core.gate.verdicts import GateReport, Verdict, left_out_note
from ubunye_core.model.errors import UbunyeError, counted, sentence
from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Receipt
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
# A task, with its notebook's name at the head if several notebooks have a task of its name.
_Task = tuple[TaskName, str | None]


@dataclass(frozen=True)
class Sides:
    # What to call the base.
    base: str
    # Each is in the order in which its notebooks ran.
    before: Side
    after: Side
    # Runs the base a second time. The result has at least these of its notebooks.
    again: Callable[[Collection[str]], Side] | None = None
    edited_files: EditedFiles = field(default_factory=dict)
    # What a notebook was called at the base, if that was another name.
    earlier_names: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    accepted: Accepted = field(default_factory=dict)


def gate_sides(selector: Selector, sides: Sides, policy: Policy) -> GateReport:
    """Judge each task and cell against the base, wherever it ran. Raises UbunyeError."""
    notebooks, runs = list(_notebooks(sides)), _Comparable(sides, policy)
    # After a failure, it is not known what the head lacks.
    is_whole = not any(now.error or now.invalid for now in sides.after)
    unfinished = () if is_whole else {run.notebook for run in (*runs.before, *runs.after)}
    names = _earlier_names(sides)
    evidence = Evidence(_removal, None, sides.edited_files, names, sides.accepted, unfinished)
    verdicts = judge_together(selector.store, runs.before, runs.after, policy, evidence)
    if is_whole and sides.again and (doubted := _doubted(verdicts, sides, names)):
        again = [run for second in sides.again(doubted) for run in second.receipts]
        evidence = replace(evidence, again=again)
        verdicts = judge_together(selector.store, runs.before, runs.after, policy, evidence)
    verdicts = [*runs.without_baseline, *runs.with_repeats(verdicts)]
    verdicts = [v for v in verdicts if _is_chosen(v, selector.pattern)]
    if runs.after and is_whole and not (verdicts or any(v.error for v in notebooks)):
        pattern = selector.pattern
        raise UbunyeError(f"No task of these notebooks matches {pattern}. Check -t, -p and -u.")
    left_out = [left_out_note(now.notebook, now.left_out) for now in sides.after if now.left_out]
    report = GateReport([*notebooks, *verdicts], policy.note, (), sides.base, sides.accepted)
    return replace(report, remarks=[*sides.notes, *left_out])


def _is_chosen(verdict: Verdict, pattern: TaskPattern) -> bool:
    task, run = TaskName.parse(verdict.subject), verdict.run
    return pattern.matches_in(task, run.notebook) if run else pattern.matches(task)


class _Comparable:
    """The runs of the two sides that can be judged against each other."""

    def __init__(self, sides: Sides, policy: Policy) -> None:
        self.without_baseline: list[Verdict] = []
        self._recounted: dict[str, Finding] = {}
        shared = _shared(sides.before) | _shared(sides.after)
        renamed = {was: now for now, was in sides.earlier_names.items()}
        old, new = _marked(sides.before, shared, renamed), _marked(sides.after, shared, {})
        failed = {was.notebook for was in sides.before if was.error or was.invalid}
        dropped: list[Receipt] = []
        for task in new | old:
            was, now = (side[task].receipts if task in side else [] for side in (old, new))
            if was and (old[task].invalid or was[-1].status != "success"):
                dropped += [*was, *now]
                if old[task].notebook not in failed:
                    advice = "so it has no baseline. Mend it there first."
                    error = f"It did not succeed at {sides.base}, {advice}"
                    qualifier = f"{task[1]}:" if task[1] else ""
                    verdict = Verdict(str(task[0]), error=error, qualifier=qualifier)
                    self.without_baseline.append(verdict)
            elif (now and new[task].invalid) or (failed and not was):
                dropped += [*was, *now]
            elif len(was) != len(now):
                dropped += [*was[:-1], *now[:-1]]
                if was and now:
                    self._recounted[now[-1].run_id] = _recount(was, now, policy)
        for outcome in (*sides.before, *sides.after):
            name = sides.earlier_names.get(outcome.notebook)
            if outcome.invalid or failed & {outcome.notebook, name}:
                dropped += [run for run in outcome.receipts if not run.is_marked]
        ids = set(map(id, dropped))
        self.before, self.after = (
            [run for outcome in side for run in outcome.receipts if id(run) not in ids]
            for side in (sides.before, sides.after)
        )

    def with_repeats(self, verdicts: Sequence[Verdict]) -> Iterator[Verdict]:
        """Yield the verdicts. Of a task that ran several times, an early run needs a problem."""
        last = {(v.qualifier, v.subject): v for v in verdicts if v.candidate}
        for verdict in verdicts:
            run, findings = verdict.candidate, verdict.findings
            is_notable = any(f.status != "ok" or f.nature == "changed" for f in findings)
            if run and (recount := self._recounted.get(run.run_id)):
                yield replace(verdict, findings=[*findings, recount])
            elif (
                not run
                or verdict.error
                or is_notable
                or last[verdict.qualifier, verdict.subject] is verdict
            ):
                yield verdict


def _shared(side: Side) -> set[TaskName]:
    counts = Counter(task for outcome in side for task in {run.task for run in outcome.receipts})
    return {task for task, count in counts.items() if count > 1}


def _marked(
    side: Side, shared: Collection[TaskName], renamed: Mapping[str, str]
) -> dict[_Task, NotebookOutcome]:
    """Return the outcome of each marked task's notebook, with that task's receipts alone."""
    found: dict[_Task, NotebookOutcome] = {}
    for outcome in side:
        notebook = renamed.get(outcome.notebook, outcome.notebook)
        for task in dict.fromkeys(run.task for run in outcome.receipts if run.is_marked):
            runs = [run for run in outcome.receipts if run.task == task]
            found[task, notebook if task in shared else None] = replace(outcome, receipts=runs)
    return found


def _recount(old: Sequence[Receipt], new: Sequence[Receipt], policy: Policy) -> Finding:
    is_excused = is_bump(old[-1], new[-1]) or policy.allow_data_change
    detail = (
        f"it ran {counted(len(old), 'time')} and now runs {counted(len(new), 'time')}, so "
        "only the last runs were compared. If that is intended, raise its version"
    )
    return Finding("task", "warn" if is_excused else "fail", detail)


def _removal(run: Receipt) -> Finding:
    flag = f"--allow-removed {shlex.quote(run.task.short)}"
    return Finding.removed_task(f"it no longer runs. If that is intended, pass {flag}")


def _earlier_names(sides: Sides) -> dict[str, str]:
    """Return them as receipts have them, which is from the store's root."""
    old, new = (
        {
            outcome.notebook: run.notebook
            for outcome in side
            for run in reversed(outcome.receipts)
            if run.notebook
        }
        for side in (sides.before, sides.after)
    )
    pairs = sides.earlier_names.items()
    return {new[now]: old[was] for now, was in pairs if now in new and was in old}


def _doubted(verdicts: Sequence[Verdict], sides: Sides, earlier: Mapping[str, str]) -> list[str]:
    """Return the base's notebooks in which a difference may turn out to be volatile."""
    runs = [
        verdict.baseline
        for verdict in verdicts
        if verdict.baseline and verdict.candidate
        if any(
            finding.nature == "guessed" or (finding.nature == "changed" and finding.status != "ok")
            for finding in verdict.findings
        )
    ]
    names = {name for run in runs for name in (run.notebook, earlier.get(run.notebook or ""))}
    return [was.notebook for was in sides.before if any(r.notebook in names for r in was.receipts)]


def _advice(error: str) -> str:
    files = "must be committed, ignored, or named with --data."
    if "ModuleNotFoundError" in error:
        return (
            "Install the package beside ubunye-nb, or pass --kernel NAME for a kernel that has "
            f"both. A module of your own {files}"
        )
    return f"A file that it needs {files}"


def _notebooks(sides: Sides) -> Iterator[Verdict]:
    base = sides.base
    for was in sides.before:
        if was.invalid:
            yield Verdict(was.notebook, error=f"At {base}, {was.invalid}")
        elif was.error:
            error = f"It fails at {base}, so there is no baseline. {sentence(was.error)}"
            yield Verdict(was.notebook, error=f"{error} {_advice(was.error)}")
    known = {was.notebook for was in sides.before} | sides.earlier_names.keys()
    old_tasks = {run.task for was in sides.before for run in was.receipts}
    for now in sides.after:
        if now.invalid:
            yield Verdict(now.notebook, error=f"As it is now, {now.invalid}")
        elif now.error:
            yield Verdict(now.notebook, [Finding("run", "fail", now.error)])
        elif not now.receipts:
            error = (
                "It recorded nothing. Check that it has code, and that its kernel has ubunye-nb."
            )
            yield Verdict(now.notebook, error=error)
        elif now.notebook not in known and old_tasks.isdisjoint(run.task for run in now.receipts):
            finding = Finding("notebook", "warn", f"new: {base} does not have it")
            yield Verdict(now.notebook, [finding])
