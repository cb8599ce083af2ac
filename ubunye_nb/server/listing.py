"""Tasks and runs, as the rows of the side panel. labextension/src/api.ts has the same types."""

from dataclasses import dataclass
from datetime import datetime

from ubunye_core.gate.review import against_previous
from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.statuses import Status
from ubunye_core.store import Store
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index_entries import IndexEntry, to_micros
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.card import remarks
from ubunye_nb.ui.documents.document import Tone, printable
from ubunye_nb.ui.documents.routes import Compared, Route, RunAt
from ubunye_nb.ui.pages.site import Site

_STYLES: dict[str, tuple[str, Tone]] = {
    "same": ("✓", "ok"),
    "accepted": ("≈", "ok"),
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
        return cls(state, *_STYLES[state], printable(reason), opens)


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
    # When its last run started.
    started: str | None
    badge: Badge


@dataclass(frozen=True)
class Filter:
    search: str = ""
    status: Status | None = None
    since: datetime | None = None

    def runs(self, history: History) -> list[IndexEntry]:
        """Return the runs that pass, searching task names, output names and run id prefixes."""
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


def task_rows(store: Store, wanted: Filter, offset: int, limit: int) -> dict[str, object]:
    """Return one page of tasks, with the most recently run first."""
    inspector = Site(store).inspector
    histories = list(filter(wanted.passes, inspector.tables.histories))
    histories.sort(key=lambda h: -h.runs.entries[-1].started if h.runs else float("-inf"))
    shown = histories[offset : offset + limit]
    statuses = {s.task: s for s in inspector.statuses(history.task for history in shown)}
    return {"rows": [task_row(store, h, statuses[h.task]) for h in shown], "total": len(histories)}


def run_rows(
    store: Store, history: History, wanted: Filter, offset: int, limit: int
) -> dict[str, object]:
    """Return one page of runs, newest first. Damaged receipts, of unknown status, always show."""
    found: list[IndexEntry | Damaged] = [*wanted.runs(history), *history.damaged]
    found.sort(
        key=lambda r: to_micros(r.when) if isinstance(r, Damaged) else r.started, reverse=True
    )
    rows = [_run_row(store, history, entry) for entry in found[offset : offset + limit]]
    return {"rows": rows, "total": len(found)}


def task_row(store: Store, history: History, status: TaskStatus | None) -> TaskRow:
    started = history.runs[-1].started.isoformat() if history.runs else None
    if not (history.runs or history.damaged):
        badge = Badge.of("not run")
    else:
        try:
            badge = _badge(store, history, history.latest())
        except UbunyeError as error:
            badge = Badge.of("damaged", str(error))
    if status and status.state == "stale" and badge.tone != "fail":
        badge = Badge.of("stale", listed(status.reasons, 3), badge.opens)
    return TaskRow(str(history.task), printable(history.task.short), started, badge)


def _run_row(store: Store, history: History, entry: IndexEntry | Damaged) -> RunRow:
    if isinstance(entry, Damaged):
        badge = Badge.of("damaged", str(entry))
        return RunRow(None, printable(entry.name[:8]), entry.when.isoformat(), badge)
    run = history.runs.load(entry.run_id)
    label = f"{run.short_id} · v{run.version} · {formats.duration(run.duration_sec)}"
    badge = _badge(store, history, run)
    return RunRow(run.run_id, printable(label), run.started.isoformat(), badge)


def _badge(store: Store, history: History, run: Receipt) -> Badge:
    reviewed = against_previous(history, run, store.private.value, store)
    route: Route = RunAt(str(run.task), run.run_id)
    if reviewed.comparison:
        route = Compared(str(run.task), reviewed.comparison.before.run_id, run.run_id)
    notes = remarks(reviewed) if run.status == "success" else []
    reasons = [note.text for note in notes if note.tone == "warn" or reviewed.accepted]
    return Badge.of(reviewed.summary, run.error or " · ".join(reasons), route)
