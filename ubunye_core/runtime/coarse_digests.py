"""The coarse digest of an output, which lets receipts alone excuse noise and ignored columns."""

from contextlib import suppress

from ubunye_core.hashing.coarse import OFFSETS
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import DISPLAY
from ubunye_core.model.output_policy import is_named
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.values import ValueAdapter
from ubunye_core.store.root import find_root

# Among more floats than this, one is likely to lie at the edge of a step in both roundings.
MOST_CELLS = 200_000
_DIGITS = 12


def with_coarse(dataset: Dataset, adapter: ValueAdapter, value: object) -> Dataset:
    columns, ignored = dataset.columns or [], _ignored(dataset)
    offsets: tuple[float | None, ...] = OFFSETS
    if dataset.kind is None:
        has_floats = any(c.type == "float64" and c.name not in ignored for c in columns)
        if not has_floats or (dataset.row_count or 0) * len(columns) > MOST_CELLS:
            offsets = (None,) if ignored else ()
    digests = []
    for offset in offsets:
        if not ((found := adapter.coarse(value, offset, ignored)) and found.data_hash):
            return dataset
        order = f"/{found.order_hash[-_DIGITS:]}" if found.order_hash else ""
        digests.append(found.data_hash[-_DIGITS:] + order)
    if ignored:
        marked = [c.replace(not_in_coarse=True) if c.name in ignored else c for c in columns]
        dataset = dataset.replace(columns=marked)
    return dataset.replace(coarse=" ".join(digests) or None)


def _ignored(dataset: Dataset) -> set[str]:
    """Return the columns that the policy may ignore. The gate checks that it does."""
    if not dataset.columns:
        return set()
    with suppress(UbunyeError, OSError):  # the card and the gate report an unreadable policy
        # What is shown has no name yet.
        entries = [
            entry
            for entry in load_policy(find_root()).outputs
            if entry.ignore and entry.column
            if dataset.location == DISPLAY or is_named(entry.output, [dataset.name])
        ]
        names = (column.name for column in dataset.columns)
        return {name for name in names if any(is_named(e.column, [name]) for e in entries)}
    return set()
