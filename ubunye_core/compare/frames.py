"""The rows that differ between two frames. Values are equal where their rows-x1 cells are."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from ubunye_core.compare.diff_terms import DiffTerms, Tolerance
from ubunye_core.compare.row_diff import Diff
from ubunye_core.plugins.registry import shared_adapter
from ubunye_core.progress import working


def diff_frames(
    old: Any,
    new: Any,
    key: str | Sequence[str] | None,
    rtol: Tolerance,
    atol: Tolerance,
    fractions_only: bool = False,
    in_order: bool = False,
    without: Collection[str] = (),
) -> Diff:
    """Diff two frames. With `fractions_only`, a single tolerance does not apply to integers."""
    terms = partial(DiffTerms.checked, key=key, rtol=rtol, atol=atol, fractions_only=fractions_only)
    with working("diff"):
        return shared_adapter(old, new)[0].diff(
            old, new, partial(terms, in_order=in_order, without=without)
        )
