"""The rows behind a change that the gate has found, where both runs kept theirs."""

from ubunye_core.diffing import diff_frames
from ubunye_core.diffing.result import Diff
from ubunye_core.keeping.reading import read_rows
from ubunye_core.receipt import Dataset
from ubunye_core.spark.sessions import running_session
from ubunye_core.store import Store


def diff_outputs(store: Store, before: Dataset, after: Dataset, rtol: float, atol: float) -> Diff:
    """By a key, if one can be found. Raises UbunyeError.

    The tolerances are for floats and decimals. An id or a count that is off by one has changed.
    """
    session = running_session()
    old, new = (
        read_rows(store, f"The {side}'s {dataset.name}", dataset, session)
        for side, dataset in (("baseline", before), ("candidate", after))
    )
    found = diff_frames(old, new, None, rtol, atol, fractions_only=True)
    if key := found.suggested_key:
        return diff_frames(old, new, key, rtol, atol, fractions_only=True)
    return found
