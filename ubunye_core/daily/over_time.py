"""The course of an output's statistics over the dates, with the range that was usual on each."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from ubunye_core.daily.measures import Measure
from ubunye_core.daily.readings import Reading, column_readings, output_readings
from ubunye_core.daily.series import Series
from ubunye_core.model.errors import UbunyeError, did_you_mean, listed
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.store import Store
from ubunye_core.store.versions import TableVersion

MOST_CHARTED = 366
_MOST_COURSES = 6


@dataclass(frozen=True)
class Course:
    measure: Measure
    # In the order of the dates.
    readings: dict[date, Reading]

    @property
    def was_unusual(self) -> bool:
        return any(reading.unusual for reading in self.readings.values())


def profiled_columns(store: Store, version: TableVersion) -> list[str]:
    profile = store.profiles.of_run(version.entry.run_id).get(version.output)
    return list(profile.columns or ()) if profile else []


def courses(store: Store, version: TableVersion, column: str | None) -> list[Course]:
    """Return the course of a number, of a table's rows, or of a column. Raises UbunyeError.

    The dates are those of the version's series, up to its own if there are too many to draw.
    """
    series, output = Series(store, version.history.runs.entries, version.entry), version.output
    entries = series.last_of_each_date()
    end = max(sum(entry.date <= version.entry.date for entry in entries), MOST_CHARTED)
    by_title: dict[str, dict[date, Reading]] = defaultdict(dict)
    for entry in entries[end - MOST_CHARTED : end]:
        if today := series.run(entry).day(output):
            others = series.days(series.around(entry), output)
            for reading in (
                column_readings(column, today, others)
                if column
                else output_readings(output, today, others)
            ):
                by_title[reading.measure.title][today.date] = reading
    if not by_title:
        raise _nothing_to_draw(store, version, column)
    found = [Course(list(days.values())[-1].measure, days) for days in by_title.values()]
    found.sort(key=lambda course: not course.measure.is_main)
    return [c for c in found if c.measure.is_main or c.was_unusual][:_MOST_COURSES]


def _nothing_to_draw(store: Store, version: TableVersion, column: str | None) -> UbunyeError:
    known = profiled_columns(store, version)
    if column and known and name_key(column) not in map(name_key, known):
        hint = did_you_mean(column, known) or f" Its columns are {listed(known, 10)}."
        return UbunyeError(f"{version.table} has no column {column}.{hint}")
    if column and version.dataset.kind:
        return UbunyeError(f"{version.table} is not a table, so it has no columns. Leave it out.")
    what = f"column {column} of {version.table}" if column else version.table
    return UbunyeError(
        f"There is no profile of {what}. Only tables and numbers have one, on the machine that "
        "ran their task, and --no-keep leaves only a table's row count."
    )
