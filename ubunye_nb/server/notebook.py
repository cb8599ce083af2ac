"""An open notebook's task cells, as they read now, compared with the store."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ubunye_core.gate.stored_runs import gate
from ubunye_core.gate.verdicts import GateReport, Verdict
from ubunye_core.lineage.export import export
from ubunye_core.lineage.inspector import Inspector, is_code_of
from ubunye_core.lineage.task_status import TaskStatus, in_dependency_order
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.names import TaskName
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.baseline import Export
from ubunye_core.store.notebook_runs import RunRef
from ubunye_core.store.selection import Selector
from ubunye_nb.notebooks.cell_syntax import body_digest, named_task, split_task_cell, split_words
from ubunye_nb.notebooks.saved_cells import SavedCells
from ubunye_nb.server.listing import Badge, Filter, TaskRow, task_row

# labextension/src/commands.ts has the same.
_LOADS = re.compile(r"^[ \t]*%(re)?load_ext +ubunye_nb\b", re.MULTILINE)
_NOT_LOADED = "no cell above has %load_ext ubunye_nb, so running this one leaves no receipt"


@dataclass(frozen=True)
class OpenCell:
    id: str
    source: str


@dataclass(frozen=True)
class CellRow:
    cell: str
    row: TaskRow


@dataclass(frozen=True)
class Rerun:
    cell: str
    # Code for the kernel to run first. It restores the inputs that the task changed in place.
    preparation: str


class OpenNotebook:
    def __init__(self, store: Store, path: Path, cells: Sequence[OpenCell]) -> None:
        self._store, self._name = store, store.location(path)
        self._cells: dict[TaskName, list[OpenCell]] = {}
        for cell in cells:
            if task := named_task(cell.source)[0]:
                self._cells.setdefault(task, []).append(cell)
        loads = next((at for at, cell in enumerate(cells) if _LOADS.search(cell.source)), None)
        # Without the extension a task comment is only a comment, and nothing else would say so.
        self._unloaded = {cell.id for cell in (cells if loads is None else cells[: loads + 1])}
        self._saved = SavedCells(store)

    def rows(self, wanted: Filter) -> list[CellRow]:
        rows = []
        for task, cells in self._cells.items():
            if not wanted.passes(history := self._inspector.history(task)):
                continue
            row = task_row(self._store, history, self._statuses.get(task))
            twin = replace(row, badge=Badge.of("unknown", "another cell has this task's name"))
            if self._cell_of(task).id in self._unloaded and row.badge.state in ("not run", "stale"):
                reason = " · ".join(filter(None, (row.badge.reason, _NOT_LOADED)))
                row = replace(row, badge=replace(row.badge, reason=reason))
            rows += [CellRow(c.id, row if c is self._cell_of(task) else twin) for c in cells]
        return rows

    def reruns(self) -> list[Rerun]:
        """Return the stale cells in dependency order. Raises UbunyeError for a cycle."""
        stale = [t for t in self._cells if (s := self._statuses.get(t)) and s.state == "stale"]
        return [
            Rerun(self._cell_of(task).id, f'%ubunye refresh --inputs-only "{task}"')
            for task in in_dependency_order(stale, self._statuses)
        ]

    def gate(self, folder: Path | None) -> GateReport:
        """Gate the last runs against a baseline folder, or else the runs before them."""
        store = self._store
        if folder and not folder.is_dir():
            raise UbunyeError(
                f"There is no baseline folder {store.location(folder)}. Check its name in the "
                "policy or in Settings → Receipts, or export the receipts to make it."
            )
        runs = {"baseline": str(folder or "previous"), "candidate": "latest"}
        report = gate(self._selector(), load_policy(store.root).model_copy(update=runs))
        # The folder has other notebooks' tasks too.
        verdicts = [
            v
            for v in report.verdicts
            if v.candidate or not v.baseline or v.baseline.notebook == self._name
        ]
        verdicts += [Verdict(t.short, error=f"{why}. Run its cell.") for t, why in self._outdated()]
        against = f"the baseline in {store.location(folder)}" if folder else "the runs before"
        return GateReport(verdicts, report.policy_note, base=against)

    def export(self, folder: Path) -> Export:
        for task, why in self._outdated():
            raise UbunyeError(
                f"Nothing was exported, because of {task.short}. {why}. Run its cell."
            )
        return export(self._selector(), folder)

    def _selector(self) -> Selector:
        histories = map(self._inspector.history, self._cells)
        runs = [RunRef(task=h.task, run_id=h.runs[-1].run_id) for h in histories if h.runs]
        if not runs:
            raise UbunyeError(f"No task of {self._name} has run. Run a task cell first.")
        return Selector(self._store, kernel_runs=runs)

    def _outdated(self) -> Iterator[tuple[TaskName, str]]:
        """Yield each task whose last run does not reflect its cell, with the reason."""
        for task in self._cells:
            if (status := self._statuses.get(task)) is None:
                yield task, "It has not run"
            elif status.state == "stale" and status.run and status.run.status == "success":
                yield task, f"It is stale: {listed(status.reasons, 3)}"

    @cached_property
    def _inspector(self) -> Inspector:
        return Inspector(self._store, None, self._code_now)

    @cached_property
    def _statuses(self) -> dict[TaskName, TaskStatus]:
        return {status.task: status for status in self._inspector.statuses(self._cells)}

    def _cell_of(self, task: TaskName) -> OpenCell:
        """Return the task's cell. Of several, it is the one that ran last, or else the lowest."""
        cells, runs = self._cells[task], self._inspector.history(task).runs
        if len(cells) == 1 or not runs:
            return cells[-1]
        ran = [cell for cell in cells if is_code_of(self._digest(cell, runs[-1]), runs[-1])]
        return (ran or cells)[-1]

    def _code_now(self, run: Receipt) -> str | None:
        if run.task not in self._cells:
            return self._saved.digest(run)
        return self._digest(self._cell_of(run.task), run)

    def _digest(self, cell: OpenCell, run: Receipt) -> str:
        """Return the cell's code digest, or "edited" if it is half typed or has a new task line."""
        parts = split_task_cell(cell.source.splitlines(keepends=True))
        assert parts
        source = self._store.private.source(run.source_hash)
        with suppress(SyntaxError, UbunyeError, RecursionError, ValueError):
            if source is None or split_words(source.line or "") == split_words(parts[1]):
                return body_digest("".join(parts[2]))
        return "edited"
