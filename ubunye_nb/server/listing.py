"""Tasks and runs, as the rows of the side panel. labextension/src/api.ts has the same types."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ubunye_core.gate.review import against_previous
from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.statuses import Status
from ubunye_core.store import Store
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index_entries import IndexEntry, to_micros
from ubunye_nb.server.notebook import CellState
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.card import remarks
from ubunye_nb.ui.documents.document import Tone, printable
from ubunye_nb.ui.documents.routes import Compared, Route, RunAt
from ubunye_nb.ui.pages.site import Site

_STYLES: dict[str, tuple[str, Tone]] = {
    "fresh": ("✓", "ok"),
    "same": ("✓", "ok"),
    "accepted": ("≈", "ok"),
    "first run": ("✓", "muted"),
    "no outputs": ("✓", "muted"),
    "new date": ("✓", "ok"),
    "changed": ("≠", "warn"),
    "unusual": ("!", "warn"),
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

    def noting(self, notes: Sequence[str]) -> "Badge":
        return replace(self, reason=printable(" · ".join(filter(None, (self.reason, *notes)))))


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
    # With `task`, it names one history.
    notebook: str | None
    name: str
    # When its last run started.
    started: str | None
    badge: Badge


@dataclass(frozen=True)
class CellRow:
    cell: str | None
    row: TaskRow
    # The badge for a cell that shows its card.
    above_card: Badge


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
    rows = []
    for history in histories[offset : offset + limit]:
        status = inspector.status(history)
        badge = _with_state(_of_last_run(store, history), status.state, status.reasons)
        rows.append(_task_row(history, status.run, badge, _name(status)))
    return {"rows": rows, "total": len(histories)}


def cell_row(store: Store, cell: CellState) -> CellRow:
    history, run = cell.history, cell.run
    last = _badge(store, history, run) if run else _of_last_run(store, history)
    badge = _with_state(last, cell.state, cell.reasons)
    # The card under the cell tells of its run, and cannot tell whether that still holds.
    above_card = badge
    if badge.tone == "fail" and run:
        above_card = replace(badge, reason="")
    elif cell.state == "fresh":
        above_card = Badge.of("fresh", "", badge.opens)
    elif cell.state == "unknown":
        above_card = Badge.of("unknown", listed(cell.reasons, 3), badge.opens)
    row = _task_row(history, run, badge.noting(cell.notes), cell.name)
    return CellRow(cell.cell.id, row, above_card.noting(cell.notes))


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


def _name(status: TaskStatus) -> str:
    is_unmarked = status.run and status.run.notebook and not status.run.is_marked
    return f"{status.run.notebook}, {status.name}" if status.run and is_unmarked else status.name


def _task_row(history: History, run: Receipt | None, badge: Badge, name: str) -> TaskRow:
    run = run or (history.runs[-1] if history.runs else None)
    started = run.started.isoformat() if run else None
    return TaskRow(str(history.task), history.notebook, printable(name), started, badge)


def _of_last_run(store: Store, history: History) -> Badge:
    if not (history.runs or history.damaged):
        return Badge.of("not run")
    try:
        return _badge(store, history, history.latest())
    except UbunyeError as error:
        return Badge.of("damaged", str(error))


def _with_state(last: Badge, state: str, reasons: Sequence[str]) -> Badge:
    """Return the last run's badge only if that run is known to hold, or if it has no tick."""
    if state in ("fresh", "not run") or last.tone == "fail" or last.state == "running":
        return last
    # A change is news even if the run may no longer hold, and its mark is no tick.
    if state == "unknown" and last.state == "changed":
        return last.noting([f"it may be stale: {listed(reasons, 3)}"])
    return Badge.of(state, listed(reasons, 3), last.opens)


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
