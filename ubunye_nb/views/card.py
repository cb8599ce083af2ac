"""The card under a task's cell: one line, which opens into the receipt."""

from ubunye_core.analysis.compare import Comparison
from ubunye_core.analysis.review import Review
from ubunye_core.errors import counted, listed
from ubunye_core.receipt import Receipt
from ubunye_nb.views import formats
from ubunye_nb.views.document import Disclosure, Document, Line, Span, Tone
from ubunye_nb.views.formats import DOT, MARKS
from ubunye_nb.views.receipt import details, flow


def card(review: Review) -> Document:
    return [Disclosure(card_line(review), details(review.receipt, review.comparison))]


def no_receipt_card(receipt: Receipt, reason: str) -> Document:
    return [_line("fail", receipt, [Span(f"no receipt: {reason}", "fail")])]


def card_line(review: Review) -> Line:
    receipt = review.receipt
    took = Span(formats.duration(receipt.duration_sec), "muted")
    if receipt.status != "success":
        # Our own errors are shown in full, right beside the card.
        kind = (receipt.error or "").partition(":")[0]
        outcome = f"failed: {kind}" if receipt.status == "error" else receipt.status
        return _line("fail", receipt, [Span(outcome, "fail"), took])
    notes = [*_verdict(review), *_reminders(review)]
    tone: Tone = "warn" if any(note.tone == "warn" for note in notes) else "ok"
    return _line(tone, receipt, [Span(flow(receipt), "muted"), *notes, took])


def _line(tone: Tone, receipt: Receipt, parts: list[Span]) -> Line:
    spans = [Span(MARKS[tone], tone), Span(" "), Span(receipt.task.short, "strong")]
    return Line(spans + [span for part in parts for span in (DOT, part)])


def _verdict(review: Review) -> list[Span]:
    if review.unknown:
        return [Span(f"unknown: {review.unknown}", "warn")]
    if review.comparison is None:
        unhashed = [
            f"{o.name} not hashed: {o.hash_error}" for o in review.receipt.outputs if o.hash_error
        ]
        return [Span("first run", "muted"), *(Span(text, "warn") for text in unhashed[:3])]
    if differences := _differences(review.comparison):
        return differences
    return [Span("same as last run", "muted")] if review.receipt.outputs else []


def _differences(comparison: Comparison) -> list[Span]:
    outputs = sorted(
        comparison.outputs.values(), key=lambda c: (not c.changed, c.after.intermediate)
    )
    texts = [
        f"{change.after.name}{' changed' if change.changed else ''}: {change.describe()}"
        for change in outputs
        if not change.same
    ]
    if len(texts) > 3:
        texts[3:] = [f"and {len(texts) - 3} more"]
    if any(change.changed for change in outputs):
        texts.append(comparison.blame.describe())
    if new := [output.name for output in comparison.new_outputs]:
        texts.append(f"new: {listed(new, 3)}")
    if gone := [output.name for output in comparison.missing_outputs]:
        texts.append(f"gone: {listed(gone, 3)}")
    if not texts:
        return []
    same = [change.after.name for change in outputs if change.same]
    return [
        Span("; ".join(texts), "warn"),
        *([Span(f"same: {listed(same, 3)}", "muted")] if same else []),
    ]


def _reminders(review: Review) -> list[Span]:
    receipt, comparison = review.receipt, review.comparison
    notes = []
    if broken := [result for result in receipt.expectations if not result.passed]:
        rules = listed([result.rule for result in broken], 3)
        notes.append(Span(f"{counted(len(broken), 'expectation')} broken: {rules}", "warn"))
    if receipt.unseen_writes:
        notes.append(Span(f"not recorded: {listed(receipt.unseen_writes, 3)}", "muted"))
    if comparison is None:
        return notes
    earlier = [
        name
        for name in review.changed_at_version
        if not (name in comparison.outputs and comparison.outputs[name].changed)
    ]
    if earlier:
        notes.append(
            Span(f"{listed(earlier, 3)} changed earlier at version {receipt.version}", "warn")
        )
    before = comparison.before
    if before.version != receipt.version:
        notes.append(Span(f"version {before.version} → {receipt.version}", "muted"))
    if before.notebook and receipt.notebook and before.notebook != receipt.notebook:
        advice = f"if this is another task, name it package/{receipt.task_name}"
        notes.append(Span(f"the last run was in {before.notebook}; {advice}", "warn"))
    return notes
