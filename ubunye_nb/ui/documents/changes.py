"""How a dataset's change is written."""

from dataclasses import replace

from ubunye_core.compare.changes import DatasetChange, State
from ubunye_core.compare.comparison import Comparison
from ubunye_core.model.receipt import Dataset
from ubunye_core.model.wording import Shown, Wording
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


def showing(comparison: Comparison, shown: Shown) -> Comparison:
    """Return it with each description cut down to what its reader may see."""
    found = comparison.descriptions.items()
    return replace(comparison, descriptions={n: Wording.plain(w.at(shown)) for n, w in found})


def words_for(comparison: Comparison, dataset: Dataset) -> str | None:
    """Return what its adapter says of a changed output, fit to be saved in a notebook, or else
    as `showing` has left it."""
    wording = comparison.descriptions.get(dataset.name)
    return wording.numbers if wording and dataset.direction == "output" else None


def change_flags(change: DatasetChange) -> list[Span]:
    state = STATES[change.state]
    return [] if change.state is State.SAME else [Span(state.text, state.tone)]
