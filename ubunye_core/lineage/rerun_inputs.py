"""What a task's inputs need before it can be rerun, or why a rerun would be wrong."""

from dataclasses import replace
from datetime import datetime, timezone

from ubunye_core.inference.paths import holds_figure
from ubunye_core.lineage.execution_log import IndirectSource, KernelState, name_of
from ubunye_core.lineage.graph import Link
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.live_values import ABSENT
from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.errors import listed
from ubunye_core.model.locations import MEMORY, VERSION
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.versions import TableVersion


class StopError(Exception):
    """A rerun would be wrong. The message says what to do instead."""


class RerunInputs:
    def __init__(
        self, kernel: KernelState, inspector: Inspector, status: TaskStatus, run: Receipt
    ) -> None:
        self._kernel, self._inspector, self._status, self._run = kernel, inspector, status, run

    def to_restore(self, may_append: bool) -> dict[str, TableVersion]:
        """Return the inputs to read back from their producers first. Raises StopError."""
        if (run := self._run).appends and not may_append:
            raise StopError(
                f"It appends ({listed(run.appends, 3)}), so a rerun would add its rows again. "
                "If that is intended, run its cell, or pass --allow-append."
            )
        block, restored = self._inspector.block(run), {}
        outputs = {output.name for output in run.outputs}
        links = self._inspector.origins(run)
        linked = {link.read.name for link in links}
        for label in (label for label in run.parameters if label not in linked):
            if label in self._status.reused or label in self._status.taken:
                raise StopError(
                    f"{label} is no longer what it was given. "
                    f"Run {self._cells_behind(root_of(label))}, then its own."
                )
            self._check_plain_cells(root_of(label), edited=False)
        for link in links:
            read = link.read
            if read.format == VERSION:
                continue
            self._check_plain_cells(name_of(read), edited=link.producer is None)
            if read.location == MEMORY:
                link = self._confirmed_link(link)
                changes_it = read.name in outputs or bool(block and block.may_write(name_of(read)))
                if self._needs_restoring(link, changes_it):
                    restored[read.name] = self._restorable(link)
            elif any(output.location == read.location for output in run.outputs):
                raise StopError(
                    f"It rewrites {read.location}, which it reads. Run its cell yourself."
                )
        return restored

    def _confirmed_link(self, link: Link) -> Link:
        """Drop an outdated producer if the cell in between has run again. Raises StopError.

        Only that cell knows whether the newer version is what the task should read.
        """
        inspector, cell = self._inspector, self._inspector.cell_between(link)
        if not (cell and link.producer and inspector.is_outdated(link.producer)):
            return link
        head, name = inspector.head(link.producer), root_of(link.read.name)
        now = self._kernel.last_writer(name) if cell.task else self._kernel.last_creator(name)
        # Where the code shows the way from the producer, its cells have been checked already.
        sources = self._sources(name, self._run.started)
        is_traced = any(source.version is link.producer for source in sources)
        is_remade = now and now.task == cell.task and now.began > head.run.ended
        if not (is_remade or (is_traced and not cell.task)):
            raise StopError(
                f"{link.read.name} was the same as {link.producer}, and there is now {head}. "
                f"Run {cell}, which made it, then refresh again."
            )
        return replace(link, producer=None)

    def _needs_restoring(self, link: Link, changes_it: bool) -> bool:
        label, memory = link.read.name, self._inspector.memory
        value = memory.value(label)
        if value is ABSENT:
            # Otherwise it is inside a function or a module, where the task will find it.
            return label.isidentifier()
        expected = self._inspector.head(link.producer).dataset if link.producer else link.read
        if memory.holds(value, expected) or expected.never_compared:
            return False
        if label in self._status.reused:
            return True
        if head := memory.matching_head(label):
            is_upstream = link.producer is None and head.run.task in self._status.upstream
            return not is_upstream
        if label in self._status.taken:
            return True
        # The user's own edit is what the task should now read, unless it was of the task's output.
        remade = self._kernel.last_creator(root_of(label))
        if changes_it and not (remade and remade.began > self._run.ended):
            raise StopError(
                f"It changes {label} itself, and {label} has been changed again since. "
                f"Run {self._cells_behind(root_of(label))}, then its own."
            )
        return False

    def _restorable(self, link: Link) -> TableVersion:
        label = link.read.name
        # A figure's snapshot has what it plots, and cannot be drawn on.
        is_figure = link.read.kind == "figure" or holds_figure(self._inspector.memory.value(label))
        if link.producer is None or is_figure or not label.isidentifier():
            raise StopError(
                f"{label} is no longer what it read. "
                f"Run {self._cells_behind(root_of(label))}, then refresh again."
            )
        return self._inspector.head(link.producer)

    def _sources(self, name: str, moment: datetime, edited: bool = False) -> list[IndirectSource]:
        found = self._kernel.indirect_sources(name, moment, self._inspector.tables, edited)
        return [source for source in found if source.version.run.task != self._run.task]

    def _cells_behind(self, name: str) -> str:
        """List the cells that gave the variable the value that the task read."""
        if sources := self._sources(name, self._run.started, edited=True):
            cells = [f"the cell of {source.version.run.task.short}" for source in sources]
            cells += [str(cell) for source in sources for cell in source.cells]
            return listed(list(dict.fromkeys(cells)))
        cell = self._kernel.last_creator(name, self._run.started)
        return str(cell or f"the cell that makes {name}")

    def _check_plain_cells(self, name: str, edited: bool) -> None:
        """Stop if a plain cell has to run between a task above and this one."""
        inspector, now = self._inspector, datetime.now(timezone.utc)
        current = self._sources(name, now, edited)
        behind = [s for s in current if s.cells and inspector.is_outdated(s.version)]
        for source in self._sources(name, self._run.started, edited):
            # If the task above has bound the name again, it has undone the cell's work.
            again = [s for s in current if s.version is inspector.head(source.version)]
            undone = edited and again and again[0].version is not source.version
            if (undone or inspector.is_outdated(source.version)) and not (again and again[0].cells):
                behind.append(source)
        for source in behind:
            if source.cells:
                raise StopError(
                    f"{name.lstrip('/')} is made from {source.version.table} outside any task. "
                    f"Run {listed(list(map(str, source.cells)))}, then refresh again."
                )
