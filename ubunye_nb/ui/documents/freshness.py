"""Which tasks are stale, and what a refresh does about it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ubunye_core.lineage.task_status import State, TaskStatus
from ubunye_core.model.errors import listed, sentence
from ubunye_core.store.versions import TableVersion
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.document import Document, Line, Span, Table, Tone, line
from ubunye_nb.ui.documents.formats import DOT

if TYPE_CHECKING:
    from ubunye_core.lineage.refresh import Action

_STATES: dict[State, Span] = {
    "fresh": Span("✓ fresh", "ok"),
    "stale": Span("! stale", "warn"),
    "unknown": Span("? unknown", "muted"),
}
# Each action's text in a real refresh, its text in a dry run, and its tone.
_ACTIONS: dict[str, tuple[str, str, Tone]] = {
    "rerun": ("rerunning", "would rerun", "plain"),
    "maybe": ("", "would rerun", "muted"),
    "restore": ("restoring", "would restore", "muted"),
    "skip": ("not rerun", "would not be rerun", "muted"),
    "stop": ("stopped", "would stop", "fail"),
}


def status_document(statuses: Sequence[TaskStatus], altered: Sequence[TableVersion]) -> Document:
    rows = [
        [
            Span(status.name, "strong"),
            _STATES[status.state],
            Span(formats.instant(status.run.started) if status.run else "-"),
            Span(listed([*status.reasons, *status.notes], 6)),
        ]
        for status in statuses
    ]
    notes = (
        f"{v.dataset.name} is no longer what {v.run.title} made. {v} is as it was." for v in altered
    )
    return [Table(["Task", "State", "Last run", "Why"], rows), *(line(n, "warn") for n in notes)]


def status_json(
    statuses: Sequence[TaskStatus], altered: Sequence[TableVersion]
) -> dict[str, object]:
    tasks = [
        {
            "task": str(s.task),
            "state": s.state,
            "notebook": s.run and s.run.notebook,
            "run_id": s.run and s.run.run_id,
            "reasons": s.reasons,
            "notes": s.notes,
        }
        for s in statuses
    ]
    return {"tasks": tasks, "altered": [version.table for version in altered]}


def action_line(action: "Action", dry_run: bool) -> Line:
    *texts, tone = _ACTIONS[action.kind]
    separator = " " if action.kind in ("maybe", "restore") else ": "
    text = sentence(f"{texts[dry_run]}{separator}{action.why}")
    return Line([Span(action.name, "strong"), DOT, Span(text, tone)])
