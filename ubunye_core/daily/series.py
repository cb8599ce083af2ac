"""A task's daily series: which runs stand for the other dates, and their profiles."""

import json
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from ubunye_core.daily.measures import Day
from ubunye_core.model.dates import split_date
from ubunye_core.model.profiles import Profile
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.store import Store
from ubunye_core.store.index_entries import IndexEntry

# Eight weeks.
MOST_DATES = 56


class DatedRun(NamedTuple):
    entry: IndexEntry
    # By the `name_key` of the output.
    profiles: dict[str, Profile]

    def day(self, output: str) -> Day | None:
        profile = self.profiles.get(name_key(output))
        return Day(date.fromisoformat(self.entry.date), profile) if profile else None


class Series:
    """The successful runs that differ from one run only in their dates."""

    def __init__(self, store: Store, entries: Iterable[IndexEntry], like: IndexEntry) -> None:
        key = _series_key(like.variables)
        self._store, self._loaded = store, dict[str, DatedRun]()
        self._entries = [
            e for e in entries if e.status == "success" and _series_key(e.variables) == key
        ]

    def run(self, entry: IndexEntry) -> DatedRun:
        if entry.run_id not in self._loaded:
            profiles = self._store.profiles.of_run(entry.run_id).items()
            self._loaded[entry.run_id] = DatedRun(entry, {name_key(n): p for n, p in profiles})
        return self._loaded[entry.run_id]

    def last_of_each_date(self) -> list[IndexEntry]:
        return sorted(_last_of_each_date(self._entries), key=lambda entry: entry.date)

    def around(self, own: IndexEntry) -> list[IndexEntry]:
        """Return the last run of each other date, nearest first, as things stood at this run.

        So a rerun replaces a broken day, and no later run changes what is said of this one.
        """
        day = date.fromisoformat(own.date)
        earlier = (e for e in self._entries if e.started < own.started and e.date != own.date)

        def distance(entry: IndexEntry) -> tuple[int, str]:
            return abs((date.fromisoformat(entry.date) - day).days), entry.date

        return sorted(_last_of_each_date(earlier), key=distance)[:MOST_DATES]

    def days(self, entries: Sequence[IndexEntry], output: str) -> list[Day]:
        return [day for entry in entries if (day := self.run(entry).day(output))]


@lru_cache(maxsize=4096)
def _series_key(variables: str) -> str:
    """Return a run's variables without their dates. An hour stays, so 05:00 goes with 05:00."""
    values = json.loads(variables).items()
    return json.dumps(sorted((k, [d[1]] if (d := split_date(v)) else v) for k, v in values))


def _last_of_each_date(entries: Iterable[IndexEntry]) -> Iterable[IndexEntry]:
    return {entry.date: entry for entry in entries}.values()
