"""The gate's rules. Each is a pure function from receipts to findings."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ubunye_core.compare.changes import DatasetChange, State
from ubunye_core.compare.comparison import Comparison, is_bump
from ubunye_core.compare.models import model_moves
from ubunye_core.model.errors import UbunyeError, counted, listed
from ubunye_core.model.names import TaskName
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import ModelCall, Receipt
from ubunye_core.model.statuses import OUTCOMES

if TYPE_CHECKING:
    from ubunye_core.compare.row_diff import Diff

Level = Literal["ok", "warn", "fail"]

_NOISE_SECONDS = 1.0
_NAME_THE_INDEX = "If its index holds real labels, name it (rename_axis) to have it judged"


@dataclass(frozen=True)
class Finding:
    rule: str
    status: Level
    detail: str
    output: str | None = None
    # A warning that stands for a missing verdict. Under --strict the gate then cannot judge.
    unjudged: bool = False
    # The same without --strict, because something that the output depends on has changed.
    blocks: bool = False
    # The rows behind it. They are shown only on request.
    rows: "Diff | None" = None


@dataclass(frozen=True)
class Policy:
    allow_data_change: bool = False
    max_row_change: float | None = None
    max_slowdown: float | None = None
    max_seconds: float | None = None
    require_replay: bool = False
    max_llm_cost_increase: float | None = None
    allow_removed: Sequence[str] = ()
    strict: bool = False
    rtol: float = 0
    atol: float = 0
    # Compares two kept outputs under those tolerances. Raises UbunyeError.
    diff_rows: "Callable[[DatasetChange, float, float], Diff] | None" = None

    def may_remove(self, task: TaskName, output: str | None = None) -> bool:
        tasks = ["/".join(task[start:]) for start in range(3)]
        if output is None:
            return any(name in self.allow_removed for name in tasks)
        outputs = (
            allowed.removeprefix(f"{name}.")
            for allowed in self.allow_removed
            for name in tasks
            if allowed.startswith(f"{name}.")
        )
        return name_key(output) in map(name_key, outputs)


def findings(candidate: Receipt, comparison: Comparison | None, policy: Policy) -> list[Finding]:
    """Without a comparison, only the rules that need no baseline."""
    found = [_run(candidate), *_expectations(candidate), *_sources(candidate)]
    if candidate.status != "success":
        return found
    if comparison:
        found += [*_outputs(comparison, policy), *_metrics(comparison)]
    baseline = comparison.before if comparison else None
    return [*found, *_time(baseline, candidate, policy), *_llm(baseline, candidate, policy)]


def _run(candidate: Receipt) -> Finding:
    if candidate.status == "success":
        return Finding("run", "ok", "succeeded")
    reason = f": {candidate.error}" if candidate.error else ""
    return Finding("run", "fail", f"the run {OUTCOMES[candidate.status]}{reason}")


def _expectations(candidate: Receipt) -> Iterator[Finding]:
    for result in candidate.expectations:
        if not result.passed:
            status: Level = "fail" if result.severity == "fail" else "warn"
            moved = "; they were quarantined" if result.severity == "quarantine" else ""
            yield Finding("expectation", status, result.describe() + moved, result.output)


def _sources(candidate: Receipt) -> Iterator[Finding]:
    for source in candidate.inputs:
        if source.source_changed:
            detail = source.source_note or "its source changed between the read and the hash"
            yield Finding("input", "warn", detail, source.name)


def _outputs(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    task = comparison.after.task
    for name, change in comparison.outputs.items():
        yield _data(name, change, comparison, policy)
        if change.schema is State.CHANGED:
            yield _changed("schema", name, change.describe_schema(), comparison, policy)
        yield from _rows(name, change, policy.max_row_change)
    for output in comparison.missing_outputs:
        if policy.may_remove(task, output.name):
            yield Finding("output", "ok", "removed, as allowed", output.name)
        elif output.intermediate:
            yield Finding("output", "warn", "this intermediate frame is gone", output.name)
        else:
            flag = f"--allow-removed {shlex.quote(f'{task.short}.{output.name}')}"
            yield Finding(
                "output", "fail", f"missing. If that is intended, pass {flag}", output.name
            )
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
        detail = f"{change.data.value}: {change.reason}"
        blocks = _may_hide_a_change(change, comparison, policy)
        return Finding("data", "warn", detail, name, unjudged=True, blocks=blocks)
    if change.labels_unjudged:
        return Finding("data", "warn", f"{change.describe()}. {_NAME_THE_INDEX}", name)
    return Finding("data", "ok", "same values" if change.changed else change.describe(), name)


def _may_hide_a_change(change: DatasetChange, comparison: Comparison, policy: Policy) -> bool:
    before, after = comparison.before, comparison.after
    is_excused = is_bump(before, after) or policy.allow_data_change or change.after.intermediate
    is_unmeasured = before.is_ours and after.is_ours and change.data is State.UNKNOWN
    return is_unmeasured and bool(comparison.blame.causes) and not is_excused


def _changed_data(
    name: str, change: DatasetChange, comparison: Comparison, policy: Policy
) -> Finding:
    before, after, is_tolerant = change.before, change.after, policy.rtol or policy.atol
    finding = _changed("data", name, change.describe(), comparison, policy)
    if finding.status == "ok" or before.data_hash == after.data_hash or not policy.diff_rows:
        return finding
    try:
        rows = policy.diff_rows(change, policy.rtol, policy.atol)
    except UbunyeError as error:
        unapplied = f"{finding.detail}. No tolerance could be applied. {error}"
        return replace(finding, detail=unapplied) if is_tolerant else finding
    if is_tolerant and rows.same and before.write_options_hash == after.write_options_hash:
        detail = f"within the tolerance: {rows.summary()}"
        if before.labels_ignored or after.labels_ignored:
            return Finding("data", "warn", f"{detail}. {_NAME_THE_INDEX}", name)
        return Finding("data", "ok", detail, name)
    # Paired rows name their own columns.
    lead = [] if rows.by_column else change.value_changes(estimate=False)
    what = ": ".join([*lead, rows.summary()]) if any(rows.counts) else change.describe()
    return replace(_changed("data", name, what, comparison, policy), rows=rows)


def _changed(rule: str, name: str, what: str, comparison: Comparison, policy: Policy) -> Finding:
    old, new = comparison.before.version, comparison.after.version
    detail = f"{what}; {comparison.blame.describe()}"
    if is_bump(comparison.before, comparison.after):
        return Finding(rule, "ok", f"changed with the version, {old} -> {new}: {detail}", name)
    if policy.allow_data_change:
        return Finding(rule, "warn", f"changed at version {new}: {detail}", name)
    advice = f"If that is intended, raise the task's version above {old}"
    return Finding(rule, "fail", f"changed at version {new}: {detail}. {advice}", name)


def _metrics(comparison: Comparison) -> Iterator[Finding]:
    """Only said, not judged: nothing tells which way is better."""
    moves = [
        f"{move.model} {move.name} {move.before:.6g} -> {move.after:.6g}"
        for move in model_moves(comparison.before, comparison.after)
        if move.by
    ]
    if moves:
        yield Finding("model", "ok", f"metrics moved: {listed(moves, 12)}")


def _growth(before: float, after: float) -> float:
    """Rounded, so that 1.0 -> 1.1 is not over a limit of 0.1. Growth from zero is unbounded."""
    if before == after:
        return 0.0
    return round((after - before) / before, 12) if before else float("inf")


def _limited(
    rule: str, move: str, growth: float, limit: float, output: str | None = None
) -> Finding:
    share = "from zero" if growth == float("inf") else f"{growth:.1%}"
    detail = f"{move} ({share}; the limit is {limit * 100:g}%)"
    return Finding(rule, "fail" if growth > limit else "ok", detail, output)


def _rows(name: str, change: DatasetChange, limit: float | None) -> Iterator[Finding]:
    old, new = change.before.row_count, change.after.row_count
    if limit is None:
        return
    if old is None or new is None:
        yield Finding("rows", "warn", "a run has no row count", name, unjudged=True)
    else:
        move = f"{old:,} -> {counted(new, 'row')}"
        yield _limited("rows", move, abs(_growth(old, new)), limit, name)


def _time(baseline: Receipt | None, candidate: Receipt, policy: Policy) -> Iterator[Finding]:
    old, new = baseline.duration_sec if baseline else None, candidate.duration_sec
    unknown = Finding("time", "warn", "a run has no duration", unjudged=True)
    if (limit := policy.max_seconds) is not None:
        if new is None:
            yield unknown
        else:
            detail = f"took {new:.2f} s; the limit is {limit:g} s"
            yield Finding("time", "fail" if new > limit else "ok", detail)
    if baseline and (limit := policy.max_slowdown) is not None:
        if old is None or new is None:
            yield unknown
        elif new < _NOISE_SECONDS:
            yield Finding("time", "ok", f"took {new:.2f} s; under a second, a slowdown is noise")
        else:
            yield _limited("time", f"{old:.2f} -> {new:.2f} s", _growth(old, new), limit)


def _llm(baseline: Receipt | None, candidate: Receipt, policy: Policy) -> Iterator[Finding]:
    if not (calls := candidate.llm_calls):
        return
    replayed = sum(call.source == "replay" for call in calls)
    cost = list_price(calls)
    bill = "" if cost is None else f", ${cost:.6f} at list prices"
    usage = (
        f"{counted(len(calls), 'call')} ({replayed:,} replayed), {_tokens(calls):,} tokens{bill}"
    )
    yield Finding("llm", "ok", usage)
    if refused := sum(call.status == "refused" for call in calls):
        yield Finding("llm", "warn", f"a limit refused {counted(refused, 'call')}")

    live = sum(call.source != "replay" and call.status != "refused" for call in calls)
    if policy.require_replay and live:
        detail = f"{counted(live, 'call')} went live. Run with UBUNYE_LLM_MODE=replay"
        yield Finding("llm", "fail", detail)
    if baseline and (limit := policy.max_llm_cost_increase) is not None:
        old_cost = list_price(baseline.llm_calls)
        if old_cost is None or cost is None:
            old, new = _tokens(baseline.llm_calls), _tokens(calls)
            yield _limited("llm", f"{old:,} -> {new:,} tokens", _growth(old, new), limit)
        else:
            move = f"${old_cost:.6f} -> ${cost:.6f}"
            yield _limited("llm", move, _growth(old_cost, cost), limit)


def _tokens(calls: Sequence[ModelCall]) -> int:
    return sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in calls)


def list_price(calls: Sequence[ModelCall]) -> float | None:
    """What the calls would cost live. None if a model that was used has no price."""
    total = 0.0
    for call in calls:
        if price := call.price_usd_per_mtok:
            total += (call.input_tokens or 0) * price[0] + (call.output_tokens or 0) * price[1]
        elif _tokens([call]):
            return None
    return total / 1e6
