"""Finding whether each task is fresh, by comparing its last run with the store and the kernel."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from ubunye_core.inference.block import Block
from ubunye_core.lineage.execution_log import Cell, KernelState
from ubunye_core.lineage.graph import Graph, Link
from ubunye_core.lineage.live_values import ABSENT, LiveValues
from ubunye_core.lineage.run_check import RunCheck
from ubunye_core.lineage.task_status import TaskStatus, upstream_of
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import TaskName, root_of
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import to_micros
from ubunye_core.store.link_keys import same_content
from ubunye_core.store.versions import Tables, TableVersion

# Returns the digest of a run's cell in its notebook file, if that was saved after the run.
SavedCode = Callable[[Receipt], str | None]


def is_code_of(cell_digest: str, run: Receipt) -> bool:
    return digest([cell_digest]) == run.code_parts.get(BODY)


class Inspector:
    """A view of the store and the kernel at one moment. Make another once any code has run."""

    def __init__(self, store: Store, kernel: KernelState | None, saved_code: SavedCode) -> None:
        self.store, self.kernel, self._saved_code = store, kernel, saved_code
        self.tables = Tables.in_store(store)
        self.graph = Graph(self.tables)
        self.memory = LiveValues(kernel.namespace if kernel else {}, self.tables, store.names)
        self.histories = {history.task: history for history in self.tables.histories}
        self._statuses: dict[TaskName, TaskStatus] = {}

    def history(self, task: TaskName) -> History:
        return self.histories.get(task) or History(task)

    def statuses(self, tasks: Iterable[TaskName] | None = None) -> list[TaskStatus]:
        """Return the status of these tasks and of those upstream, or by default of every task."""
        found: dict[TaskName, TaskStatus] = {}
        pending = list(self.histories if tasks is None else tasks)[::-1]
        while pending:
            if (task := pending.pop()) in self.histories and task not in found:
                found[task] = self.status(task)
                pending += found[task].upstream
        for status in found.values():
            above = upstream_of(status.task, found)
            status.waiting = sorted(task for task in above if found[task].stale)
        return sorted(found.values(), key=lambda s: (s.run is None, s.run and s.run.started))

    def status(self, task: TaskName) -> TaskStatus:
        """Return a task's own status, whether or not the tasks upstream are stale."""
        if task not in self._statuses:
            self._statuses[task] = self._status(task)
        return replace(self._statuses[task])

    def _status(self, task: TaskName) -> TaskStatus:
        try:
            run = self.histories[task].latest()
        except UbunyeError as error:
            return TaskStatus(task, None, unknown=[str(error)])
        if run.status == "running":
            return TaskStatus(task, run, unknown=["it is running"])
        saved = self._saved_code(run)
        return RunCheck(self, run).check(not is_code_of(saved, run) if saved else None)

    def altered(self) -> Iterator[TableVersion]:
        """Yield the last version of each variable that has changed since a task here made it."""
        here = set(filter(self.ran_here, self.histories))
        heads = (table.head for table in self.tables.all if table.task in here)
        variables = (head for head in heads if head.dataset.location == MEMORY)
        last = {v.dataset.name: v for v in sorted(variables, key=lambda v: v.entry.ended)}
        edited = {root_of(n) for task in here for n in self.status(task).edited}
        for label, version in last.items():
            # Cells use names such as `i` and `ax` again, so these count only if a reader minds.
            matters = version.dataset.kind is None or root_of(label) in edited
            is_there = matters and self.memory.value(label) is not ABSENT
            if is_there and version.dataset.exact_hash and not self.memory.matching_head(label):
                yield version

    def block(self, run: Receipt) -> Block | None:
        """Return what the run's cell would read now, if it ran in this kernel."""
        source = self.store.private.source(run.source_hash)
        if self.kernel and self.ran_here(run.task) and source and source.line is not None:
            return self.kernel.block(source.body)
        return None

    def origins(self, run: Receipt) -> list[Link]:
        """Return a link from each input of the run to the version that it came from, if any."""
        links = self.graph.origins(run)
        links = [replace(k, producer=None) if self._is_coincidence(k) else k for k in links]
        return [link for link in links if link.producer or not link.is_parameter]

    def cell_between(self, link: Link) -> Cell | None:
        """Return the cell that made the input, if that only equals the producer's output."""
        if not (self.kernel and link.producer and link.read.location == MEMORY):
            return None
        cell = self.kernel.defining_cell(root_of(link.read.name), link.reader)
        return None if cell and cell.task and self.ran_here(link.producer.task) else cell

    def _is_coincidence(self, link: Link) -> bool:
        """Return whether a cell made the producer's rows by chance, when newer ones existed."""
        if not (link.producer and (cell := self.cell_between(link))):
            return False
        newer = self.tables.of(link.producer).versions[link.producer.number :]
        return bool(newer) and newer[0].entry.ended < to_micros(cell.began)

    def head(self, version: TableVersion) -> TableVersion:
        return self.tables.of(version).head

    def is_outdated(self, version: TableVersion) -> bool:
        head = self.head(version)
        return head is not version and not same_content(head.dataset, version.dataset)

    def ran_here(self, task: TaskName) -> bool:
        return self.kernel is not None and task in self.kernel.tasks

    def tasks_from(self, task: TaskName) -> Sequence[TaskName]:
        """Return this task of the kernel, and those that first ran after it did."""
        tasks = self.kernel.tasks if self.kernel else ()
        return tasks[tasks.index(task) :]

    def next_runs(self, run: Receipt) -> Iterator[Receipt]:
        """Yield the first run after this one of each task below it, as Run All would make them."""
        for history in map(self.history, self.tasks_from(run.task)[1:]):
            entries = history.runs.entries
            if (number := bisect_left(entries, (to_micros(run.ended),))) < len(entries):
                yield history.runs[number]
