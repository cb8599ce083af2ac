"""The card under a task's cell: one line, which opens into the receipt."""

from ubunye_core.compare.comparison import Comparison
from ubunye_core.gate.review import Review
from ubunye_core.inference.paths import root_of
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.snapshots.writing import NO_KEEP
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents import receipt as views
from ubunye_nb.ui.documents.document import Disclosure, Document, Line, Span, Tone
from ubunye_nb.ui.documents.figures import Bars
from ubunye_nb.ui.documents.formats import DOT, MARKS
from ubunye_nb.ui.documents.timings import waterfall

_MOST_BOXES = 4
_WORTH_SAVING_SECONDS = 1.0
_LARGE_STORE_BYTES = 5 * 2**30


def card(review: Review, store_bytes: int) -> Document:
    receipt, comparison, first = review.receipt, review.comparison, card_line(review)
    if store_bytes > _LARGE_STORE_BYTES:
        advice = f"the store holds {formats.size(store_bytes)}; see %ubunye gc"
        first = Line([*first.spans, DOT, Span(advice, "muted")])
    body = [
        views.drawn_trace(receipt, comparison, _MOST_BOXES),
        *views.summary(receipt, comparison),
        Bars(waterfall(receipt)),
        *views.facts(views.about_run(receipt, comparison) | views.about_machine(receipt)),
    ]
    return [Disclosure(first, body)]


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
    notes = remarks(review)
    tone: Tone = "warn" if any(note.tone == "warn" for note in notes) else "ok"
    return _line(tone, receipt, [Span(receipt.flow, "muted"), *notes, took])


def remarks(review: Review) -> list[Span]:
    """What there is to say of a run that succeeded."""
    return [*_verdict(review), *_reminders(review)]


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
    if calls := receipt.llm_calls:
        sources = listed(sorted({call.source or "live" for call in calls}))
        notes.append(Span(f"{counted(len(calls), 'model call')} ({sources})", "muted"))
    if refused := sum(call.status == "refused" for call in calls):
        notes.append(Span(f"{refused:,} refused", "warn"))
    if receipt.unseen_writes:
        notes.append(Span(f"not recorded: {listed(receipt.unseen_writes, 3)}", "muted"))
    if moved := [source.name for source in receipt.inputs if source.source_changed]:
        notes.append(Span(f"{listed(moved, 3)} changed between the read and the hash", "warn"))
    if unkept := [
        o.name for o in receipt.outputs if o.row_buckets and o.not_kept not in (None, NO_KEEP)
    ]:
        notes.append(Span(f"not kept: {listed(unkept, 3)}", "muted"))
    notes += _saving(receipt)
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
    if review.unreadable:
        count = counted(review.unreadable, "unreadable receipt")
        notes.append(Span(f"{count}; see %ubunye lineage list", "warn"))
    before = comparison.before
    if before.version != receipt.version:
        notes.append(Span(f"version {before.version} → {receipt.version}", "muted"))
    if before.notebook and receipt.notebook and before.notebook != receipt.notebook:
        advice = f"if this is another task, name it package/{receipt.task_name}"
        notes.append(Span(f"the last run was in {before.notebook}; {advice}", "warn"))
    return notes


def _saving(receipt: Receipt) -> list[Span]:
    """Which `--out` would spare the hashing of intermediates, if that took most of the time."""
    spared = {output.name for output in receipt.outputs if output.intermediate}
    seconds = sum(timing.seconds for timing in receipt.timings if timing.output in spared)
    results = [o.name for o in receipt.outputs if not o.intermediate and o.location == MEMORY]
    if not results or seconds < max(_WORTH_SAVING_SECONDS, (receipt.duration_sec or 0) / 2):
        return []
    variables = dict.fromkeys(map(root_of, results))
    flags = " ".join(f"--out {name}" for name in variables)
    return [Span(f"{flags} would save {formats.duration(seconds)}", "muted")]
