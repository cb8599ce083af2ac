"""Which tasks are stale, and what a refresh does about it."""

from collections.abc import Sequence

from ubunye_core.errors import listed, sentence
from ubunye_core.freshness.refresh import Action
from ubunye_core.freshness.standing import Standing, State
from ubunye_core.store.versions import TableVersion
from ubunye_nb.views import formats
from ubunye_nb.views.document import Document, Line, Span, Table, Tone, line
from ubunye_nb.views.formats import DOT

_STATES: dict[State, Span] = {
    "fresh": Span("✓ fresh", "ok"),
    "stale": Span("! stale", "warn"),
    "unknown": Span("? unknown", "muted"),
}
# What is said as it happens, and in a dry run.
_ACTIONS: dict[str, tuple[str, str, Tone]] = {
    "rerun": (
        "rerunning its last executed source",
        "would rerun its last executed source",
        "plain",
    ),
    "maybe": ("", "would rerun", "muted"),
    "restore": ("restoring", "would restore", "muted"),
    "skip": ("not rerun", "would not be rerun", "muted"),
    "remind": ("note", "note", "warn"),
    "stop": ("stopped", "would stop", "fail"),
}


def status_document(standings: Sequence[Standing], altered: Sequence[TableVersion]) -> Document:
    rows = [
        [
            Span(standing.task.short, "strong"),
            _STATES[standing.state],
            Span(formats.started(standing.run) if standing.run else "-"),
            Span(listed(standing.reasons, 6)),
        ]
        for standing in standings
    ]
    notes = [
        line(
            f"{v.dataset.name} is no longer what {v.run.task.short} made. {v} is as it was.", "warn"
        )
        for v in altered
    ]
    return [Table(["Task", "State", "Last run", "Why"], rows), *notes]


def status_json(
    standings: Sequence[Standing], altered: Sequence[TableVersion]
) -> dict[str, object]:
    tasks = [
        {
            "task": str(s.task),
            "state": s.state,
            "run_id": s.run and s.run.run_id,
            "reasons": s.reasons,
        }
        for s in standings
    ]
    return {"tasks": tasks, "altered": [version.table for version in altered]}


def action_line(action: Action, dry_run: bool) -> Line:
    *texts, tone = _ACTIONS[action.kind]
    joint = " " if action.kind in ("maybe", "restore") else ": "
    text = sentence(f"{texts[dry_run]}{joint}{action.why}")
    return Line([Span(action.task.short, "strong"), DOT, Span(text, tone)])
