"""The runs of one task, and which of them are "latest" and "previous"."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from ubunye_core.errors import UbunyeError
from ubunye_core.names import TaskName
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
    # Oldest first.
    runs: Sequence[Receipt] = ()
    damaged: Sequence[Damaged] = ()

    def latest(self) -> Receipt:
        """Raises UbunyeError if there is none, or if a damaged receipt may be the latest."""
        self._refuse_damage(self.runs[-1].started if self.runs else None)
        if not self.runs:
            raise UbunyeError(f"{self.task.short} has no runs. Run its cell first.")
        return self.runs[-1]

    def find(self, run_id: str) -> Receipt | None:
        return next((run for run in self.runs if run.run_id == run_id), None)

    def successes_before(self, run: Receipt) -> Iterator[Receipt]:
        """Newest first; only those with the same `dt` and profile, if there are any."""
        end = bisect_left(self.runs, sort_key(run), key=sort_key)

        def earlier() -> Iterator[Receipt]:
            runs = (self.runs[at] for at in reversed(range(end)))
            return (r for r in runs if r.status == "success" and r.run_id != run.run_id)

        alike = (other for other in earlier() if _batch(other) == _batch(run))
        first = next(alike, None)
        return chain([first], alike) if first else earlier()

    def previous(self, run: Receipt, *, across_notebook_runs: bool = False) -> Receipt | None:
        """The baseline of `run`. Raises UbunyeError if a damaged receipt may be that baseline.

        A notebook that runs a task twice would be judged against itself, and always pass.
        `across_notebook_runs` looks first for a run from before that notebook started.
        """
        earlier = self.successes_before(run)
        found = next(earlier, None)
        if found and across_notebook_runs and run.notebook_run_id:
            others = (
                e for e in chain([found], earlier) if e.notebook_run_id != run.notebook_run_id
            )
            found = next(others, found)
        self._refuse_damage(found.started if found else None, run.started)
        return found

    def _refuse_damage(self, since: datetime | None, until: datetime | None = None) -> None:
        for file in self.damaged:
            if since is not None and file.when < since:
                continue
            if until is None or file.when <= until or not file.placed:
                raise UbunyeError(str(file))


def damaged_in(histories: Iterable[History]) -> list[Damaged]:
    return [file for history in histories for file in history.damaged]


def sort_key(run: Receipt) -> tuple[datetime, str]:
    return run.started, run.run_id


def _batch(run: Receipt) -> tuple[object, object]:
    return run.variables.get("dt"), run.profile
