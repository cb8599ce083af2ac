"""The gate over runs that are in the store: against the runs before them, or a baseline folder."""

import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ubunye_core.compare.comparison import check_same_task, is_bump
from ubunye_core.gate.findings import Finding
from ubunye_core.gate.first_runs import with_namesakes
from ubunye_core.gate.judging import check_baseline
from ubunye_core.gate.run_pairs import Known
from ubunye_core.gate.together import Evidence, judge_together
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict, left_out_note
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.names import UNMARKED_USECASE
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.selection import Coverage, Latest, Selector

_ABORTED = "the notebook did not run to its end. Fix it, and run it again"
# Gives a current run's baseline. Raises UbunyeError.
_Finder = Callable[[Latest, Receipt], Receipt | None]


def gate(selector: Selector, policy: Policy) -> GateReport:
    """Judge runs that are in the store. Raises UbunyeError if not even one task can be judged."""
    store, baseline, candidate = selector.store, policy.baseline, policy.candidate
    is_folder = baseline not in ("", "previous", "latest") and Path(baseline).is_dir()
    if baseline != "previous" and not is_folder:
        return GateReport(_one_pair(selector, policy), policy.note)

    if candidate == "latest":
        coverage = selector.coverage()
    else:
        named = selector.run(candidate)
        selector = selector.of_task(named.task)
        coverage = Coverage([Latest(store.history_of(named), named)])
    verdicts = (_against_folder if is_folder else _against_previous)(coverage, selector, policy)
    verdicts = [with_namesakes(verdict, store, coverage, is_folder) for verdict in verdicts]
    aborted = [Finding("run", "fail", _ABORTED)]
    verdicts += [Verdict(n.notebook, aborted) for n in coverage.notebooks if not n.finished]
    for notebook in coverage.notebooks if policy.all_cells else ():
        if notebook.left_out:
            error = "Its last run left out unmarked cells. Run it with `ubunye-nb run --all-cells`."
            verdicts.append(Verdict(notebook.notebook, error=error))
    if not verdicts:
        raise UbunyeError(
            f"No task matches {selector.pattern} in the last run of any notebook. "
            "Run a notebook with `ubunye-nb run`, or name a task with -t."
        )

    warnings = list(_warnings(coverage, verdicts))
    accept = f"ubunye-nb accept --baseline {shlex.quote(baseline)}" if is_folder else None
    left_out = [left_out_note(n.notebook, n.left_out) for n in coverage.notebooks if n.left_out]
    report = GateReport(verdicts, policy.note, warnings, remarks=left_out, accept_command=accept)
    if report.outcome is Outcome.PASSED and not any(v.baseline and v.candidate for v in verdicts):
        # New tasks only warn beside judged ones, but a gate that compared nothing has not passed.
        error = (
            f"No baseline: {baseline} has none of these tasks. Run {_export_command(baseline)}."
            if is_folder
            else "No baseline: no earlier run succeeded. Run it again, or give --baseline."
        )
        return replace(
            report,
            verdicts=[
                replace(v, error=v.error if v.candidate and v.error else error) for v in verdicts
            ],
        )
    return report


def _one_pair(selector: Selector, policy: Policy) -> list[Verdict]:
    before, after = selector.pair(policy.baseline, policy.candidate)
    check_same_task(before, after)
    check_baseline(before, after)
    return judge_together(selector.store, [before], [after], policy, Evidence(lambda _: None))


def _against_previous(coverage: Coverage, selector: Selector, policy: Policy) -> list[Verdict]:
    def previous(current: Latest, run: Receipt) -> Receipt | None:
        return current.history.previous(run, across_notebook_runs=selector.kernel_runs is None)

    def removal(run: Receipt) -> Finding:
        return Finding("task", "warn", f"{run.notebook} no longer runs it")

    ran = {current.history.key for current in coverage.latest}
    earlier = []
    for notebook in coverage.notebooks:
        for ref in notebook.earlier_runs:
            is_cell = ref.task.usecase == UNMARKED_USECASE
            if selector.pattern.matches(ref.task) and (is_cell or ref.task not in notebook.tasks):
                history = selector.store.history_with(ref.task, ref.run_id)
                if (is_cell or history.key not in ran) and (run := history.find(ref.run_id)):
                    earlier.append(run)
    return _judged(coverage, selector, policy, previous, earlier, removal)


def _against_folder(coverage: Coverage, selector: Selector, policy: Policy) -> list[Verdict]:
    # Imported late, so that a gate against stored runs starts quickly.
    from ubunye_core.store.baseline import TaskIn, read_baseline
    from ubunye_core.store.counterparts import counterparts

    exported = read_baseline(Path(policy.baseline))
    runs = [current.receipt for current in coverage.latest if current.receipt]
    places = counterparts(selector.store, exported, runs)
    current = {places[run.run_id]: run for run in runs if run.run_id in places}
    unread = {current.history.task for current in coverage.latest if not current.receipt}

    def in_folder(_: Latest, run: Receipt) -> Receipt | None:
        return exported[places[run.run_id]].baseline_of(run) if run.run_id in places else None

    def removal(run: Receipt) -> Finding:
        flag = f"--allow-removed {shlex.quote(run.task.short)}"
        advice = f"If it was removed, delete {exported[TaskIn.of(run)].path}, or pass {flag}"
        return Finding.removed_task(f"it did not run. {advice}")

    others = [
        old.baseline_of(run) if (run := current.get(place)) else old.receipt
        for place, old in exported.items()
        if selector.pattern.task is None and selector.pattern.matches(place.task)
        if not (place in current or place.task in unread) or not old.receipt.is_marked
    ]
    # Any that could be a current run's is in `places`.
    apart = {old.run_id for old in others}
    order = {place: number for number, place in enumerate(exported)}
    verdicts = _judged(
        coverage, selector, policy, in_folder, others, removal, lambda r: order[TaskIn.of(r)], apart
    )
    return [_with_export_due(verdict, policy) for verdict in verdicts]


def _judged(
    coverage: Coverage,
    selector: Selector,
    policy: Policy,
    baseline_of: _Finder,
    others: Sequence[Receipt],
    removal: Callable[[Receipt], Finding],
    order: Callable[[Receipt], Any] = lambda run: run.started,
    apart: Collection[str] = (),
) -> list[Verdict]:
    """Judge the current runs. `others` are the base's unmarked cells and missing tasks."""
    before, after, errors = list(others), [], []
    partners: dict[str, str] = {}
    with_cells = {run.notebook for run in others if not run.is_marked}
    for current in coverage.latest:
        try:
            run = current.required()
            is_by_name = run.is_marked or run.notebook not in with_cells
            if is_by_name and (baseline := baseline_of(current, run)):
                check_baseline(baseline, run)
                before.append(baseline)
                partners[run.run_id] = baseline.run_id
            after.append(run)
        except UbunyeError as error:
            errors.append(
                Verdict(
                    str(current.history.task), error=str(error), qualifier=current.history.qualifier
                )
            )
    unfinished = [notebook.notebook for notebook in coverage.notebooks if not notebook.finished]
    evidence = Evidence(removal, unfinished=unfinished, known=Known(partners, apart))
    before.sort(key=order)
    after.sort(key=lambda run: run.started)
    return [*judge_together(selector.store, before, after, policy, evidence), *errors]


def _with_export_due(verdict: Verdict, policy: Policy) -> Verdict:
    """Fail a bumped task until it is exported, or one bump would excuse every later change."""
    old, new = verdict.baseline, verdict.candidate
    if not (old and new and is_bump(old, new)):
        return verdict
    detail = (
        f"version {new.version} is ahead of the baseline's {old.version}. "
        f"Run {_export_command(str(Path(policy.baseline)))} and commit the result"
    )
    return replace(verdict, findings=[*verdict.findings, Finding("version", "fail", detail)])


def _export_command(folder: str) -> str:
    return f"`ubunye-nb lineage export -o {shlex.quote(folder)}`"


def _warnings(coverage: Coverage, verdicts: Sequence[Verdict]) -> Iterator[str]:
    judged = [run for verdict in verdicts for run in (verdict.baseline, verdict.candidate) if run]
    left_out = (one for one in coverage.left_out if one.task.usecase != UNMARKED_USECASE)
    if tasks := listed([one.name for one in left_out if not any(map(one.has, judged))]):
        yield f"Not in the last run of any notebook, so not gated: {tasks}. Use -t to gate one."
    older = [c for c in coverage.latest if c.receipt and c.receipt is not c.history.runs[-1]]
    if coverage.notebooks and (newer := [run.history.name for run in older]):
        yield f"There are newer runs of {listed(newer)} than the ones gated. Use -t to gate one."
