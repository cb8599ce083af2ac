"""The rows that differ between two frames. Values are equal where their rows-x1 cells are."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ubunye_core.compare.diff_terms import DiffTerms, Tolerance
from ubunye_core.compare.keys import best_pairing
from ubunye_core.compare.positions import stayed_in_place
from ubunye_core.compare.row_diff import Diff
from ubunye_core.plugins.registry import is_lazy, shared_adapter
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

    def find_key() -> list[str] | None:
        keyed = _by_best_key(old, new, rtol, atol, fractions_only, without)
        return keyed.key if keyed else None

    terms = partial(DiffTerms.checked, key=key, rtol=rtol, atol=atol, fractions_only=fractions_only)
    with working("diff"):
        found = shared_adapter(old, new)[0].diff(
            old, new, partial(terms, in_order=in_order, without=without)
        )
    return replace(found, _find_key=find_key)


def paired_diff(
    old: Any,
    new: Any,
    rtol: Tolerance = 0,
    atol: Tolerance = 0,
    fractions_only: bool = False,
    without: Collection[str] = (),
    has_order: bool = True,
) -> Diff:
    """Diff two frames by the key that is found, or else by position if the rows stayed in place."""
    by = partial(diff_frames, old, new, None, rtol, atol, fractions_only, without=without)
    is_held = not (is_lazy(old) or is_lazy(new))
    # Every column of a single row is unique, and none is a key.
    is_one_row = is_held and len(old) == len(new) == 1
    keyed = None if is_one_row else _by_best_key(old, new, rtol, atol, fractions_only, without)
    # In a key, an integer loses its tolerance, so the rows may be closer with none.
    if keyed and not ((rtol or atol) and keyed.counts.added and not fractions_only):
        return keyed
    plain = replace(by(), _find_key=lambda: None)
    if keyed:
        return min(keyed, plain, key=lambda diff: diff.differing_cells)
    is_even = plain.counts.added == plain.counts.removed > 0 and plain.compared_columns
    if not (is_even and is_held and (has_order or is_one_row)):
        return plain
    placed = by(in_order=True)
    return placed if stayed_in_place(old, new, placed, plain) else plain


def _by_best_key(
    old: Any,
    new: Any,
    rtol: Tolerance,
    atol: Tolerance,
    fractions_only: bool,
    without: Collection[str],
) -> Diff | None:
    tolerant = [str(name) for by in (rtol, atol) if isinstance(by, Mapping) for name in by]
    with working("find a key"):
        terms = partial(DiffTerms.checked, without=without)
        keys = shared_adapter(old, new)[0].unique_keys(old, new, terms)
        return best_pairing(
            (key for key in keys if not any(column.name in tolerant for column in key)),
            lambda key: diff_frames(old, new, key, rtol, atol, fractions_only, without=without),
        )
