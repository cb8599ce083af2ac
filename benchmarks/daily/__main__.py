"""Count false alarms on a year of real days, and the share of injected faults that are caught.

scripts/setup bench && cd benchmarks && ../.venv/bin/python -m daily [--tuning] [--alarms]

Only January to June of the flights were looked at while the thresholds were chosen, with --tuning,
which has a seed of its own. A storm is defined in `feeds.is_storm`.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

import numpy as np

import ubunye_core
from ubunye_core.daily.measures import Day
from ubunye_core.daily.readings import oddities
from ubunye_core.daily.series import MOST_DATES
from ubunye_core.gate.review import against_previous
from ubunye_core.model.unusual import FEWEST_DATES
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.store import Store

from . import feeds
from .faults import FAULTS, SMALL_FAULTS, Trial
from .feeds import Feed

_LAST_TUNED = date(2013, 6, 30)
_NUMBER_FAULTS = {"a number times 100": 100, "a number at zero": 0}
# For each kind of fault, whether it was caught on each date.
Caught = dict[str, dict[date, bool]]


def alarms_of(feed: Feed) -> dict[date, list[str]]:
    """Record each day as a real task, and return what is said of each day that can be judged."""
    found = {}
    for day, table in feed.days.items():
        with ubunye_core.task(feed.name, dt=str(day)) as run:
            run.output("table", table)
            run.output("total", float(feed.total(table)))
        store = Store()
        daily = against_previous(store.history_of(run.receipt), run.receipt, None, store).daily
        if daily and daily.checked:
            found[day] = [one.wording.all for one in daily.unusual]
    return found


def _day(day: date, value: object) -> Day:
    profile = adapter_of(value).profile(value)
    assert profile
    return Day(day, profile.replace(data_hash=ubunye_core.fingerprint(value).data_hash))


def _told(today: Day, earlier: Sequence[Day], column: str | None) -> bool:
    nearest = earlier[: -MOST_DATES - 1 : -1]
    watched: Callable[[str], bool] = lambda name: column in (None, name)  # noqa: E731
    words = [wording.none for wording in oddities("total", today, nearest, watched)]
    return any(column is None or column in text for text in words)


def caught_in(feed: Feed, seed: int) -> Caught:
    """Break each day in each way, against the real days before it.

    A trial is left out if the fault changed nothing, or if the real day would have counted too.
    """
    tables = [_day(day, table) for day, table in feed.days.items()]
    totals = [_day(day, float(feed.total(table))) for day, table in feed.days.items()]
    caught: Caught = defaultdict(dict)
    rng = np.random.default_rng(seed)
    for at, real in list(enumerate(tables))[FEWEST_DATES:]:
        day, is_quiet = real.date, not _told(real, tables[:at], None)
        for kind, fault in (FAULTS | SMALL_FAULTS).items():
            table, column = fault(Trial(feed, day, rng))
            is_fair = is_quiet or not _told(real, tables[:at], column)
            if is_fair and (broken := _day(day, table)).profile.data_hash != real.profile.data_hash:
                caught[kind][day] = _told(broken, tables[:at], column)
        for kind, factor in () if _told(totals[at], totals[:at], None) else _NUMBER_FAULTS.items():
            broken = _day(day, float(feed.total(feed.days[day])) * factor)
            caught[kind][day] = _told(broken, totals[:at], None)
    return caught


def _share(found: Sequence[bool]) -> str:
    return f"{sum(found):,} of {len(found):,} ({np.mean(found):.1%})" if found else ""


def _column(
    feed: Feed, alarms: dict[date, list[str]], caught: Caught, days: Sequence[date]
) -> dict[str, str]:
    def results(kinds: Sequence[str]) -> list[bool]:
        return [caught[kind][day] for kind in kinds for day in days if day in caught[kind]]

    judged, large = [day for day in days if day in alarms], [*FAULTS, *_NUMBER_FAULTS]
    return {
        "**False alarms**": _share([bool(alarms[d]) for d in judged if d not in feed.storms]),
        "Storms reported": _share([bool(alarms[d]) for d in judged if d in feed.storms]),
        "**Faults caught**": _share(results(large)),
        **{kind: f"{np.mean(results([kind])):.0%}" for kind in large},
        **{f"Small: {kind}": f"{np.mean(results([kind])):.0%}" for kind in SMALL_FAULTS},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="only the days that were tuned on")
    parser.add_argument("--alarms", action="store_true", help="list each false alarm")
    options, flights = parser.parse_args(), feeds.flights()
    first_half = {day: rows for day, rows in flights.days.items() if day <= _LAST_TUNED}
    every = [flights, feeds.weather(flights.storms), feeds.shop()]
    columns = {}
    for feed in [replace(flights, days=first_half)] if options.tuning else every:
        alarms, caught = alarms_of(feed), caught_in(feed, seed=0 if options.tuning else 1)
        columns[feed.name] = _column(feed, alarms, caught, list(feed.days))
        if feed is flights:
            held_out = [day for day in feed.days if day > _LAST_TUNED]
            columns["flights, July on"] = _column(feed, alarms, caught, held_out)
        for day, words in alarms.items() if options.alarms else ():
            if words and day not in feed.storms:
                print(f"{feed.name}, {day:%a %Y-%m-%d}: {'; '.join(words)}")
    print(f"| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for label in columns["flights"]:
        print(f"| {label} | {' | '.join(column[label] for column in columns.values())} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UBUNYE_DIR"] = folder
        main()
