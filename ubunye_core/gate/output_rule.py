"""The gate's rule for outputs: which changes fail, which warn, and which are only a note."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from ubunye_core.compare.changes import DatasetChange, Layout, State
from ubunye_core.compare.comparison import Comparison, Difference
from ubunye_core.compare.pairing import comes_from_old_code
from ubunye_core.compare.remarks import Reason
from ubunye_core.compare.row_counts import edits_in_place
from ubunye_core.gate.findings import Finding, growth, limited
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, Receipt

_NAME_THE_INDEX = "If its index holds real labels, name it (rename_axis) to have it judged"
_SEEMS_VOLATILE = (
    "volatile: this text differs, and all its causes and the other outputs are the same"
)


def output_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    """Judge each output's data, schema and row count, and then the outputs that came or went."""
    if not comparison.has_baseline:
        return
    run = comparison.after
    # A second run of the base shows what is volatile, and nothing need be guessed.
    guessed = set() if comparison.has_second_run else comparison.volatile
    yield from (
        Finding("note", "ok", _SEEMS_VOLATILE, n, nature="guessed", what="volatile text")
        for n in sorted(guessed)
    )
    for name, change in comparison.outputs.items():
        yield from () if name in guessed else _compared(name, change, comparison, policy)
    lone = [
        *(
            _missing(o, comparison, policy)
            for o in comparison.missing_outputs
            if o.name not in guessed
        ),
        *(_new(o, comparison, policy) for o in comparison.new_outputs if o.name not in guessed),
    ]
    yield from filter(None, lone)
    if run.unseen_writes:
        yield _unseen_writes(comparison, policy)
    # A run of ours with no outputs made nothing. Another tool may just not have looked.
    if not (comparison.outputs or comparison.is_ours):
        detail = "the two runs have no output in common, so no data was compared"
        yield Finding("data", "warn", detail, unjudged=True)


def _compared(
    name: str, change: DatasetChange, comparison: Comparison, policy: Policy
) -> Iterator[Finding]:
    difference = comparison.differences.get(name)
    if change.is_renamed and not _is_scratch(change.after):
        yield Finding.harmless("note", f"renamed from {change.before.former_name}", name)
    if difference and difference.weight == "harmless":
        if not _is_only_a_note(change, comparison, policy):
            yield _harmless(name, change, difference.note or "", comparison)
        return
    if _is_only_a_note(change, comparison, policy):
        if difference and difference.weight == "changed" and not change.after.incidental:
            found = described(name, change, comparison)
            yield replace(
                found, rule="note", detail=f"this intermediate changed: {found.what}", nature="lead"
            )
        return
    if difference and difference.weight == "volatile":
        yield _volatile(name, change, difference, comparison, policy)
    elif difference:
        yield from _changes(name, change, comparison, policy)
    elif change.data is not State.SAME:
        yield from _uncompared(name, change, comparison, policy)
    elif change.labels_ignored and change.layout is Layout.ORDER:
        yield Finding("data", "warn", f"{change.describe()}. {_NAME_THE_INDEX}", name)
    else:
        yield Finding("data", "ok", change.describe(), name)
    if policy.max_row_change is not None and change.is_table:
        yield _rows(name, change, policy.max_row_change)


def _is_only_a_note(change: DatasetChange, comparison: Comparison, policy: Policy) -> bool:
    if not (change.before.intermediate and change.after.intermediate):
        return False
    if not comparison.after.is_marked:
        return True
    if change.same and change.after.name not in comparison.differences:
        return not change.is_table
    if change.after.read_later is False and not comparison.after.unseen_writes:
        return True
    # The result's own finding gives the verdict. `fig` and `ax` would only repeat it.
    is_settled = any(
        difference.weight == "changed" and not comparison.outputs[name].after.intermediate
        for name, difference in comparison.differences.items()
    )
    return is_settled and change.after.kind is not None


def _is_scratch(output: Dataset) -> bool:
    return output.intermediate and (output.kind is not None or output.read_later is False)


def described(name: str, change: DatasetChange, comparison: Comparison) -> Finding:
    """Return a finding that says how an output differs, and is yet to be judged."""
    words, rows = comparison.descriptions.get(name), comparison.row_diffs.get(name)
    if words:
        what = words.none
    elif rows and not (rows.key and rows.by_column) and (edits := edits_in_place(rows, change)):
        total = counted(change.after.row_count or 0, "row")
        what = f"{edits[0]:,} of {total} changed ({edits[1]})"
    elif rows and any(rows.counts):
        # A summary that names columns is long enough, and must not be cut before it does.
        lead = [] if rows.by_column or rows.rewritten_columns else change.value_changes()
        what = ": ".join([*lead, rows.summary()])
    elif change.changed:
        what = rows.summary() if rows and rows.largest else change.describe()
    else:
        what = comparison.differences[name].note or change.describe()
    return Finding("data", "ok", what, name, rows=rows, wording=words, what=what)


def _harmless(name: str, change: DatasetChange, why: str, comparison: Comparison) -> Finding:
    found = described(name, change, comparison)
    detail = f"{why}: {found.what}"
    # Under an index that is not compared, rows in another order may have traded their labels.
    if change.labels_ignored and (Reason.ORDER.value in why or Reason.LABELS.value in why):
        return Finding("data", "warn", f"{why}. {_NAME_THE_INDEX}", name)
    return replace(found, detail=detail, nature="harmless", what=why)


def _changes(
    name: str, change: DatasetChange, comparison: Comparison, policy: Policy
) -> Iterator[Finding]:
    if change.data is State.CHANGED or change.schema is not State.CHANGED:
        finding = _changed(described(name, change, comparison), comparison, policy)
        if policy.has_tolerance and (error := comparison.row_diff_errors.get(name)):
            finding = replace(
                finding, detail=f"{finding.detail}. No tolerance could be applied. {error}"
            )
        yield finding
    elif change.data is State.SAME:
        yield Finding("data", "ok", "same values", name)
    if change.schema is State.CHANGED:
        yield _changed(_about("schema", name, change.describe_schema()), comparison, policy)


def _volatile(
    name: str, change: DatasetChange, difference: Difference, comparison: Comparison, policy: Policy
) -> Finding:
    what = f"volatile: {difference.note}" if difference.note else "volatile"
    if not (comparison.after.is_marked and change.is_table and change.after.location != DISPLAY):
        return Finding.volatile(what, name)
    if comparison.version_rose or policy.allow_data_change:
        return _changed(_about("data", name, what), comparison, policy)
    advice = "Give it a seed, or ignore it in the policy"
    return Finding("data", "fail", f"not deterministic ({what}). {advice}", name)


def _uncompared(
    name: str, change: DatasetChange, comparison: Comparison, policy: Policy
) -> Iterator[Finding]:
    is_unknown, run = comparison.is_ours and change.data is State.UNKNOWN, comparison.after
    may_differ = is_unknown and bool(comparison.blame.causes)
    is_quiet = comparison.is_undisturbed or not (run.is_marked or may_differ)
    if not (is_unknown and is_quiet) or policy.strict:
        excused = comparison.version_rose or policy.allow_data_change or change.after.intermediate
        detail, blocking = f"{change.data.value}: {change.reason}", may_differ and not excused
        yield Finding(
            "data", "warn", detail, name, True, blocking, nature="unmeasured", what=detail
        )


def _unseen_writes(comparison: Comparison, policy: Policy) -> Finding:
    run = comparison.after
    detail = f"what it writes with {listed(run.unseen_writes)} is not recorded"
    if not comparison.blame.causes or comparison.version_rose:
        return Finding("output", "warn" if run.is_marked else "ok", detail)
    detail += ", and may have changed"
    blocking = not policy.allow_data_change
    return Finding("output", "warn", detail, None, True, blocking, nature="unmeasured", what=detail)


def lost_output(output: Dataset, run: Receipt, policy: Policy) -> Finding | None:
    """Judge an output of the base that the task or cell `run` no longer has."""
    name = output.name
    if policy.may_remove(run.task, name):
        return Finding.harmless("output", "removed, as allowed", name)
    is_minor = not run.is_marked and (output.intermediate or output.incidental)
    if is_minor or policy.for_output(run, output.former_name or name).is_ignored:
        return None
    if _is_scratch(output):
        return Finding("note", "ok", "this intermediate is gone", name)
    if output.intermediate:
        return Finding("output", "warn", "this intermediate frame is gone", name)
    verbs = {DISPLAY: "shown", MEMORY: "made"}
    what = f"it is no longer {verbs.get(output.location, 'written')}"
    flag = f"--allow-removed {shlex.quote(f'{run.task.short}.{name}')}"
    detail = f"missing. If that is intended, pass {flag}" if run.is_marked else what
    return Finding("output", "fail", detail, name, nature="changed", what=what)


def _missing(output: Dataset, comparison: Comparison, policy: Policy) -> Finding | None:
    finding = lost_output(output, comparison.after, policy)
    is_like_a_change = finding and finding.nature == "changed" and output.location == DISPLAY
    return _changed(finding, comparison, policy) if finding and is_like_a_change else finding


def _new(output: Dataset, comparison: Comparison, policy: Policy) -> Finding | None:
    run, name = comparison.after, output.name
    if policy.for_output(run, name).is_ignored:
        return None
    if comes_from_old_code(output, comparison.before, run):
        verb = "shows" if output.location == DISPLAY else "writes"
        what = f"a line that was not edited now {verb} this"
        return _changed(_about("output", name, what), comparison, policy)
    if not run.is_marked:
        is_minor = output.intermediate or output.incidental
        return None if is_minor else Finding.harmless("output", "new", name)
    if _is_scratch(output):
        return Finding("note", "ok", "a new intermediate", name)
    return Finding("output", "warn", "new: the baseline does not have it", name)


def _about(rule: str, name: str, what: str) -> Finding:
    return Finding(rule, "ok", what, name, what=what)


def _changed(finding: Finding, comparison: Comparison, policy: Policy) -> Finding:
    """Judge a change that a version bump would excuse."""
    old, new = comparison.before.version, comparison.after.version
    detail = f"{finding.what}; {comparison.blame.describe()}"
    finding = replace(
        finding, nature="changed", status="warn" if policy.allow_data_change else "fail"
    )
    if comparison.version_rose:
        return replace(
            finding, status="ok", detail=f"changed with the version, {old} -> {new}: {detail}"
        )
    if not comparison.after.is_marked:
        return replace(finding, detail=f"changed: {detail}")
    advice = (
        ""
        if policy.allow_data_change
        else f". If that is intended, raise the task's version above {old}"
    )
    return replace(finding, detail=f"changed at version {new}: {detail}{advice}")


def _rows(name: str, change: DatasetChange, limit: float) -> Finding:
    old, new = change.before.row_count, change.after.row_count
    if old is None or new is None:
        return Finding("rows", "warn", "a run has no row count", name, unjudged=True)
    move = f"{old:,} -> {counted(new, 'row')}"
    return replace(limited("rows", move, abs(growth(old, new)), limit), output=name)
