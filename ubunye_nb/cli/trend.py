"""`ubunye-nb trend`."""

import click

from ubunye_core.daily.over_time import courses
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.sites import site_of
from ubunye_nb.ui.documents.routes import OverTime
from ubunye_nb.ui.pages.over_time import may_show_values, over_time


@click.command("trend")
@click.argument("reference", metavar="[TASK.]OUTPUT[@V]")
@click.argument("column", required=False, default="")
@with_selector
def trend_command(selector: Selector, reference: str, column: str) -> Result:
    """A number, a table's rows or a column's profile on each date, and the unusual dates."""
    site, version = site_of(selector), selector.tables().one(reference)
    found = courses(site.store, version, column)
    route = OverTime(str(version.task), version.entry.run_id, version.output, column)
    has_values = may_show_values(site.shows, version, column)
    payload = [
        {"date": str(day), "unusual": reading.unusual and reading.unusual.at(site.shows)}
        # A title may quote a category.
        | ({"measure": course.measure.title, "value": reading.value} if has_values else {})
        | ({"usual": reading.usual} if has_values else {})
        for course in found
        for day, reading in course.readings.items()
        if has_values or reading.unusual
    ]
    return Result(over_time(site, route, version, found), payload, site=site, route=route)
