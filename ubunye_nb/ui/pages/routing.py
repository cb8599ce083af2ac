"""Which page or part answers a route."""

from collections.abc import Callable
from typing import Any

from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.pages import compare, contents, graph, over_time, rows, run, sample, table, why
from ubunye_nb.ui.pages.site import Site

_PAGES: dict[type[routes.Route], Callable[[Site, Any], Document]] = {
    routes.RunAt: run.run_page,
    routes.Timings: run.timings_page,
    routes.Charts: run.charts_part,
    routes.CodeAt: run.code_part,
    routes.Compared: compare.compare_page,
    routes.Export: compare.export_part,
    routes.Why: why.why_page,
    routes.OverTime: over_time.over_time_page,
    routes.TableAt: table.table_page,
    routes.Lineage: graph.graph_page,
    routes.Sample: sample.sample_part,
    routes.RowDiff: rows.row_diff_part,
    routes.Spread: rows.spread_part,
    routes.Sides: contents.sides_part,
}


def page(site: Site, route: routes.Route) -> Document:
    """Build the document for a route. Raises UbunyeError or OSError."""
    return _PAGES[type(route)](site, route)
