"""A number, a table's rows or a column's profile, on each date."""

from collections.abc import Sequence
from datetime import date

from ubunye_core.daily.over_time import Course, courses, profiled_columns
from ubunye_core.daily.phrases import percent, rounded
from ubunye_core.daily.readings import Reading
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.wording import Shown
from ubunye_core.store.versions import TableVersion
from ubunye_nb.ui.documents.document import Document, Span, Table, line
from ubunye_nb.ui.documents.figures import Picker, Picture, Toolbar
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.history import table_title
from ubunye_nb.ui.documents.routes import OverTime
from ubunye_nb.ui.pages.site import Site, run_in

_DATES_AS_TEXT, _MOST_UNUSUAL = 14, 20
_PRIVATE = "Its values are private, so they show only in a live notebook, or a terminal outside CI."


def over_time_page(site: Site, route: OverTime) -> Document:
    run = run_in(site.history(route.task, route.run), route.run)
    if (version := site.graph.tables.made_by(run, route.output)) is None:
        raise UbunyeError(f"Run {run.short_id} made no {route.output}. Choose another run.")
    return over_time(site, route, version, courses(site.store, version, route.column))


def over_time(
    site: Site, route: OverTime, version: TableVersion, found: Sequence[Course]
) -> Document:
    dates = sorted({day for course in found for day in course.readings})
    span = Span(f"{counted(len(dates), 'date')}, {dates[0]} to {dates[-1]}", "muted")
    columns = dict.fromkeys(filter(None, [*profiled_columns(site.store, version), route.column]))
    options = {"": "(row count)"} | {name: name for name in columns}
    pickers = [Picker("Column", route, "column", options)] if columns else []
    toolbar = Toolbar([*table_title(version), DOT, span], pickers)
    if not may_show_values(site.shows, version, route.column):
        return [toolbar, line(_PRIVATE, "muted"), *_unusual_dates(found, site.shows)]
    name = route.column or route.output
    chart = Picture(f"{name} over time", lambda: _drawn(found), [_latest(found, dates)])
    return [toolbar, chart, *_unusual_dates(found, site.shows)]


def may_show_values(shown: Shown, version: TableVersion, column: str | None) -> bool:
    """A row count is in every receipt. A column's statistics are as private as its rows."""
    if column:
        return shown == "all"
    return version.dataset.kind is None or shown != "none"


def _drawn(found: Sequence[Course]) -> str:
    # Imported late: Altair is slow to load.
    from ubunye_nb.ui.charts.drawing import as_svg
    from ubunye_nb.ui.charts.trend import Day, Trend, trend_chart

    def day(when: date, reading: Reading) -> Day:
        why = reading.unusual.all if reading.unusual else ""
        return Day(when, reading.value, reading.usual, why)

    trends = [
        Trend(c.measure.title, [day(*one) for one in c.readings.items()], c.measure.is_share)
        for c in found
    ]
    return as_svg(trend_chart(trends))


def _latest(found: Sequence[Course], dates: Sequence[date]) -> Table:
    def cell(reading: Reading | None) -> Span:
        if reading is None:
            return Span("")
        text = percent(reading.value) if reading.measure.is_share else rounded(reading.value, 6)
        return Span(text, "warn" if reading.unusual else "plain")

    titles = [course.measure.title for course in found]
    rows = [
        [Span(str(day)), *(cell(course.readings.get(day)) for course in found)]
        for day in dates[: -_DATES_AS_TEXT - 1 : -1]
    ]
    return Table(["Date", *titles], rows, titles)


def _unusual_dates(found: Sequence[Course], shown: Shown) -> Document:
    words: dict[date, str] = {}
    for course in found:
        for day, reading in course.readings.items():
            if reading.unusual:
                words.setdefault(day, reading.unusual.at(shown))
    rows = [[Span(str(day)), Span(words[day], "warn")] for day in sorted(words, reverse=True)]
    rest = len(rows) - _MOST_UNUSUAL
    more = [line(f"And {counted(rest, 'earlier date')}.", "muted")] if rest > 0 else []
    return [Table(["Date", "Unusual"], rows[:_MOST_UNUSUAL]), *more] if rows else []
