"""An open notebook's recorded cells, as they read now, with what is known of their last runs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property
from typing import Literal

from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.page import Page, PageCell
from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_nb.notebooks.cell_syntax import named_task
from ubunye_nb.ui.pages.site import Site

# labextension/src/edits.ts has the same.
_LOADS = re.compile(r"^[ \t]*%(re)?load_ext +ubunye_nb\b", re.MULTILINE)
_NOT_LOADED = "no cell above has %load_ext ubunye_nb, so running this one leaves no receipt"
_BUSY = "the kernel is busy"
_TWIN = "only a kernel that ran it can tell it from the other cells of this name"


@dataclass(frozen=True)
class CellState:
    cell: PageCell
    history: History
    # None if it has not run, or if a damaged receipt may be its last.
    run: Receipt | None
    state: Literal["fresh", "stale", "unknown", "not run"]
    reasons: Sequence[str] = ()
    notes: Sequence[str] = ()
    # Whether the kernel that answers has run it. If not, running it may settle an "unknown".
    ran_here: bool = False

    @property
    def name(self) -> str:
        return self.run.title if self.run else self.history.task.short


class OpenNotebook:
    def __init__(
        self,
        store: Store,
        name: str,
        cells: Sequence[PageCell],
        kernel: Callable[[], KernelState] | None = None,
        is_busy: bool = False,
    ) -> None:
        """`is_busy` says that the server answers for a kernel that is running cells."""
        self.store, self.name, self.is_busy, self.cells = store, name, is_busy, cells
        self.site = Site(store, kernel, edited={name: Page(cells, datetime.now(timezone.utc))})
        self._named: dict[TaskName, list[PageCell]] = {}
        for cell in cells:
            if task := named_task(cell.source)[0]:
                self._named.setdefault(task, []).append(cell)

    @cached_property
    def states(self) -> list[CellState]:
        own = self.site.inspector.cell_statuses()
        states: list[CellState] = []
        for at, cell in enumerate(self.cells):
            task, status, state = named_task(cell.source)[0], own.get(cell.id or ""), None
            if status and task in (None, status.task):
                state = self._from_kernel(cell, status)
            elif task:
                state = self._from_store(cell, task, self.cells[:at])
            states += [state] if state else []
        return states

    def _from_kernel(self, cell: PageCell, status: TaskStatus) -> CellState:
        run, tables = status.run, self.site.inspector.tables
        history = tables.history_of(run) if run else self._history(status.task)
        return CellState(cell, history, run, status.state, status.reasons, status.notes, True)

    def _from_store(self, cell: PageCell, task: TaskName, above: Sequence[PageCell]) -> CellState:
        history = self._history(task)
        # Without the extension a task comment is only a comment, and nothing else would say so.
        is_loaded = self.site.kernel or any(_LOADS.search(other.source) for other in above)
        notes = [] if is_loaded else [_NOT_LOADED]
        if not (history.runs or history.damaged):
            return CellState(cell, history, None, "not run", notes=notes)
        if len(self._named[task]) > 1:
            return CellState(cell, history, None, "unknown", [_BUSY if self.is_busy else _TWIN])
        status = self.site.inspector.status(history)
        run, state, reasons = status.run, status.state, status.reasons
        if state == "stale":
            return CellState(cell, history, run, state, reasons, notes)
        if self.is_busy:
            state, reasons = "unknown", [_BUSY]
        return CellState(cell, history, run, state, reasons)

    def _history(self, task: TaskName) -> History:
        return self.site.inspector.tables.history(task, self.name)
