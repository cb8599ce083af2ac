"""The rows that differ between two frames. Values are equal where their rows-x1 cells are."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from ubunye_core.compare.diff_terms import DiffTerms, Tolerance
from ubunye_core.compare.row_diff import Diff
from ubunye_core.plugins.registry import is_spark
from ubunye_core.progress import working


def diff_frames(
    old: Any,
    new: Any,
    key: str | Sequence[str] | None,
    rtol: Tolerance,
    atol: Tolerance,
    fractions_only: bool = False,
) -> Diff:
    """`fractions_only` keeps a single tolerance from integers. Raises UbunyeError."""
    terms = partial(DiffTerms.checked, key=key, rtol=rtol, atol=atol, fractions_only=fractions_only)
    with working("diff"):
        if is_spark(old) or is_spark(new):
            from ubunye_core.adapters.spark.diff import spark_diff

            return spark_diff(old, new, terms)
        from ubunye_core.adapters.eager.diff import local_diff

        return local_diff(old, new, terms)


def unique_key(old: Any, new: Any, unsteady: Collection[str]) -> list[str] | None:
    """Columns that are unique in both frames, if any are. Raises UbunyeError."""
    with working("find a key"):
        if is_spark(old) or is_spark(new):
            from ubunye_core.adapters.spark.diff import spark_key

            return spark_key(old, new, unsteady)
        from ubunye_core.adapters.eager.diff import local_key

        return local_key(old, new, unsteady)
