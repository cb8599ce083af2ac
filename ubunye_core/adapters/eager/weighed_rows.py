"""Weighing a table: each column, then whether the rest still form the same rows, then the order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ubunye_core.adapters.eager import adapt
from ubunye_core.adapters.eager.weighed_columns import Compared, Values, weighed_column
from ubunye_core.compare.remarks import Block, Reason, Remark, Sides, Terms, as_volatile
from ubunye_core.hashing.xxh64 import SEED, chain_words, filled
from ubunye_core.model.names import with_repeats
from ubunye_core.model.pseudonyms import name_key

# A column's name, and its position among those of that name.
_Key = tuple[str, int]
_LABELS = ("", 0)


class TableBlock(Block):
    def __init__(self, frame: Any) -> None:
        adapted = adapt(frame)
        table = adapted.table()
        self.height = table.row_count
        keys = with_repeats(column.name for column in table.columns)
        values = (
            Values(partial(adapted.series, at), self.height, column)
            for at, column in enumerate(table.columns)
        )
        self.columns: dict[_Key, Values] = dict(zip(keys, values, strict=True))
        self.index = frame.index if isinstance(frame, pd.DataFrame | pd.Series) else None
        self.has_labels = table.ignored_labels is not None

    def remarks(self, sides: Sides, terms: Terms) -> Iterator[Remark]:
        tables = [dict(side.columns) for side in sides]
        are_labelled = all(s.index is not None for s in sides) and any(s.has_labels for s in sides)
        for table, side in zip(tables, sides, strict=True) if terms.is_shown else ():
            table |= {_LABELS: Values.of(side.index)} if are_labelled else {}
        if are_labelled and not terms.is_shown and not sides[0].index.equals(sides[1].index):
            yield Remark(Reason.LABELS)
        old, new, *again = tables
        shared = []
        for key in new | old:
            if terms.policy.for_column(key[0]).is_ignored:
                yield _on_column(Reason.IGNORED, key, terms)
            elif all(key in table for table in tables):
                shared.append(key)
            elif key in old or key in new:
                is_volatile = bool(again) and again[0].keys() != old.keys()
                yield _on_column(terms.unexplained(is_volatile).reason, key, terms)
        if any(side.height != self.height for side in sides):
            is_volatile = bool(again) and sides[2].height != self.height
            yield terms.unexplained(is_volatile)._replace(part="the number of rows")
            return
        yield from _on_rows({key: [table[key] for table in tables] for key in shared}, terms)
        if terms.is_shown and shared != [key for key in old if key in shared]:
            is_volatile = bool(again) and list(old) != list(again[0])
            yield terms.unexplained(is_volatile)._replace(part="the order of the columns")


def _on_rows(columns: dict[_Key, list[Values]], terms: Terms) -> Iterator[Remark]:
    has_again = len(terms.clocks.runs) > 2 and all(len(c) > 2 for c in columns.values())
    reasons: dict[_Key, Reason] = {}
    kept: dict[_Key, Compared] = {}
    for key, sides in columns.items():
        own = replace(terms, policy=terms.policy.for_column(key[0])).inside("", key[0])
        reason, column = weighed_column(sides, own)
        if reason is Reason.CLOCK and not column.has_same_values(1):
            reason = Reason.CHANGED
        if reason is Reason.CHANGED and not has_again:
            yield _on_column(reason, key, terms)
            return
        if reason:
            reasons[key] = reason
        if reason not in (Reason.CHANGED, Reason.VOLATILE):
            kept[key] = column

    rest = []
    if not _are_aligned(list(kept.values()), 1):
        steady = _steady(kept) if has_again else kept
        reasons |= dict.fromkeys(kept.keys() - steady.keys(), Reason.VOLATILE)
        if not _are_aligned(list((kept := steady).values()), 1):
            rest.append(Remark(Reason.CHANGED, "which values share a row"))
    if not rest and (moved := [column for column in kept.values() if not column.matches(1)]):
        # Ties may fall in any order, and a ranking of them is still one.
        is_volatile = has_again and not any(column.matches(2) for column in moved)
        rest.append(terms.order(is_volatile) if terms.is_ordered else Remark(Reason.ORDER))
    found = [_on_column(reasons[key], key, terms) for key in columns if key in reasons] + rest

    # In a random sample of rows, a column with few values may be steady by chance.
    random = sum(reason is Reason.VOLATILE for reason in reasons.values())
    others = (
        sides[0].cells for key, sides in columns.items() if reasons.get(key) is not Reason.VOLATILE
    )
    if random > len(columns) / 2 and not any(len(np.unique(c)) == len(c) > 1 for c in others):
        found = as_volatile(found)
    yield from found


def _steady(columns: dict[_Key, Compared]) -> dict[_Key, Compared]:
    """Return columns that form the same rows in both runs of the baseline."""
    steady: dict[_Key, Compared] = {}
    for key in sorted(columns, key=lambda key: not columns[key].matches(2)):
        if _are_aligned([*steady.values(), columns[key]], 2):
            steady[key] = columns[key]
    return steady


def _are_aligned(columns: Sequence[Compared], other: int) -> bool:
    """Return whether the baseline and the other side have the same rows, in any order."""
    if all(column.matches(other) for column in columns):
        return True
    keys = [filled(columns[0].sides[0].height, SEED) for _ in range(2)]
    for column in columns:
        keys = list(map(chain_words, keys, column.groups(other)))
    left, right = map(np.argsort, keys)
    if all(column.matches(other, left, right) for column in columns):
        return True
    # A wide tolerance puts many values in one group.
    inexact = [column for column in reversed(columns) if column.is_inexact]
    left, right = (
        np.lexsort([*(column.sides[side].floats for column in inexact), key])
        for side, key in zip((0, other), keys, strict=True)
    )
    return all(column.matches(other, left, right) for column in columns)


def _on_column(reason: Reason, key: _Key, terms: Terms) -> Remark:
    if key == _LABELS:
        return Remark(reason, "the row labels")
    name = name_key(key[0]) if name_key(key[0]) in terms.safe_names else key[0]
    return Remark(reason, f"column {name}", key[0])
