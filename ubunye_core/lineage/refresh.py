"""Rerunning the stale tasks of a kernel in order, and leaving its other variables as they were."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ubunye_core.lineage.execution_log import Cell, KernelState
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.rerun_inputs import RerunInputs, StopError
from ubunye_core.lineage.task_status import EDITED, TaskStatus, in_dependency_order, upstream_of
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.private import Source
from ubunye_core.store.snapshots.reading import read_snapshot
from ubunye_core.store.versions import TableVersion


@dataclass(frozen=True)
class Action:
    task: TaskName
    # `maybe` is for a dry run, which cannot know whether the tasks above will come out the same.
    kind: Literal["rerun", "maybe", "restore", "skip", "remind", "stop"]
    why: str


@dataclass(frozen=True)
class _Displaced:
    """A value that a later cell had given a variable, until an earlier task took it again."""

    value: Any
    owner: Cell
    by: TaskName


class Refresh:
    def __init__(
        self,
        kernel: KernelState,
        inspect: Callable[[], Inspector],
        rerun: Callable[[Source], bool],
        may_append: bool = False,
    ) -> None:
        """`rerun` runs a task's cell, and says whether it succeeded."""
        self._kernel, self._inspect, self._rerun = kernel, inspect, rerun
        self._may_append = may_append
        self._displaced: dict[str, _Displaced] = {}
        self._reran: set[TaskName] = set()

    def run(self, target: TaskName | None, dry_run: bool) -> Iterator[Action]:
        """Each action is given before it is taken. The last may be a stop. Raises UbunyeError."""
        look = self._inspect()
        before = {status.task: status for status in look.statuses()}
        for task in self._in_order(before, target):
            status = look.status(task) if self._reran else before[task]
            if task not in self._kernel.tasks:
                if status.stale:
                    yield Action(task, "skip", "it is stale, and has not run in this kernel")
            elif status.stale:
                try:
                    yield from self._bring_up_to_date(
                        look, status, upstream_of(task, before), dry_run
                    )
                except StopError as error:
                    yield from self._put_back(keep=status)
                    yield Action(task, "stop", str(error))
                    return
                look = look if dry_run else self._inspect()
            else:
                yield _not_stale(status, before[task].waiting, dry_run, self._reran)
        yield from self._put_back(keep=None)

    def restore_inputs(self, task: TaskName) -> Iterator[Action]:
        """All that a rerun needs first, for someone who will run the cell as it now reads."""
        look = self._inspect()
        status = look.status(task) if task in self._kernel.tasks else None
        if status is None or status.run is None:
            return
        try:
            self._check_appends(status.run)
            restored = RerunInputs(self._kernel, look, status, status.run).to_restore()
            frames = {label: self._rows(look, version) for label, version in restored.items()}
        except StopError as error:
            yield Action(task, "stop", str(error))
            return
        for label, version in restored.items():
            yield Action(task, "restore", f"{label} from {version}")
        self._kernel.restore(frames)

    def _in_order(
        self, statuses: dict[TaskName, TaskStatus], target: TaskName | None
    ) -> list[TaskName]:
        """As they first ran, but each after those that it reads. Raises UbunyeError for a cycle."""
        here = [task for task in self._kernel.tasks if task in statuses]
        roots = [target] if target else here or list(statuses)
        wanted = {*roots, *(above for task in roots for above in upstream_of(task, statuses))}
        due = [
            t
            for t in dict.fromkeys([*here, *statuses])
            if t in wanted and statuses[t].state != "fresh"
        ]
        return in_dependency_order(due, statuses)

    def _bring_up_to_date(
        self, look: Inspector, status: TaskStatus, above: set[TaskName], dry_run: bool
    ) -> Iterator[Action]:
        run, task, kernel = status.run, status.task, self._kernel
        assert run
        source = look.store.private.source(run.source_hash)
        if source is None or source.line is None:
            raise StopError("It is not a cell whose source is kept here. Run its code yourself.")
        if EDITED in status.stale:
            raise StopError("Its cell has been edited, and refresh has only the old one. Run it.")
        self._check_appends(run)
        restored = RerunInputs(kernel, look, status, run).to_restore()
        for label, version in restored.items():
            yield Action(task, "restore", f"{label} from {version}")
        yield Action(task, "rerun", listed(list(dict.fromkeys(status.stale)), 3))
        if dry_run:
            return

        frames = {label: self._rows(look, version) for label, version in restored.items()}
        writes, reads = kernel.names(source.body)
        writes = writes | {dataset.name for dataset in run.inputs if dataset.location != MEMORY}
        for name in ((writes - reads) | frames.keys()) & kernel.namespace.keys():
            owner = kernel.last_writer(name)
            is_later = owner and owner.began > run.ended and owner.task not in above
            if owner and owner.task != task and (is_later or name not in writes):
                self._displaced.setdefault(name, _Displaced(kernel.namespace[name], owner, task))
        kernel.restore(frames)
        self._reran.add(task)
        # Its own later stage of a variable is about to be made anew.
        self._displaced = {n: d for n, d in self._displaced.items() if d.owner.task != task}
        if not self._rerun(source):
            raise StopError("It failed, so nothing after it was rerun.")

    def _check_appends(self, run: Receipt) -> None:
        if run.appends and not self._may_append:
            raise StopError(
                f"It appends ({listed(run.appends, 3)}), so a rerun would add its rows again. "
                "If that is intended, run its cell, or pass --allow-append."
            )

    def _rows(self, look: Inspector, version: TableVersion) -> Any:
        try:
            return read_snapshot(look.store, str(version), version.dataset, self._kernel.namespace)
        except UbunyeError as error:
            advice = f"Run the cell of {version.run.task.short}, then refresh again."
            raise StopError(f"{error} {advice}") from None

    def _put_back(self, keep: TaskStatus | None) -> Iterator[Action]:
        """`keep` is a task that was stopped at, and that still needs what was made for it."""
        for name, displaced in self._displaced.items():
            owner = displaced.owner
            if keep and displaced.by in keep.upstream:
                continue
            # A plain cell that built on the old value has to build on the new one.
            if (
                not owner.task
                and name in self._kernel.names(owner.text).reads
                and self._kernel.last_writer(name) is not owner
            ):
                yield Action(displaced.by, "remind", f"{name} is as it made it. Run {owner} again")
            else:
                self._kernel.put_back(name, displaced.value)


def _not_stale(
    status: TaskStatus, waited: list[TaskName], dry_run: bool, reran: set[TaskName]
) -> Action:
    if waited and dry_run:
        return Action(
            status.task,
            "maybe",
            f"if what it reads from {listed([t.short for t in waited])} changes",
        )
    if doubts := [*status.reused.values(), *status.unknown]:
        return Action(status.task, "skip", f"not known to be stale: {listed(doubts, 3)}")
    why = (
        "its inputs came out the same"
        if reran.intersection(waited)
        else "its own inputs are the same"
    )
    return Action(status.task, "skip", why)
