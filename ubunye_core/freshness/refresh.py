"""Rerunning the stale tasks of a kernel in order, and never on their own output."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from ubunye_core.analysis.graph import Link
from ubunye_core.errors import UbunyeError, listed
from ubunye_core.frames import is_frame
from ubunye_core.freshness.kernel import Kernel
from ubunye_core.freshness.status import EDITED, Inspector, Standing, upstream_of
from ubunye_core.inference.paths import root_of
from ubunye_core.keeping.reading import read_rows
from ubunye_core.names import TaskName
from ubunye_core.receipt import MEMORY, VERSION, Receipt
from ubunye_core.spark.sessions import running_session
from ubunye_core.store.private import Source
from ubunye_core.store.versions import TableVersion


@dataclass(frozen=True)
class Action:
    task: TaskName
    # `maybe` is for a dry run, which cannot know whether the tasks above will come out the same.
    kind: Literal["rerun", "maybe", "restore", "skip", "stop"]
    why: str


class _StopError(Exception):
    """A rerun would be wrong. The message says what to do instead."""


class Refresh:
    def __init__(
        self, kernel: Kernel, inspect: Callable[[], Inspector], rerun: Callable[[Source], bool]
    ) -> None:
        """`rerun` runs a task's cell, and says whether it succeeded."""
        self._kernel, self._inspect, self._rerun = kernel, inspect, rerun

    def run(self, target: TaskName | None, dry_run: bool) -> Iterator[Action]:
        """Each action is given before it is taken. The last may be a stop. Raises UbunyeError."""
        look = self._inspect()
        before = {s.task: s for s in look.standings() if s.task in self._kernel.tasks}
        order = _in_order(before, target)
        later_stages = self._later_stages(look)
        reran: set[TaskName] = set()
        for task in order:
            standing = before[task] if dry_run or not reran else look.standing(task)
            if standing.stale:
                try:
                    yield from self._bring_up_to_date(look, standing, dry_run)
                except _StopError as error:
                    yield Action(task, "stop", str(error))
                    return
                reran.add(task)
                look = look if dry_run else self._inspect()
            elif above := [t.short for t in before[task].waiting if t in before]:
                why = f"if what it reads from {listed(above)} changes"
                yield (
                    Action(task, "maybe", why)
                    if dry_run
                    else Action(task, "skip", "its inputs came out the same")
                )
            elif standing.unknown:
                yield Action(task, "skip", f"not known to be stale: {listed(standing.unknown, 3)}")
        if reran and not dry_run:
            self._put_back(look, later_stages, reran)

    def _bring_up_to_date(
        self, look: Inspector, standing: Standing, dry_run: bool
    ) -> Iterator[Action]:
        run, task = standing.run, standing.task
        assert run
        source = look.store.private.source(run.source_hash)
        if source is None or source.line is None:
            raise _StopError("It is not a cell whose source is kept here. Run its code yourself.")
        if EDITED in standing.stale:
            raise _StopError("Its cell has been edited, and refresh has only the old one. Run it.")
        restored = self._inputs_to_restore(look, run)
        for label, version in restored.items():
            yield Action(task, "restore", f"{label} from {version}")
            if not dry_run:
                self._kernel.namespace[label] = self._rows(look, version)
        yield Action(task, "rerun", listed(list(dict.fromkeys(standing.stale)), 3))
        if not dry_run and not self._rerun(source):
            raise _StopError("It failed, so nothing after it was rerun.")

    def _inputs_to_restore(self, look: Inspector, run: Receipt) -> dict[str, TableVersion]:
        block, restored = look.block(run), {}
        made = {output.name for output in run.outputs}
        for label in run.parameters:
            if block and block.may_write(root_of(label)):
                raise _StopError(
                    f"It changes {label} itself. Run the cell that sets {label}, then its own."
                )
            self._check_plain_cells(look, run, label)
        for link in look.graph.step(run).links:
            read = link.read
            if read.location == MEMORY:
                changes_it = read.name in made or bool(
                    block and block.may_write(root_of(read.name))
                )
                if version := self._to_restore(look, run, link, changes_it):
                    restored[read.name] = version
            elif read.format != VERSION and any(o.location == read.location for o in run.outputs):
                raise _StopError(
                    f"It rewrites {read.location}, which it reads. Run its cell yourself."
                )
        return restored

    def _to_restore(
        self, look: Inspector, run: Receipt, link: Link, changes_it: bool
    ) -> TableVersion | None:
        label, memory = link.read.name, look.memory
        # Its own earlier output is no start for it, but what that run was given is.
        while link.producer and link.producer.run.task == run.task:
            earlier = look.graph.step(link.producer.run).links
            link = next(
                (other for other in earlier if other.read.name == label), Link(link.read, None)
            )
        wanted, frame = link.producer and look.head(link.producer), memory.frame(label)
        if wanted is None:
            self._check_plain_cells(look, run, label)
        if frame is not None:
            if memory.holds(frame, wanted.dataset if wanted else link.read):
                return None
            maker = memory.maker(label, frame)
            is_taken = maker is not None and (wanted is not None or maker.run.ended >= run.started)
            if maker and wanted is None and maker.run.task in look.standing(run.task).upstream:
                is_taken = False
            if not (changes_it or is_taken):
                return None  # the user's own edit, which is what the task should now read
            if maker is None and not self._was_remade(run, label):
                raise _StopError(
                    f"It changes {label} itself, and {label} has been changed again since. "
                    f"Run {self._cell_that_made(label)}, then its own."
                )
            if maker is None:
                return None
        elif not label.isidentifier():
            return None  # inside a function or a module, where the task will find it
        if wanted is None or not label.isidentifier():
            raise _StopError(
                f"{label} is no longer what it read. "
                f"Run {self._cell_that_made(label)}, then refresh again."
            )
        return wanted

    def _was_remade(self, run: Receipt, label: str) -> bool:
        """Whether a plain cell has since made the variable afresh, without reading it."""
        cell = self._kernel.last_maker(root_of(label))
        return cell is not None and cell.began > run.ended

    def _cell_that_made(self, label: str) -> str:
        return str(self._kernel.last_maker(root_of(label)) or f"the cell that makes {label}")

    def _check_plain_cells(self, look: Inspector, run: Receipt, label: str) -> None:
        """Stop if a plain cell has to run between a task above and this one."""
        now, root = datetime.now(timezone.utc), root_of(label)
        then, current = (self._kernel.detours(root, at, look.tables) for at in (run.started, now))
        behind = [
            d for d in current if d.version.run.task != run.task and look.is_outdated(d.version)
        ]
        # The task above has bound the name again, and so undone the cell's work.
        bare = {
            d.version.run.task for d in current if not d.cells and d.version.run.ended > run.started
        }
        behind += [d for d in then if d.version.run.task in bare - {run.task}]
        for detour in behind:
            if detour.cells:
                cells = listed(list(map(str, detour.cells)))
                raise _StopError(
                    f"{label} is made from {detour.version.table} outside any task. "
                    f"Run {cells}, then refresh again."
                )

    def _rows(self, look: Inspector, version: TableVersion) -> Any:
        session = running_session(self._kernel.namespace.get("spark"))
        try:
            return read_rows(look.store, str(version), version.dataset, session)
        except UbunyeError as error:
            raise _StopError(
                f"{error} Run the cell of {version.run.task.short}, then refresh again."
            ) from None

    def _later_stages(self, look: Inspector) -> list[tuple[TableVersion, Any]]:
        """Variables that several tasks bind in turn, with the version that each holds now."""
        names = [table.output for table in look.tables.all if table.task in self._kernel.tasks]
        shared = (name for name in set(names) if names.count(name) > 1 and name.isidentifier())
        frames = {name: self._kernel.namespace.get(name) for name in shared}
        makers = ((look.memory.maker(n, f), f) for n, f in frames.items() if is_frame(f))
        return [(maker, frame) for maker, frame in makers if maker]

    def _put_back(
        self, look: Inspector, stages: list[tuple[TableVersion, Any]], reran: set[TaskName]
    ) -> None:
        """An earlier task's rerun must not leave a variable at an earlier stage than it was."""
        for version, frame in stages:
            task, name = version.run.task, version.dataset.name
            follows = upstream_of(task, {s.task: s for s in look.standings()}) & reran
            if task not in reran and follows and look.memory.holds(frame, version.dataset):
                self._kernel.namespace[name] = frame


def _in_order(standings: dict[TaskName, Standing], target: TaskName | None) -> list[TaskName]:
    """Raises UbunyeError for a cycle among the tasks that may have to run."""
    wanted = {target, *upstream_of(target, standings)} if target else set(standings)
    due = [task for task in standings if task in wanted and standings[task].state != "fresh"]
    try:
        return list(
            TopologicalSorter(
                {t: sorted(standings[t].upstream & set(due)) for t in due}
            ).static_order()
        )
    except CycleError as error:
        ring = " -> ".join(task.short for task in error.args[1])
        raise UbunyeError(
            f"These tasks read each other's outputs in a cycle: {ring}. Nothing was rerun. "
            "Run their cells yourself, in the order that you mean."
        ) from None
