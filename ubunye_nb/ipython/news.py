"""Whether an unmarked cell's run is worth a card: only for a change that is not in every run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.comparison import Comparison, compare
from ubunye_core.gate.review import Review
from ubunye_core.model.ambient import RANDOM_STATE, is_ambient
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.history import History

_MOST_LOOKED_BACK = 6


class News:
    def __init__(self) -> None:
        # Versions that differ only by chance or by the clock share one digest here. Without it,
        # each cell below a random sample would report its input in every run.
        self._first_of: dict[str, str] = {}

    def changes(self, review: Review, history: History) -> set[str]:
        """Return the outputs whose change is news. Call it once for each run, in order."""
        if (comparison := review.comparison) is None:
            return set()
        news = _differing(comparison) - {*review.accepted, *comparison.volatile}
        if all(change.same for change in comparison.outputs.values()) and not news:
            return news
        if _has_no_cause(steadied := self._steadied(comparison)):
            is_inherited = len(steadied.blame.causes) < len(comparison.blame.causes)
            # If it comes from a cell above, that one has had the card.
            news = set() if is_inherited else news - self._always_differing(comparison, history)
            for name in comparison.outputs.keys() - news:
                self._join(comparison.outputs[name])
        return news

    def _steadied(self, comparison: Comparison) -> Comparison:
        """Compare again, as if what was read had not changed where it did so only by chance."""
        before, after = comparison.before, comparison.after
        inputs = {
            name: change.after
            for name, change in comparison.inputs.items()
            if self._are_joined(*(side.exact_hash or side.data_hash for side in change.sides))
        }
        parameters = {
            name: now
            for name, now in after.parameters.items()
            if self._are_joined(before.parameters.get(name), now)
        }
        before = before.replace(
            inputs=[inputs.get(read.name, read) for read in before.inputs],
            parameters=before.parameters | parameters,
        )
        return compare(before, after)

    def _always_differing(self, comparison: Comparison, history: History) -> set[str]:
        """Return the outputs that differed whenever a recent run had no cause to."""
        pairs = map(self._steadied, _earlier(comparison, history))
        earlier = [_differing(pair) for pair in pairs if _has_no_cause(pair)]
        is_chance = comparison.is_undisturbed or any(map(is_ambient, comparison.blame.untracked))
        # A database or a seed that was changed twice running is still news.
        return set.intersection(*earlier) if len(earlier) >= (1 if is_chance else 2) else set()

    def _join(self, change: DatasetChange) -> None:
        for field in ("exact_hash", "data_hash", "parameter_hash"):
            old, new = (getattr(side, field) for side in change.sides)
            if old and new and old != new:
                self._first_of[new] = self._first_of.get(old, old)

    def _are_joined(self, old: str | None, new: str | None) -> bool:
        first = self._first_of.get
        return bool(old and new and old != new and first(old, old) == first(new, new))


def only(review: Review, news: set[str]) -> Review:
    """Return the review without the differences that are no news."""
    if (comparison := review.comparison) is None:
        return review
    old = _differing(comparison) - news

    def without(run: Receipt) -> Receipt:
        return run.replace(outputs=[output for output in run.outputs if output.name not in old])

    comparison = replace(
        comparison,
        before=without(comparison.before),
        after=without(comparison.after),
        outputs={name: c for name, c in comparison.outputs.items() if name not in old},
    )
    accepted = [name for name in review.accepted if name not in old]
    # An unmarked cell has no version to raise.
    return replace(review, comparison=comparison, accepted=accepted, changed_at_version=())


def _has_no_cause(comparison: Comparison) -> bool:
    """Return whether nothing that was measured differs, but for chance."""
    return all(cause.text == RANDOM_STATE for cause in comparison.blame.causes)


def _differing(comparison: Comparison) -> set[str]:
    lone = (*comparison.new_outputs, *comparison.missing_outputs)
    changed = {name for name, change in comparison.outputs.items() if change.changed}
    weighed = (name for name, one in comparison.differences.items() if one.weight == "changed")
    return changed.union(weighed, (output.name for output in lone))


def _earlier(comparison: Comparison, history: History) -> Iterator[Comparison]:
    with suppress(UbunyeError):
        run = history.find(comparison.before.run_id)
        for _ in range(_MOST_LOOKED_BACK):
            if not (run and (before := history.previous(run))):
                return
            yield compare(before, run)
            run = before
