"""Exporting the current runs as a baseline."""

import json
from pathlib import Path

from ubunye_core.lineage.graph import Graph
from ubunye_core.lineage.openlineage import run_events
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.baseline import Exported, write_baseline
from ubunye_core.store.selection import Selector
from ubunye_core.store.versions import Tables


def export(selector: Selector, folder: Path) -> list[Exported]:
    """Write the current runs as a baseline. Raises UbunyeError first, unless all succeeded."""
    _refuse_inside(selector.store, folder)
    return write_baseline(folder, _current(selector))


def export_events(selector: Selector, folder: Path) -> list[Path]:
    """Write the current runs as OpenLineage events, in a file of JSON lines for each."""
    _refuse_inside(selector.store, folder)
    graph, paths = Graph(Tables.in_store(selector.store)), []
    for run in _current(selector):
        events = run_events(graph.step(run), selector.store.root)
        paths.append(folder.joinpath(*run.task, f"{events[0]['run']['runId']}.jsonl"))
        write_atomically(paths[-1], "".join(json.dumps(e) + "\n" for e in events).encode())
    return paths


def _current(selector: Selector) -> list[Receipt]:
    coverage = selector.coverage()
    for notebook in coverage.notebooks:
        if not notebook.finished:
            raise UbunyeError(
                f"{notebook.notebook} did not run to its end, so nothing was exported. "
                "Fix it, and run it again."
            )
    receipts: dict[TaskName, Receipt] = {}
    for current in coverage.latest:
        receipt = current.required()
        if receipt.status != "success":
            raise UbunyeError(
                f"The latest run of {receipt.task.short} has status {receipt.status}, so nothing "
                "was exported. Fix the task, and run it again."
            )
        if (other := receipts.setdefault(receipt.task, receipt)) is not receipt:
            raise UbunyeError(
                f"{other.notebook} and {receipt.notebook} both run a task {receipt.task.short}. "
                f"Give one a prefix, such as reports/{receipt.task_name}."
            )
    if not receipts:
        raise UbunyeError("The last notebook run recorded no such task. Name one with -t.")
    return list(receipts.values())


def export_run(store: Store, run: Receipt, folder: Path) -> Exported:
    """Write one run to the baseline, whether it is current or not. Raises UbunyeError."""
    _refuse_inside(store, folder)
    if run.status != "success":
        raise UbunyeError(f"Run {run.short_id} has status {run.status}. Choose one that succeeded.")
    return write_baseline(folder, [run])[0]


def _refuse_inside(store: Store, folder: Path) -> None:
    if folder.resolve().is_relative_to(store.lineage):
        raise UbunyeError(f"{folder} is inside the store. Choose another folder, such as receipts.")
