"""A run that has just ended, set against its task's history."""

from dataclasses import dataclass, replace
from typing import Literal

from ubunye_core.compare.causes import ValueLookup
from ubunye_core.compare.comparison import Comparison, compare
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.history import History

Summary = Literal[
    "same", "changed", "unknown", "first run", "no outputs", "failed", "interrupted", "running"
]


@dataclass(frozen=True)
class Review:
    receipt: Receipt
    # With the previous successful run. None on a first run, or if `unknown` says why not.
    comparison: Comparison | None = None
    unknown: str | None = None
    # Outputs that differ from the first run at this version. Running again does not clear these.
    changed_at_version: tuple[str, ...] = ()
    # Older receipts that cannot be read. That first run may be among them.
    unreadable: int = 0

    @property
    def summary(self) -> Summary:
        run, comparison = self.receipt, self.comparison
        if run.status != "success":
            return "failed" if run.status == "error" else run.status
        if comparison is None:
            return "unknown" if self.unknown else "first run"
        changes = comparison.outputs.values()
        if (
            comparison.new_outputs
            or comparison.missing_outputs
            or any(c.changed or c.layout for c in changes)
        ):
            return "changed"
        if not changes:
            return "no outputs"
        return "same" if all(change.same for change in changes) else "unknown"


def review(
    history: History,
    receipt: Receipt,
    values: ValueLookup | None,
    *,
    across_notebook_runs: bool = False,
) -> Review:
    found = against_previous(history, receipt, values, across_notebook_runs=across_notebook_runs)
    try:
        first = history.first_at_version(receipt) if found.comparison else None
    except UbunyeError as error:
        return Review(receipt, unknown=str(error))
    since_first = compare(first, receipt).outputs if first else {}
    changed = tuple(name for name, change in since_first.items() if change.changed)
    return replace(found, changed_at_version=changed, unreadable=len(history.damaged))


def against_previous(
    history: History,
    receipt: Receipt,
    values: ValueLookup | None,
    *,
    across_notebook_runs: bool = False,
) -> Review:
    """Against the run before it alone, which costs the same however long the history is."""
    if receipt.status != "success":
        return Review(receipt)
    try:
        previous = history.previous(receipt, across_notebook_runs=across_notebook_runs)
    except UbunyeError as error:
        return Review(receipt, unknown=str(error))
    return Review(receipt, compare(previous, receipt, values) if previous else None)
