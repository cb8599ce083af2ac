"""Rerunning a kernel's stale cells in order, until its variables are those that Run All leaves."""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import suppress

from ubunye_core.lineage.executions.values import unlogged
from ubunye_core.lineage.flow.notebook import LiveCells
from ubunye_core.lineage.flow.run_all import Slot
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.refresh.actions import Action, StopError
from ubunye_core.lineage.refresh.refusals import refuse_harm
from ubunye_core.lineage.refresh.remarks import left_alone, not_run_here, set_too_low
from ubunye_core.lineage.refresh.scope import due, goals_of, has_effect, matters, wanted
from ubunye_core.lineage.refresh.supply import Supply, UnavailableError
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE, is_ambient
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.names import TaskName

__all__ = ["Action", "Refresh"]

# A cell may turn out to read more than its code shows, or a snapshot may be unreadable.
_MOST_TRIES = 3


class Refresh:
    def __init__(
        self, kernel: KernelState, inspect: Callable[[], Inspector], may_append: bool = False
    ) -> None:
        self._kernel, self._inspect, self._may_append = kernel, inspect, may_append
        self._view = inspect()
        self._supply = Supply(kernel, self._view.store, self._view.linked_cells())
        self._first_number = len(kernel.log.executions)
        self._tries: defaultdict[Hashable, int] = defaultdict(int)

    def knows(self, task: TaskName) -> bool:
        """Return whether the task has run in this kernel, or is on its notebook's page."""
        return any(task in step.tasks for step in self._cells.steps)

    def steps(self, target: TaskName | None) -> Iterator[Action]:
        """Yield each action. The last may be a stop. Raises UbunyeError."""
        goals, statuses = goals_of(self._view, target), self._cells.statuses
        were_stale = {step.key for step in statuses if statuses[step].state == "stale"}
        try:
            while True:
                if step := next(filter(self._is_worth_it, due(self._cells, goals)), None):
                    yield from self._refresh(step)
                elif target or not (yield from self._put_in_order()):
                    break
            yield from self._put_back(self._displaced(self._final()))
        except StopError as error:
            self._look()
            yield from self._put_back(self._displaced(self._final()))
            yield error.action
            return
        yield from left_alone(self._cells, goals, were_stale, self._first_number)
        yield from () if were_stale else set_too_low(self._cells)
        yield from () if target else not_run_here(self._view)

    def plan(self, target: TaskName | None) -> Iterator[Action]:
        """Yield what `steps` would do, as far as that is known before any cell has run."""
        cells, goals, planned = self._cells, goals_of(self._view, target), set[Step]()
        try:
            for step in filter(matters, wanted(cells, goals)):
                status, visit = cells.statuses[step], cells.run_all.visits[step]
                waits = [above.name for above in status.above if above.stale]
                if status.stale and self._is_worth_it(step):
                    first = [] if waits else self._supply.plan(visit.needs, visit.tied)
                    for one in (one for one in (*first, step) if one not in planned):
                        refuse_harm(one, self._supply, self._may_append)
                        planned.add(one)
                        yield self._rerun_action(one, step)
                elif waits:
                    yield Action.of(step, "maybe", f"if what it reads from {listed(waits)} changes")
        except StopError as error:
            yield error.action
        else:
            yield from left_alone(cells, goals, (), self._first_number)

    def prepare(self, target: TaskName) -> Iterator[Action]:
        """Give a task what Run All would, for a user who is about to run its cell."""
        (key,) = goals = goals_of(self._view, target)
        try:
            while above := [step for step in due(self._cells, goals) if step.key != key]:
                yield from self._refresh(above[0])
            while not (yield from self._get_ready(self._step(key))):
                pass
        except StopError as error:
            yield error.action

    @property
    def _cells(self) -> LiveCells:
        return self._supply.cells

    def _is_worth_it(self, step: Step) -> bool:
        """Return False for a cell that only shows a value which others would have to make again."""
        visit = self._cells.run_all.visits[step]
        if has_effect(step):
            return True
        is_tried = self._tries[step.key] > 0
        with suppress(StopError):
            refuse_harm(step, self._supply, self._may_append)
            return not (is_tried or self._supply.plan(visit.needs, visit.tied))
        return False

    def _refresh(self, step: Step) -> Iterator[Action]:
        refuse_harm(step, self._supply, self._may_append)
        action = self._rerun_action(step, step)
        if (yield from self._get_ready(step)):
            yield from self._run(self._step(step.key), action)
            # It would only do the same again, side effects and all.
            if self._rerun_action(now := self._step(step.key), now).why == action.why:
                self._tries[step.key] = _MOST_TRIES

    def _get_ready(self, step: Step) -> Generator[Action, None, bool]:
        """Give the cell what Run All would. Return False if that has to be planned again."""
        self._count_try(step, step.key)
        visit = self._cells.run_all.visits[step]
        is_ready = yield from self._run_each(self._supply.plan(visit.needs, visit.tied), step)
        return is_ready and (yield from self._give(self._step(step.key)))

    def _run_each(self, steps: list[Step], wanted_by: Step | None) -> Generator[Action, None, bool]:
        for step in steps:
            refuse_harm(step, self._supply, self._may_append)
        for key in [step.key for step in steps]:
            action = self._rerun_action(step := self._step(key), wanted_by)
            if not (yield from self._give(step)):
                return False
            yield from self._run(step, action)
        return True

    def _run(self, step: Step, action: Action) -> Iterator[Action]:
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

    def _give(self, step: Step) -> Generator[Action, None, bool]:
        """Put each value that the cell needs in its name. Return False if one is not to be had."""
        visit, supply = self._cells.run_all.visits[step], self._supply
        read = self._cells.values.given[visit.execution] if visit.execution else {}
        for name, slot in visit.needs.items():
            value = slot.value if slot else read.get(name)
            if slot is None and name.startswith(ENVIRONMENT_VARIABLE):
                value = unlogged(name)
            elif slot is None and value and (value.maker or not supply.has(value)):
                continue  # `refuse_harm` has seen to the cases that matter
            try:
                if value and not supply.is_live(value) and (version := supply.give(value)):
                    yield Action.of(step, "restore", f"{name} from {version}")
            except UnavailableError:
                self._look()
                return False
        return True

    def _put_in_order(self) -> Generator[Action, None, bool]:
        """Give each name what Run All would leave in it. Return whether there was any to give."""
        final = self._final(everything=True)
        slots = self._displaced(final)
        for name, slot in slots.items():
            self._count_try(slot.step, (name, slot.step.key))
        # With every name, as a cell that runs for one may disturb another.
        if steps := self._supply.plan(dict(final), set()):
            yield from self._run_each(steps, None)
        else:
            yield from self._put_back(slots, may_rerun=True)
        return bool(slots)

    def _put_back(self, slots: dict[str, Slot], may_rerun: bool = False) -> Iterator[Action]:
        ours = self._written()
        for name, slot in slots.items():
            assert slot.value
            try:
                version = self._supply.give(slot.value)
            except UnavailableError:
                why = f"{name} is no longer as it left it. Refresh everything, or run it"
                yield from () if may_rerun else [Action.of(slot.step, "skip", why)]
                continue
            if (version or name not in ours) and not is_ambient(name):
                source = f"from {version}" if version else "as it left it"
                yield Action.of(slot.step, "restore", f"{name} {source}")
        if slots:
            self._look()

    def _displaced(self, slots: dict[str, Slot]) -> dict[str, Slot]:
        return {n: s for n, s in slots.items() if s.value and not self._supply.is_live(s.value)}

    def _final(self, everything: bool = False) -> dict[str, Slot]:
        """Return what Run All would leave in every name, or in those that this refresh wrote."""
        cells, ours, found = self._cells, self._written(), {}
        for name, slot in cells.run_all.left.items():
            if (value := slot.value) is None:
                continue
            # It deletes only what it has itself made.
            is_deleted = bool(value.maker and value.maker.has_deleted(name))
            # A stale cell that built on the name has yet to build on its new value.
            builds_on_it = name in cells.run_all.visits[slot.step].needs
            is_behind = builds_on_it and cells.statuses[slot.step].state == "stale"
            is_to_be_had = has_effect(slot.step) or self._supply.has(value)
            if (name in ours or (everything and not is_deleted)) and is_to_be_had and not is_behind:
                found[name] = slot
        return found

    def _written(self) -> set[str]:
        executions = self._kernel.log.executions[self._first_number :]
        return set[str]().union(*(execution.writes for execution in executions))

    def _look(self) -> None:
        self._view = self._inspect()
        self._supply.cells = self._view.linked_cells()
        self._supply.forget_unwanted()

    def _step(self, key: Hashable) -> Step:
        if step := next((step for step in self._cells.steps if step.key == key), None):
            return step
        raise UbunyeError("The notebook has changed meanwhile. Refresh again.")

    def _count_try(self, step: Step, key: Hashable) -> None:
        self._tries[key] += 1
        if self._tries[key] > _MOST_TRIES:
            why = listed(self._cells.statuses[step].stale, 2) or "its values keep being replaced"
            raise StopError(step, f"Running it does not help: {why}. Restart, and run all.")

    def _rerun_action(self, step: Step, wanted_by: Step | None) -> Action:
        stale = list(dict.fromkeys(self._cells.statuses[step].stale))
        other = (
            f"{wanted_by.name} needs what it makes" if wanted_by else "Run All leaves what it makes"
        )
        return Action.of(step, "rerun", listed(stale, 3) or other)
