"""The rows of one version of a table, to page through, sort and filter."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ubunye_core.compare.browsing import Arranged, Arrangement, parse_filter, sortable
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.plugins.registry import table_adapter
from ubunye_core.store import Store
from ubunye_core.store.snapshots.reading import read_snapshot
from ubunye_nb.ui.documents.document import Document, line
from ubunye_nb.ui.documents.figures import Control, Entry, Picker, Toolbar
from ubunye_nb.ui.documents.routes import Sample
from ubunye_nb.ui.documents.rows import values
from ubunye_nb.ui.pages.batches import PAGE_COLUMNS, PAGE_ROWS, Batch, first_of_batch, narrowed
from ubunye_nb.ui.pages.choices import Pager
from ubunye_nb.ui.pages.contents import content
from ubunye_nb.ui.pages.site import Site

_DIRECTIONS = {"+": "↑", "-": "↓"}
_NO_MATCH = "No row matches. Type text to find, or compare a column with =, !=, <, <=, > or >=."
_NO_NUMBER = "Type a row's number to go to it. To find a value, use the filter."


@dataclass(frozen=True)
class _Wanted:
    """A batch of rows. The run's id and the output's name stand for the dataset in a cache."""

    store: Store
    run: str
    output: str
    how: Arrangement
    page: int
    dataset: Dataset = field(compare=False)


def sample_part(site: Site, route: Sample) -> Document:
    run, dataset = _output(site, route)
    if dataset.kind:
        return content(site.store, run, dataset)
    # Of columns that share a name, the first is meant.
    types: dict[str, str] = {}
    for column in dataset.columns or ():
        types.setdefault(site.store.names.reveal(column.name), column.type)
    orders = _orders(types)
    # A sort order is kept from version to version, and this one may lack the column.
    route = route if route.sort in orders else replace(route, sort="")
    start = replace(route, page=0, row="")
    controls: list[Control] = [
        Entry("Filter", start, "where", _example(types), 28, is_kept=True),
        Picker("Sort by", start, "sort", orders, is_kept=True),
    ]
    toolbar = [Toolbar([], controls)] * bool((dataset.row_count or 0) > 1 or route.where)
    try:
        where = parse_filter(route.where, types)
    except UbunyeError as error:
        return [*toolbar, line(str(error), "warn")]
    turned = _turned(route)
    notes = [] if turned else [line(_NO_NUMBER, "warn")]
    route = turned or replace(route, row="")
    how = Arrangement(where, route.sort[1:] if route.sort else None, route.sort[:1] == "-")
    page = first_of_batch(route.page)
    batch = _batch(_Wanted(site.store, run.run_id, dataset.name, how, page, dataset))
    if not batch.total:
        return [*toolbar, line(_NO_MATCH if where else "It has no rows.", "muted")]
    matches = line(f"{batch.total:,} of {counted(dataset.row_count or 0, 'row')}", "muted")
    return [*toolbar, *[matches] * bool(where), *_paged(batch, route), *notes]


def _paged(batch: Batch, route: Sample) -> Document:
    pager = batch.pager(route, "page", "rows")
    table = values(batch.page(pager))
    across = Pager(route, "columns", len(table.headers), PAGE_COLUMNS, "columns")
    jump = Entry("Go to row", route, "row", size=len(f"{pager.total:,}") + 1)
    return [narrowed(table, across), *pager.toolbar(jump), *batch.limit(pager), *across.toolbar()]


def _orders(types: Mapping[str, str]) -> dict[str, str]:
    names = sortable(types)[:PAGE_COLUMNS]
    return {"": ""} | {s + n: f"{n} {arrow}" for n in names for s, arrow in _DIRECTIONS.items()}


def _example(types: Mapping[str, str]) -> str:
    numbers = (name for name, kind in types.items() if kind.startswith(("int", "float")))
    return next((f"text, or {name} > 0" for name in numbers), "text, or COLUMN = value")


def _turned(route: Sample) -> Sample | None:
    """Return the route at the page of the row that was typed, or None if that is no number."""
    if not route.row:
        return route
    if not re.fullmatch("[0-9]{1,19}", typed := route.row.replace(",", "").strip()):
        return None
    return replace(route, page=max(int(typed) - 1, 0) // PAGE_ROWS, row="")


def _output(site: Site, route: Sample) -> tuple[Receipt, Dataset]:
    (run,) = site.runs(route.task, route.run)
    for dataset in run.outputs:
        if dataset.name == route.output:
            return run, dataset
    raise UbunyeError(f"Run {run.short_id} made no {route.output}. Choose another run.")


@lru_cache(maxsize=2)
def _batch(wanted: _Wanted) -> Batch:
    dataset = wanted.dataset
    frame = read_snapshot(wanted.store, f"This version of {dataset.name}", dataset)
    adapter = table_adapter(frame)
    if wanted.how == Arrangement():
        rows = Arranged(frame, labels=adapter.row_labels(frame))
    else:
        rows = adapter.arranged(frame, wanted.how)
    total = (dataset.row_count or 0) if rows.total is None else rows.total
    return Batch.of(rows.frame, total, wanted.page, rows.labels)
