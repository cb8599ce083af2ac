"""The parts of a view that show values, which are read from snapshots a page at a time."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from ubunye_core.compare.changes import ColumnPair, DatasetChange, State, column_pairs
from ubunye_core.compare.comparison import compare
from ubunye_core.compare.snapshot_diffs import both_sides, diff_outputs
from ubunye_core.compare.windows import Window, window
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.plugins.registry import is_lazy
from ubunye_core.store import Store
from ubunye_core.store.snapshots.reading import read_snapshot
from ubunye_nb.ui.documents.document import Block, Document, Table, line
from ubunye_nb.ui.documents.figures import Heading, Picker, Picture, Toolbar
from ubunye_nb.ui.documents.routes import RowDiff, Sample, Spread
from ubunye_nb.ui.documents.rows import KINDS, diff_summary, moves, values
from ubunye_nb.ui.pages.choices import Pager
from ubunye_nb.ui.pages.contents import content
from ubunye_nb.ui.pages.site import Site

_ROWS, _COLUMNS, _CHARTS = 10, 200, 4
# Pages are read in batches, and only the last batches are held: never a whole table.
_PAGES_IN_A_BATCH = 30
_BATCH = _ROWS * _PAGES_IN_A_BATCH
_UNORDERED = f"A Spark frame has no order, so only {_BATCH} of its rows can be paged."


@dataclass(frozen=True)
class _Batch:
    rows: Window
    total: int
    is_unordered: bool

    @classmethod
    def of(cls, frame: object, total: int, page: int) -> "_Batch":
        lazy = is_lazy(frame)
        last = max(total - 1, 0) // _BATCH
        start = 0 if lazy else min(max(page // _PAGES_IN_A_BATCH, 0), last) * _BATCH
        return cls(window(frame, _BATCH, start) if total else Window([], []), total, lazy)

    def pager(self, route: Sample | RowDiff, field: str, noun: str) -> Pager:
        total = min(self.total, _BATCH) if self.is_unordered else self.total
        return Pager(route, field, total, _ROWS, noun)

    def page(self, pager: Pager) -> Window:
        start = pager.shown.start % _BATCH
        return Window(self.rows.names, self.rows.rows[start : start + _ROWS])

    def footer(self, pager: Pager) -> Document:
        return [*pager.toolbar(), *[line(_UNORDERED, "muted")] * (pager.total < self.total)]


@dataclass(frozen=True)
class _Differences:
    summary: Document
    key: list[str]
    by_column: Mapping[str, int]
    batches: Mapping[str, _Batch]


def sample_part(site: Site, route: Sample) -> Document:
    run, dataset = _output(site.store, route)
    if dataset.kind:
        return content(site.store, run, dataset)
    batch = _sample(site.store, replace(route, page=_first_of_batch(route.page), columns=0))
    if not batch.total:
        return [line("It has no rows.", "muted")]
    pager = batch.pager(route, "page", "rows")
    across = Pager(route, "columns", len(batch.rows.names), _COLUMNS, "columns")
    return [_narrowed(values(batch.page(pager)), across), *batch.footer(pager), *across.toolbar()]


def row_diff_part(site: Site, route: RowDiff) -> Document:
    batches = {kind: _first_of_batch(getattr(route, kind)) for kind in KINDS}
    found = _differences(site.store, replace(route, columns=0, **batches))  # type: ignore[arg-type]
    change = _change(site, route)
    shared = [pair.name for pair in _real_columns(site, change) if pair.old and pair.new]
    keys = [[], found.key, *([name] for name in shared[:_COLUMNS])]
    options = {json.dumps(key): " + ".join(key) or "no key" for key in keys}
    start = RowDiff(route.task, route.before, route.after, route.output, json.dumps(found.key))
    picker = Picker("Pair rows by", start, "key", options)
    blocks: list[Block] = [*found.summary, Toolbar([], [picker])]

    tables = {}
    for kind, batch in found.batches.items():
        pager = batch.pager(route, kind, f"{kind} rows")
        rows = batch.page(pager)
        tables[kind] = (moves(rows, len(found.key)) if kind == "changed" else values(rows)), pager
    widest = max((len(table.headers) for table, _ in tables.values()), default=0)
    across = Pager(route, "columns", widest, _COLUMNS, "columns")
    for kind, (table, pager) in tables.items():
        batch = found.batches[kind]
        title = line(f"{counted(batch.total, 'row')} {kind}", "strong")
        blocks += [title, _narrowed(table, across), *batch.footer(pager)]
    return [*blocks, *across.toolbar()]


def spread_part(site: Site, route: Spread) -> Document:
    # Imported late: these load Altair and pandas.
    from ubunye_core.compare.distributions import distribution
    from ubunye_nb.ui.charts.distributions import distribution_chart
    from ubunye_nb.ui.charts.drawing import as_svg

    change = _change(site, route)
    pairs = [p for p in _real_columns(site, change) if p.values is State.CHANGED]
    if not pairs:
        return []
    whole = RowDiff(route.task, route.before, route.after, route.output)
    try:
        rows = _differences(site.store, whole)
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


def _first_of_batch(page: int) -> int:
    return page - page % _PAGES_IN_A_BATCH


def _narrowed(table: Table, across: Pager) -> Table:
    rows = [list(row[across.shown]) for row in table.rows]
    return replace(table, headers=table.headers[across.shown], rows=rows)


def _change(site: Site, route: RowDiff | Spread) -> DatasetChange:
    before, after = site.runs(route.task, route.before, route.after)
    if change := compare(before, after, site.values).outputs.get(route.output):
        return change
    raise UbunyeError(f"{route.output} is not an output of both runs. Choose another.")


def _output(store: Store, route: Sample) -> tuple[Receipt, Dataset]:
    (run,) = Site(store).runs(route.task, route.run)
    for dataset in run.outputs:
        if dataset.name == route.output:
            return run, dataset
    raise UbunyeError(f"Run {run.short_id} made no {route.output}. Choose another run.")


@lru_cache(maxsize=2)
def _sample(store: Store, route: Sample) -> _Batch:
    dataset = _output(store, route)[1]
    frame = read_snapshot(store, f"This version of {dataset.name}", dataset)
    return _Batch.of(frame, dataset.row_count or 0, route.page)


@lru_cache(maxsize=2)
def _differences(store: Store, route: RowDiff) -> _Differences:
    key = json.loads(route.key) if route.key else None
    found = diff_outputs(store, _change(Site(store), route), key=key)
    counts = {kind: count for kind in KINDS if (count := getattr(found.counts, kind))}
    batches = {k: _Batch.of(getattr(found, k), n, getattr(route, k)) for k, n in counts.items()}
    return _Differences(diff_summary(found), found.key, found.by_column, batches)
