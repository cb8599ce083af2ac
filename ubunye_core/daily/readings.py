"""One output's profile set against those of other dates: each statistic, and its usual range."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ubunye_core.daily.calendar import follows_calendar
from ubunye_core.daily.measures import NULLS, NUMBER, ROWS, Day, Measure, of_values
from ubunye_core.daily.usual import is_like_last_week, usual
from ubunye_core.model.profiles import ColumnProfile
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.unusual import FEWEST_DATES
from ubunye_core.model.wording import Wording

_KINDS = {"number": "numbers", "time": "times", "text": "text", "other": "other values"}
_NEARLY_ALL = 0.9


class Reading(NamedTuple):
    measure: Measure
    value: float
    # None if there are too few other dates, or any value would do.
    usual: tuple[float, float] | None = None
    unusual: Wording | None = None


def oddities(
    name: str, today: Day, others: Sequence[Day], is_watched: Callable[[str], bool]
) -> Iterator[Wording]:
    """Yield what is unusual in an output, at most once for each column. `others`: nearest first."""
    if copied := _copied(today, others):
        yield copied
        return
    if _is_nan(today) and _is_rare(today, others, list(map(_is_nan, others))):
        yield Wording.plain(f"{name} is not a finite number")
    yield from _first_unusual(output_readings(name, today, others, quick=True))
    tables = [day for day in others if day.profile.columns is not None]
    # An empty table may have any columns, and they have no values.
    tables = [day for day in tables if day.profile.sampled]
    if not today.profile.sampled or len(tables) < FEWEST_DATES:
        return
    names = {**(tables[0].profile.columns or {}), **(today.profile.columns or {})}
    for table in tables[1:FEWEST_DATES]:
        names |= table.profile.columns or {}
    for column in filter(is_watched, {name_key(one): one for one in names}.values()):
        if found := _reshaped(column, today, tables):
            yield Wording.plain(found)
        else:
            yield from _first_unusual(column_readings(column, today, tables, quick=True))


def output_readings(
    name: str, today: Day, others: Sequence[Day], quick: bool = False
) -> Iterator[Reading]:
    """Yield the reading of a table's rows or of a number. If `quick`, it may skip a usual one."""
    if today.profile.rows is not None:
        yield from _read(ROWS, name, today, others, quick)
    else:
        others = [] if follows_calendar([today, *others]) else others
        yield from _read(NUMBER, name, today, others, quick)


def column_readings(
    column: str, table: Day, tables: Sequence[Day], quick: bool = False
) -> Iterator[Reading]:
    """Yield the readings of a column, the most telling first."""
    if not (today := _at(column, table)):
        return
    others = [day for one in tables if (day := _at(column, one))]
    yield from _read(NULLS, column, today, others, quick)
    alike = [day for day in others if day.column.kind == today.column.kind]
    if today.column.kind:
        alike = [] if follows_calendar([today, *alike]) else alike
        for measure in of_values(today.column.kind, alike):
            yield from _read(measure, column, today, alike, quick)


def _read(
    measure: Measure, name: str, today: Day, others: Sequence[Day], quick: bool
) -> Iterator[Reading]:
    if (value := measure.read(today)) is None:
        return
    known = [(day, found) for day in others if (found := measure.read(day)) is not None]
    if len(known) < FEWEST_DATES:
        yield Reading(measure, value)
        return
    scale = measure.scale(today, [day for day, _ in known], [found for _, found in known])
    points = [(day.date.toordinal(), scale.forward(found)) for day, found in known]
    now = (today.date.toordinal(), scale.forward(value))
    if quick and is_like_last_week(points, now, scale.least_move):
        return
    band = usual(points, now, scale.least_move)
    side = "up" if now[1] > band.expected else "down"
    is_unusual = not band.allows(now[1]) and measure.only in (None, side)
    limits = (scale.back(band.expected - band.margin), scale.back(band.expected + band.margin))
    words = measure.words(name, value, scale.back(band.expected)) if is_unusual else None
    yield Reading(measure, value, limits if all(map(math.isfinite, limits)) else None, words)


def _first_unusual(readings: Iterator[Reading]) -> list[Wording]:
    return next(([reading.unusual] for reading in readings if reading.unusual), [])


def _column(name: str, day: Day) -> ColumnProfile | None:
    """Find a column by its name or its pseudonym, since runs may differ in which they have."""
    columns = day.profile.columns or {}
    if name in columns:
        return columns[name]
    return next((c for other, c in columns.items() if name_key(other) == name_key(name)), None)


def _at(name: str, day: Day) -> Day | None:
    column = _column(name, day)
    return Day(day.date, day.profile, column) if column and day.profile.sampled else None


def _is_nan(day: Day) -> bool:
    return day.profile.rows is None and day.profile.number is None


def _copied(today: Day, others: Sequence[Day]) -> Wording | None:
    """Notice a table with another date's rows, if nearly every date has rows of its own."""
    hashes = [day.profile.data_hash for day in others if day.profile.rows]
    if today.profile.rows and len(set(hashes)) >= max(_NEARLY_ALL * len(hashes), FEWEST_DATES):
        for day in others:
            if day.profile.data_hash == today.profile.data_hash:
                return Wording.plain(f"the same rows as on {day.date}")
    return None


def _reshaped(name: str, today: Day, tables: Sequence[Day]) -> str | None:
    """Say whether a column has come, gone or changed its kind, if columns seldom do."""
    now, columns = _column(name, today), [_column(name, day) for day in tables]
    if now is None:
        is_regular = _is_rare(today, tables, [column is None for column in columns])
        return f"{name} is missing" if is_regular else None
    if not any(columns):
        shapes = {frozenset(map(name_key, day.profile.columns or ())) for day in tables}
        # A pivot has other columns every day.
        return f"{name} is a new column" if len(shapes) <= 1 + len(tables) // 10 else None
    typed = [(day, c.kind) for day, c in zip(tables, columns, strict=True) if c and c.kind]
    if now.kind and len(typed) >= FEWEST_DATES:
        days, kinds = [day for day, _ in typed], [kind for _, kind in typed]
        if _is_rare(today, days, [kind == now.kind for kind in kinds]):
            was = Counter(kind for kind in kinds if kind != now.kind).most_common(1)[0][0]
            return f"{name} holds {_KINDS[now.kind]}, usually {_KINDS[was]}"
    return None


def _is_rare(today: Day, others: Sequence[Day], happened: Sequence[bool]) -> bool:
    """Return whether something that is so today is unusual, given the days on which it was so."""
    points = [(d.date.toordinal(), float(was)) for d, was in zip(others, happened, strict=True)]
    return not all(happened) and not usual(points, (today.date.toordinal(), 1), 0.5).allows(1)
