"""One run: its receipt, its code and its timings."""

from dataclasses import replace
from functools import cache

from ubunye_core.gate.review import Review, review
from ubunye_core.model.errors import listed
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.statuses import OUTCOMES
from ubunye_core.store.history import History
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents import receipt as views
from ubunye_nb.ui.documents.card import remarks
from ubunye_nb.ui.documents.document import Code, Document, Line, Span, Table, Tone, line
from ubunye_nb.ui.documents.figures import Banner, Bars, Button, Later, Picture, Tabs, Toolbar
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.history import NO_SOURCE, UNSEEN_CHANGE, code_diff
from ubunye_nb.ui.documents.routes import Charts, CodeAt, Compared, RunAt, Timings
from ubunye_nb.ui.documents.run_list import run_list
from ubunye_nb.ui.documents.timings import waterfall
from ubunye_nb.ui.pages.choices import damage, run_picker
from ubunye_nb.ui.pages.differences import PRIVATE_CODE, described
from ubunye_nb.ui.pages.site import Site, run_in

_MOST_BOXES, _LISTED_RUNS = 12, 10


def run_page(site: Site, route: RunAt) -> Document:
    history = site.history(route.task, route.run)
    run = run_in(history, route.run)
    reviewed = review(site.store, history, run, site.values)
    if reviewed.comparison:
        comparison = described(reviewed.comparison, site.store, site.shows)
        reviewed = replace(reviewed, comparison=comparison)
    to_compare = Compared(route.task, "", route.run) if len(history.runs) > 1 else None
    controls = (run_picker("Run", route, "run", history), Button("Compare", to_compare, "away"))
    return [
        Toolbar(_title(run), controls),
        *damage(history),
        *(_staleness(site, run) if route.with_status else []),
        *_outcome(reviewed),
        Tabs(run_tabs(reviewed)),
    ]


def receipt_page(run: Receipt) -> Document:
    """Return the page of a receipt that has no store to be compared in, such as a lone file."""
    failure = [] if run.status == "success" else _outcome(Review(run))
    tabs = {name: body for name, body in run_tabs(Review(run)).items() if name != "Code"}
    return [Toolbar(_title(run)), *failure, Tabs(tabs)]


def _title(run: Receipt) -> list[Span]:
    took = Span(formats.duration(run.duration_sec), "muted")
    return [Span(run.title, "strong"), DOT, formats.STATUSES[run.status], DOT, took]


def _outcome(reviewed: Review) -> Document:
    run = reviewed.receipt
    if run.status != "success":
        tone: Tone = "unknown" if run.status == "running" else "fail"
        return [Banner(tone, f"It {OUTCOMES[run.status]}", [line(run.error)] if run.error else [])]
    notes = remarks(reviewed)
    return [Line([span for note in notes for span in (DOT, note)][1:])] if notes else []


def run_tabs(reviewed: Review, other: str = views.LAST_RUN) -> dict[str, Document]:
    run, comparison = reviewed.receipt, reviewed.comparison
    task = str(run.task)
    return {
        "Summary": [
            *views.summary(run, comparison, other),
            *views.checks(run),
            *views.facts(views.about_run(run, comparison, other)),
            *views.hashes(run),
        ],
        "Trace": [views.drawn_trace(run, comparison, _MOST_BOXES)],
        "Timings": [Later(Charts(task, run.run_id), [Bars(waterfall(run))])],
        "Code": [Later(CodeAt(task, run.run_id), [PRIVATE_CODE])],
        "Environment": _environment(run),
    }


def timings_page(site: Site, route: Timings) -> Document:
    history = site.history(route.task, route.run)
    run = run_in(history, route.run)
    picker = run_picker("Run", route, "run", history)
    return [Toolbar(_title(run), [picker]), *damage(history), _charts(run, history)]


def charts_part(site: Site, route: Charts) -> Document:
    history = site.history(route.task, route.run)
    return [_charts(run_in(history, route.run), history)]


def code_part(site: Site, route: CodeAt) -> Document:
    runs = site.runs(route.task, *filter(None, (route.before, route.run)))
    sources = [found for run in runs if (found := site.store.private.source(run.source_hash))]
    if len(sources) < len(runs):
        return [line(NO_SOURCE, "unknown")]
    if not route.before:
        return [Code(sources[0].text)]
    change = code_diff(*sources)
    return [Code(change, is_diff=True) if change else line(UNSEEN_CHANGE, "unknown")]


def _staleness(site: Site, run: Receipt) -> Document:
    status = site.inspector.status(site.inspector.tables.history_of(run))
    if status.state != "stale" or status.run is None or status.run.run_id != run.run_id:
        return []
    return [Banner("warn", "It is stale", [line(listed(status.reasons, 6))])]


def _charts(run: Receipt, history: History) -> Picture:
    @cache
    def draw() -> str:
        # Imported late: Altair takes a second to load.
        from ubunye_nb.ui.charts.drawing import as_svg
        from ubunye_nb.ui.charts.timings import timings_chart

        return as_svg(timings_chart(run, history))

    newest = [(entry, history) for entry in history.runs.entries[: -_LISTED_RUNS - 1 : -1]]
    instead = [Bars(waterfall(run)), *run_list(newest)]
    return Picture(f"Timings of {run.title}", draw, instead)


def _environment(run: Receipt) -> Document:
    found = run.environment
    machine = {
        "Python": found.python and f"{found.python} ({found.implementation})",
        "Platform": found.platform and f"{found.platform} ({found.machine})",
        "Backend": run.backend,
        "Time zone": run.time_zone,
        "Recorded by": run.engine_version,
        "Hash": run.environment_hash and formats.short_hash(run.environment_hash).text,
        **{key.replace("_", " ").capitalize(): str(value) for key, value in found.identity.items()},
    }
    rows = [[Span(name), Span(version, "code")] for name, version in found.packages.items()]
    return [*views.facts(machine), *([Table(["Package", "Version"], rows)] if rows else [])]
