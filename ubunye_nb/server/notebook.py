"""An open notebook's recorded cells, as they read now, with what is known of their last runs."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename
from typing import Literal, NamedTuple

from ubunye_core.lineage.inspector import is_code_of
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.page import PageCell
from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import TaskName, root_of
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_nb.notebooks.cell_syntax import body_digest, named_task, split_task_cell, split_words
from ubunye_nb.notebooks.saved_cells import SavedCells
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


class _Above(NamedTuple):
    source: str
    is_fresh: bool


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
        self.site = Site(store, kernel, saved_code=self._code_now)
        self._saved = SavedCells(store)
        self._named: dict[TaskName, list[PageCell]] = {}
        for cell in cells:
            if task := named_task(cell.source)[0]:
                self._named.setdefault(task, []).append(cell)

    @cached_property
    def states(self) -> list[CellState]:
        own = self.site.inspector.cell_statuses()
        states: list[CellState] = []
        above: list[_Above] = []
        for cell in self.cells:
            task, status, state = named_task(cell.source)[0], own.get(cell.id or ""), None
            if status and task in (None, status.task):
                state = self._from_kernel(cell, status)
            elif task:
                state = self._from_store(cell, task, above)
            states += [state] if state else []
            above.append(_Above(cell.source, bool(state and state.state == "fresh")))
        return states

    def _from_kernel(self, cell: PageCell, status: TaskStatus) -> CellState:
        run, tables = status.run, self.site.inspector.tables
        history = tables.history_of(run) if run else self._history(status.task)
        return CellState(cell, history, run, status.state, status.reasons, status.notes, True)

    def _from_store(self, cell: PageCell, task: TaskName, above: Sequence[_Above]) -> CellState:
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
        elif run and state == "fresh" and (names := list(_unsure_inputs(run, above))):
            state, reasons = "unknown", [f"only its kernel can see {listed(names, 3)}"]
        return CellState(cell, history, run, state, reasons)

    def _history(self, task: TaskName) -> History:
        return self.site.inspector.tables.history(task, self.name)

    def _code_now(self, run: Receipt) -> str | None:
        if run.task not in self._named or not self._history(run.task).has(run):
            return self._saved.digest(run)
        digests = [self._digest(cell, run) for cell in self._named[run.task]]
        return next((found for found in digests if is_code_of(found, run)), digests[-1])

    def _digest(self, cell: PageCell, run: Receipt) -> str:
        """Return the cell's code digest, or "edited" if it is half typed or has a new task line."""
        parts = split_task_cell(cell.source.splitlines(keepends=True))
        assert parts
        source = self.store.private.source(run.source_hash)
        with suppress(SyntaxError, UbunyeError, RecursionError, ValueError):
            if source is None or split_words(source.line or "") == split_words(parts[1]):
                return body_digest("".join(parts[2]))
        return "edited"


def _unsure_inputs(run: Receipt, above: Sequence[_Above]) -> Iterator[str]:
    """Yield the inputs that a cell above may now make otherwise. The store has no plain cells."""
    frames = {root_of(read.name) for read in run.inputs if read.location == MEMORY}
    files = {basename(read.location) for read in run.inputs if read.location != MEMORY}
    for name in sorted(filter(None, {*frames, *files, *map(root_of, run.parameters)})):
        mentions = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)").search
        users = [cell.is_fresh for cell in above if mentions(cell.source)]
        if not all(users) or (name in frames and not users):
            yield name
