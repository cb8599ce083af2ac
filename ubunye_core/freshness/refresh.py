"""Rerunning the stale tasks of a kernel in order, and leaving its other variables as they were."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ubunye_core.errors import UbunyeError, listed
from ubunye_core.freshness.kernel import Cell, Kernel
from ubunye_core.freshness.restoring import Preparation, StopError
from ubunye_core.freshness.standing import EDITED, Standing, in_dependency_order, upstream_of
from ubunye_core.freshness.status import Inspector
from ubunye_core.keeping.reading import read_rows
from ubunye_core.locations import MEMORY
from ubunye_core.names import TaskName
from ubunye_core.receipt import Receipt
from ubunye_core.spark.sessions import running_session
from ubunye_core.store.private import Source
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
        kernel: Kernel,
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
        before = {standing.task: standing for standing in look.standings()}
        for task in self._in_order(before, target):
            standing = look.standing(task) if self._reran else before[task]
            if task not in self._kernel.tasks:
                if standing.stale:
                    yield Action(task, "skip", "it is stale, and has not run in this kernel")
            elif standing.stale:
                try:
                    yield from self._bring_up_to_date(
                        look, standing, upstream_of(task, before), dry_run
                    )
                except StopError as error:
                    yield from self._put_back(keep=standing)
                    yield Action(task, "stop", str(error))
                    return
                look = look if dry_run else self._inspect()
            else:
                yield _not_stale(standing, before[task].waiting, dry_run, self._reran)
        yield from self._put_back(keep=None)

    def restore_inputs(self, task: TaskName) -> Iterator[Action]:
        """All that a rerun needs first, for someone who will run the cell as it now reads."""
        look = self._inspect()
        standing = look.standing(task) if task in self._kernel.tasks else None
        if standing is None or standing.run is None:
            return
        try:
            self._check_appends(standing.run)
            restored = Preparation(self._kernel, look, standing, standing.run).to_restore()
            frames = {label: self._rows(look, version) for label, version in restored.items()}
        except StopError as error:
            yield Action(task, "stop", str(error))
            return
        for label, version in restored.items():
            yield Action(task, "restore", f"{label} from {version}")
        self._kernel.restore(frames)

    def _in_order(
        self, standings: dict[TaskName, Standing], target: TaskName | None
    ) -> list[TaskName]:
        """As they first ran, but each after those that it reads. Raises UbunyeError for a cycle."""
        here = [task for task in self._kernel.tasks if task in standings]
        roots = [target] if target else here or list(standings)
        wanted = {*roots, *(above for task in roots for above in upstream_of(task, standings))}
        due = [
            t
            for t in dict.fromkeys([*here, *standings])
            if t in wanted and standings[t].state != "fresh"
        ]
        return in_dependency_order(due, standings)

    def _bring_up_to_date(
        self, look: Inspector, standing: Standing, above: set[TaskName], dry_run: bool
    ) -> Iterator[Action]:
        run, task, kernel = standing.run, standing.task, self._kernel
        assert run
        source = look.store.private.source(run.source_hash)
        if source is None or source.line is None:
            raise StopError("It is not a cell whose source is kept here. Run its code yourself.")
        if EDITED in standing.stale:
            raise StopError("Its cell has been edited, and refresh has only the old one. Run it.")
        self._check_appends(run)
        restored = Preparation(kernel, look, standing, run).to_restore()
        for label, version in restored.items():
            yield Action(task, "restore", f"{label} from {version}")
        yield Action(task, "rerun", listed(list(dict.fromkeys(standing.stale)), 3))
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
        session = running_session(self._kernel.namespace.get("spark"))
        try:
            return read_rows(look.store, str(version), version.dataset, session)
        except UbunyeError as error:
            advice = f"Run the cell of {version.run.task.short}, then refresh again."
            raise StopError(f"{error} {advice}") from None

    def _put_back(self, keep: Standing | None) -> Iterator[Action]:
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
    standing: Standing, waited: list[TaskName], dry_run: bool, reran: set[TaskName]
) -> Action:
    if waited and dry_run:
        return Action(
            standing.task,
            "maybe",
            f"if what it reads from {listed([t.short for t in waited])} changes",
        )
    if doubts := [*standing.reused.values(), *standing.unknown]:
        return Action(standing.task, "skip", f"not known to be stale: {listed(doubts, 3)}")
    why = (
        "its inputs came out the same"
        if reran.intersection(waited)
        else "its own inputs are the same"
    )
    return Action(standing.task, "skip", why)
