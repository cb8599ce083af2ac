"""The gate's rule for outputs: which changes fail, which warn, and which are only a note."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from ubunye_core.compare.changes import DatasetChange, Layout, State
from ubunye_core.compare.comparison import Comparison
from ubunye_core.compare.pairing import comes_from_old_code
from ubunye_core.gate.findings import Finding, growth, limited
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.locations import DISPLAY
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset

_NAME_THE_INDEX = "If its index holds real labels, name it (rename_axis) to have it judged"
_VOLATILE = "volatile: this text differs, and all its causes and the other outputs are the same"


def output_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    """Judge each output's data, schema and row count, and then the outputs that came or went."""
    if not comparison.has_baseline:
        return
    volatile = comparison.volatile
    yield from (Finding("note", "ok", _VOLATILE, name) for name in sorted(volatile))
    for name, change in comparison.outputs.items():
        yield from () if name in volatile else _compared(name, change, comparison, policy)
    for output in comparison.missing_outputs:
        yield from () if output.name in volatile else [_missing(output, comparison, policy)]
    for output in comparison.new_outputs:
        yield from () if output.name in volatile else [_new(output, comparison, policy)]
    if writes := comparison.after.unseen_writes:
        yield Finding("output", "warn", f"what it writes with {listed(writes)} is not recorded")
    # A run of ours with no outputs made nothing. Another tool may just not have looked.
    if not (comparison.outputs or comparison.is_ours):
        detail = "the two runs have no output in common, so no data was compared"
        yield Finding("data", "warn", detail, unjudged=True)


def _compared(
    name: str, change: DatasetChange, comparison: Comparison, policy: Policy
) -> Iterator[Finding]:
    if _is_only_a_note(change, comparison, policy):
        if change.changed:
            words = comparison.descriptions.get(name)
            what = words.none if words else change.describe()
            yield Finding("note", "ok", f"this intermediate changed: {what}", name, wording=words)
        return
    is_unmeasured = change.data is State.UNKNOWN and not change.changed
    if is_unmeasured and comparison.is_undisturbed and not policy.strict:
        return
    if (difference := comparison.differences.get(name)) and difference.weight == "harmless":
        words, rows = comparison.descriptions.get(name), comparison.row_diffs.get(name)
        what = rows.summary() if rows else words.none if words else change.describe()
        yield Finding("data", "ok", f"{difference.note}: {what}", name, wording=words)
        return
    yield _data(name, change, comparison, policy)
    if change.schema is State.CHANGED:
        yield _changed("schema", name, change.describe_schema(), comparison, policy)
    if policy.max_row_change is not None and change.is_table:
        yield _rows(name, change, policy.max_row_change)


def _is_only_a_note(change: DatasetChange, comparison: Comparison, policy: Policy) -> bool:
    if not (change.before.intermediate and change.after.intermediate):
        return False
    if change.same:
        return not change.is_table
    if change.after.read_later is False and not comparison.after.unseen_writes:
        return True
    # The result's own finding gives the verdict. `fig` and `ax` would only repeat it.
    results = (other for other in comparison.outputs.values() if not other.after.intermediate)
    is_settled = not policy.has_tolerance and any(result.changed for result in results)
    return is_settled and change.after.kind is not None


def _is_scratch(output: Dataset) -> bool:
    return output.intermediate and (output.kind is not None or output.read_later is False)


def _missing(output: Dataset, comparison: Comparison, policy: Policy) -> Finding:
    if policy.may_remove(task := comparison.after.task, name := output.name):
        return Finding("output", "ok", "removed, as allowed", name)
    if _is_scratch(output):
        return Finding("note", "ok", "this intermediate is gone", name)
    if output.intermediate:
        return Finding("output", "warn", "this intermediate frame is gone", name)
    if output.location == DISPLAY:
        return _changed("output", name, "it is no longer shown", comparison, policy)
    flag = f"--allow-removed {shlex.quote(f'{task.short}.{name}')}"
    return Finding("output", "fail", f"missing. If that is intended, pass {flag}", name)


def _new(output: Dataset, comparison: Comparison, policy: Policy) -> Finding:
    if comes_from_old_code(output, comparison.before, comparison.after):
        verb = "shows" if output.location == DISPLAY else "writes"
        what = f"code that the baseline has too now {verb} this"
        return _changed("output", output.name, what, comparison, policy)
    if _is_scratch(output):
        return Finding("note", "ok", "a new intermediate", output.name)
    return Finding("output", "warn", "new: the baseline does not have it", output.name)


def _data(name: str, change: DatasetChange, comparison: Comparison, policy: Policy) -> Finding:
    if change.data is State.CHANGED:
        judged = _changed_table if change.is_table else _changed_value
        return judged(name, change, comparison, policy)
    if change.data is not State.SAME:
        is_unknown = comparison.is_ours and change.data is State.UNKNOWN
        may_differ = is_unknown and bool(comparison.blame.causes)
        excused = comparison.version_rose or policy.allow_data_change or change.after.intermediate
        detail, blocking = f"{change.data.value}: {change.reason}", may_differ and not excused
        return Finding("data", "warn", detail, name, unjudged=True, blocking=blocking)
    if change.labels_ignored and change.layout is Layout.ORDER:
        return Finding("data", "warn", f"{change.describe()}. {_NAME_THE_INDEX}", name)
    return Finding("data", "ok", "same values" if change.changed else change.describe(), name)


def _changed_value(
    name: str, change: DatasetChange, comparison: Comparison, policy: Policy
) -> Finding:
    words = comparison.descriptions.get(name)
    what = words.none if words else change.describe()
    return replace(_changed("data", name, what, comparison, policy), wording=words)


def _changed_table(
    name: str, change: DatasetChange, comparison: Comparison, policy: Policy
) -> Finding:
    if (rows := comparison.row_diffs.get(name)) is None:
        finding = _changed("data", name, change.describe(), comparison, policy)
        if policy.has_tolerance and (error := comparison.row_diff_errors.get(name)):
            detail = f"{finding.detail}. No tolerance could be applied. {error}"
            return replace(finding, detail=detail)
        return finding
    # The summary of paired rows names the columns itself.
    lead = [] if rows.by_column else change.value_changes(estimate=False)
    what = ": ".join([*lead, rows.summary()]) if any(rows.counts) else change.describe()
    return replace(_changed("data", name, what, comparison, policy), rows=rows)


def _changed(rule: str, name: str, what: str, comparison: Comparison, policy: Policy) -> Finding:
    old, new = comparison.before.version, comparison.after.version
    detail = f"{what}; {comparison.blame.describe()}"
    if comparison.version_rose:
        return Finding(rule, "ok", f"changed with the version, {old} -> {new}: {detail}", name)
    if policy.allow_data_change:
        return Finding(rule, "warn", f"changed at version {new}: {detail}", name)
    advice = f"If that is intended, raise the task's version above {old}"
    return Finding(rule, "fail", f"changed at version {new}: {detail}. {advice}", name)


def _rows(name: str, change: DatasetChange, limit: float) -> Finding:
    old, new = change.before.row_count, change.after.row_count
    if old is None or new is None:
        return Finding("rows", "warn", "a run has no row count", name, unjudged=True)
    move = f"{old:,} -> {counted(new, 'row')}"
    return replace(limited("rows", move, abs(growth(old, new)), limit), output=name)
