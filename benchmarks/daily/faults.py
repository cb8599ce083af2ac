"""Faults that pipelines have. Each takes one day's table, and breaks one column or the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from .feeds import Feed


@dataclass(frozen=True)
class Trial:
    feed: Feed
    day: date
    rng: np.random.Generator

    @property
    def table(self) -> pd.DataFrame:
        return self.feed.days[self.day]

    def some(self, share: float) -> Any:
        """Return a mask of this share of the rows, and at least one."""
        return self.rng.permutation(len(self.table)) < max(round(share * len(self.table)), 1)


# The broken table, and the column that a report must name. With None, any report counts.
Broken = tuple[pd.DataFrame, str | None]
Fault = Callable[[Trial], Broken]
Edit = Callable[["pd.Series[Any]", Trial], "pd.Series[Any]"]


def _in(columns: Callable[[Feed], Sequence[str]], edit: Edit) -> Fault:
    def fault(trial: Trial) -> Broken:
        name = str(trial.rng.choice(columns(trial.feed)))
        return trial.table.assign(**{name: edit(trial.table[name], trial)}), name

    return fault


def _number(edit: Edit) -> Fault:
    return _in(lambda feed: feed.numbers, edit)


def _text(edit: Edit) -> Fault:
    return _in(lambda feed: feed.texts, edit)


def _nulls(share: float) -> Fault:
    return _in(lambda feed: [*feed.numbers, *feed.texts], lambda c, t: c.mask(t.some(share)))


def _rows_lost(share: float) -> Fault:
    return lambda trial: (trial.table[~trial.some(share)], None)


def _dropped(trial: Trial) -> Broken:
    name = str(trial.rng.choice(trial.table.columns))
    return trial.table.drop(columns=name), name


def _a_category(trial: Trial) -> tuple[str, "pd.Series[bool]"]:
    """Choose any text that has a tenth of a column's rows or more."""
    shares = {name: trial.table[name].value_counts(normalize=True) for name in trial.feed.texts}
    large = [(name, text) for name, one in shares.items() for text in one.index[one >= 0.1]]
    name, text = large[trial.rng.integers(len(large))]
    return name, trial.table[name] == text


def _category_lost(trial: Trial) -> Broken:
    return trial.table[~_a_category(trial)[1]], None


def _category_renamed(trial: Trial) -> Broken:
    name, rows = _a_category(trial)
    column = trial.table[name]
    return trial.table.assign(**{name: column.mask(rows, column.str.swapcase())}), name


FAULTS: dict[str, Fault] = {
    "a column times 100": _number(lambda c, _: c * 100),
    "a column divided by 100": _number(lambda c, _: c / 100),
    "a column zeroed": _number(lambda c, _: c * 0),
    "a column's sign flipped": _number(lambda c, _: -c),
    "-9999 in 10% of a column": _number(lambda c, t: c.mask(t.some(0.1), -9999)),
    "numbers read as text": _number(lambda c, _: c.astype("string")),
    "60% of a column null": _nulls(0.6),
    "20% of a column null": _nulls(0.2),
    "a default in half of a text column": _text(lambda c, t: c.mask(t.some(0.5), "n/a")),
    "a category renamed": _category_renamed,
    "a category's rows lost": _category_lost,
    "a column dropped": _dropped,
    "half of the rows lost": _rows_lost(0.5),
    "every row twice": lambda t: (pd.concat([t.table, t.table], ignore_index=True), None),
    "yesterday's rows again": lambda t: (t.feed.days[t.day - timedelta(1)], None),
    "times a day early": _in(lambda feed: [feed.time], lambda c, _: c - pd.Timedelta(days=1)),
}
# Near or under the least moves that are reported. They show where the check stops seeing.
SMALL_FAULTS: dict[str, Fault] = {
    "a column times 1.6": _number(lambda c, _: c * 1.6),
    "a column times 1.1": _number(lambda c, _: c * 1.1),
    "one value times 1,000": _number(lambda c, t: c.mask(t.some(0), c * 1000)),
    "5% of a column null": _nulls(0.05),
    "10% of the rows lost": _rows_lost(0.1),
}
