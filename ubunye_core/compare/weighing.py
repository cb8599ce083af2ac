"""How much the difference in each output matters, under a policy."""

from dataclasses import replace

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.comparison import Comparison, Difference
from ubunye_core.compare.value_diffs import is_tolerated, with_descriptions
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.model.logs import log_fault
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store

WITHIN_TOLERANCE = "within the tolerance"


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
    Without `count_rows`, rows are diffed only if a verdict could depend on them.
    """
    if count_rows or policy.has_tolerance:
        comparison = _with_row_diffs(comparison, store, policy)
    changed = {name: change for name, change in comparison.outputs.items() if change.changed}
    comparison = with_descriptions(comparison, store, changed)
    found = {name: _weigh(name, c, comparison, store, policy) for name, c in changed.items()}
    return replace(comparison, differences=found)


def _weigh(
    name: str, change: DatasetChange, comparison: Comparison, store: Store, policy: Policy
) -> Difference:
    if rows := comparison.row_diffs.get(name):
        is_close = policy.has_tolerance and rows.same and change.same_write_options
    else:
        is_close = policy.has_tolerance and is_tolerated(store, change, policy.rtol, policy.atol)
    return Difference("harmless", WITHIN_TOLERANCE) if is_close else Difference("changed")


def _with_row_diffs(comparison: Comparison, store: Store, policy: Policy) -> Comparison:
    diffs, errors = {}, {}
    for name, change in () if comparison.version_rose else comparison.outputs.items():
        if change.rows_differ:
            # Imported late, so that a gate that finds no change loads no data library.
            from ubunye_core.compare.snapshot_diffs import diff_outputs

            try:
                diffs[name] = diff_outputs(store, change, policy.rtol, policy.atol)
            except UbunyeError as error:
                errors[name] = str(error)
            except Exception as error:  # the hashes still give a verdict
                log_fault(f"diffing {name}")
                errors[name] = f"Comparing the rows raised {error_name(error)}."
    return replace(comparison, row_diffs=diffs, row_diff_errors=errors)
