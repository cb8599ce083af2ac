"""Whether one task's last run still stands, and which tasks it rests on."""

from dataclasses import dataclass, field
from typing import Literal

from ubunye_core.names import TaskName
from ubunye_core.receipt import Receipt

State = Literal["fresh", "stale", "unknown"]

EDITED = "its cell has been edited since it ran"


@dataclass
class Standing:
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


def upstream_of(start: TaskName, standings: dict[TaskName, Standing]) -> set[TaskName]:
    found, pending = {start}, [start]
    while pending:
        above = standings[pending.pop()].upstream & standings.keys() - found
        found |= above
        pending += above
    return found - {start}
