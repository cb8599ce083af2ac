"""Gating an open notebook's last runs, and exporting them. Neither runs a cell."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ubunye_core.gate.answer import Answer
from ubunye_core.gate.findings import Finding
from ubunye_core.gate.stored_runs import gate
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict
from ubunye_core.lineage.export import export
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.names import TaskName
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.baseline import Baseline, Export
from ubunye_core.store.notebook_runs import RunRef
from ubunye_core.store.selection import Selector
from ubunye_nb.notebooks.outline import unmarked_name
from ubunye_nb.server.notebook import CellState, OpenNotebook

_NO_BASELINE = "There is no baseline yet."


def gate_notebook(notebook: OpenNotebook, folder: Path | None) -> GateReport:
    """Gate the last runs against a baseline folder, or else the runs before them."""
    store = notebook.store
    if folder and not folder.is_dir():
        raise UbunyeError(
            f"There is no baseline folder {store.location(folder)}. Check its name in the "
            "policy or in Settings → Receipts, or export the receipts to make it."
        )
    runs = {"baseline": str(folder or "previous"), "candidate": "latest"}
    report = gate(_selector(notebook), load_policy(store.root).model_copy(update=runs))
    behind = {str(state.history.task): (state, why) for state, why in _behind(notebook)}
    # The folder has other notebooks' tasks too.
    verdicts = [
        _in_our_words(notebook, v)
        for v in report.verdicts
        if v.subject not in behind
        if v.candidate or not v.baseline or _is_own(notebook, v.baseline)
    ]
    # The gate's own check for this is lost if the folder has other notebooks' tasks.
    if not behind and not any(verdict.baseline for verdict in verdicts):
        verdicts = [replace(v, error=v.error or _NO_BASELINE) for v in verdicts]
    verdicts += [Verdict(s.name, candidate=s.run, error=why) for s, why in behind.values()]
    doubts = [
        f"{state.name} may be stale: {listed(state.reasons, 3)}."
        for state in _gated(notebook)
        if state.state == "unknown" and state.ran_here
    ]
    against = f"the baseline in {store.location(folder)}" if folder else "the runs before"
    return GateReport(verdicts, report.policy_note, doubts, base=against)


def may_accept(notebook: OpenNotebook, report: GateReport, has_folder: bool) -> bool:
    """Return whether an export would settle something that keeps the gate from passing."""
    failed = (state.run.status != "success" for state in _gated(notebook) if state.run)
    if any(failed) or any(_behind(notebook)):
        return False
    is_due = any(map(_is_export_due, (f for v in report.verdicts for f in v.findings)))
    is_new = any(verdict.error == _NO_BASELINE for verdict in report.verdicts)
    return is_due or is_new or (has_folder and bool(Answer.of(report).unaccepted))


def export_notebook(notebook: OpenNotebook, folder: Path) -> Export:
    """Make the last runs the baseline, without the tasks that the notebook no longer has."""
    for state, why in _behind(notebook):
        raise UbunyeError(f"Nothing was exported, because of {state.name}. {why}")
    done, baseline = export(_selector(notebook), folder), Baseline(folder)
    gone = [task for task, old in baseline.tasks.items() if _is_gone(notebook, old.receipt)]
    return replace(done, removed=baseline.write([], gone, ()).removed)


def _gated(notebook: OpenNotebook) -> list[CellState]:
    """Return the cells that `ubunye-nb run` would record, so that the two share a baseline."""
    marked = [state for state in notebook.states if not state.run or state.run.is_marked]
    return notebook.states if not marked or load_policy(notebook.store.root).all_cells else marked


def _selector(notebook: OpenNotebook) -> Selector:
    # Of several cells with one task's name, the lowest is what Run All leaves as its last run.
    runs: dict[TaskName, Receipt] = {}
    for state in _gated(notebook):
        if state.run or state.history.runs:
            runs[state.history.task] = state.run or state.history.runs[-1]
    if not runs:
        raise UbunyeError(f"No task of {notebook.name} has run. Run a task cell first.")
    refs = [RunRef(task=task, run_id=run.run_id) for task, run in runs.items()]
    return Selector(notebook.store, kernel_runs=refs, notebook=notebook.name)


def _behind(notebook: OpenNotebook) -> Iterator[tuple[CellState, str]]:
    """Yield each cell whose last run may not be what it would give now, with what to do."""
    for state in _gated(notebook):
        reasons = listed(state.reasons, 3)
        if state.state == "not run":
            yield state, "It has not run. Run its cell."
        elif state.state == "stale" and not (state.run and state.run.status != "success"):
            yield state, f"It is stale: {reasons}. Rerun the stale cells."
        elif state.state == "unknown" and not state.ran_here:
            advice = "Wait for it." if notebook.is_busy else "Run the notebook."
            yield state, f"It may be stale: {reasons}. {advice}"


def _is_own(notebook: OpenNotebook, old: Receipt) -> bool:
    """Return whether a baseline's receipt is one that this notebook's cells must account for."""
    names = {notebook.name, *(state.history.notebook for state in notebook.states)}
    history = notebook.store.history_of(old)
    # The task may have moved to another notebook.
    if old.notebook not in names or (history.runs and history.notebook not in names):
        return False
    if not old.is_marked:
        return any(state.run and not state.run.is_marked for state in _gated(notebook))
    # A function's task has no cell of its own.
    source = notebook.store.private.source(history.runs[-1].source_hash) if history.runs else None
    return not (source and source.line is None)


def _is_gone(notebook: OpenNotebook, old: Receipt) -> bool:
    if any(state.history.task == old.task for state in notebook.states):
        return False
    cells = (unmarked_name(notebook.name, cell.id) for cell in notebook.cells if cell.id)
    is_there = not old.is_marked and any(cell.task == old.task.task for cell in cells)
    return not is_there and _is_own(notebook, old)


def _is_export_due(finding: Finding) -> bool:
    return finding.rule == "version" and finding.status == "fail"


def _in_our_words(notebook: OpenNotebook, verdict: Verdict) -> Verdict:
    """Replace the advice that names a shell command. Here, a button does the same."""
    if verdict.error and verdict.error.startswith("No baseline"):
        return replace(verdict, error=_NO_BASELINE)
    old = verdict.baseline
    if (
        old
        and not verdict.candidate
        and verdict.outcome is Outcome.FAILED
        and not _is_gone(notebook, old)
    ):
        return Verdict(verdict.subject, candidate=old, error="It has no receipt. Run its cell.")
    findings = []
    for finding in verdict.findings:
        if _is_export_due(finding):
            finding = replace(finding, detail=finding.detail.partition(". Run `")[0])
        elif not verdict.candidate and "--allow-removed" in finding.detail:
            finding = Finding.removed_task("no cell has this task any more")
        findings.append(finding)
    return replace(verdict, findings=findings)
