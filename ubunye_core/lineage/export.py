"""Exporting the current runs as a baseline."""

import json
from pathlib import Path

from ubunye_core.lineage.exported_receipt import Exporter
from ubunye_core.lineage.graph import Graph
from ubunye_core.lineage.openlineage import run_events
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.baseline import Baseline, Export, TaskIn
from ubunye_core.store.counterparts import counterparts
from ubunye_core.store.selection import Coverage, Selector
from ubunye_core.store.versions import Tables


def export(selector: Selector, folder: Path, max_slowdown: float | None = None) -> Export:
    """Bring a baseline up to the current runs. Raises UbunyeError first, unless all succeeded.

    A duration counts as a change if it moved by more than `max_slowdown`, or else the policy's.
    """
    _refuse_inside(selector.store, folder)
    policy = load_policy(selector.store.root)
    if max_slowdown is not None:
        policy = policy.model_copy(update={"max_slowdown": max_slowdown})
    coverage, baseline = selector.coverage(), Baseline(folder)
    receipts = sorted(_current(coverage), key=lambda run: run.started)
    receipts = _in_their_places(selector.store, baseline, receipts)
    exporter = Exporter(selector.store, policy)
    whole = {run.notebook for run in coverage.notebooks if selector.pattern == TaskPattern()}
    exported = [_for(baseline, run, run.notebook in whole, exporter) for run in receipts]
    return baseline.write(exported, _no_longer_run(baseline, coverage, selector, exported), whole)


def export_events(selector: Selector, folder: Path) -> list[Path]:
    """Write the current runs as OpenLineage events, in a file of JSON lines for each."""
    _refuse_inside(selector.store, folder)
    graph, paths = Graph(Tables.in_store(selector.store)), []
    for run in _current(selector.coverage()):
        events = run_events(graph.step(run), selector.store.root)
        paths.append(folder.joinpath(*run.task, f"{events[0]['run']['runId']}.jsonl"))
        write_atomically(paths[-1], "".join(json.dumps(e) + "\n" for e in events).encode())
    return paths


def _current(coverage: Coverage) -> list[Receipt]:
    for notebook in coverage.notebooks:
        if not notebook.finished:
            raise UbunyeError(
                f"{notebook.notebook} did not run to its end, so nothing was exported. "
                "Fix it, and run it again."
            )
    receipts: dict[object, Receipt] = {}
    for current in coverage.latest:
        receipt = current.required()
        # An unmarked cell that failed in a notebook that finished is meant to raise.
        if receipt.status != "success" and (receipt.is_marked or not coverage.notebooks):
            raise UbunyeError(
                f"The latest run of {receipt.task.short} has status {receipt.status}, so nothing "
                "was exported. Fix the task, and run it again."
            )
        # A notebook and its paired text file may both have been run.
        other = receipts.setdefault(current.history.key, receipt)
        receipts[current.history.key] = max(other, receipt, key=lambda run: run.started)
    if not receipts:
        raise UbunyeError("The last notebook run recorded no such task. Name one with -t.")
    return list(receipts.values())


def export_run(store: Store, run: Receipt, folder: Path) -> Path:
    """Write one run to the baseline, whether it is current or not. Raises UbunyeError."""
    _refuse_inside(store, folder)
    if run.status != "success":
        raise UbunyeError(f"Run {run.short_id} has status {run.status}. Choose one that succeeded.")
    baseline = Baseline(folder)
    (run,) = _in_their_places(store, baseline, [run])
    exported = _for(baseline, run, False, Exporter(store, load_policy(store.root)))
    return baseline.write([exported], [], ()).tasks[TaskIn.of(run)]


def _in_their_places(store: Store, baseline: Baseline, runs: list[Receipt]) -> list[Receipt]:
    """Give each run the file of its task, wherever that was. Return them with their notebooks."""
    olds, placed = counterparts(store, baseline.tasks, runs), []
    for run in runs:
        old = olds.get(run.run_id)
        # Without its notebook, it could not be told from a namesake.
        known = run.notebook or store.history_of(run).notebook
        placed.append(run.replace(notebook=known or (old and baseline.tasks[old].receipt.notebook)))
        if old and old != TaskIn.of(placed[-1]):
            baseline.move(old, TaskIn.of(placed[-1]))
    return placed


def _for(baseline: Baseline, run: Receipt, is_whole: bool, exporter: Exporter) -> Receipt:
    """Return a run as this baseline should have it. `is_whole`: all its notebook is exported."""
    old = found.receipt if (found := baseline.tasks.get(TaskIn.of(run))) else None
    cell, place = run.cell, old.cell if old and old.notebook == run.notebook else None
    # The other cells keep their places, so a number from a later run would be out of step.
    if place and not is_whole:
        cell = (cell or place).replace(number=place.number)
    elif run.is_marked and not is_whole:
        cell = None
    return exporter.receipt(run, old).replace(cell=cell)


def _no_longer_run(
    baseline: Baseline, coverage: Coverage, selector: Selector, current: list[Receipt]
) -> list[TaskIn]:
    """Return the exported tasks that a notebook has dropped. Only a run on this machine tells."""
    if not coverage.notebooks:
        return []
    # These include the notebooks that have been deleted or renamed since they ran.
    notebooks = {run.notebook for run in selector.store.notebook_runs.all()}
    ran, matches = set(map(TaskIn.of, current)), selector.pattern.matches
    return [
        task
        for task, old in baseline.tasks.items()
        if old.receipt.notebook in notebooks and task not in ran and matches(task.task)
    ]


def _refuse_inside(store: Store, folder: Path) -> None:
    if folder.resolve().is_relative_to(store.lineage):
        raise UbunyeError(f"{folder} is inside the store. Choose another folder, such as receipts.")
