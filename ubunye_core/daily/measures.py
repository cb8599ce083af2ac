"""The statistics that are read from a profile, each with its scale and its words."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from statistics import median
from typing import Literal, NamedTuple

from ubunye_core.daily import phrases, scales
from ubunye_core.daily.phrases import percent, times, usually, with_values
from ubunye_core.daily.scales import Scale
from ubunye_core.model.profiles import ColumnKind, ColumnProfile, Profile
from ubunye_core.model.wording import Wording

_EPOCH, _DAY_SECONDS = date(1970, 1, 1), 86_400
_FEWEST_FOR_A_LEVEL, _RECENT = 10, 14
_LEAST_FACTOR = 1.25
_NO_COLUMN = ColumnProfile()


class Day(NamedTuple):
    """An output on one date, and the column of it that is being looked at."""

    date: date
    profile: Profile
    column: ColumnProfile = _NO_COLUMN

    @property
    def present(self) -> int:
        return self.profile.sampled - self.column.nulls


@dataclass(frozen=True)
class Measure:
    title: str
    read: Callable[[Day], float | None]
    # Given the day that is judged, the others, and their values.
    scale: Callable[[Day, Sequence[Day], Sequence[float]], Scale]
    # Given the name of the column or the number, the value, and what was expected.
    words: Callable[[str, float, float], Wording]
    is_share: bool = False
    # The only direction that is worth reporting, if there is one.
    only: Literal["up", "down"] | None = None
    # Whether it is drawn even if it has never been unusual.
    is_main: bool = False


def _share(
    title: str,
    count: Callable[[Day], int | None],
    template: str,
    only: Literal["up"] | None = None,
) -> Measure:
    """Return the measure of a share of the values that are not null."""

    def read(day: Day) -> float | None:
        return None if (found := count(day)) is None or not day.present else found / day.present

    def words(name: str, share: float, expected: float) -> Wording:
        return Wording.plain(f"{name} {template.format(percent(share))}, {usually(expected)}")

    return Measure(title, read, _share_of_present, words, is_share=True, only=only)


def _share_of_present(day: Day, *_: object) -> Scale:
    return scales.share(day.present)


def _number_scale(day: Day, days: Sequence[Day], others: Sequence[float]) -> Scale:
    numbers = [one.profile.number for one in (day, *days)]
    is_count = all(isinstance(number, int) and number >= 0 for number in numbers)
    return (scales.count if is_count else scales.signed)(others, 1.2)


def _level(day: Day) -> float | None:
    # The few numbers of a column that is nearly all zeros have no level.
    enough = min(_FEWEST_FOR_A_LEVEL, day.present / 2)
    return day.column.level if day.present - (day.column.zeros or 0) >= enough else None


def _quantile(at: int, day: Day) -> float | None:
    return day.column.quantiles[at] if day.column.quantiles else None


def _spread(days: Sequence[Day]) -> float:
    """Return the usual distance from the first decile to the last."""
    return median(q[-2] - q[1] for day in days if (q := day.column.quantiles))


def _level_scale(day: Day, days: Sequence[Day], levels: Sequence[float]) -> Scale:
    # About three standard errors of a mean, which matters for a table of a few rows.
    noise = _spread(days) / median(levels) / math.sqrt(day.present)
    return scales.ratio(max(_LEAST_FACTOR, math.exp(min(noise, 2))))


def _median_scale(day: Day, days: Sequence[Day], medians: Sequence[float]) -> Scale:
    """It is for a narrow column, such as air pressure, which can shift a lot and keep its level."""
    is_narrow = 0 < (spread := _spread(days)) < abs(median(medians)) * (_LEAST_FACTOR - 1)
    return scales.linear(spread if is_narrow else math.inf)


def _largest(day: Day) -> float | None:
    ends = day.column.quantiles
    return (max(-ends[0], ends[-1]) or None) if ends else None


def _days_after(at: int, day: Day) -> float | None:
    """Return a quantile of a column of times, in days after the start of the run's date."""
    seconds = _quantile(at, day)
    return None if seconds is None else seconds / _DAY_SECONDS - (day.date - _EPOCH).days


def _repeats(day: Day) -> int | None:
    return None if day.column.distinct is None else day.present - day.column.distinct


def _in_category(category: str, day: Day) -> int:
    """A text that is not listed may have as many rows as any other that is not."""
    return (day.column.categories or {}).get(category, day.column.unlisted or 0)


def _category(category: str, is_main: bool) -> Measure:
    def read(day: Day) -> float | None:
        return _in_category(category, day) / day.present

    words = partial(phrases.of_category, category)
    return Measure(f"share of {category!r}", read, _share_of_present, words, True, None, is_main)


ROWS = Measure(
    "rows",
    lambda day: day.profile.rows,
    lambda day, days, others: scales.count(others, 1.4),
    phrases.of_rows,
    is_main=True,
)
NUMBER = Measure(
    "value", lambda day: day.profile.number, _number_scale, phrases.of_number, is_main=True
)
NULLS = Measure(
    "nulls",
    lambda day: day.column.nulls / day.profile.sampled,
    lambda day, *_: scales.share(day.profile.sampled),
    lambda name, now, then: Wording.plain(f"{name} {percent(now)} null, {usually(then)}"),
    is_share=True,
    is_main=True,
)
_LEVEL = Measure(
    "level",
    _level,
    _level_scale,
    lambda name, now, then: with_values(f"{name} is {times(now, then, 'level')}", now, then),
    is_main=True,
)
_MEDIAN = Measure(
    "median",
    partial(_quantile, 5),
    _median_scale,
    lambda name, now, then: with_values(
        f"{name} has shifted {'up' if now > then else 'down'} by more than its spread", now, then
    ),
)
_LARGEST = Measure(
    "largest size",
    _largest,
    lambda *_: scales.ratio(10),
    lambda name, now, then: with_values(f"{name} reaches {times(now, then, 'extreme')}", now, then),
    only="up",
)
_LATEST = Measure(
    "latest time, in days after the date",
    partial(_days_after, -1),
    lambda *_: scales.linear(0.9),
    lambda name, now, then: phrases.of_days(f"the latest {name}", now, then),
    only="down",
    is_main=True,
)
_MIDDLE_TIME = Measure(
    "median time, in days after the date",
    partial(_days_after, 5),
    lambda day, days, _: scales.linear(max(_spread(days) / _DAY_SECONDS, 0.9)),
    phrases.of_days,
)
_LENGTH = Measure(
    "mean length",
    lambda day: day.column.length or None,
    lambda *_: scales.ratio(_LEAST_FACTOR),
    lambda name, now, then: with_values(f"{name} is {times(now, then, 'length')}", now, then),
)
_ZEROS = _share("zeros", lambda day: day.column.zeros, "{} zero")
_NEGATIVES = _share("negative numbers", lambda day: day.column.negatives, "{} negative")
_COMMONEST = _share(
    "commonest value", lambda day: day.column.commonest, "has one value in {} of its rows", "up"
)
_REPEATS = _share("repeats", _repeats, "repeats a value in {} of its rows", "up")


def of_values(kind: ColumnKind | None, days: Sequence[Day]) -> Iterator[Measure]:
    """Yield the measures of a column's values, the most telling first. `days` have that kind."""
    if kind == "time":
        yield from (_MIDDLE_TIME, _LATEST)
    if kind == "number":
        yield from (_LEVEL, _ZEROS, _NEGATIVES, _COMMONEST, _MEDIAN, _LARGEST)
    if kind == "text":
        yield from (*_of_categories(days[:_RECENT]), _COMMONEST, _LENGTH)
    # In any other column, the share of repeats only follows the number of rows.
    if 2 * sum(_repeats(day) == 0 for day in days) > len(days):
        yield _REPEATS


def _of_categories(days: Sequence[Day]) -> Iterator[Measure]:
    """Yield a measure for each text that most days have, and one for all the others together.

    So a column whose texts are new every day, such as a date, always has 100% of others.
    """
    seen = Counter(category for day in days for category in day.column.categories or ())
    if not (regular := [category for category, n in seen.items() if 2 * n > len(days)]):
        return

    def others(day: Day) -> int:
        listed = day.column.categories or {}
        if day.column.distinct == len(listed):
            return sum(rows for category, rows in listed.items() if category not in regular)
        return max(day.present - sum(_in_category(one, day) for one in regular), 0)

    yield _share("new or rare values", others, "has new or rare values in {} of its rows", "up")
    yield from (_category(category, is_main=at < 3) for at, category in enumerate(regular))
