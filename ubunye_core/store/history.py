"""The runs of one task, and which of them are "latest" and "previous"."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

from ubunye_core.errors import UbunyeError
from ubunye_core.names import TaskName
from ubunye_core.store.briefs import Brief, Runs, moment, ticks

if TYPE_CHECKING:
    from ubunye_core.receipt import Receipt


@dataclass(frozen=True)
class Damaged:
    place: str
    # Starts with the run's id, unless someone has renamed it.
    name: str
    reason: str
    # When the run started, if `placed`; else when it was last saved, which is never earlier.
    when: datetime
    placed: bool

    def __str__(self) -> str:
        return (
            f"The receipt {self.place} is unreadable ({self.reason}). Restore it, or move it away."
        )


@dataclass(frozen=True)
class History:
    task: TaskName
    runs: Runs = field(default_factory=Runs.of)
    damaged: Sequence[Damaged] = ()

    def latest(self) -> "Receipt":
        """Raises UbunyeError if there is none, or if a damaged receipt may be the latest."""
        self._refuse_damage(self.runs[-1].started if self.runs else None)
        if not self.runs:
            raise UbunyeError(f"{self.task.short} has no runs. Run its cell first.")
        return self.runs[-1]

    def find(self, run_id: str) -> "Receipt | None":
        is_here = any(brief.run_id == run_id for brief in reversed(self.runs.briefs))
        return self.runs.load(run_id) if is_here else None

    def successes(self, until: datetime | None = None) -> list[Brief]:
        """In the order of their ends, so that a slow run never renumbers earlier versions."""
        last = ticks(until) if until else math.inf
        found = (b for b in self.runs.briefs if b.status == "success" and b.ended <= last)
        return sorted(found, key=attrgetter("ended", "run_id"))

    def next_moment(self) -> str:
        """Now; or if the clock has stepped back, just after the last run, to keep their order."""
        last = max(map(attrgetter("ended"), self.runs.briefs), default=0)
        last = max(last, self.runs.briefs[-1].started) if self.runs else last
        return max(datetime.now(timezone.utc), moment(last + 1)).isoformat(timespec="microseconds")

    def previous(self, run: "Receipt", *, across_notebook_runs: bool = False) -> "Receipt | None":
        """The baseline of `run`. Raises UbunyeError if a damaged receipt may be that baseline.

        A notebook that runs a task twice would be judged against itself, and always pass.
        `across_notebook_runs` looks first for a run from before that notebook started.
        """
        earlier = self._successes_before(Brief.of(run))
        brief = next(earlier, None)
        if brief and across_notebook_runs and run.notebook_run_id:
            others = (
                e for e in chain([brief], earlier) if e.notebook_run_id != run.notebook_run_id
            )
            brief = next(others, brief)
        found = self.runs.load(brief.run_id) if brief else None
        self._refuse_damage(found.started if found else None, run.started)
        return found

    def first_at_version(self, run: "Receipt") -> "Receipt | None":
        """Of the successes with its variables that lead up to it, the first with its version."""
        own, first = Brief.of(run), None
        for brief in self._successes_before(own):
            if brief.variables == own.variables:
                if brief.version != own.version:
                    break
                first = brief
        return self.runs.load(first.run_id) if first else None

    def _successes_before(self, run: Brief) -> Iterator[Brief]:
        """Newest first; only those with the same `dt` and profile, if there are any."""
        earlier = self.runs.briefs[: bisect_left(self.runs.briefs, run[:2])]

        def successes(batch: str | None) -> Iterator[Brief]:
            return (
                brief
                for brief in reversed(earlier)
                if brief.status == "success" and batch in (brief.batch, None)
                if brief.run_id != run.run_id
            )

        alike = successes(run.batch)
        first = next(alike, None)
        return chain([first], alike) if first else successes(None)

    def _refuse_damage(self, since: datetime | None, until: datetime | None = None) -> None:
        for file in self.damaged:
            if since is not None and file.when < since:
                continue
            if until is None or file.when <= until or not file.placed:
                raise UbunyeError(str(file))


def damaged_in(histories: Iterable[History]) -> list[Damaged]:
    return [file for history in histories for file in history.damaged]
