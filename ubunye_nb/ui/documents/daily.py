"""What a card says of a run beside those of other dates."""

from itertools import groupby

from ubunye_core.gate.review import Review
from ubunye_core.model.unusual import FEWEST_DATES
from ubunye_nb.ui.documents.document import Document, Span, Table

_MOST_ON_A_LINE = 3


def daily_notes(review: Review) -> list[Span]:
    """Return the run's date, and what is unusual in it. No note quotes a value of a table."""
    if (daily := review.daily) is None:
        return []
    day = Span(str(daily.date), "muted")
    if daily.unusual:
        return [day, Span(f"unusual: {_oddities(review)}", "warn")]
    if daily.checked:
        return [day, Span("as usual", "muted")]
    if daily.is_new_date and daily.is_watchable and daily.dates < FEWEST_DATES:
        learnt = f"learning what is usual ({daily.dates} of {FEWEST_DATES} dates)"
        return [day, Span(learnt, "muted")]
    return [day] if daily.is_new_date else []


def all_unusual(review: Review) -> Document:
    """Return all that is unusual, if the card's line has no room for it."""
    found = review.daily.unusual if review.daily else ()
    rows = [[Span(one.output), Span(one.wording.numbers, "warn")] for one in found]
    return [Table(["Output", "Unusual"], rows)] if len(rows) > _MOST_ON_A_LINE else []


def _oddities(review: Review) -> str:
    found = review.daily.unusual if review.daily else ()
    tables = {output.data_hash for output in review.receipt.outputs if output.kind is None}
    parts = []
    for output, group in groupby(found[:_MOST_ON_A_LINE], lambda one: one.output):
        ones = list(group)
        lead = f"in {output}, " if ones[0].is_of_table and len(tables) > 1 else ""
        parts.append(lead + "; ".join(one.wording.numbers for one in ones))
    more = [f"and {len(found) - _MOST_ON_A_LINE} more"] if len(found) > _MOST_ON_A_LINE else []
    return "; ".join([*parts, *more])
