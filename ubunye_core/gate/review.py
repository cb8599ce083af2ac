"""A run compared with its task's history, as cards and badges show it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ubunye_core.compare.causes import ValueLookup
from ubunye_core.compare.changes import DatasetChange, State
from ubunye_core.compare.comparison import Comparison, compare
from ubunye_core.compare.value_diffs import is_tolerated, with_descriptions
from ubunye_core.gate.findings import Finding
from ubunye_core.gate.output_rule import output_rule
from ubunye_core.gate.rules import llm_rule, time_rule
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import Policy, load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.history import History

# As many as a card names.
MOST_DESCRIBED = 3
# Snapshots never change, and the side panel asks about the same pairs again and again.
_tolerance_checks: dict[tuple[object, ...], bool] = {}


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
    # Outputs that changed by no more than the policy's tolerance, or whose removal it allows.
    accepted: Sequence[str] = ()
    # The policy's limits on rows, time and model calls that the run broke.
    broken_limits: Sequence[Finding] = ()
    policy: Policy | None = None
    policy_error: str | None = None

    @property
    def summary(self) -> str:
        """The state that the run's badge shows, such as "same", "changed" or "failed"."""
        run, comparison = self.receipt, self.comparison
        if run.status != "success":
            return "failed" if run.status == "error" else run.status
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
        return "accepted" if excused else "same"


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
    try:
        first = history.first_at_version(receipt) if found.comparison else None
    except UbunyeError as error:
        return replace(found, comparison=None, unknown=str(error))
    since = _changed(compare(first, receipt)) if first else {}
    changed = [name for name in since if not _tolerated(store, since[name], found.policy)]
    if last := found.comparison:
        described = with_descriptions(last, store, list(_changed(last))[:MOST_DESCRIBED])
        found = replace(found, comparison=described)
    return replace(found, changed_at_version=changed, unreadable=len(history.damaged))


def against_previous(
    history: History,
    receipt: Receipt,
    values: ValueLookup | None,
    store: Store | None = None,
    across_notebook_runs: bool = False,
) -> Review:
    """Compare a run with the one before it only, and apply the policy if `store` is given.

    The cost does not grow with the length of the history.
    """
    if receipt.status != "success":
        return Review(receipt)
    try:
        previous = history.previous(receipt, across_notebook_runs=across_notebook_runs)
        found = Review(receipt, compare(previous, receipt, values) if previous else None)
    except UbunyeError as error:
        found = Review(receipt, unknown=str(error))
    try:
        return _with_policy(found, store, load_policy(store.root)) if store else found
    except UbunyeError as error:
        return replace(found, policy_error=str(error))


def _with_policy(found: Review, store: Store, policy: Policy) -> Review:
    if not policy.model_fields_set:
        return found
    run = found.receipt
    comparison = found.comparison or compare(run, run)
    accepted = [
        n for n, change in _changed(comparison).items() if _tolerated(store, change, policy)
    ]
    accepted += [o.name for o in comparison.missing_outputs if policy.may_remove(run.task, o.name)]
    findings = (f for rule in (output_rule, time_rule, llm_rule) for f in rule(comparison, policy))
    broken = [f for f in findings if f.status == "fail" and f.rule in ("rows", "time", "llm")]
    return replace(found, accepted=accepted, broken_limits=broken, policy=policy)


def _changed(comparison: Comparison) -> dict[str, DatasetChange]:
    """Return the outputs that changed, with the results first."""
    in_order = sorted(comparison.outputs.items(), key=lambda pair: pair[1].after.intermediate)
    return {name: c for name, c in in_order if c.changed and name not in comparison.volatile}


def _tolerated(store: Store, change: DatasetChange, policy: Policy | None) -> bool:
    """Return whether an output changed by no more than the tolerance. It may diff the rows."""
    if not (policy and policy.has_tolerance):
        return False
    if not change.is_table:
        return is_tolerated(store, change, policy.rtol, policy.atol)
    if not (change.rows_differ and change.same_write_options):
        return False
    if change.schema is State.CHANGED or change.before.row_count != change.after.row_count:
        return False
    sides = [(s.data_hash, s.order_hash, s.location, repr(s.kept)) for s in change.sides]
    if (key := (store.root, policy.rtol, policy.atol, *sides)) not in _tolerance_checks:
        from ubunye_core.compare.snapshot_diffs import diff_outputs

        with suppress(UbunyeError):
            _tolerance_checks[key] = diff_outputs(store, change, policy.rtol, policy.atol).same
    return _tolerance_checks.get(key, False)
