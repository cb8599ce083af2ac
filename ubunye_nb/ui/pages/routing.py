"""Which page or part answers a place."""

from ubunye_nb.ui.documents import routes as places
from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.pages import compare, graph, rows, run, table
from ubunye_nb.ui.pages.site import Site


def page(site: Site, place: places.Route) -> Document:
    """Raises UbunyeError or OSError."""
    match place:
        case places.RunAt():
            return run.run_page(site, place)
        case places.Timings():
            return run.timings_page(site, place)
        case places.Charts():
            return run.charts_part(site, place)
        case places.CodeAt():
            return run.code_part(site, place)
        case places.Compared():
            return compare.compare_page(site, place)
        case places.Export():
            return compare.export_part(site, place)
        case places.TableAt():
            return table.table_page(site, place)
        case places.Lineage():
            return graph.graph_page(site, place)
        case places.Sample():
            return rows.sample_part(site, place)
        case places.RowDiff():
            return rows.row_diff_part(site, place)
        case places.Spread():
            return rows.spread_part(site, place)
