"""Finding whether each task is fresh, by comparing its last run with the store and the kernel."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ubunye_core.compare.comparison import compare
from ubunye_core.inference.block import Block
from ubunye_core.inference.paths import root_of
from ubunye_core.lineage.execution_log import Cell, KernelState, name_of
from ubunye_core.lineage.graph import Graph, Link
from ubunye_core.lineage.live_values import LiveValues
from ubunye_core.lineage.source_checks import CannotTellError, has_moved
from ubunye_core.lineage.task_status import EDITED, TaskStatus, upstream_of
from ubunye_core.model.dependencies import BODY, SETTINGS_LABEL, VARIABLE_PREFIX
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.locations import MEMORY, VERSION
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.statuses import OUTCOMES
from ubunye_core.plugins.registry import adapters
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import to_micros
from ubunye_core.store.link_keys import same_content
from ubunye_core.store.references import Reference
from ubunye_core.store.versions import Tables, TableVersion

# Returns the digest of a run's cell in its notebook file, if that was saved after the run.
SavedCode = Callable[[Receipt], str | None]


def _hidden(run: Receipt) -> dict[str, str]:
    """Return the private digests of the run's parameters, without those of its task line."""
    digests = run.private_digests.digests if run.private_digests else {}
    of_line = (SETTINGS_LABEL, VARIABLE_PREFIX)
    return {label: found for label, found in digests.items() if not label.startswith(of_line)}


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
        try:
            run = self.histories[task].latest()
        except UbunyeError as error:
            return TaskStatus(task, None, unknown=[str(error)])
        if run.status == "running":
            return TaskStatus(task, run, unknown=["it is running"])
        return _RunCheck(self, run).check(self._saved_code(run))

    def altered(self) -> Iterator[TableVersion]:
        """Yield the last version of each variable that has changed since a task here made it."""
        heads = (table.head for table in self.tables.all if self.ran_here(table.task))
        last = {v.dataset.name: v for v in sorted(heads, key=lambda version: version.run.ended)}
        for label, version in last.items():
            frame = self.memory.frame(label) if version.dataset.exact_hash else None
            if frame is not None and not self.memory.matching_head(label, frame):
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
        return [replace(k, producer=None) if self._is_coincidence(k) else k for k in links]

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


class _RunCheck:
    """Collects the reasons for which one finished run is stale, or cannot be judged."""

    def __init__(self, inspector: Inspector, run: Receipt) -> None:
        self.inspector, self.run, self.status = inspector, run, TaskStatus(run.task, run)
        self.store, self.memory = inspector.store, inspector.memory
        self.stale, self.unknown = self.status.stale.append, self.status.unknown.append
        self.block, self.ran_here = inspector.block(run), inspector.ran_here(run.task)
        self.parameters = [*run.parameters, *_hidden(run)]

    @property
    def kernel(self) -> KernelState:
        assert self.inspector.kernel
        return self.inspector.kernel

    def check(self, saved_code: str | None) -> TaskStatus:
        run = self.run
        if run.status != "success":
            self.stale(f"its last run {OUTCOMES[run.status]}")
        for link in self.inspector.origins(run):
            self._check_input(link.read, link.producer)
        if saved_code and not is_code_of(saved_code, run):
            self.stale(EDITED)
        functions = {label: code for label, code in run.code_parts.items() if label != BODY}
        if self.block:
            self._check_code(self.block, functions)
        elif unseen := list(dict.fromkeys([*functions, *self.parameters])):
            self.unknown(f"cannot see {listed(unseen, 3)} from here")
        elif saved_code is None and not self.ran_here:
            self.unknown("its code cannot be found")
        if run.untracked:
            self.unknown(f"untracked: {listed(list(run.untracked))}")
        for label in [*run.untracked, *self.parameters] if self.block else ():
            self._check_object(label)
        return self.status

    def _check_input(self, read: Dataset, producer: TableVersion | None) -> None:
        upstream = producer if producer and producer.run.task != self.run.task else None
        if upstream:
            self.status.upstream.add(upstream.run.task)
        if read.format == VERSION:
            # A task that builds on its own last output is not stale because of it.
            if upstream or not producer:
                self._check_reference(read.location)
        elif read.location != MEMORY:
            self._check_source(read)
            if self.ran_here and not producer:
                self._check_indirect_sources(name_of(read))
        else:
            if upstream and self.inspector.is_outdated(upstream):
                self.stale(f"it read {upstream}, and there is now {self.inspector.head(upstream)}")
            if not (read.data_hash or read.exact_hash):
                self.unknown(f"{read.name} was not hashed")
            elif self.ran_here:
                self._check_variable(read, producer)
            elif not producer:
                self.unknown(f"only its kernel can see {read.name}")

    def _check_reference(self, reference: str) -> None:
        try:
            now = self.inspector.tables.resolve(Reference.parse(reference))
        except UbunyeError as error:
            self.unknown(str(error))
            return
        then = [read for read in self.run.inputs if read.location == reference]
        if len(then) != len(now) or not all(map(same_content, then, (v.dataset for v in now))):
            self.stale(f"{reference} now means {listed(list(map(str, now)))}")

    def _check_source(self, read: Dataset) -> None:
        # If the task rewrote its own source, what it wrote is what should be there.
        last = next((made for made in self.run.outputs if made.location == read.location), read)
        try:
            if read.source_changed or has_moved(self.store, last):
                self.stale(f"{read.location} has changed")
        except CannotTellError as error:
            self.unknown(f"{read.name}: {error}")

    def _check_variable(self, read: Dataset, producer: TableVersion | None) -> None:
        label, holds = read.name, self.memory.holds
        upstream = set() if producer else self._check_indirect_sources(root_of(label))
        frames = self.block.inputs() if self.block else {}
        frame = frames.get(self.store.names.reveal(label), self.memory.frame(label))
        if frame is None and not producer:
            self.unknown(f"there is no variable {label}")
        if frame is None or holds(frame, read):
            return
        # This task, or a later one, may have taken the name for its own output. If a task upstream
        # has, it has undone the edit that a plain cell made to its output.
        head = self.memory.matching_head(label, frame)
        is_accounted_for = head and (producer or head.run.ended > self.run.started)
        if not is_accounted_for or (head and head.run.task in upstream):
            later = [(run, r) for run in self._later_runs() for r in run.inputs if r.name == label]
            readers = [run for run, later_read in later if holds(frame, later_read)]
            self._changed(label, f"{label} has changed in memory", readers)

    def _later_runs(self) -> list[Receipt]:
        """Return the last run of each task that first ran in this kernel after this one did."""
        tasks = list(self.kernel.tasks)
        later = map(self.inspector.history, tasks[tasks.index(self.run.task) + 1 :])
        return [history.runs[-1] for history in later if history.runs]

    def _changed(self, label: str, reason: str, readers: list[Receipt]) -> None:
        """Mark the run stale for a changed variable, unless its name has only been reused.

        It is reused if another cell has set it and a later task has read that, as `path` may be for
        each of two files. A kernel knows the order in which cells ran, not their order on the page.
        """
        then, now = (self.kernel.last_writer(root_of(label), at) for at in (self.run.started, None))
        if now and now.put_back:
            self.status.reused[label] = f"a later cell has its own {label}"
        elif readers and now and not (then and _is_same_cell(then, now)):
            reader = readers[0].task.short
            self.status.reused[label] = f"{now} has set {label} again, and {reader} read that"
        else:
            self.stale(reason)

    def _check_object(self, label: str) -> None:
        """Follow a value that is no output, such as a model, to the task whose cell made it."""
        cell = self.kernel.last_writer(root_of(label), self.run.started)
        if not (cell and cell.task in self.inspector.histories and cell.task != self.run.task):
            return
        self.status.upstream.add(cell.task)
        runs, started = self.inspector.history(cell.task).runs, to_micros(self.run.started)
        then = next((entry for entry in reversed(runs.entries) if entry.started < started), None)
        is_untracked = label in self.run.untracked
        if is_untracked and then and compare(runs.load(then.run_id), runs[-1]).blame.causes:
            self.stale(f"{cell.task.short} has made {label} again")

    def _check_indirect_sources(self, name: str) -> set[TaskName]:
        """Check the versions from which plain cells made a variable or file. Return their tasks."""
        sources = self.kernel.indirect_sources(name, self.run.started, self.inspector.tables)
        versions = [s.version for s in sources if s.version.run.task != self.run.task]
        for version in filter(self.inspector.is_outdated, versions):
            now = self.inspector.head(version)
            self.stale(f"{name.lstrip('/')} came from {version}, and there is now {now}")
        self.status.upstream |= (tasks := {version.run.task for version in versions})
        return tasks

    def _check_code(self, block: Block, functions: dict[str, str]) -> None:
        now = block.dependencies()
        for adapter in adapters():
            now.add_texts(adapter.current_settings(self.kernel.namespace))
        for kind, then, current in (
            ("code of", functions, now.code_digests()),
            ("parameter", self.run.parameters, now.parameter_digests()),
            ("parameter", _hidden(self.run), self._hidden_now(now.hidden)),
        ):
            for label in then:
                if (value := current.get(label)) is None:
                    self.unknown(f"there is no {label} to compare")
                elif kind == "parameter" and block.may_write(root_of(label)):
                    self.unknown(f"it changes {label} itself")
                elif value != then[label]:
                    runs = self._later_runs() if kind == "parameter" else []
                    readers = [run for run in runs if value in _digests_of(label, run)]
                    self._changed(label, f"{kind} {label} has changed", readers)
        settings = {key for adapter in adapters() for key in adapter.settings}
        for label in set(self.parameters) - settings:
            self._check_indirect_sources(root_of(label))

    def _hidden_now(self, hidden: dict[str, str]) -> dict[str, str]:
        """Return the digests to compare with the run's. There are none if its key is gone."""
        with suppress(OSError):
            then = self.run.private_digests
            if then and (now := self.store.private.private_digests(hidden)).key_id == then.key_id:
                return now.digests
        return {}


def _digests_of(label: str, run: Receipt) -> list[str | None]:
    return [run.parameters.get(label), _hidden(run).get(label)]


def _is_same_cell(a: Cell, b: Cell) -> bool:
    return a is b or bool(a.id and a.id == b.id) or bool(a.task and a.task == b.task)
