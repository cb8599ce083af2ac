"""Rerunning the stale tasks of a kernel in order, and leaving its other variables as they were."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ubunye_core.lineage.execution_log import Cell, KernelState
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.rerun_inputs import RerunInputs, StopError
from ubunye_core.lineage.task_status import EDITED, TaskStatus, in_dependency_order, upstream_of
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import TaskName, root_of
from ubunye_core.store.private import Source
from ubunye_core.store.snapshots.reading import read_snapshot
from ubunye_core.store.versions import TableVersion


@dataclass(frozen=True)
class Action:
    task: TaskName
    # `maybe` is for a dry run, which cannot know whether the tasks upstream will come out the same.
    kind: Literal["rerun", "maybe", "restore", "skip", "remind", "stop"]
    why: str


@dataclass(frozen=True)
class _Displaced:
    """A value that a later cell had given a variable, until an earlier task took it again."""

    value: Any
    owner: Cell
    by: TaskName


@dataclass
class Refresh:
    kernel: KernelState
    inspect: Callable[[], Inspector]
    # Runs a task's cell, and returns whether it succeeded.
    rerun: Callable[[Source], bool]
    may_append: bool = False
    _displaced: dict[str, _Displaced] = field(default_factory=dict)
    _reran: set[TaskName] = field(default_factory=set)

    def run(self, target: TaskName | None, dry_run: bool) -> Iterator[Action]:
        """Yield each action before it is taken. The last may be a stop. Raises UbunyeError."""
        view = self.inspect()
        before = {status.task: status for status in view.statuses()}
        for task in self._due(before, target):
            status = view.status(task) if self._reran else before[task]
            if task not in self.kernel.tasks:
                if status.stale:
                    yield Action(task, "skip", "it is stale, and has not run in this kernel")
            elif status.stale:
                try:
                    yield from self._refresh(view, status, upstream_of(task, before), dry_run)
                except StopError as error:
                    yield from self._put_back(keep=status)
                    yield Action(task, "stop", str(error))
                    return
                view = view if dry_run else self.inspect()
            else:
                yield self._not_stale(status, before[task].waiting, dry_run)
        yield from self._put_back(keep=None)

    def restore_inputs(self, task: TaskName) -> Iterator[Action]:
        """Restore the inputs that a task needs, for a user who is about to run its edited cell."""
        view = self.inspect()
        status = view.status(task) if task in self.kernel.tasks else None
        if status is None or status.run is None:
            return
        try:
            restored = RerunInputs(self.kernel, view, status, status.run).to_restore(
                self.may_append
            )
            values = {label: self._load(view, version) for label, version in restored.items()}
        except StopError as error:
            yield Action(task, "stop", str(error))
            return
        for label, version in restored.items():
            yield Action(task, "restore", f"{label} from {version}")
        self.kernel.restore(values)

    def _due(self, statuses: dict[TaskName, TaskStatus], target: TaskName | None) -> list[TaskName]:
        """Return the tasks that are not fresh, each after those it reads. Raises for a cycle."""
        here = [task for task in self.kernel.tasks if task in statuses]
        roots = [target] if target else here or list(statuses)
        wanted = {*roots, *(upstream for task in roots for upstream in upstream_of(task, statuses))}
        ordered = dict.fromkeys([*here, *statuses])
        due = [task for task in ordered if task in wanted and statuses[task].state != "fresh"]
        return in_dependency_order(due, statuses)

    def _refresh(
        self, view: Inspector, status: TaskStatus, upstream: set[TaskName], dry_run: bool
    ) -> Iterator[Action]:
        run, task, kernel = status.run, status.task, self.kernel
        assert run
        source = view.store.private.source(run.source_hash)
        if source is None or source.line is None:
            raise StopError("It is not a cell whose source is kept here. Run its code yourself.")
        if EDITED in status.stale:
            raise StopError("Its cell has been edited, and refresh has only the old one. Run it.")
        restored = RerunInputs(kernel, view, status, run).to_restore(self.may_append)
        for label, version in restored.items():
            yield Action(task, "restore", f"{label} from {version}")
        yield Action(task, "rerun", listed(list(dict.fromkeys(status.stale)), 3))
        if dry_run:
            return

        values = {label: self._load(view, version) for label, version in restored.items()}
        writes, reads = kernel.names(source.body)
        writes = writes | {dataset.name for dataset in run.inputs if dataset.location != MEMORY}
        writes |= {root_of(made.name) for made in run.outputs if made.location == MEMORY}
        for name in ((writes - reads) | values.keys()) & kernel.namespace.keys():
            owner = self._owner(view, name)
            is_later = owner and owner.began > run.ended and owner.task not in upstream
            if owner and owner.task != task and (is_later or name not in writes):
                self._displaced.setdefault(name, _Displaced(kernel.namespace[name], owner, task))
        kernel.restore(values)
        self._reran.add(task)
        # A value that this task itself had made is not put back: the rerun makes it anew.
        self._displaced = {n: d for n, d in self._displaced.items() if d.owner.task != task}
        if not self.rerun(source):
            raise StopError("It failed, so nothing after it was rerun.")

    def _owner(self, view: Inspector, name: str) -> Cell | None:
        """Return the cell that gave the variable its value, if only by a call such as `fit`."""
        writer, head = self.kernel.last_writer(name), view.memory.matching_head(name)
        cells = (
            c for c in reversed(self.kernel.cells) if c is writer or (head and c.task == head.task)
        )
        return next(cells, None)

    def _load(self, view: Inspector, version: TableVersion) -> Any:
        try:
            return read_snapshot(view.store, str(version), version.dataset, self.kernel.namespace)
        except UbunyeError as error:
            advice = f"Run the cell of {version.run.task.short}, then refresh again."
            raise StopError(f"{error} {advice}") from None

    def _put_back(self, keep: TaskStatus | None) -> Iterator[Action]:
        """Put back the displaced values, except those that `keep`, a stopped task, still needs."""
        for name, displaced in self._displaced.items():
            owner = displaced.owner
            if keep and displaced.by in keep.upstream:
                continue
            # A plain cell that built on the old value has to build on the new one.
            is_built_on = not owner.task and name in self.kernel.names(owner.text).reads
            if is_built_on and self.kernel.last_writer(name) is not owner:
                yield Action(displaced.by, "remind", f"{name} is as it made it. Run {owner} again")
            else:
                self.kernel.put_back(name, displaced.value)

    def _not_stale(self, status: TaskStatus, upstream: list[TaskName], dry_run: bool) -> Action:
        if upstream and dry_run:
            names = listed([task.short for task in upstream])
            return Action(status.task, "maybe", f"if what it reads from {names} changes")
        if doubts := [*status.reused.values(), *status.unknown]:
            return Action(status.task, "skip", f"not known to be stale: {listed(doubts, 3)}")
        if self._reran.intersection(upstream):
            return Action(status.task, "skip", "its inputs came out the same")
        return Action(status.task, "skip", "its own inputs are the same")
