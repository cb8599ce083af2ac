"""The rows that differ between two versions of a table, and its changed columns as charts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from ubunye_core.compare.changes import ColumnPair, DatasetChange, State, column_pairs
from ubunye_core.compare.comparison import compare
from ubunye_core.compare.snapshot_diffs import both_sides, diff_outputs
from ubunye_core.model.errors import UbunyeError, counted, listed
from ubunye_core.store import Store
from ubunye_nb.ui.documents.document import Block, Document, line
from ubunye_nb.ui.documents.figures import Heading, Picker, Picture, Toolbar
from ubunye_nb.ui.documents.routes import RowDiff, Spread
from ubunye_nb.ui.documents.rows import KINDS, diff_summary, moves, paired_by, values
from ubunye_nb.ui.pages.batches import PAGE_COLUMNS, Batch, first_of_batch, narrowed
from ubunye_nb.ui.pages.choices import Pager
from ubunye_nb.ui.pages.site import Site

_CHARTS = 4


@dataclass(frozen=True)
class _Wanted:
    """A batch of each kind of row. The route stands for the change in a cache."""

    store: Store
    route: RowDiff
    change: DatasetChange = field(compare=False)


@dataclass(frozen=True)
class _Differences:
    summary: Document
    key: list[str]
    paired_by: str
    by_column: Mapping[str, int]
    batches: Mapping[str, Batch]


def row_diff_part(site: Site, route: RowDiff) -> Document:
    change = _change(site, route)
    shared = [pair.name for pair in _real_columns(site, change) if pair.old and pair.new]
    blocks: list[Block] = []
    # A key is kept from run to run, and these two may lack its columns.
    if lacking := [name for name in json.loads(route.key or "[]") if shared.count(name) != 1]:
        blocks.append(line(f"These runs cannot be paired by {listed(lacking)}.", "muted"))
        route = replace(route, key="")
    unchosen = _as_found(site, route, change)
    batches = {kind: first_of_batch(getattr(route, kind)) for kind in KINDS}
    wanted = replace(route, columns=0, **batches)  # type: ignore[arg-type]
    found = _differences(_Wanted(site.store, wanted, change))
    names = [name for name in shared[:PAGE_COLUMNS] if shared.count(name) == 1]
    blocks += [*found.summary, _key_pickers(route, found.key, unchosen.paired_by, names)]

    tables = {}
    for kind, batch in found.batches.items():
        pager = batch.pager(route, kind, f"{kind} rows")
        rows = batch.page(pager)
        tables[kind] = (moves(rows, len(found.key)) if kind == "changed" else values(rows)), pager
    widest = max((len(table.headers) for table, _ in tables.values()), default=0)
    across = Pager(route, "columns", widest, PAGE_COLUMNS, "columns")
    for kind, (table, pager) in tables.items():
        batch = found.batches[kind]
        title = line(f"{counted(batch.total, 'row')} {kind}", "strong")
        blocks += [title, narrowed(table, across), *pager.toolbar(), *batch.limit(pager)]
    return [*blocks, *across.toolbar()]


def _key_pickers(route: RowDiff, key: list[str], found: str, names: Sequence[str]) -> Toolbar:
    """Return a picker of the key, and one that adds a column to it."""
    start = RowDiff(route.task, route.before, route.after, route.output, route.key)
    options = {"": f"{found} (found)" if found else "none found", "[]": "no key"}
    if route.key and key:
        options[route.key] = " + ".join(key)
    options |= {json.dumps([name]): name for name in names}
    more = {json.dumps([*key, name]): name for name in names if key and name not in key}
    pickers = [Picker("Pair rows by", start, "key", options, is_kept=True)]
    pickers += [Picker("and by", start, "key", {route.key: "", **more}, is_kept=True)] * bool(more)
    return Toolbar([], pickers)


def spread_part(site: Site, route: Spread) -> Document:
    # Imported late: these load Altair and pandas.
    from ubunye_core.compare.distributions import distribution
    from ubunye_nb.ui.charts.distributions import distribution_chart
    from ubunye_nb.ui.charts.drawing import as_svg

    change = _change(site, route)
    pairs = [p for p in _real_columns(site, change) if p.values is State.CHANGED]
    if not pairs:
        return []
    try:
        rows = _as_found(site, route, change)
        sides = both_sides(site.store, change)
    except UbunyeError:
        return []  # the row diff above it says why
    pairs.sort(key=lambda pair: -rows.by_column.get(pair.name, 0))
    pager = Pager(route, "page", len(pairs), _CHARTS, "changed columns")
    pictures = []
    for pair in pairs[pager.shown]:
        assert pair.old
        assert pair.new
        found = distribution(*sides, pair.name, (pair.old.type, pair.new.type), pair.repeat)
        draw = partial(as_svg, distribution_chart(found))
        pictures.append(Picture(f"{pair.name}, before and after", draw))
    return [Heading("Before and after"), *pictures, *pager.toolbar()]


def _real_columns(site: Site, change: DatasetChange) -> list[ColumnPair]:
    pairs = column_pairs(change.before, change.after)
    return [replace(pair, name=site.store.names.reveal(pair.name)) for pair in pairs]


def _change(site: Site, route: RowDiff | Spread) -> DatasetChange:
    before, after = site.runs(route.task, route.before, route.after)
    if change := compare(before, after, site.values).outputs.get(route.output):
        return change
    raise UbunyeError(f"{route.output} is not an output of both runs. Choose another.")


def _as_found(site: Site, route: RowDiff | Spread, change: DatasetChange) -> _Differences:
    """Return the first pages, with the rows paired by what is found."""
    first = RowDiff(route.task, route.before, route.after, route.output)
    return _differences(_Wanted(site.store, first, change))


@lru_cache(maxsize=3)
def _differences(wanted: _Wanted) -> _Differences:
    route = wanted.route
    found = diff_outputs(wanted.store, wanted.change, key=json.loads(route.key or "null"))
    batches = {
        kind: Batch.of(getattr(found, kind), count, getattr(route, kind), found.labels.get(kind))
        for kind in KINDS
        if (count := getattr(found.counts, kind))
    }
    return _Differences(diff_summary(found), found.key, paired_by(found), found.by_column, batches)
