"""How a dataset's change is written."""

from ubunye_core.compare.changes import DatasetChange, State
from ubunye_core.compare.comparison import Comparison
from ubunye_core.model.wording import Shown
from ubunye_nb.ui.documents.document import Badge, Span

STATES: dict[State, Badge] = {
    State.SAME: Badge("= unchanged", "muted"),
    State.CHANGED: Badge("≠ changed", "warn"),
    State.UNKNOWN: Badge("? unknown", "unknown"),
    State.NOT_COMPARABLE: Badge("⊘ not comparable", "unknown"),
}


def change_span(change: DatasetChange, words: str | None = None) -> Span:
    """`words` are those of the value's adapter, which say more than the receipts can."""
    if change.same:
        return Span(change.describe(), "muted")
    is_unknown = change.state in (State.UNKNOWN, State.NOT_COMPARABLE)
    prefix = "changed: " if change.data is State.CHANGED else ""
    return Span(prefix + (words or change.describe()), "unknown" if is_unknown else "warn")


def words_for(comparison: Comparison, shown: Shown) -> dict[str, str]:
    return {name: wording.at(shown) for name, wording in comparison.descriptions.items()}


def change_flags(change: DatasetChange) -> list[Span]:
    state = STATES[change.state]
    return [] if change.state is State.SAME else [Span(state.text, state.tone)]
