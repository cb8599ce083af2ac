"""Rerunning a kernel's stale cells in order, until its variables are those that Run All leaves."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Literal

from ubunye_core.lineage.executions.execution import is_file
from ubunye_core.lineage.executions.values import unlogged
from ubunye_core.lineage.flow.cell_check import OLD_CODE
from ubunye_core.lineage.flow.notebook import LiveCells
from ubunye_core.lineage.flow.placing import overrides
from ubunye_core.lineage.flow.run_all import Slot
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.lineage.flow.supply import Supply, UnavailableError
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.page import PageCell
from ubunye_core.lineage.task_status import Status, TaskStatus
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE, is_ambient
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.names import TaskName

_MOST_TRIES = 3


@dataclass(frozen=True)
class Action:
    # The task's name, or the plain cell's number and first line.
    name: str
    # `maybe` is for a dry run, which cannot know whether the cells above will come out the same.
    kind: Literal["rerun", "maybe", "restore", "skip", "stop"]
    why: str
    # For a rerun: the cell, which the caller runs before it asks for the next action.
    cell: PageCell | None = None
    task: TaskName | None = None


class StopError(Exception):
    """A rerun would be wrong, or has failed. The message says what to do."""

    def __init__(self, step: Step, why: str) -> None:
        self.action = Action(step.name, "stop", why, task=step.code.task)


class Refresh:
    def __init__(
        self, kernel: KernelState, inspect: Callable[[], Inspector], may_append: bool = False
    ) -> None:
        self._kernel, self._inspect, self._may_append = kernel, inspect, may_append
        self._view = inspect()
        self._supply = Supply(kernel, self._view.store, self._view.linked_cells())
        self._first_number = len(kernel.log.executions)
        self._tries: Counter[object] = Counter()

    @property
    def _cells(self) -> LiveCells:
        return self._supply.cells

    def knows(self, task: TaskName) -> bool:
        """Return whether the task has run in this kernel, or is on its notebook's page."""
        return any(task in step.tasks for step in self._cells.steps)

    def steps(self, target: TaskName | None) -> Iterator[Action]:
        """Yield each action. The last may be a stop. Raises UbunyeError."""
        goals = {step.key for step in self._goals(target)}
        before = {
            s.key: found for s, found in self._cells.statuses.items() if found.state == "stale"
        }
        stop = None
        try:
            while True:
                if due := self._due(goals):
                    yield from self._refresh(due[0])
                elif not (yield from self._put_in_order(everything=target is None)):
                    break
        except StopError as error:
            stop = error.action
            self._look()
            yield from self._put_back()
        yield from [stop] if stop else self._remarks(goals, before)
        yield from () if before or stop else self._too_low()

    def plan(self, target: TaskName | None) -> Iterator[Action]:
        """Yield what `steps` would do, as far as that is known before any cell has run."""
        goals, planned = {step.key for step in self._goals(target)}, set[Step]()
        due = self._due(goals)
        for step in self._wanted(goals):
            status, visit = self._cells.statuses[step], self._cells.run_all.visits[step]
            waits = [above.name for above in status.above if above.stale]
            if step in due:
                helpers = [] if waits else self._supply.plan(visit.needs, visit.tied)
                for one in (one for one in (*helpers, step) if one not in planned):
                    try:
                        self._refuse_harm(one)
                    except StopError as error:
                        yield error.action
                        return
                    planned.add(one)
                    yield self._rerun_action(one, step.name)
            elif waits and self._matters(step):
                why = f"if what it reads from {listed(waits)} changes"
                yield Action(step.name, "maybe", why, task=step.code.task)
        yield from self._remarks(goals, {})

    def prepare(self, target: TaskName) -> Iterator[Action]:
        """Give a task what Run All would, for a user who is about to run its cell."""
        key = self._goals(target)[-1].key
        try:
            while above := [step for step in self._due({key}) if step.key != key]:
                yield from self._refresh(above[0])
            yield from self._refresh(self._step(key), only_inputs=True)
        except StopError as error:
            yield error.action

    # What is due

    def _goals(self, target: TaskName | None) -> list[Step]:
        steps = self._cells.steps
        if target is None:
            # Below the last cell that has run, the user has yet to go on.
            ran = [at for at, step in enumerate(steps) if step.last and not step.code.is_command]
            passed = steps[: max(ran, default=0)]
            skipped = {s for s in passed if s.code.writes & self._kernel.namespace.keys()}
            return [s for s in steps if s.last or s in skipped or self._was_stale_before(s)]
        if not (found := [step for step in steps if target in step.tasks]):
            raise UbunyeError(f"{target.short} has not run in this kernel. Run its cell.")
        return [max(found, key=lambda step: step.last.number if step.last else -1)]

    def _was_stale_before(self, step: Step) -> bool:
        """Return whether a task that has not run in this kernel is stale by its last receipt."""
        history = step.code.task and self._view.history(step.code.task)
        return bool(history and history.runs and self._view.status(history).state == "stale")

    def _wanted(self, goals: set[object]) -> list[Step]:
        statuses = self._cells.statuses
        pending = [statuses[s] for s in self._cells.steps if s.key in goals and self._matters(s)]
        found = set(pending)
        for status in pending:
            pending += (new := set(status.upstream) - found)
            found |= new
        return [step for step in self._cells.steps if statuses[step] in found]

    def _due(self, goals: set[object]) -> list[Step]:
        return [
            s for s in self._wanted(goals) if self._cells.statuses[s].stale and self._matters(s)
        ]

    def _matters(self, step: Step) -> bool:
        """A plain cell that only shows or sends something is left alone."""
        last = step.last
        if step.code.is_command or not step.code.source:
            return False
        if step.is_task or (last and last.inner_runs):
            return True
        # A slip in a console, or in a cell that is being written, is no part of the notebook.
        if last and last.failed and not step.is_on_page and not last.by_refresh:
            return False
        return bool(step.code.writes or (last and (last.writes or last.may_act)))

    # Running

    def _refresh(self, step: Step, only_inputs: bool = False) -> Iterator[Action]:
        """Run the cell on what Run All would give it, after any cells that must make that again."""
        visit = self._cells.run_all.visits[step]
        self._count_try(step, step.key)
        helpers = self._supply.plan(visit.needs, visit.tied)
        for one in helpers if only_inputs else (*helpers, step):
            self._refuse_harm(one)
        try:
            for helper in helpers:
                yield from self._run(self._step(helper.key), step.name)
            if only_inputs:
                yield from self._give(self._step(step.key))
            else:
                yield from self._run(self._step(step.key), step.name)
        except UnavailableError:
            self._look()
            if only_inputs:
                yield from self._refresh(self._step(step.key), only_inputs)

    def _run(self, step: Step, wanted_by: str) -> Iterator[Action]:
        action = self._rerun_action(step, wanted_by)
        yield from self._give(step)
        needs = self._cells.run_all.visits[step].needs
        for name in (step.code.binds | (step.last.bound if step.last else set())) - needs.keys():
            self._supply.set_aside(name)
        known, self._kernel.witness.expected = len(self._kernel.log.executions), step.cell.source
        yield action
        self._look()
        last = self._step(step.key).last
        if last is None or last.number < known:
            raise StopError(step, "It did not run, so nothing after it was rerun.")
        if last.failed:
            raise StopError(step, "It failed, so nothing after it was rerun.")

    def _give(self, step: Step) -> Iterator[Action]:
        visit, values = self._cells.run_all.visits[step], self._cells.values
        read = values.given[visit.execution] if visit.execution else {}
        for name, slot in visit.needs.items():
            value = slot.value if slot else read.get(name)
            if slot is None and name.startswith(ENVIRONMENT_VARIABLE):
                value = unlogged(name)
            elif slot is None and value and (value.maker or not self._supply.has(value)):
                continue  # `_refuse_harm` has seen to the cases that matter
            if value is None or self._supply.is_live(value):
                continue
            if version := self._supply.give(value):
                yield Action(step.name, "restore", f"{name} from {version}", task=step.code.task)

    def _put_in_order(self, everything: bool) -> Generator[Action, None, bool]:
        """Give each name what Run All would leave in it. Return whether a cell had to run."""
        slots = self._out_of_order(everything)
        helpers = self._supply.plan(dict(slots), set()) if everything else []
        for helper in helpers:
            self._count_try(helper, ("last", helper.key))
            self._refuse_harm(helper)
        for helper in helpers:
            try:
                yield from self._run(self._step(helper.key), "")
            except UnavailableError:
                self._look()
                break
        if not helpers:
            yield from self._put_back(everything)
        return bool(helpers) or (everything and bool(self._out_of_order(everything)))

    def _put_back(self, everything: bool = False) -> Iterator[Action]:
        for name, slot in self._out_of_order(everything).items():
            assert slot.value
            was_ours = self._is_ours(name)
            try:
                version = self._supply.give(slot.value)
            except UnavailableError:
                if not everything:
                    why = f"{name} is no longer as it left it. Refresh everything, or run it"
                    yield Action(slot.step.name, "skip", why, task=slot.step.code.task)
                continue
            if (version or not was_ours) and not is_ambient(name):
                why = f"{name} from {version}" if version else f"{name} as it left it"
                yield Action(slot.step.name, "restore", why, task=slot.step.code.task)
        self._look()

    def _out_of_order(self, everything: bool) -> dict[str, Slot]:
        found = {}
        for name, slot in self._cells.run_all.slots.items():
            value = slot.value
            if value is None or self._supply.is_live(value):
                continue
            is_deleted = bool(value.maker and value.maker.has_deleted(name))
            is_fresh = self._cells.statuses[slot.step].state != "stale" or not slot.sources
            # Only what a refresh has made does it delete.
            if self._is_ours(name) or (everything and not is_deleted):
                is_builder = name in self._cells.run_all.visits[slot.step].needs
                if (is_fresh or not is_builder) and (
                    self._matters(slot.step) or self._supply.has(value)
                ):
                    found[name] = slot
        return found

    def _is_ours(self, name: str) -> bool:
        """Return whether this refresh has written the name."""
        return any(e.has_written(name) for e in self._kernel.log.executions[self._first_number :])

    def _look(self) -> None:
        self._view = self._inspect()
        self._supply.cells = self._view.linked_cells()
        self._supply.forget_unwanted()

    def _step(self, key: object) -> Step:
        if step := next((step for step in self._cells.steps if step.key == key), None):
            return step
        raise UbunyeError("The notebook has changed meanwhile. Refresh again.")

    # Stopping

    def _count_try(self, step: Step, key: object) -> None:
        self._tries[key] += 1
        if self._tries[key] > _MOST_TRIES:
            why = listed(self._cells.statuses[step].stale, 2) or "its values keep being replaced"
            raise StopError(step, f"Running it does not help: {why}. Restart, and run all.")

    def _refuse_harm(self, step: Step) -> None:
        visit, stale = self._cells.run_all.visits[step], self._cells.statuses[step].stale
        last, store = visit.execution, self._view.store
        if step.code.is_command or not step.code.source:
            raise StopError(
                step, "A value that it made is needed, and refresh cannot run it. Run it."
            )
        if old := next((reason for reason in stale if reason.endswith(OLD_CODE)), None):
            raise StopError(step, f"{old}. Reload that module, or restart the kernel.")
        appends = step.code.usage.appends | (last.appends if last else set())
        if appends and not self._may_append:
            raise StopError(
                step,
                f"It appends ({listed(sorted(appends), 3)}), so a rerun would add its rows again. "
                "If that is intended, run its cell, or pass --allow-append.",
            )
        read = self._cells.values.given[last] if last else {}
        for name in (name for name, slot in visit.needs.items() if slot is None and name in read):
            value = read[name]
            if is_file(name):
                if last and name in last.bound and not appends:
                    why = f"It rewrites {store.location(name)}, which it reads."
                    raise StopError(step, f"{why} Run its cell yourself.")
            elif not (is_ambient(name) or name in step.code.uncertain_reads):
                if step.is_edited and name not in step.code.reads:
                    continue
                if value.maker:
                    why = f"It reads {name}, which no cell above it makes."
                    raise StopError(step, f"{why} Add such a cell, or move it up.")
                if not (self._supply.is_live(value) or self._supply.has(value)):
                    why = (
                        f"{name} is no longer what it read, and no cell that has run here made it."
                    )
                    raise StopError(step, f"{why} Make it again, then refresh again.")

    # Saying

    def _rerun_action(self, step: Step, wanted_by: str) -> Action:
        stale = list(dict.fromkeys(self._cells.statuses[step].stale))
        needed = f"{wanted_by} needs what it makes" if wanted_by else "its values were replaced"
        return Action(step.name, "rerun", listed(stale, 3) or needed, step.cell, step.code.task)

    def _remarks(self, goals: set[object], before: dict[object, Status]) -> Iterator[Action]:
        """Say why each task that is not fresh, or was not, has been left alone."""
        here, foreign = set(self._cells.statuses.values()), dict[Status, None]()
        for step in self._wanted(goals):
            status = self._cells.statuses[step]
            foreign |= {s: None for s in status.above if s.stale and s not in here}
            if not step.is_task or (step.last and step.last.number >= self._first_number):
                continue
            if status.state == "unknown":
                why = f"not known to be stale: {listed(status.reasons, 3)}"
                yield Action(step.name, "skip", why, task=step.code.task)
            elif status.state == "fresh" and step.key in before:
                yield Action(step.name, "skip", "its inputs came out the same", task=step.code.task)
        for status in foreign:
            task = status.task if isinstance(status, TaskStatus) else None
            yield Action(
                status.name, "skip", "it is stale, and has not run in this kernel", task=task
            )

    def _too_low(self) -> Iterator[Action]:
        """Explain why nothing is stale, if the user has just set a task's input from below it."""
        ran = (s for s in self._cells.steps if s.last and self._matters(s))
        step = max(ran, key=lambda step: step.executions[-1].number, default=None)
        if not (step and step.last and step.is_on_page) or step.is_task:
            return
        replaced = self._cells.run_all.visits[step].replaced
        for name in sorted(overrides(step.last) & replaced.keys()):
            for reader in [reader for reader in replaced[name].readers if reader.is_task][:1]:
                why = f"{reader.name} is above {step.name}, so Run All does not give it that {name}"
                yield Action(reader.name, "skip", why, task=reader.code.task)
