"""The runs of one task, and which of them are "latest" and "previous"."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.store.index_entries import IndexEntry, Runs, from_micros, to_micros

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt


@dataclass(frozen=True)
class Damaged:
    location: str
    # The file's name, which starts with the run's id unless someone has renamed it.
    name: str
    reason: str
    # When the run started, if `start_known`; else when it was last saved, which is never earlier.
    when: datetime
    start_known: bool

    def may_start_by(self, moment: datetime) -> bool:
        return self.when <= moment or not self.start_known

    def __str__(self) -> str:
        advice = "Restore it, or move it away"
        return f"The receipt {self.location} is unreadable ({self.reason}). {advice}."


@dataclass(frozen=True, eq=False)
class History:
    task: TaskName
    runs: Runs = field(default_factory=Runs.of)
    damaged: Sequence[Damaged] = ()
    # The notebooks that it ran in, the latest last. Tasks of its name in others have their own.
    notebooks: Sequence[str] = ()
    has_namesakes: bool = False
    # These look at the files as they are now: has it left its notebook, and is a notebook there?
    has_left: Callable[[], bool] = lambda: False
    exists: Callable[[str], bool] = lambda _: True

    @property
    def notebook(self) -> str | None:
        return self.notebooks[-1] if self.notebooks else None

    @property
    def qualifier(self) -> str:
        """Return what goes before the task's name to tell it from its namesakes, if it has any."""
        return f"{self.notebook or ''}:" if self.has_namesakes else ""

    @property
    def name(self) -> str:
        return self.qualifier + self.task.short

    @property
    def key(self) -> tuple[TaskName, str | None]:
        """Return what tells it from every other history of the store."""
        return self.task, self.notebook

    def has(self, run: "Receipt") -> bool:
        entries = self.runs.entries
        place = bisect_left(entries, (to_micros(run.started), run.run_id))
        return place < len(entries) and entries[place].run_id == run.run_id

    def latest(self) -> "Receipt":
        """Return the latest run. Raises UbunyeError if there is none, or it may be damaged."""
        self._refuse_damage(self.runs[-1].started if self.runs else None)
        if not self.runs:
            raise UbunyeError(f"{self.task.short} has no runs. Run its cell first.")
        return self.runs[-1]

    def find(self, run_id: str) -> "Receipt | None":
        is_here = any(entry.run_id == run_id for entry in reversed(self.runs.entries))
        return self.runs.load(run_id) if is_here else None

    def successes(self, until: datetime | None = None) -> list[IndexEntry]:
        """Return the successful runs by their ends, so that a slow run renumbers no version."""
        last = to_micros(until) if until else math.inf
        found = (e for e in self.runs.entries if e.status == "success" and e.ended <= last)
        return sorted(found, key=attrgetter("ended", "run_id"))

    def next_moment(self) -> str:
        """Return the time now, or just after the last run if the clock has stepped back."""
        last = max(map(attrgetter("ended"), self.runs.entries), default=0)
        last = max(last, self.runs.entries[-1].started) if self.runs else last
        moment = max(datetime.now(timezone.utc), from_micros(last + 1))
        return moment.isoformat(timespec="microseconds")

    def previous(self, run: "Receipt", *, across_notebook_runs: bool = False) -> "Receipt | None":
        """Return the baseline of `run`. Raises UbunyeError if a damaged receipt may be it.

        A notebook that runs a task twice would be judged against itself, and always pass.
        `across_notebook_runs` looks first for a run from before that notebook started.
        """
        earlier = self._successes_before(IndexEntry.of(run))
        entry = next(earlier, None)
        if entry and across_notebook_runs and (own := run.notebook_run_id):
            entry = next((e for e in chain([entry], earlier) if e.notebook_run_id != own), entry)
        found = self.runs.load(entry.run_id) if entry else None
        self._refuse_damage(found.started if found else None, run.started)
        return found

    def first_at_version(self, run: "Receipt") -> "Receipt | None":
        """Return the first success with this run's variables since the version last changed."""
        own, first = IndexEntry.of(run), None
        for entry in self._successes_before(own):
            if entry.variables == own.variables:
                if entry.version != own.version:
                    break
                first = entry
        return self.runs.load(first.run_id) if first else None

    def _successes_before(self, run: IndexEntry) -> Iterator[IndexEntry]:
        """Yield earlier successes, newest first: those with its `dt` and profile, or else all."""
        earlier = self.runs.entries[: bisect_left(self.runs.entries, run[:2])]

        def successes(batch: str | None) -> Iterator[IndexEntry]:
            return (
                entry
                for entry in reversed(earlier)
                if entry.status == "success" and batch in (entry.batch, None)
                if entry.run_id != run.run_id
            )

        alike = successes(run.batch)
        first = next(alike, None)
        return chain([first], alike) if first else successes(None)

    def _refuse_damage(self, since: datetime | None, until: datetime | None = None) -> None:
        for file in self.damaged:
            if (not since or file.when >= since) and (not until or file.may_start_by(until)):
                raise UbunyeError(str(file))


def damaged_in(histories: Iterable[History]) -> list[Damaged]:
    return [file for history in histories for file in history.damaged]
