"""A run compared with its task's history, as cards and badges show it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ubunye_core.compare.causes import ValueLookup
from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.comparison import Comparison, Difference, compare
from ubunye_core.compare.value_diffs import with_descriptions
from ubunye_core.compare.weighing import all_remarks, difference
from ubunye_core.daily.check import daily_check
from ubunye_core.gate.findings import Finding
from ubunye_core.gate.output_rule import output_rule
from ubunye_core.gate.rules import llm_rule, time_rule
from ubunye_core.model.dates import split_date
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import Policy, load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.unusual import DailyCheck
from ubunye_core.model.wording import Wording
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.snapshots.shared_reads import sharing_reads

# As many as a card names.
MOST_DESCRIBED = 3
# The note on an output that differs only as the data of another date does.
NEW_DATE = "a new date"
# Snapshots and profiles never change, and the side panel asks about the same pairs again and again.
_weights: dict[tuple[object, ...], dict[str, Difference]] = {}
_checks: dict[tuple[object, ...], DailyCheck | None] = {}
_MOST_REMEMBERED = 4096


@dataclass(frozen=True)
class Review:
    receipt: Receipt
    # With the previous successful run. It is None on a first run, or if `unknown` says why.
    comparison: Comparison | None = None
    unknown: str | None = None
    # Outputs that differ from the first run at this version. Running again does not clear these.
    changed_at_version: Sequence[str] = ()
    # How many older receipts cannot be read. That first run may be among them.
    unreadable: int = 0
    # Outputs that differ harmlessly, or that came or went as the policy allows.
    accepted: Sequence[str] = ()
    # The policy's limits on rows, time and model calls that the run broke.
    broken_limits: Sequence[Finding] = ()
    policy: Policy | None = None
    policy_error: str | None = None
    # Another notebook has a task of this name, whose runs it was not compared with.
    has_namesakes: bool = False
    # How it compares with the runs of other dates, if it is one of a daily series.
    daily: DailyCheck | None = None

    @property
    def is_unusual(self) -> bool:
        return bool(self.daily and self.daily.unusual)

    @property
    def has_new_data(self) -> bool:
        """Whether it differs from the run before as the data of another date does."""
        differences = self.comparison.differences.values() if self.comparison else ()
        return any(difference.note == NEW_DATE for difference in differences)

    @property
    def summary(self) -> str:
        """The state that the run's badge shows, such as "same", "changed" or "failed"."""
        run, comparison = self.receipt, self.comparison
        if run.status != "success":
            return "failed" if run.status == "error" else run.status
        if self.is_unusual:
            return "unusual"
        if comparison is None:
            return "unknown" if self.unknown else "first run"
        excused = {*self.accepted, *comparison.volatile}
        changes = [c for name, c in comparison.outputs.items() if name not in excused]
        lone = {o.name for o in (*comparison.new_outputs, *comparison.missing_outputs)}
        if lone - excused or any(c.changed or c.layout for c in changes):
            return "changed"
        if not comparison.outputs:
            return "no outputs"
        if not all(change.same for change in changes):
            return "unknown"
        if self.has_new_data:
            return "new date"
        return "accepted" if excused else "same"


@sharing_reads()
def review(
    store: Store,
    history: History,
    receipt: Receipt,
    values: ValueLookup | None,
    *,
    across_notebook_runs: bool = False,
) -> Review:
    """Compare a run with the one before it, and with the first run at its version."""
    found = against_previous(history, receipt, values, store, across_notebook_runs)
    # With no dt, the first run at this version is of another day, and says nothing of this one.
    is_rolling = found.daily and not split_date(receipt.variables.get("dt"))
    try:
        first = history.first_at_version(receipt) if found.comparison and not is_rolling else None
    except UbunyeError as error:
        return replace(found, comparison=None, unknown=str(error))
    since = _weighed(compare(first, receipt), store, found.policy) if first else None
    changed = list(_changed(since)) if since else []
    if last := found.comparison:
        described = with_descriptions(last, store, list(_changed(last))[:MOST_DESCRIBED])
        found = replace(found, comparison=described)
    found = replace(found, has_namesakes=history.has_namesakes)
    found = replace(found, changed_at_version=changed, unreadable=len(history.damaged))
    return found if values else _without_values(found)


def against_previous(
    history: History,
    receipt: Receipt,
    values: ValueLookup | None,
    store: Store | None = None,
    across_notebook_runs: bool = False,
) -> Review:
    """Compare a run with the one before it only, and apply the policy if `store` is given.

    It reads no more receipts or profiles for a longer history.
    """
    if receipt.status != "success":
        return Review(receipt)
    try:
        previous = history.previous(receipt, across_notebook_runs=across_notebook_runs)
        found = Review(receipt, compare(previous, receipt, values) if previous else None)
    except UbunyeError as error:
        found = Review(receipt, unknown=str(error))
    try:
        return _with_policy(found, store, history, load_policy(store.root)) if store else found
    except UbunyeError as error:
        return replace(
            _with_policy(found, store, history, Policy.model_construct()) if store else found,
            policy_error=str(error),
        )


def is_unusual(store: Store, history: History, receipt: Receipt) -> bool:
    """Return whether a run is unlike those of other dates. Unlike a review, it reads no rows."""
    policy = Policy.model_construct()
    with suppress(UbunyeError):
        policy = load_policy(store.root)
    daily = daily_check(store, history, receipt, policy)
    return bool(daily and daily.unusual)


def _without_values(found: Review) -> Review:
    """Return it with only the words that a public log may hold."""
    if last := found.comparison:
        words = {name: Wording.plain(wording.none) for name, wording in last.descriptions.items()}
        found = replace(found, comparison=replace(last, descriptions=words))
    if daily := found.daily:
        unusual = [replace(one, wording=Wording.plain(one.wording.none)) for one in daily.unusual]
        found = replace(found, daily=replace(daily, unusual=unusual))
    return found


def _with_policy(found: Review, store: Store, history: History, policy: Policy) -> Review:
    run, accepted = found.receipt, []
    found = replace(found, daily=_checked(found, store, history, policy))
    if comparison := found.comparison:
        if found.daily and found.daily.is_new_date:
            last = _on_a_new_date(comparison, found.daily)
        else:
            last = _weighed(comparison, store, policy)
        lone = (*last.new_outputs, *last.missing_outputs)
        accepted += [name for name, one in last.differences.items() if one.weight == "harmless"]
        accepted += [o.name for o in last.missing_outputs if policy.may_remove(run.task, o.name)]
        accepted += [o.name for o in lone if policy.for_output(run, o.name).is_ignored]
        found = replace(found, comparison=last, accepted=list(dict.fromkeys(accepted)))
    if not policy.model_fields_set:
        return found
    comparison = found.comparison or compare(run, run)
    findings = (f for rule in (output_rule, time_rule, llm_rule) for f in rule(comparison, policy))
    broken = [f for f in findings if f.status == "fail" and f.rule in ("rows", "time", "llm")]
    return replace(found, broken_limits=broken, policy=policy)


def _checked(found: Review, store: Store, history: History, policy: Policy) -> DailyCheck | None:
    run, last = found.receipt, found.comparison
    if (
        key := (store.root, policy.outputs, run.run_id, last and last.before.run_id)
    ) not in _checks:
        if len(_checks) >= _MOST_REMEMBERED:
            _checks.clear()
        _checks[key] = daily_check(store, history, run, policy, last)
    return _checks[key]


def _on_a_new_date(comparison: Comparison, daily: DailyCheck) -> Comparison:
    """Excuse each change, but for columns that came or went while no profile watches them."""
    differences = {}
    for name, change in comparison.outputs.items():
        is_reshaped = change.columns and (change.columns.added or change.columns.removed)
        if is_reshaped and name not in daily.checked:
            differences[name] = Difference("changed")
        elif change.changed or change.layout:
            differences[name] = Difference("harmless", NEW_DATE)
    return replace(comparison, differences=differences)


def _weighed(comparison: Comparison, store: Store, policy: Policy | None) -> Comparison:
    policy = policy or Policy.model_construct()
    runs = (comparison.before.run_id, comparison.after.run_id)
    if (key := (store.root, policy.rtol, policy.atol, policy.outputs, *runs)) not in _weights:
        if len(_weights) >= _MOST_REMEMBERED:
            _weights.clear()
        found = all_remarks(comparison, store, policy)
        _weights[key] = {name: difference(remarks) for name, remarks in found.items()}
    return replace(comparison, differences=_weights[key])


def _changed(comparison: Comparison) -> dict[str, DatasetChange]:
    """Return the outputs whose change counts, with the results first."""
    names = [name for name, one in comparison.differences.items() if one.weight != "harmless"]
    names.sort(key=lambda name: comparison.outputs[name].after.intermediate)
    return {name: comparison.outputs[name] for name in names if name not in comparison.volatile}
