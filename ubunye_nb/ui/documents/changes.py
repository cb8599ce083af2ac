"""How a dataset's change is written."""

from ubunye_core.compare.changes import DatasetChange, State
from ubunye_nb.ui.documents.document import Badge, Span

STATES: dict[State, Badge] = {
    State.SAME: Badge("= unchanged", "muted"),
    State.CHANGED: Badge("≠ changed", "warn"),
    State.UNKNOWN: Badge("? unknown", "unknown"),
    State.NOT_COMPARABLE: Badge("⊘ not comparable", "unknown"),
}


def change_span(found: DatasetChange) -> Span:
    if found.same:
        return Span(found.describe(), "muted")
    is_open = found.state in (State.UNKNOWN, State.NOT_COMPARABLE)
    prefix = "changed: " if found.data is State.CHANGED else ""
    return Span(prefix + found.describe(), "unknown" if is_open else "warn")


def change_flags(change: DatasetChange) -> list[Span]:
    state = STATES[change.state]
    return [] if change.state is State.SAME else [Span(state.text, state.tone)]
