"""Telling a value that only follows the calendar, such as a column `month`, from a measurement."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import lru_cache

from ubunye_core.daily.measures import Day

_NUMBERS = ("%Y", "%y", "%m", "%d", "%j", "%V", "%U", "%W", "%w", "%u", "%Y%m", "%Y%m%d")
_TEXTS = ("%B", "%b", "%A", "%a", "%Y-%m", "%Y/%m", "%G-W%V")
_CHECKED = 8


def follows_calendar(days: Sequence[Day]) -> bool:
    """Return whether each day has one value, which is a part of its date or of the day before."""
    return all(_only_value(day) in _parts(day.date) for day in days[:_CHECKED])


def _only_value(day: Day) -> float | str | None:
    if day.column.distinct != 1:
        return day.profile.number
    if day.column.quantiles:
        return day.column.quantiles[0]
    return next(iter(day.column.categories or ()), None)


@lru_cache(maxsize=1024)
def _parts(day: date) -> frozenset[float | str]:
    parts: set[float | str] = set()
    for one in (day, max(day, date.min + timedelta(1)) - timedelta(1)):
        quarter = (one.month + 2) // 3
        parts |= {one.strftime(form) for form in (*_NUMBERS, *_TEXTS)}
        parts |= {int(one.strftime(form)) for form in _NUMBERS}
        parts |= {one.weekday(), quarter, f"Q{quarter}", f"{one.year}Q{quarter}"}
    return frozenset(parts)
