"""The usual range of one statistic on one date, from its values on other dates.

Every estimate is a median or a quantile, so that a few broken days do not move it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

_WEEK = 7
# The ordinals of Saturdays and Sundays, modulo a week.
_WEEKEND = {6: 0, 0: 6}
# The second level that a value may match. So the end of a fault that lasted is not reported.
_LONG_RUN = 28
# The margin is this many times the error that most days stay within.
_MARGINS, _MOST_DAYS = 4.0, 0.85
_FEWEST_FOR_A_TREND, _FEWEST_FOR_A_WEEKDAY = 10, 3
# A doubtful weekday effect may make an error at most this many times larger.
_DOUBT = 3

# A date's ordinal, and the value then.
Point = tuple[int, float]


class Usual(NamedTuple):
    expected: float
    margin: float

    def allows(self, value: float) -> bool:
        return abs(value - self.expected) <= self.margin


def usual(nearest_first: Sequence[Point], today: Point, least_margin: float) -> Usual:
    """Return the range that today's value lies in, or if there is none, the likeliest one."""
    day, value = today
    slope = _slope(points := sorted(nearest_first))
    days, flat = [d for d, _ in points], [v - slope * (d - day) for d, v in points]

    by_weekday: dict[int, dict[int, float]] = defaultdict(dict)
    for at, d in enumerate(days):
        by_weekday[d % _WEEK][d] = flat[at] - median(_week_around(flat, at))

    def weekday_effect(d: int) -> float:
        # Without the day itself, or a short history would seem to have no noise.
        effects = [effect for other, effect in by_weekday[d % _WEEK].items() if other != d]
        # Until a second week has been seen, Saturday and Sunday stand in for each other.
        twin = by_weekday[_WEEKEND[d % _WEEK]] if d % _WEEK in _WEEKEND else {}
        return _cautious(effects or list(twin.values()))

    steady = [v - weekday_effect(d) for d, v in zip(days, flat, strict=True)]

    def is_in_doubt(d: int) -> bool:
        # What seems to be this weekday's habit may be one broken day.
        return len(by_weekday[d % _WEEK].keys() - {d}) < _FEWEST_FOR_A_WEEKDAY

    errors = sorted(
        min(_error(steady, at), _DOUBT * _error(flat, at) if is_in_doubt(d) else math.inf)
        for at, d in enumerate(days)
    )
    margin = max(_MARGINS * errors[math.ceil(_MOST_DAYS * len(errors)) - 1], least_margin)

    by_day = dict(zip(days, steady, strict=True))
    near = [by_day[d] for d, _ in nearest_first]
    levels = [median(near[:count]) + weekday_effect(day) for count in (_WEEK, _LONG_RUN)]
    if is_in_doubt(day):
        levels.append(median(near[:_WEEK]))
    ranges = [Usual(level, margin) for level in levels]
    return next((one for one in ranges if one.allows(value)), ranges[0])


def is_like_last_week(nearest_first: Sequence[Point], today: Point, least_margin: float) -> bool:
    """Return whether the value is close to both the week's and its weekday's. This is quick."""
    day, value = today
    weekdays = [v for d, v in nearest_first if (d - day) % _WEEK == 0][:_FEWEST_FOR_A_WEEKDAY]
    groups = ([v for _, v in nearest_first[:_WEEK]], weekdays)
    return all(abs(value - median(group)) <= least_margin for group in groups if group)


def _slope(points: Sequence[Point]) -> float:
    """Return the change in a day, from dates a week apart so that the weekday cancels out."""
    if len(points) < _FEWEST_FOR_A_TREND:
        return 0
    pairs = zip(points, points[_WEEK:], strict=False)
    return median((v2 - v1) / (d2 - d1) for (d1, v1), (d2, v2) in pairs)


def _week_around(values: Sequence[float], at: int) -> list[float]:
    start = max(min(at - _WEEK // 2, len(values) - _WEEK), 0)
    return list(values[start : start + _WEEK])


def _error(values: Sequence[float], at: int) -> float:
    others = _week_around(values, at)
    others.remove(values[at])
    return abs(values[at] - median(others))


def _cautious(effects: list[float]) -> float:
    """Return the median. Of two middle values, it takes the one nearer to no effect."""
    effects.sort()
    return min(effects[(len(effects) - 1) // 2 : len(effects) // 2 + 1], key=abs, default=0)
