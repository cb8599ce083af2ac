"""A run that has just ended, set against its task's history."""

from dataclasses import dataclass
from itertools import takewhile

from ubunye_core.analysis.causes import ValueLookup
from ubunye_core.analysis.compare import Comparison, compare
from ubunye_core.errors import UbunyeError
from ubunye_core.receipt import Receipt
from ubunye_core.store import Store


@dataclass(frozen=True)
class Review:
    receipt: Receipt
    # With the previous successful run. None on a first run, or if `unknown` says why not.
    comparison: Comparison | None = None
    unknown: str | None = None
    # Outputs that differ from the first run at this version. Running again does not clear these.
    changed_at_version: tuple[str, ...] = ()


def review(
    receipt: Receipt,
    store: Store,
    values: ValueLookup | None,
    *,
    across_notebook_runs: bool = False,
) -> Review:
    if receipt.status != "success":
        return Review(receipt)
    try:
        history = store.receipts.history(receipt.task)
        previous = history.previous(receipt, across_notebook_runs=across_notebook_runs)
    except (UbunyeError, OSError) as error:
        return Review(receipt, unknown=str(error))
    if previous is None:
        return Review(receipt)

    earlier = [
        run for run in history.successes_before(receipt) if run.variables == receipt.variables
    ]
    at_version = list(takewhile(lambda run: run.version == receipt.version, reversed(earlier)))
    since_first = compare(at_version[-1], receipt).outputs if at_version else {}
    return Review(
        receipt,
        compare(previous, receipt, values),
        changed_at_version=tuple(name for name, change in since_first.items() if change.changed),
    )
