"""One version of an output: the runs that led to it, its content, and a table's schema."""

from collections.abc import Sequence
from dataclasses import replace

from ubunye_core.compare.changes import (
    ColumnPair,
    DatasetChange,
    State,
    column_pairs,
    dataset_change,
)
from ubunye_core.compare.value_diffs import explained
from ubunye_core.lineage.pipeline import plan_pipeline
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.store.versions import TableVersion
from ubunye_nb.ui.documents.changes import change_span
from ubunye_nb.ui.documents.document import Badge, Document, Line, Moved, Span, Table, line
from ubunye_nb.ui.documents.figures import Button, Later, Picker, Tabs, Toolbar
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.graph import steps_table
from ubunye_nb.ui.documents.history import storage_status
from ubunye_nb.ui.documents.outputs import extent
from ubunye_nb.ui.documents.routes import Compared, OverTime, Sample, TableAt
from ubunye_nb.ui.pages.choices import Pager, damage, nearby, when
from ubunye_nb.ui.pages.graph import diagram
from ubunye_nb.ui.pages.site import Site, run_in

_COLUMNS_IN_A_PAGE = 250
# In a wider table, the columns that changed come first, or they would be hard to find.
_MOST_IN_OWN_ORDER = 30
_PRIVATE_ROWS = "Rows are private, so they show only in a live notebook, or with `read_table`."
_PRIVATE_TREND = "`ubunye-nb trend` shows it on each date."
_PRIVATE_CONTENT = "Its content is private, so it shows only in a live notebook."


def table_page(site: Site, route: TableAt) -> Document:
    tables, history = site.graph.tables, site.history(route.task, route.run)
    version = tables.made_by(run_in(history, route.run), route.output)
    if version is None:
        raise UbunyeError(f"Run {route.run[:8]} made no {route.output}. Choose another run.")
    versions = tables.of(version).versions
    options = {
        other.run.run_id: f"@{number} · {extent(other.dataset)} · {when(other.entry)}"
        for number, other in nearby(versions, lambda other: other is version)
    }
    previous = versions[version.number - 2].run.run_id if version.number > 1 else None
    diff = Compared(route.task, previous, route.run, route.output) if previous else None
    picker = Picker("Version", replace(route, page=0), "run", options)
    toolbar = Toolbar(title(site, version), (picker, Button("Compare", diff, "away")))
    sample = Sample(route.task, route.run, route.output)
    steps = site.graph.plan(version)
    plan = diagram(plan_pipeline(site.graph, steps), lambda node: [])
    panels: dict[str, Document] = {"Lineage": [plan, *steps_table(steps, tables)]}
    if version.dataset.kind:
        panels = {"Content": _content(site, version, sample), **panels}
    else:
        rows = [Later(sample, [line(_PRIVATE_ROWS, "muted")])]
        panels = {"Schema": schema(site, version, route), **panels, "Sample": rows}
    has_dates = len({other.entry.date for other in versions}) > 1
    if has_dates and route.output in site.store.profiles.of_run(route.run):
        over_time = OverTime(route.task, route.run, route.output)
        panels["Over time"] = [Later(over_time, [line(_PRIVATE_TREND, "muted")])]
    return [toolbar, *damage(history), Tabs(panels)]


def _content(site: Site, version: TableVersion, sample: Sample) -> Document:
    if not version.dataset.data_hash:
        return [line(f"? It was not measured: {version.dataset.hash_error}", "unknown")]
    shown = Later(sample, [line(_PRIVATE_CONTENT, "muted")])
    if version.number == 1:
        return [shown]
    previous = site.graph.tables.of(version).versions[version.number - 2]
    return [_since(site, version, dataset_change(previous.dataset, version.dataset)), shown]


def _since(site: Site, version: TableVersion, change: DatasetChange) -> Line:
    wording = explained(site.store, change, version.run)
    words = change_span(change, wording.at(site.shows) if wording else None)
    return Line([Span(f"Since @{version.number - 1}: ", "muted"), words])


def title(site: Site, version: TableVersion) -> list[Span]:
    dataset = version.dataset
    width = [] if dataset.columns is None else [counted(len(dataset.columns), "column")]
    about = " · ".join([extent(dataset), *width, storage_status(dataset, site.store)])
    return [Span(str(version), "strong"), DOT, Span(about, "muted")]


def schema(site: Site, version: TableVersion, route: TableAt) -> Document:
    if version.dataset.columns is None:
        why = version.dataset.hash_error or "its receipt does not list them"
        return [line(f"? Its columns are unknown: {why}", "unknown")]
    earlier = site.graph.tables.of(version).versions[: version.number - 1]
    change = dataset_change(earlier[-1].dataset, version.dataset) if earlier else None
    lead = [_since(site, version, change)] if change else []
    change = change if change and change.columns else None
    pairs = column_pairs(change.before if change else None, version.dataset)
    if change and len(pairs) > _MOST_IN_OWN_ORDER:
        pairs.sort(key=lambda pair: _column_state(pair, change).tone != "warn")
    pager = Pager(route, "page", len(pairs), _COLUMNS_IN_A_PAGE, "columns")
    table = schema_table(pairs[pager.shown], change) if pairs else line("It has no columns.")
    return [*lead, table, *pager.toolbar()]


def schema_table(pairs: Sequence[ColumnPair], change: DatasetChange | None) -> Table:
    rows = []
    for pair in pairs:
        column = pair.new or pair.old
        kind = Span(column.type if column else "", "code")
        row = [Span(pair.name), Moved.between(*pair.retyped) if pair.retyped else kind]
        rows.append([*row, _column_state(pair, change)] if change else row)
    return Table(["Column", "Type", *(["Change"] if change else [])], rows)


def _column_state(pair: ColumnPair, change: DatasetChange) -> Span:
    if not (pair.old and pair.new):
        return Badge("+ new" if pair.new else "- dropped", "warn")
    if pair.retyped:
        return Badge("≠ retyped", "warn")
    if pair.values is State.UNKNOWN:
        return Badge("? values unknown", "unknown")
    if pair.values is State.SAME:
        # A column's sum does not tell which row has which value.
        is_whole = change.data is State.SAME
        return Badge("= same values" if is_whole else "same values, maybe in other rows", "muted")
    is_edited = change.before.row_count == change.after.row_count
    return Badge("≠ values changed", "warn") if is_edited else Badge("same type", "muted")
