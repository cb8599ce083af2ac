"""Which page or part answers a route."""

from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.pages import compare, graph, rows, run, table
from ubunye_nb.ui.pages.site import Site


def page(site: Site, route: routes.Route) -> Document:
    """Build the document for a route. Raises UbunyeError or OSError."""
    match route:
        case routes.RunAt():
            return run.run_page(site, route)
        case routes.Timings():
            return run.timings_page(site, route)
        case routes.Charts():
            return run.charts_part(site, route)
        case routes.CodeAt():
            return run.code_part(site, route)
        case routes.Compared():
            return compare.compare_page(site, route)
        case routes.Export():
            return compare.export_part(site, route)
        case routes.TableAt():
            return table.table_page(site, route)
        case routes.Lineage():
            return graph.graph_page(site, route)
        case routes.Sample():
            return rows.sample_part(site, route)
        case routes.RowDiff():
            return rows.row_diff_part(site, route)
        case routes.Spread():
            return rows.spread_part(site, route)
