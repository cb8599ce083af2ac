"""Placing the cells that are on no page, by what read from them.

A front end that names no cells sends an edited cell as a new one. So such a plain cell that sets
`floor` again is taken for an edit of the cell that set it, unless a new task has gone on from it.
"""

from collections import defaultdict

from ubunye_core.lineage.executions.execution import Execution
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.dependencies import reachable

_Edges = defaultdict[Step, set[Step]]


def placed(steps: list[Step], log: ExecutionLog) -> list[Step]:
    return _Placing(steps, log).arranged()


def overrides(execution: Execution) -> set[str]:
    """Return the names to which the user may have meant this execution to give a new value."""
    names = execution.bound | {name for name in execution.changed if not is_ambient(name)}
    scratch = execution.code.usage.loop_targets | execution.incidental
    return {name for name in names - scratch if not execution.has_deleted(name)}


def _following(step: Step, *edges: _Edges) -> set[Step]:
    """Return the cells that the edges lead to, up to the first task on each way."""

    def after(one: Step) -> set[Step]:
        return set() if one.is_task else set[Step]().union(*(each[one] for each in edges))

    return reachable([step], after) - {step}


class _Placing:
    def __init__(self, steps: list[Step], log: ExecutionLog) -> None:
        self._steps, self._log = list(steps), log
        self._has_page = any(step.is_on_page for step in steps)
        self._step_of = {execution: step for step in steps for execution in step.executions}
        self._first_places = {step: at for at, step in enumerate(steps)}
        self._dropped: set[Step] = set()
        # For each cell: those whose last execution read from it, those that ever did, and the
        # plain ones that gave its names new values.
        self._readers, self._ever_read, self._replacers = (_Edges(set) for _ in range(3))
        for step in steps if not all(step.is_on_page for step in steps) else ():
            for execution in step.executions:
                for source in self._sources(step, execution):
                    self._ever_read[source].add(step)
                    self._readers[source] |= {step} if execution is step.last else set()
                is_edit = self._is_loose(step) and not step.is_task
                for owner in self._replaced(step, execution) if is_edit else ():
                    self._replacers[owner].add(step)

    def arranged(self) -> list[Step]:
        loose = [step for step in self._steps if self._is_loose(step)]
        edits = [(by_hand, step) for step in loose if (by_hand := self._as_edit(step))]
        edits.sort(key=lambda edit: edit[0].number)
        self._dropped = {step for by_hand, step in edits if self._is_undone(step, by_hand)}
        self._steps = [step for step in self._steps if step not in self._dropped]
        for by_hand, step in edits:
            if step not in self._dropped:
                self._place_edit(step, by_hand)
        for step in (step for step in loose if step not in self._dropped):
            at = self._steps.index
            readers = [r for r in self._readers[step] - self._dropped if at(r) < at(step)]
            if readers and (not step.is_task or not self._is_made_above(step, readers)):
                self._raise(step, min(readers, key=at), set())
        return self._steps

    def _is_loose(self, step: Step) -> bool:
        # With ids and no page, the order in which cells first ran is the best that is known.
        is_named = bool(step.cell.id) and not self._has_page
        return not (step.is_on_page or is_named or step.executions[0].is_recalled)

    def _as_edit(self, step: Step) -> Execution | None:
        """Return the user's last execution of the cell, if it may be an edit of another."""
        by_hand = next((e for e in reversed(step.executions) if not e.by_refresh), None)
        if step.is_task or not by_hand or not overrides(by_hand):
            return None
        users = _following(step, self._readers, self._replacers)
        above = {user for user in users if self._first_places[user] < self._first_places[step]}
        has_gone_on = any(user.is_task for user in _following(step, self._ever_read))
        goes_on = bool(step.cell.id) or has_gone_on
        return by_hand if above or not goes_on else None

    def _replaced(self, step: Step, by_hand: Execution) -> list[Step]:
        """Return the cells above that had made the names to which it gave new values."""
        owners = (self._owner(step, name, by_hand) for name in overrides(by_hand))
        return [o for o in owners if o and self._first_places[o] < self._first_places[step]]

    def _is_undone(self, step: Step, by_hand: Execution) -> bool:
        """Return whether the user has since run again each cell whose work it had replaced."""
        owners = self._replaced(step, by_hand)
        # What no cell did, no refresh can do again.
        if not step.code.source:
            return any(owner.executions[-1].number > by_hand.number for owner in owners)
        again = (
            any(e.number > by_hand.number and not e.by_refresh for e in o.executions)
            for o in owners
        )
        return len(owners) == len(overrides(by_hand)) and all(again)

    def _place_edit(self, step: Step, by_hand: Execution) -> None:
        at, names = self._steps.index, overrides(by_hand)
        owners = [self._owner(step, name, by_hand) for name in names]
        tasks = (owner for owner in owners if owner and owner.is_task)
        # A task that has run again has replaced the edit with its own value.
        if any(task.executions[-1].number > by_hand.number for task in tasks):
            return
        # The first cell to set a name is no edit, however often it runs.
        first = step.executions[0]
        if not any(self._log.was_used(name, before=first.number) for name in names):
            return
        after = [*filter(None, owners), *self._sources(step, by_hand)]
        self._steps.remove(step)
        self._steps.insert(max(map(at, after), default=-1) + 1, step)

    def _raise(self, step: Step, reader: Step, seen: set[Step]) -> bool:
        """Move a cell to just above a reader, with the cells that it needs. Return if it could."""
        at = self._steps.index
        if step is reader or step in seen or not self._is_loose(step):
            return False
        below = [source for source in self._sources(step, step.last) if at(source) >= at(reader)]
        if not all(self._raise(source, reader, seen | {step}) for source in sorted(below, key=at)):
            return False
        self._steps.remove(step)
        self._steps.insert(at(reader), step)
        return True

    def _is_made_above(self, step: Step, readers: list[Step]) -> bool:
        """Return whether the readers could have had what they read of it from another cell."""
        assert step.last
        top = min(map(self._steps.index, readers))
        read = set[str]().union(*(reader.executions[-1].reads for reader in readers))
        above = set[str]().union(*(other.code.writes for other in self._steps[:top]))
        return step.last.writes & read <= above

    def _sources(self, step: Step, execution: Execution | None) -> set[Step]:
        if execution is None:
            return set()
        return {o for name in execution.reads if (o := self._owner(step, name, execution))}

    def _owner(self, step: Step, name: str, execution: Execution) -> Step | None:
        """Return the other cell that had last written the name before this execution."""
        found: Execution | None = execution
        while found and (found := self._log.writer(name, found.number)):
            owner = self._step_of.get(found)
            if owner and owner is not step and owner not in self._dropped:
                return owner
        return None
