"""The gate's rules. Each is a pure function from a comparison and a policy to findings."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ubunye_core.compare.changes import DatasetChange, Layout, State
from ubunye_core.compare.comparison import Comparison
from ubunye_core.compare.models import model_moves
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import ModelCall
from ubunye_core.model.statuses import OUTCOMES

if TYPE_CHECKING:
    from ubunye_core.compare.row_diff import Diff

Level = Literal["ok", "warn", "fail"]

WITHIN_TOLERANCE = "within the tolerance"
_NOISE_SECONDS = 1.0
_NAME_THE_INDEX = "If its index holds real labels, name it (rename_axis) to have it judged"


@dataclass(frozen=True)
class Finding:
    """What one rule has to say about a run, or about one of its outputs."""

    rule: str
    status: Level
    detail: str
    output: str | None = None
    # True for a warning that something could not be checked. --strict then cannot judge.
    unjudged: bool = False
    # True if the gate cannot judge even without --strict.
    blocking: bool = False
    # The rows that differ. They are shown only on request.
    rows: "Diff | None" = None


Rule = Callable[[Comparison, Policy], Iterable[Finding]]


def run_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    if (run := comparison.after).status == "success":
        yield Finding("run", "ok", "succeeded")
    else:
        reason = f": {run.error}" if run.error else ""
        yield Finding("run", "fail", f"the run {OUTCOMES[run.status]}{reason}")


def expectation_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    for result in comparison.after.expectations:
        if not result.passed:
            status: Level = "fail" if result.severity == "fail" else "warn"
            moved = "; they were quarantined" if result.severity == "quarantine" else ""
            yield Finding("expectation", status, result.describe() + moved, result.output)


def input_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    for source in comparison.after.inputs:
        if source.source_changed:
            detail = source.source_note or "its source changed between the read and the hash"
            yield Finding("input", "warn", detail, source.name)


def hook_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    if hooks := comparison.after.failed_hooks:
        doubt = ", so a model call may have gone live" if policy.require_replay else ""
        detail = f"could not watch: {listed(hooks)}{doubt}"
        # Without its plugin, a value is not recorded at all, so nothing would show its change.
        blocking = policy.require_replay or any(hook.startswith("plugin ") for hook in hooks)
        yield Finding("hook", "warn", detail, unjudged=True, blocking=blocking)


def output_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    """Judge each output's data, schema and row count, and then the outputs that came or went."""
    if not comparison.has_baseline:
        return
    task = comparison.after.task
    for name, change in comparison.outputs.items():
        yield _data(name, change, comparison, policy)
        if change.schema is State.CHANGED:
            yield _changed("schema", name, change.describe_schema(), comparison, policy)
        if policy.max_row_change is not None and change.is_table:
            yield _rows(name, change, policy.max_row_change)
    for output in comparison.missing_outputs:
        if policy.may_remove(task, name := output.name):
            yield Finding("output", "ok", "removed, as allowed", name)
        elif output.intermediate:
            yield Finding("output", "warn", "this intermediate frame is gone", name)
        else:
            flag = f"--allow-removed {shlex.quote(f'{task.short}.{name}')}"
            yield Finding("output", "fail", f"missing. If that is intended, pass {flag}", name)
    for output in comparison.new_outputs:
        yield Finding("output", "warn", "new: the baseline does not have it", output.name)
    if writes := comparison.after.unseen_writes:
        yield Finding("output", "warn", f"what it writes with {listed(writes)} is not recorded")
    if not comparison.outputs:
        detail = "the two runs have no output in common, so no data was compared"
        yield Finding("data", "warn", detail, unjudged=True)


def _data(name: str, change: DatasetChange, comparison: Comparison, policy: Policy) -> Finding:
    if change.data is State.CHANGED:
        return _changed_data(name, change, comparison, policy)
    if change.data is not State.SAME:
        is_ours = comparison.before.is_ours and comparison.after.is_ours
        may_differ = is_ours and change.data is State.UNKNOWN and bool(comparison.blame.causes)
        excused = comparison.version_rose or policy.allow_data_change or change.after.intermediate
        detail, blocking = f"{change.data.value}: {change.reason}", may_differ and not excused
        return Finding("data", "warn", detail, name, unjudged=True, blocking=blocking)
    if change.labels_ignored and change.layout is Layout.ORDER:
        return Finding("data", "warn", f"{change.describe()}. {_NAME_THE_INDEX}", name)
    return Finding("data", "ok", "same values" if change.changed else change.describe(), name)


def _changed_data(
    name: str, change: DatasetChange, comparison: Comparison, policy: Policy
) -> Finding:
    if (rows := comparison.row_diffs.get(name)) is None:
        what = comparison.descriptions.get(name) or change.describe()
        finding = _changed("data", name, what, comparison, policy)
        if policy.has_tolerance and (error := comparison.row_diff_errors.get(name)):
            detail = f"{finding.detail}. No tolerance could be applied. {error}"
            return replace(finding, detail=detail)
        return finding
    if policy.has_tolerance and rows.same and change.same_write_options:
        detail = f"{WITHIN_TOLERANCE}: {rows.summary()}"
        if change.labels_ignored:
            return Finding("data", "warn", f"{detail}. {_NAME_THE_INDEX}", name)
        return Finding("data", "ok", detail, name)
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
    return replace(_limited("rows", move, abs(_growth(old, new)), limit), output=name)


def metric_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    """Report the metrics that moved. They never fail, because nothing says which way is better."""
    moves = [
        f"{move.model} {move.name} {move.before:.6g} -> {move.after:.6g}"
        for move in model_moves(comparison.before, comparison.after)
        if move.by
    ]
    if moves:
        yield Finding("model", "ok", f"metrics moved: {listed(moves, 12)}")


def time_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    old, new = comparison.before.duration_sec, comparison.after.duration_sec
    unknown = Finding("time", "warn", "a run has no duration", unjudged=True)
    if (limit := policy.max_seconds) is not None:
        if new is None:
            yield unknown
        else:
            detail = f"took {new:.2f} s; the limit is {limit:g} s"
            yield Finding("time", "fail" if new > limit else "ok", detail)
    if comparison.has_baseline and (limit := policy.max_slowdown) is not None:
        if old is None or new is None:
            yield unknown
        elif new < _NOISE_SECONDS:
            yield Finding("time", "ok", f"took {new:.2f} s; under a second, a slowdown is noise")
        else:
            yield _limited("time", f"{old:.2f} -> {new:.2f} s", _growth(old, new), limit)


def llm_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    if not (calls := comparison.after.llm_calls):
        return
    replayed = sum(call.source == "replay" for call in calls)
    cost, tokens = list_price(calls), _tokens(calls)
    bill = "" if cost is None else f", ${cost:.6f} at list prices"
    usage = f"{counted(len(calls), 'call')} ({replayed:,} replayed), {tokens:,} tokens{bill}"
    yield Finding("llm", "ok", usage)
    if refused := sum(call.status == "refused" for call in calls):
        yield Finding("llm", "warn", f"a limit refused {counted(refused, 'call')}")

    live = sum(call.source != "replay" and call.status != "refused" for call in calls)
    if policy.require_replay and live:
        detail = f"{counted(live, 'call')} went live. Run with UBUNYE_LLM_MODE=replay"
        yield Finding("llm", "fail", detail)
    if comparison.has_baseline and (limit := policy.max_llm_cost_increase) is not None:
        if (old := list_price(comparison.before.llm_calls)) is None or cost is None:
            old = _tokens(comparison.before.llm_calls)
            yield _limited("llm", f"{old:,} -> {tokens:,} tokens", _growth(old, tokens), limit)
        else:
            yield _limited("llm", f"${old:.6f} -> ${cost:.6f}", _growth(old, cost), limit)


def new_task_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    if not comparison.has_baseline:
        yield Finding("task", "warn", "new: it has no baseline", unjudged=True)


_FIRST: tuple[Rule, ...] = (run_rule, expectation_rule, input_rule, hook_rule)
RULES = (*_FIRST, output_rule, metric_rule, time_rule, llm_rule, new_task_rule)
# A run that did not succeed has no outputs or timings that are worth judging.
FAILED_RUN_RULES = (*_FIRST, new_task_rule)


def _growth(before: float, after: float) -> float:
    """Return the relative growth, rounded so that 1.0 -> 1.1 is not over a limit of 0.1."""
    if before == after:
        return 0.0
    return round((after - before) / before, 12) if before else float("inf")


def _limited(rule: str, move: str, growth: float, limit: float) -> Finding:
    share = "from zero" if growth == float("inf") else f"{growth:.1%}"
    detail = f"{move} ({share}; the limit is {limit * 100:g}%)"
    return Finding(rule, "fail" if growth > limit else "ok", detail)


def _tokens(calls: Sequence[ModelCall]) -> int:
    return sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in calls)


def list_price(calls: Sequence[ModelCall]) -> float | None:
    """Return what the calls would cost live, or None if a model that was used has no price."""
    total = 0.0
    for call in calls:
        if price := call.price_usd_per_mtok:
            total += (call.input_tokens or 0) * price[0] + (call.output_tokens or 0) * price[1]
        elif _tokens([call]):
            return None
    return total / 1e6
