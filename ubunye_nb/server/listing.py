"""Tasks and runs, as the rows of the side panel. labextension/src/api.ts has the same types."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from ubunye_core.gate.review import Review, against_previous
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.statuses import Status
from ubunye_core.store import Store
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index_entries import IndexEntry, ticks
from ubunye_nb.notebooks.saved_cells import SavedCells
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.card import remarks
from ubunye_nb.ui.documents.document import Tone, printable
from ubunye_nb.ui.documents.routes import Compared, Route, RunAt

_T = TypeVar("_T")

_LOOKS: dict[str, tuple[str, Tone]] = {
    "same": ("✓", "ok"),
    "first run": ("✓", "muted"),
    "no outputs": ("✓", "muted"),
    "changed": ("≠", "warn"),
    "stale": ("!", "warn"),
    "failed": ("✗", "fail"),
    "interrupted": ("✗", "fail"),
    "damaged": ("✗", "fail"),
    "unknown": ("?", "unknown"),
    "running": ("…", "muted"),
    "not run": ("○", "muted"),
}


@dataclass(frozen=True)
class Badge:
    state: str
    mark: str
    tone: Tone
    reason: str
    opens: Route | None

    @classmethod
    def of(cls, state: str, reason: str = "", opens: Route | None = None) -> "Badge":
        return cls(state, *_LOOKS[state], printable(reason), opens)


@dataclass(frozen=True)
class RunRow:
    # None for a damaged receipt.
    run_id: str | None
    label: str
    started: str
    badge: Badge


@dataclass(frozen=True)
class TaskRow:
    task: str
    name: str
    # Of its last run.
    started: str | None
    badge: Badge


@dataclass(frozen=True)
class Page(Generic[_T]):
    rows: Sequence[_T]
    total: int


@dataclass(frozen=True)
class Filter:
    search: str = ""
    status: Status | None = None
    since: datetime | None = None

    def runs(self, history: History) -> list[IndexEntry]:
        """It searches the task's name, its outputs' names, and the start of each run's id."""
        wanted = self.search.strip().casefold()
        is_named = wanted in history.task.short.casefold()
        since = self.since and self.since.astimezone()
        return [
            run
            for run in history.runs.entries
            if run.passes(self.status, since)
            and (
                is_named
                or (len(wanted) >= 4 and run.run_id.startswith(wanted))
                or any(wanted in name.casefold() for name, *_ in run.outputs)
            )
        ]

    def passes(self, history: History) -> bool:
        is_named = self.search.strip().casefold() in history.task.short.casefold()
        return (is_named and not (self.status or self.since)) or bool(self.runs(history))


def task_rows(store: Store, wanted: Filter, offset: int, limit: int) -> Page[TaskRow]:
    """The last to have run come first."""
    look = Inspector(store, None, SavedCells(store).digest)
    histories = list(filter(wanted.passes, look.tables.histories))
    histories.sort(key=lambda h: -h.runs.entries[-1].started if h.runs else float("-inf"))
    shown = histories[offset : offset + limit]
    statuses = {s.task: s for s in look.statuses(history.task for history in shown)}
    return Page([task_row(store, h, statuses[h.task]) for h in shown], len(histories))


def run_rows(
    store: Store, history: History, wanted: Filter, offset: int, limit: int
) -> Page[RunRow]:
    """Newest first. No filter hides a damaged receipt, which may be of any status."""
    found: list[IndexEntry | Damaged] = [*wanted.runs(history), *history.damaged]
    found.sort(
        key=lambda one: ticks(one.when) if isinstance(one, Damaged) else one.started, reverse=True
    )
    return Page(
        [_run_row(store, history, one) for one in found[offset : offset + limit]], len(found)
    )


def task_row(store: Store, history: History, status: TaskStatus | None) -> TaskRow:
    started = history.runs[-1].started.isoformat() if history.runs else None
    if not (history.runs or history.damaged):
        badge = Badge.of("not run")
    else:
        try:
            badge = _badge(against_previous(history, history.latest(), store.private.value))
        except UbunyeError as error:
            badge = Badge.of("damaged", str(error))
    if status and status.state == "stale" and badge.tone != "fail":
        badge = Badge.of("stale", listed(status.reasons, 3), badge.opens)
    return TaskRow(str(history.task), printable(history.task.short), started, badge)


def _run_row(store: Store, history: History, one: IndexEntry | Damaged) -> RunRow:
    if isinstance(one, Damaged):
        badge = Badge.of("damaged", str(one))
        return RunRow(None, printable(one.name[:8]), one.when.isoformat(), badge)
    run = history.runs.load(one.run_id)
    label = f"{run.short_id} · v{run.version} · {formats.duration(run.duration_sec)}"
    badge = _badge(against_previous(history, run, store.private.value))
    return RunRow(run.run_id, printable(label), run.started.isoformat(), badge)


def _badge(reviewed: Review) -> Badge:
    run, comparison = reviewed.receipt, reviewed.comparison
    task = str(run.task)
    route = (
        Compared(task, comparison.before.run_id, run.run_id)
        if comparison
        else RunAt(task, run.run_id)
    )
    notes = (
        [note.text for note in remarks(reviewed) if note.tone == "warn"]
        if run.status == "success"
        else []
    )
    return Badge.of(reviewed.summary, run.error or " · ".join(notes), route)
