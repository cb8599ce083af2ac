"""Whether one task's last run still stands, and which tasks it rests on."""

from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt

State = Literal["fresh", "stale", "unknown"]

EDITED = "its cell has been edited since it ran"


@dataclass
class TaskStatus:
    task: TaskName
    # Its last run. None if that may be a damaged receipt.
    run: Receipt | None
    stale: list[str] = field(default_factory=list)
    # What could not be checked.
    unknown: list[str] = field(default_factory=list)
    # Variables that have another value, which may be meant only for a later cell; and why.
    reused: dict[str, str] = field(default_factory=dict)
    upstream: set[TaskName] = field(default_factory=set)
    # Those of them that are stale, or wait for one that is.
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
    found, pending = {start}, [start]
    while pending:
        above = statuses[pending.pop()].upstream & statuses.keys() - found
        found |= above
        pending += above
    return found - {start}


def in_dependency_order(
    due: list[TaskName], statuses: dict[TaskName, TaskStatus]
) -> list[TaskName]:
    """As given, but each after those that it reads. Raises UbunyeError for a cycle."""
    sorter = TopologicalSorter({task: statuses[task].upstream & set(due) for task in due})
    try:
        sorter.prepare()
    except CycleError as error:
        ring = " -> ".join(task.short for task in error.args[1])
        raise UbunyeError(
            f"These tasks read each other's outputs in a cycle: {ring}. Nothing was rerun. "
            "Run their cells yourself, in the order that you mean."
        ) from None
    order, ready = [], list(sorter.get_ready())
    while ready:
        order.append(first := min(ready, key=due.index))
        ready.remove(first)
        sorter.done(first)
        ready += sorter.get_ready()
    return order
