"""Setting each task's last run against the store and the kernel as they are now."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ubunye_core.compare.comparison import compare
from ubunye_core.inference.block import Block
from ubunye_core.inference.paths import root_of
from ubunye_core.lineage.execution_log import Cell, IndirectSource, KernelState, name_of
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
from ubunye_core.store.index_entries import ticks
from ubunye_core.store.link_keys import same_content
from ubunye_core.store.references import Reference
from ubunye_core.store.versions import Tables, TableVersion

# The digest of a task's cell as its notebook is saved, if that was after the run.
SavedCode = Callable[[Receipt], str | None]


def _hidden(run: Receipt) -> dict[str, str]:
    """Return the private digests of the run's parameters, without those of its task line."""
    digests = run.private_digests.digests if run.private_digests else {}
    of_line = (SETTINGS_LABEL, VARIABLE_PREFIX)
    return {label: found for label, found in digests.items() if not label.startswith(of_line)}


def is_code_of(cell_digest: str, run: Receipt) -> bool:
    return digest([cell_digest]) == run.code_parts.get(BODY)


class Inspector:
    """A look at the store and the kernel at one moment. Make another once any code has run."""

    def __init__(self, store: Store, kernel: KernelState | None, saved_code: SavedCode) -> None:
        self.store, self._kernel, self._saved_code = store, kernel, saved_code
        self.tables = Tables.in_store(store)
        self.graph = Graph(self.tables)
        self.memory = LiveValues(kernel.namespace if kernel else {}, self.tables, store.names)
        self._histories = {history.task: history for history in self.tables.histories}

    def history(self, task: TaskName) -> History:
        return self._histories.get(task) or History(task)

    def statuses(self, tasks: Iterable[TaskName] | None = None) -> list[TaskStatus]:
        """Of every task; or of these, and those that they rest on."""
        found: dict[TaskName, TaskStatus] = {}
        pending = list(self._histories if tasks is None else tasks)[::-1]
        while pending:
            if (task := pending.pop()) in self._histories and task not in found:
                found[task] = self.status(task)
                pending += found[task].upstream
        for status in found.values():
            above = upstream_of(status.task, found)
            status.waiting = sorted(task for task in above if found[task].stale)
        return sorted(found.values(), key=lambda s: (s.run is None, s.run and s.run.started))

    def status(self, task: TaskName) -> TaskStatus:
        """For its own reasons alone, whatever the state of the tasks above it."""
        try:
            run = self._histories[task].latest()
        except UbunyeError as error:
            return TaskStatus(task, None, unknown=[str(error)])
        found = TaskStatus(task, run)
        if run.status == "running":
            found.unknown.append("it is running")
            return found
        if run.status != "success":
            found.stale.append(f"its last run {OUTCOMES[run.status]}")
        block = self.block(run)
        for link in self.origins(run):
            self._check_input(run, link, block, found)
        self._check_code(run, block, found)
        if run.untracked:
            found.unknown.append(f"untracked: {listed(list(run.untracked))}")
        for label in [*run.untracked, *run.parameters, *_hidden(run)] if block else ():
            self._check_object(run, label, found)
        return found

    def altered(self) -> Iterator[TableVersion]:
        """Of each variable that a task here made, the last version, if it no longer holds that."""
        heads = (table.head for table in self.tables.all if self._is_here(table.task))
        last = {v.dataset.name: v for v in sorted(heads, key=lambda version: version.run.ended)}
        for label, version in last.items():
            frame = self.memory.frame(label)
            if (
                frame is not None
                and version.dataset.exact_hash
                and not self.memory.maker(label, frame)
            ):
                yield version

    def block(self, run: Receipt) -> Block | None:
        """The task's last cell, as it would read the kernel now."""
        source = self.store.private.source(run.source_hash)
        if self._kernel and self._is_here(run.task) and source and source.line is not None:
            return self._kernel.block(source.body)
        return None

    def origins(self, run: Receipt) -> list[Link]:
        """Less any producer that the cell in between has shown to be a coincidence."""
        return [
            replace(link, producer=None) if self._is_disproved(link) else link
            for link in self.graph.origins(run)
        ]

    def cell_between(self, link: Link) -> Cell | None:
        """One that made a frame which only equals the producer's. It may not come from there."""
        if not (self._kernel and link.producer and link.read.location == MEMORY):
            return None
        cell = self._kernel.defining_cell(root_of(link.read.name), link.reader)
        return None if cell and cell.task and self._is_here(link.producer.task) else cell

    def _is_disproved(self, link: Link) -> bool:
        """The cell ran when there was a newer version, and still made the older one's rows."""
        if not (link.producer and (cell := self.cell_between(link))):
            return False
        newer = self.tables.of(link.producer).versions[link.producer.number :]
        return bool(newer) and newer[0].entry.ended < ticks(cell.began)

    def head(self, version: TableVersion) -> TableVersion:
        return self.tables.of(version).head

    def is_outdated(self, version: TableVersion) -> bool:
        head = self.head(version)
        return head is not version and not same_content(head.dataset, version.dataset)

    def _is_here(self, task: TaskName) -> bool:
        return self._kernel is not None and task in self._kernel.tasks

    def _check_input(
        self, run: Receipt, link: Link, block: Block | None, found: TaskStatus
    ) -> None:
        read, producer = link.read, link.producer
        if producer and producer.run.task != run.task:
            found.upstream.add(producer.run.task)
        if read.format == VERSION:
            self._check_reference(run, link, found)
        elif read.location != MEMORY:
            self._check_source(run, read, found)
            if self._is_here(run.task) and producer is None:
                self._check_indirect_sources(run, name_of(read), found)
        else:
            if producer and producer.run.task != run.task and self.is_outdated(producer):
                found.stale.append(f"it read {producer}, and there is now {self.head(producer)}")
            self._check_frame(run, link, block, found)

    def _check_reference(self, run: Receipt, link: Link, found: TaskStatus) -> None:
        if link.producer and link.producer.run.task == run.task:
            return  # a task that builds on its own last output is not stale because of it
        try:
            now = self.tables.resolve(Reference.parse(link.read.location))
        except UbunyeError as error:
            found.unknown.append(str(error))
            return
        then = [read for read in run.inputs if read.location == link.read.location]
        if len(then) != len(now) or not all(map(same_content, then, (v.dataset for v in now))):
            found.stale.append(f"{link.read.location} now means {listed(list(map(str, now)))}")

    def _check_source(self, run: Receipt, read: Dataset, found: TaskStatus) -> None:
        # A task that rewrites its own source has left it as it should be.
        last = next((made for made in run.outputs if made.location == read.location), read)
        try:
            if read.source_changed or has_moved(self.store, last):
                found.stale.append(f"{read.location} has changed")
        except CannotTellError as error:
            found.unknown.append(f"{read.name}: {error}")

    def _check_frame(
        self, run: Receipt, link: Link, block: Block | None, found: TaskStatus
    ) -> None:
        read, label = link.read, link.read.name
        if not (read.data_hash or read.exact_hash):
            found.unknown.append(f"{label} was not hashed")
            return
        if not self._is_here(run.task):
            if link.producer is None:
                found.unknown.append(f"only its kernel can see {label}")
            return
        indirect_sources = (
            [] if link.producer else self._check_indirect_sources(run, root_of(label), found)
        )
        reached = block.inputs() if block else {}
        frame = reached.get(self.store.names.reveal(label), self.memory.frame(label))
        if frame is None:
            if link.producer is None:
                found.unknown.append(f"there is no variable {label}")
            return
        if self.memory.holds(frame, read):
            return
        # This task, or a later one, may have taken the name for its own output.
        maker = self.memory.maker(label, frame)
        undone = maker and any(d.version.run.task == maker.run.task for d in indirect_sources)
        if maker is None or undone or not (link.producer or maker.run.ended > run.started):
            readers = [
                later
                for later in self._runs_after(run)
                if any(r.name == label and self.memory.holds(frame, r) for r in later.inputs)
            ]
            self._changed(run, label, f"{label} has changed in memory", readers, found)

    def _runs_after(self, run: Receipt) -> list[Receipt]:
        """The last runs of the tasks that first ran here after this one did."""
        tasks = list(self._kernel.tasks if self._kernel else ())
        later = (self._histories.get(task) for task in tasks[tasks.index(run.task) + 1 :])
        return [history.runs[-1] for history in later if history and history.runs]

    def _changed(
        self, run: Receipt, label: str, reason: str, readers: list[Receipt], found: TaskStatus
    ) -> None:
        """A kernel knows the order in which cells ran, and not that in which they stand.

        If another cell has set the variable, and a later task has read that, the name may just be
        in use again, as `path` is for each of two files.
        """
        assert self._kernel
        then, now = (self._kernel.last_writer(root_of(label), at) for at in (run.started, None))
        is_same_cell = (
            then
            and now
            and ((then.id and then.id == now.id) or (then.task and then.task == now.task))
        )
        if now and now.put_back:
            found.reused[label] = f"a later cell has its own {label}"
        elif readers and now and now is not then and not is_same_cell:
            found.reused[label] = (
                f"{now} has set {label} again, and {readers[0].task.short} read that"
            )
        else:
            found.stale.append(reason)

    def _check_object(self, run: Receipt, label: str, found: TaskStatus) -> None:
        """A model or a number that another task's cell has made is no output, but links the two."""
        assert self._kernel
        cell = self._kernel.last_writer(root_of(label), run.started)
        if (
            cell is None
            or cell.task is None
            or cell.task == run.task
            or cell.task not in self._histories
        ):
            return
        found.upstream.add(cell.task)
        runs = self._histories[cell.task].runs
        then = next((b for b in reversed(runs.entries) if b.started < ticks(run.started)), None)
        if (
            label in run.untracked
            and then
            and compare(runs.load(then.run_id), runs[-1]).blame.causes
        ):
            found.stale.append(f"{cell.task.short} has made {label} again")

    def _check_indirect_sources(
        self, run: Receipt, name: str, found: TaskStatus
    ) -> list[IndirectSource]:
        assert self._kernel
        indirect_sources = self._kernel.indirect_sources(name, run.started, self.tables)
        indirect_sources = [
            indirect for indirect in indirect_sources if indirect.version.run.task != run.task
        ]
        for indirect in indirect_sources:
            found.upstream.add(indirect.version.run.task)
            if self.is_outdated(indirect.version):
                now = self.head(indirect.version)
                found.stale.append(
                    f"{name.lstrip('/')} came from {indirect.version}, and there is now {now}"
                )
        return indirect_sources

    def _check_code(self, run: Receipt, block: Block | None, found: TaskStatus) -> None:
        saved = self._saved_code(run)
        if saved and not is_code_of(saved, run):
            found.stale.append(EDITED)
        functions = {label: made for label, made in run.code_parts.items() if label != BODY}
        if block is None:
            if unseen := list(dict.fromkeys([*functions, *run.parameters, *_hidden(run)])):
                found.unknown.append(f"cannot see {listed(unseen, 3)} from here")
            elif saved is None and not self._is_here(run.task):
                found.unknown.append("its code cannot be found")
            return

        assert self._kernel
        now = block.dependencies()
        for adapter in adapters():
            now.add_texts(adapter.current_settings(self._kernel.namespace))
        for kind, then, current in (
            ("code of", functions, now.code_digests()),
            ("parameter", run.parameters, now.parameter_digests()),
            ("parameter", _hidden(run), self._hidden_now(run, now.hidden)),
        ):
            for label, was in then.items():
                if label not in current:
                    found.unknown.append(f"there is no {label} to compare")
                elif kind == "parameter" and block.may_write(root_of(label)):
                    found.unknown.append(f"it changes {label} itself")
                elif current[label] != was:
                    runs = self._runs_after(run) if kind == "parameter" else []
                    readers = [
                        later
                        for later in runs
                        if current[label]
                        in (later.parameters.get(label), _hidden(later).get(label))
                    ]
                    self._changed(run, label, f"{kind} {label} has changed", readers, found)
        settings = {key for adapter in adapters() for key in adapter.settings}
        for label in (run.parameters | _hidden(run)).keys() - settings:
            self._check_indirect_sources(run, root_of(label), found)

    def _hidden_now(self, run: Receipt, hidden: dict[str, str]) -> dict[str, str]:
        """Return the digests to set against the run's. There are none if its key is gone."""
        if run.private_digests:
            with suppress(OSError):
                now = self.store.private.private_digests(hidden)
                if now.key_id == run.private_digests.key_id:
                    return now.digests
        return {}
