"""Whether a task or a plain cell is fresh or stale, and what it depends on."""

from dataclasses import dataclass, field
from typing import Literal

from ubunye_core.model.dependencies import reachable
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt

State = Literal["fresh", "stale", "unknown"]

EDITED = "its cell has been edited since it ran"


@dataclass(eq=False)
class Status:
    """Read `state` and `reasons` only once every status above has been made."""

    name: str
    # Its own reasons, whatever the state of those above.
    stale: list[str] = field(default_factory=list)
    # What could not be checked.
    unknown: list[str] = field(default_factory=list)
    # What a user should know even of a fresh one.
    notes: list[str] = field(default_factory=list)
    upstream: list["Status"] = field(default_factory=list)

    @property
    def above(self) -> list["Status"]:
        found = reachable([self], lambda status: set(status.upstream)) - {self}
        return sorted(found, key=lambda status: status.name)

    @property
    def state(self) -> State:
        everything = [self, *self.above]
        if any(status.stale for status in everything):
            return "stale"
        return "unknown" if any(status.unknown for status in everything) else "fresh"

    @property
    def reasons(self) -> list[str]:
        above = self.above
        stale = [*self.stale, *(s.summary("stale", s.stale) for s in above if s.stale)]
        unknown = [*self.unknown, *(s.summary("unknown", s.unknown) for s in above if s.unknown)]
        return list(dict.fromkeys(stale or unknown))

    def summary(self, state: State, reasons: list[str]) -> str:
        # A plain cell has no line of its own in which to give its reason.
        return f"{self.name} is {state}: {reasons[0]}"


@dataclass(eq=False, kw_only=True)
class TaskStatus(Status):
    task: TaskName
    # The last run, or None if a damaged receipt may be the last.
    run: Receipt | None

    def summary(self, state: State, reasons: list[str]) -> str:
        return f"{self.name} is {state}"
