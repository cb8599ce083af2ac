"""Whether a task's last run is fresh or stale, and which tasks it depends on."""

from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from ubunye_core.model.dependencies import reachable
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt

State = Literal["fresh", "stale", "unknown"]

EDITED = "its cell has been edited since it ran"


@dataclass
class TaskStatus:
    task: TaskName
    # The last run, or None if a damaged receipt may be the last.
    run: Receipt | None
    stale: list[str] = field(default_factory=list)
    # What could not be checked.
    unknown: list[str] = field(default_factory=list)
    # The reason for each variable that has been rebound, perhaps only for a later cell.
    reused: dict[str, str] = field(default_factory=dict)
    # The variables that have changed only because it, or a later cell, went on to use their names.
    taken: set[str] = field(default_factory=set)
    # The variables whose change makes it stale.
    edited: set[str] = field(default_factory=set)
    upstream: set[TaskName] = field(default_factory=set)
    # The upstream tasks that are stale, or wait for one that is.
    waiting: list[TaskName] = field(default_factory=list)

    @property
    def state(self) -> State:
        if self.stale or self.waiting:
            return "stale"
        return "unknown" if self.unknown or self.reused else "fresh"

    @property
    def reasons(self) -> list[str]:
        waits = [f"{task.short} is stale" for task in self.waiting]
        return list(dict.fromkeys([*self.stale, *waits] or [*self.reused.values(), *self.unknown]))


def upstream_of(start: TaskName, statuses: dict[TaskName, TaskStatus]) -> set[TaskName]:
    return reachable([start], lambda task: statuses[task].upstream & statuses.keys()) - {start}


def in_dependency_order(
    due: list[TaskName], statuses: dict[TaskName, TaskStatus]
) -> list[TaskName]:
    """Keep the order, but put each task after those it reads. Raises UbunyeError for a cycle."""
    sorter = TopologicalSorter({task: statuses[task].upstream & set(due) for task in due})
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " -> ".join(task.short for task in error.args[1])
        raise UbunyeError(
            f"These tasks read each other's outputs in a cycle: {cycle}. Nothing was rerun. "
            "Run their cells yourself, in the order that you mean."
        ) from None
    order, ready = [], list(sorter.get_ready())
    while ready:
        order.append(first := min(ready, key=due.index))
        ready.remove(first)
        sorter.done(first)
        ready += sorter.get_ready()
    return order
