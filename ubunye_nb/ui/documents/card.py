"""The card under a task's cell: one line, which opens into the receipt."""

import re
import shlex
from collections.abc import Sequence

from ubunye_core.compare.changes import DatasetChange, State
from ubunye_core.compare.comparison import Comparison
from ubunye_core.compare.remarks import Reason
from ubunye_core.gate.review import MOST_DESCRIBED, NEW_DATE, Review
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.snapshots.writing import NO_KEEP
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents import receipt as views
from ubunye_nb.ui.documents.daily import all_unusual, daily_notes
from ubunye_nb.ui.documents.document import Disclosure, Document, Line, Link, Span, Tone
from ubunye_nb.ui.documents.figures import Bars
from ubunye_nb.ui.documents.formats import DOT, MARKS
from ubunye_nb.ui.documents.routes import Why
from ubunye_nb.ui.documents.timings import waterfall

_MOST_BOXES = 4
_ONE_MOVE = re.compile(r"\S+ → \S+")
_WORTH_SAVING_SECONDS = 1.0
_LARGE_STORE_BYTES = 5 * 2**30


def card(review: Review, store_bytes: int) -> Document:
    receipt, comparison, first = review.receipt, review.comparison, [*card_line(review).spans]
    if store_bytes > _LARGE_STORE_BYTES:
        first += [
            DOT,
            Span(f"the store holds {formats.size(store_bytes)}; see %ubunye gc", "muted"),
        ]
    hint = []
    if why := first_change(review):
        first.append(Link("", opens=why, label="Why?"))
        command = Span(f"%ubunye why {shlex.quote(why.output)}", "code")
        hint = [Line([command, Span(" follows the change back to its root causes.", "muted")])]
    body = [
        *all_unusual(review),
        *views.summary(receipt, comparison),
        *hint,
        *views.checks(receipt),
        views.drawn_trace(receipt, comparison, _MOST_BOXES),
        Bars(waterfall(receipt)),
        *views.facts(views.about_run(receipt, comparison) | views.about_machine(receipt)),
        *views.hashes(receipt),
    ]
    return [Disclosure(Line(first), body)]


def first_change(review: Review) -> Why | None:
    """Return the way to why the first output changed, if any change counts."""
    if not (comparison := review.comparison):
        return None
    excused = {*review.accepted, *comparison.volatile}
    outputs = sorted(review.receipt.outputs, key=lambda output: output.intermediate)
    routes = (views.why_route(comparison, one) for one in outputs if one.name not in excused)
    return next(filter(None, routes), None)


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
    notes = [*_cache_notes(receipt), *remarks(review)]
    tone: Tone = "warn" if any(note.tone == "warn" for note in notes) else "ok"
    return _line(tone, receipt, [Span(receipt.flow, "muted"), *notes, took])


def remarks(review: Review) -> list[Span]:
    """Return the remarks on the card of a run that succeeded."""
    return [*daily_notes(review), *_verdict(review), *_reminders(review)]


def _cache_notes(receipt: Receipt) -> list[Span]:
    if hit := receipt.cached:
        saved = hit.seconds - (receipt.duration_sec or 0)
        return [
            Span("cached", "ok"),
            *([Span(f"saved {formats.duration(saved)}", "ok")] if saved > 0 else []),
        ]
    return [Span(f"not cached: {receipt.not_cached}", "muted")] if receipt.not_cached else []


def _line(tone: Tone, receipt: Receipt, parts: list[Span]) -> Line:
    spans = [Span(MARKS[tone], tone), Span(" "), Span(receipt.title, "strong")]
    return Line(spans + [span for part in parts for span in (DOT, part)])


def _verdict(review: Review) -> list[Span]:
    if review.unknown:
        return [Span(f"unknown: {review.unknown}", "warn")]
    if review.comparison is None:
        unhashed = [o for o in review.receipt.outputs if o.hash_error and not o.intermediate]
        warnings = [Span(f"{o.name} not hashed: {o.hash_error}", "warn") for o in unhashed[:3]]
        where = "in this notebook" if review.receipt.notebook else "outside a known notebook"
        first = f"first run {where}" if review.has_namesakes else "first run"
        return [Span(first, "muted"), *warnings]
    if differences := _differences(review.comparison, review.accepted):
        return differences
    is_same = review.comparison.outputs and not review.has_new_data
    return [Span("same as last run", "muted")] if is_same else []


def _differences(comparison: Comparison, accepted: Sequence[str]) -> list[Span]:
    excused = {*accepted, *comparison.volatile}
    outputs = [change for name, change in comparison.outputs.items() if name not in excused]
    outputs.sort(key=lambda change: (not change.changed, change.after.intermediate))
    # What cannot be measured is worth a warning only if it may have changed.
    unmeasured = [c for c in outputs if c.state is State.UNKNOWN and comparison.is_undisturbed]
    differing = [c for c in outputs if not (c.same or c in unmeasured)]
    if differing and not differing[0].after.intermediate:
        differing = [change for change in differing if not _is_scratch(change)]
    texts = [_difference(change, comparison) for change in differing]
    if len(texts) > MOST_DESCRIBED:
        texts[MOST_DESCRIBED:] = [f"and {len(texts) - MOST_DESCRIBED} more"]
    if any(change.changed for change in outputs):
        texts.append(comparison.blame.describe())
    for word, lone in (("new", comparison.new_outputs), ("gone", comparison.missing_outputs)):
        if names := [output.name for output in lone if output.name not in excused]:
            texts.append(f"{word}: {listed(names, 3)}")
    renamed = [
        f"{change.before.former_name} → {name}"
        for name, change in comparison.outputs.items()
        if change.is_renamed and not _is_scratch(change)
    ]
    if not (texts or excused or unmeasured or renamed):
        return []
    close = [name for name in accepted if name in comparison.outputs]
    notes = {name: comparison.differences[name].note or "" for name in close}
    unlabelled = [name for name in close if Reason.LABELS.value in notes[name]]
    excuses: dict[str, list[str]] = {}
    for name in close:
        excuses.setdefault(notes[name].replace(f"{Reason.LABELS.value}; ", ""), []).append(name)
    excuses.pop(NEW_DATE, None)
    gone = [o.name for o in comparison.missing_outputs if o.name in accepted]
    same = [c.after.name for c in outputs if c.same and not _is_scratch(c)]
    return [
        *([Span("; ".join(texts), "warn")] if texts else []),
        *_note("{} changed within the tolerance", excuses.pop(Reason.TOLERANCE.value, []), "muted"),
        *(Span(f"{listed(names, 3)}: {note}", "muted") for note, names in excuses.items()),
        *_note("the row labels of {} were not compared", unlabelled, "warn"),
        *_note("renamed: {}", renamed, "muted"),
        *_note("removed, as allowed: {}", gone, "muted"),
        *_note("volatile: {}", sorted(comparison.volatile), "muted"),
        *_note("not measured: {}", [change.after.name for change in unmeasured], "muted"),
        *_note("same: {}", same, "muted"),
    ]


def _is_scratch(change: DatasetChange) -> bool:
    return change.after.intermediate and not change.is_table


def _difference(change: DatasetChange, comparison: Comparison) -> str:
    name = change.after.name
    words = comparison.descriptions.get(name)
    if words and _ONE_MOVE.fullmatch(words.numbers):
        return f"{name} {words.numbers}"
    what = words.numbers if words else change.describe()
    return f"{name}{' changed' if change.changed else ''}: {what}"


def _note(template: str, names: Sequence[str], tone: Tone) -> list[Span]:
    """Return the template filled with the names, or nothing if there are none."""
    return [Span(template.format(listed(names, 3)), tone)] if names else []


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
    notes += _note("could not watch: {}", receipt.failed_hooks, "warn")
    notes += _note("not recorded: {}", receipt.unseen_writes, "muted")
    moved = [source.name for source in receipt.inputs if source.source_changed]
    notes += _note("{} changed between the read and the hash", moved, "warn")
    unkept = [o for o in receipt.outputs if o.row_buckets and o.not_kept not in (None, NO_KEEP)]
    notes += _note("not kept: {}", [output.name for output in unkept], "muted")
    notes += _saving(receipt)
    notes += [Span(f"{f.output or f.rule}: {f.detail}", "warn") for f in review.broken_limits]
    if review.policy_error:
        notes.append(Span(f"the policy is unreadable: {review.policy_error}", "warn"))
    if comparison is None:
        return notes
    just_changed = {n for n, c in comparison.outputs.items() if c.changed} - {*review.accepted}
    if earlier := listed([n for n in review.changed_at_version if n not in just_changed], 3):
        notes.append(Span(f"{earlier} changed earlier at version {receipt.version}", "warn"))
    if review.unreadable:
        count = counted(review.unreadable, "unreadable receipt")
        notes.append(Span(f"{count}; see %ubunye lineage list", "warn"))
    before = comparison.before
    if before.version != receipt.version:
        notes.append(Span(f"version {before.version} → {receipt.version}", "muted"))
    if before.notebook and receipt.notebook and before.notebook != receipt.notebook:
        notes.append(Span(f"the last run was in {before.notebook}", "muted"))
    return notes


def _saving(receipt: Receipt) -> list[Span]:
    """Suggest the `--out` flags that skip hashing intermediates, if that took most of the time."""
    spared = {output.name for output in receipt.outputs if output.intermediate}
    seconds = sum(timing.seconds for timing in receipt.timings if timing.output in spared)
    results = [o.name for o in receipt.outputs if not o.intermediate and o.location == MEMORY]
    if not results or seconds < max(_WORTH_SAVING_SECONDS, (receipt.duration_sec or 0) / 2):
        return []
    variables = dict.fromkeys(map(root_of, results))
    flags = " ".join(f"--out {name}" for name in variables)
    return [Span(f"{flags} would save {formats.duration(seconds)}", "muted")]
