"""How much the difference in each output matters, under a policy."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from ubunye_core.compare import receipt_evidence as evidence
from ubunye_core.compare.changes import DatasetChange, Layout, State, dataset_change
from ubunye_core.compare.clocks import Clocks
from ubunye_core.compare.comparison import Comparison, Difference
from ubunye_core.compare.models import with_metrics
from ubunye_core.compare.remarks import Reason, Remark, Terms
from ubunye_core.compare.row_counts import ignored_columns
from ubunye_core.compare.value_diffs import typed_names, with_descriptions
from ubunye_core.model.errors import UbunyeError, error_name, listed
from ubunye_core.model.locations import DISPLAY, METRIC
from ubunye_core.model.logs import log_fault
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.wording import Wording
from ubunye_core.progress import working
from ubunye_core.store import Store

_MOST_NAMED = 3
_LEFT_OUT = (Reason.IGNORED, Reason.CLOCK, Reason.VOLATILE)


def weighed(
    comparison: Comparison,
    store: Store,
    policy: Policy,
    again: Receipt | None = None,
    *,
    count_rows: bool = True,
) -> Comparison:
    """Return the comparison with its differences, row diffs and descriptions.

    `again` is a second run of the baseline, whose outputs have the names of the comparison's.
    Without `count_rows`, it has no row diffs, and rows are counted only where that is quick.
    """
    found = all_remarks(comparison, store, policy, again)
    comparison = replace(comparison, differences={n: difference(r) for n, r in found.items()})
    # A table's row diff says more than its description.
    to_describe = (name for name in found if not (count_rows and comparison.outputs[name].is_table))
    comparison = with_descriptions(comparison, store, to_describe)
    moves = {
        name: words
        for name in found
        if (words := _steady_moves(comparison.outputs[name], found[name]))
    }
    comparison = replace(comparison, descriptions={**comparison.descriptions, **moves})
    return _with_row_diffs(comparison, store, policy, found) if count_rows else comparison


def all_remarks(
    comparison: Comparison, store: Store, policy: Policy, again: Receipt | None = None
) -> dict[str, list[Remark]]:
    """Return the remarks on each output that differs in a way that counts or must be excused."""
    repeated = {output.name: output for output in with_metrics(again).outputs} if again else {}
    code = cache(partial(_code, store, comparison.after))
    found = {}
    for name, change in comparison.outputs.items():
        is_rewritten = evidence.is_written_otherwise(change)
        if change.same and not is_rewritten:
            continue
        own, is_shown = policy.for_output(comparison.after, name), change.after.location == DISPLAY
        is_ordered = is_shown if own.is_ordered is None else own.is_ordered
        is_ordered &= change.has_order or not change.is_table
        is_reordered = is_ordered and change.layout is Layout.ORDER
        if own.is_ignored:
            found[name] = [Remark(Reason.IGNORED)]
        elif is_rewritten:
            found[name] = [Remark(Reason.CHANGED, "what the file holds" * (not change.changed))]
        elif change.changed or is_reordered:
            second = repeated.get(name)
            runs = [comparison.before, comparison.after, *([again] if again and second else [])]
            is_text = all(side.format in ("csv", "tsv") for side in change.sides)
            terms = Terms(Clocks(runs, code), own, is_ordered, is_shown, is_text, names=(name,))
            found[name] = _remarks(change, second, store, terms)
    return found


def difference(remarks: Sequence[Remark]) -> Difference:
    parts: dict[Reason, dict[str, None]] = {}
    for remark in remarks:
        parts.setdefault(remark.reason, {})[remark.part] = None
    if Reason.CHANGED in parts:
        parts = {
            reason: parts[reason] for reason in parts if reason in (*_LEFT_OUT, Reason.CHANGED)
        }
    notes = [
        reason.value.format(listed([part or "it" for part in parts[reason]], _MOST_NAMED))
        for reason in reversed(Reason)
        if reason in parts and (reason is not Reason.CHANGED or any(parts[reason]))
    ]
    if Reason.CHANGED in parts:
        return Difference("changed", "; ".join(notes) if any(parts[Reason.CHANGED]) else None)
    return Difference("volatile" if Reason.VOLATILE in parts else "harmless", "; ".join(notes))


def _remarks(
    change: DatasetChange, second: Dataset | None, store: Store, terms: Terms
) -> list[Remark]:
    old, new = change.sides
    moved = evidence.target_remarks(change, terms)
    if evidence.is_same_file(change):
        return moved or [Remark(Reason.SAME_FILE)]
    repeat = dataset_change(old, second) if second else None
    found = moved + evidence.type_remarks(change, terms)
    if evidence.has_other_options(old, new):
        is_volatile = second is not None and evidence.has_other_options(old, second)
        part = "the format" if terms.is_shown else "the options of the write"
        found.append(terms.unexplained(is_volatile)._replace(part=part))
    if evidence.has_same_values(change, terms):
        if change.labels_ignored and change.layout is Layout.ORDER:
            found.append(Remark(Reason.LABELS))
        return found or [Remark(Reason.CHANGED if change.schema is State.CHANGED else Reason.ORDER)]
    is_settled = any(remark.counts for remark in found) or evidence.shows_a_change(change, terms)
    if old.kind != new.kind or (is_settled and second is None):
        return [Remark(Reason.CHANGED)]
    parts = _part_by_part([old, new, *filter(None, [second])], store, terms)
    if parts is None:
        parts = evidence.coarse_remarks(change, terms) or _by_row_diff(change, store, terms)
    elif not parts and change.is_table:
        # Every cell was compared, so all that differs is how a library holds them.
        parts = [Remark(Reason.TYPES)]
    if not parts:
        is_moved = repeat is not None and not evidence.has_same_values(repeat, terms)
        is_volatile = is_moved and repeat is not None and repeat.data is not State.UNKNOWN
        is_order = old.data_hash is not None and old.data_hash == new.data_hash
        parts = [terms.order(is_volatile) if is_order else terms.unexplained(is_volatile)]
    return found + parts


def _part_by_part(sides: Sequence[Dataset], store: Store, terms: Terms) -> list[Remark] | None:
    """Return the remarks on the content, or None if a side's cannot be had."""
    # Imported late, so that a gate that finds no change starts quickly.
    from ubunye_core.compare.contents import remarks_on
    from ubunye_core.store.snapshots.reading import find_snapshot

    name = sides[1].name
    try:
        with working(f"weigh {name}"):
            if all(side.location == METRIC for side in sides):
                contents: list[object] = [side.number for side in sides]
            else:
                kept = [find_snapshot(store, name, side) for side in sides]
                contents = [adapter.comparable(snapshot) for adapter, snapshot in kept]
            if any(content is None for content in contents):
                return None
            # A column's name is safe unless the receipt has a pseudonym for it.
            columns = {column.name for side in sides for column in side.columns or ()}
            names = columns or typed_names(store, terms.clocks.runs[1])
            found = remarks_on(contents, replace(terms, safe_names=names))
            return list(found) if len(sides) > 2 else _to_first_change(found)
    except UbunyeError:  # a snapshot is not on this machine
        return None
    except Exception:  # the hashes still give a verdict
        log_fault(f"weighing {name}")
        return None


def _to_first_change(remarks: Iterable[Remark]) -> list[Remark]:
    found = []
    for remark in remarks:
        if remark.reason is Reason.CHANGED:
            # The other parts are not looked at, so only the order is worth naming.
            return [remark if remark.part == "the order" else Remark(Reason.CHANGED)]
        found.append(remark)
    return found


def _by_row_diff(change: DatasetChange, store: Store, terms: Terms) -> list[Remark]:
    """Apply the tolerance to a table that only its own engine can read."""
    own = terms.policy
    if not (own.has_tolerance and change.rows_differ) or own.columns or own.is_ordered:
        return []
    from ubunye_core.compare.snapshot_diffs import diff_outputs

    try:
        is_close = diff_outputs(store, change, own.rtol, own.atol).same
    except UbunyeError:
        return []
    return [Remark(Reason.TOLERANCE)] * is_close


def _steady_moves(change: DatasetChange, remarks: Sequence[Remark]) -> Wording | None:
    """Describe a changed value without the parts that are left out, if there are any."""
    if change.rows_differ and [r.part for r in remarks if r.counts] == ["the order"]:
        return Wording.plain("the same rows in another order")
    changed = [r for r in remarks if r.reason is Reason.CHANGED and r.part and not r.column]
    if not (changed and any(r.reason in _LEFT_OUT and not r.column for r in remarks)):
        return None
    moves = [[f"{r.part} {text}" for text in r.move or ["changed"] * 3] for r in changed]
    return Wording(*(listed(list(dict.fromkeys(t)), _MOST_NAMED) for t in zip(*moves, strict=True)))


def _with_row_diffs(
    comparison: Comparison, store: Store, policy: Policy, remarks: dict[str, list[Remark]]
) -> Comparison:
    diffs, errors = {}, {}
    for name, found in remarks.items():
        change, reasons = comparison.outputs[name], {remark.reason for remark in found}
        if change.rows_differ and reasons & {Reason.CHANGED, Reason.TOLERANCE}:
            # Imported late, so that a gate that finds no change loads no data library.
            from ubunye_core.compare.snapshot_diffs import diff_outputs

            own = policy.for_output(comparison.after, name)
            left_out = {
                r.column for r in found if r.column and r.reason in (*_LEFT_OUT, Reason.NOISE)
            }
            left_out |= ignored_columns(store, change, own)
            try:
                diffs[name] = diff_outputs(store, change, own.rtol, own.atol, without=left_out)
            except UbunyeError as error:
                errors[name] = str(error)
            except Exception as error:  # the hashes still give a verdict
                log_fault(f"diffing {name}")
                errors[name] = f"Comparing the rows raised {error_name(error)}."
    return replace(comparison, row_diffs=diffs, row_diff_errors=errors)


def _code(store: Store, run: Receipt) -> list[str]:
    """Return the code of the run, and then that of the others in its run of the notebook."""
    histories = store.histories(TaskPattern()) if run.notebook_run_id else []
    latest = (other for history in histories for other in islice(reversed(history.runs), 3))
    runs = [run, *(other for other in latest if other.notebook_run_id == run.notebook_run_id)]
    sources = (store.private.source(other.source_hash) for other in runs)
    return [source.text if source else "" for source in sources]
