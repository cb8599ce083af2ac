"""Finding whether each task is fresh, by comparing its last run with the store and the kernel."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ubunye_core.lineage.graph import Graph
from ubunye_core.lineage.page import TaskCell
from ubunye_core.lineage.run_check import RunCheck
from ubunye_core.lineage.task_status import EDITED, TaskStatus
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import to_micros
from ubunye_core.store.namesakes import NOWHERE
from ubunye_core.store.versions import Tables, TableVersion

if TYPE_CHECKING:
    from ubunye_core.lineage.flow.notebook import LiveCells
    from ubunye_core.lineage.kernel import KernelState

CellFinder = Callable[[History], TaskCell | None]
_NOT_AS_IT_RAN = "the saved notebook has no cell with the code that ran"


class Inspector:
    """A view of the store and the kernel at one moment. Make another once any code has run."""

    def __init__(self, store: Store, kernel: "KernelState | None", cell_of: CellFinder) -> None:
        self.store, self.kernel, self._cell_of = store, kernel, cell_of
        self.tables = Tables.in_store(store, here=kernel.here() if kernel else NOWHERE)
        self.graph = Graph(self.tables)
        self._statuses: dict[History, TaskStatus] = {}
        # The statuses that have yet to be linked to those of the versions that they read.
        self._unlinked: list[tuple[TaskStatus, list[TableVersion]]] = []

    @cached_property
    def cells(self) -> "LiveCells | None":
        if self.kernel is None:
            return None
        # Imported late: a terminal has no use for it.
        from ubunye_core.lineage.flow.notebook import LiveCells

        cells = LiveCells(self.kernel, self.store, self.graph)
        self._unlinked += cells.read_versions.items()
        return cells

    def statuses(self, histories: Iterable[History] | None = None) -> list[TaskStatus]:
        """Return the status of each of these tasks, or of every task.

        They are in the order in which they ran. Those of the kernel come last, in Run All's order.
        """
        wanted = self.tables.histories if histories is None else histories
        found = [self.status(history) for history in wanted if history.runs or history.damaged]
        places = {s: at for at, s in enumerate(self.cells.statuses.values())} if self.cells else {}
        return sorted(found, key=lambda s: (places.get(s, -1), not s.run, s.run and s.run.started))

    def status(self, history: History) -> TaskStatus:
        status = self._own_status(history)
        self._link()
        return status

    def cell_statuses(self) -> dict[str, TaskStatus]:
        """Return, by its id, the status of each cell whose last execution recorded a run."""
        statuses = self.linked_cells().statuses.items() if self.kernel else ()
        return {
            s.cell.id: found for s, found in statuses if s.cell.id and isinstance(found, TaskStatus)
        }

    def linked_cells(self) -> "LiveCells":
        assert self.cells
        self._link()
        return self.cells

    def history(self, task: TaskName) -> History:
        """Return the history of the task in this kernel's notebook."""
        return self.tables.history(task, self.kernel.here().notebook if self.kernel else None)

    def altered(self) -> Iterator[TableVersion]:
        """Yield the version of each variable that code off the page has since changed in place."""
        if (cells := self.cells) is None:
            return
        on_page = {e for step in cells.steps if step.is_on_page for e in step.executions}
        for name, value in cells.values.live.items():
            while (maker := value.maker) and name in maker.changed:
                if maker.run or maker in on_page:
                    break
                value = cells.values.given[maker][name]
                yield from filter(None, [cells.version_of(value)])

    def _link(self) -> None:
        while self._unlinked:
            status, versions = self._unlinked.pop()
            status.upstream += map(self._own_status, {version.history for version in versions})

    def _own_status(self, history: History) -> TaskStatus:
        if history not in self._statuses:
            self._statuses[history] = self._checked(history)
        return self._statuses[history]

    def _checked(self, history: History) -> TaskStatus:
        try:
            run = history.latest()
        except UbunyeError as error:
            return TaskStatus(history.name, unknown=[str(error)], task=history.task, run=None)
        if self.cells and (live := self.cells.of_runs.get(run.run_id)):
            return live
        name = history.name if run.is_marked else run.title
        status = TaskStatus(name, task=run.task, run=run)
        if run.status == "running":
            status.unknown.append("it is running")
            return status
        check, cell = RunCheck(self.store, self.graph, status), self._cell_of(history)
        check.check_sources()
        check.check_outputs(partial(self._was_written_later, run))
        if cell and cell.is_edited:
            status.stale.append(EDITED)
        check.check_from_outside(cell.above if cell else None)
        check.check_environment(lambda _: False, is_its_process=False)
        if cell is None and not status.unknown:
            status.unknown.append("its code cannot be found" if run.is_marked else _NOT_AS_IT_RAN)
        self._unlinked.append((status, check.upstream))
        return status

    def _was_written_later(self, run: Receipt, path: str) -> bool:
        return self._last_written.get(self.store.location(path), 0) > to_micros(run.ended)

    @cached_property
    def _last_written(self) -> dict[str, int]:
        heads = sorted((table.head for table in self.tables.all), key=lambda v: v.entry.ended)
        return {head.dataset.location: head.entry.ended for head in heads}
