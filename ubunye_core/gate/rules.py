"""The gate's rules. Each is a pure function from a comparison and a policy to findings."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ubunye_core.compare.comparison import Comparison
from ubunye_core.gate.findings import Finding, Level, growth, limited
from ubunye_core.gate.output_rule import output_rule
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import ModelCall
from ubunye_core.model.statuses import OUTCOMES
from ubunye_core.model.unusual import FEWEST_DATES

_NOISE_SECONDS = 1.0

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
        is_edited = comparison.has_baseline and comparison.blame.causes
        is_excused = comparison.version_rose or policy.allow_data_change
        if is_edited and not (blocking or is_excused):
            detail += ", and what it writes may have changed"
            yield Finding(
                "hook", "warn", detail, None, True, True, nature="unmeasured", what=detail
            )
        else:
            yield Finding("hook", "warn", detail, unjudged=True, blocking=blocking)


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
            yield limited("time", f"{old:.2f} -> {new:.2f} s", growth(old, new), limit)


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
            yield limited("llm", f"{old:,} -> {tokens:,} tokens", growth(old, tokens), limit)
        else:
            yield limited("llm", f"${old:.6f} -> ${cost:.6f}", growth(old, cost), limit)


def unusual_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    if (daily := comparison.daily) is None:
        return
    status: Level = "fail" if policy.fail_on_unusual and not daily.is_new_version else "warn"
    for one in daily.unusual:
        yield Finding("unusual", status, one.wording.none, one.output, wording=one.wording)
    if daily.checked and not daily.unusual:
        yield Finding("unusual", "ok", f"as usual, beside {counted(daily.dates, 'other date')}")
    elif policy.fail_on_unusual and daily.dates < FEWEST_DATES and daily.is_watchable:
        detail = f"it takes the profiles of {FEWEST_DATES} other dates, and has {daily.dates}"
        yield Finding("unusual", "warn", detail, unjudged=True)


def new_task_rule(comparison: Comparison, policy: Policy) -> Iterator[Finding]:
    if not comparison.has_baseline:
        yield Finding("task", "warn", "new: it has no baseline", unjudged=True)


_FIRST: tuple[Rule, ...] = (run_rule, expectation_rule, input_rule, hook_rule)
RULES = (*_FIRST, output_rule, unusual_rule, time_rule, llm_rule, new_task_rule)
# A run that did not succeed has no outputs or timings that are worth judging.
FAILED_RUN_RULES = (*_FIRST, new_task_rule)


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
