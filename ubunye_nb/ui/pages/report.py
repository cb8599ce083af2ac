"""The HTML report: every current task on one self-contained page."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256

from ubunye_core import __version__
from ubunye_core.compare.changes import column_pairs
from ubunye_core.compare.comparison import Comparison
from ubunye_core.gate.review import Review
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, Receipt, now
from ubunye_core.model.wording import Shown
from ubunye_core.store.history import History
from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.answer import subject
from ubunye_nb.ui.documents.banners import gate_banner, verdict_banner
from ubunye_nb.ui.documents.changes import change_span, words_for
from ubunye_nb.ui.documents.document import Block, Disclosure, Document, Line, Span, line
from ubunye_nb.ui.documents.figures import Heading, Later, Tabs, Toolbar
from ubunye_nb.ui.documents.formats import DOT, MARKS
from ubunye_nb.ui.documents.gate import tone_of
from ubunye_nb.ui.documents.html import as_html
from ubunye_nb.ui.documents.markup import Medium, front_end, styles, tag
from ubunye_nb.ui.documents.receipt import BASELINE
from ubunye_nb.ui.documents.why import Audience
from ubunye_nb.ui.pages import table
from ubunye_nb.ui.pages.differences import described, differences
from ubunye_nb.ui.pages.gate_why import GateWhy
from ubunye_nb.ui.pages.report_graph import GateGraph
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.run import run_tabs
from ubunye_nb.ui.pages.site import Site

# A chart takes a while to draw. The other tasks get timing bars.
_MOST_CHARTED = 20
_MOST_COLUMNS = 250
# Nothing is fetched, and only our own script runs.
_CSP = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"


@dataclass(frozen=True)
class Report:
    site: Site
    policy: Policy
    show_rows: bool
    show_code: bool
    # How much of the outputs' values its words may hold. The site's own level is for parameters.
    shown: Shown

    def html(self, gate: GateReport) -> str:
        script = front_end() + 'enhance(document.querySelector(".ubunye"));'
        policy = _CSP.format(digest=b64encode(sha256(script.encode()).digest()).decode())
        head = (
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
            '<link rel="icon" href="data:,"><title>ubunye-nb report</title>'
        )
        main = tag("main", as_html(self._document(gate), Medium.REPORT))
        body = tag("body", main + tag("script", script, type="module"))
        root = tag("html", tag("head", head + styles("report")) + body, lang="en")
        return f"<!doctype html>{root}"

    def _document(self, gate: GateReport) -> Document:
        made = Span(f"{now()[:16].replace('T', ' ')} UTC · ubunye-nb {__version__}", "muted")
        why = GateWhy(self.site.store, self.policy, gate, count_rows=True)
        gate = gate.showing(self.shown)
        graph = GateGraph(self.site, gate)
        sections = [
            self._judged(verdict, graph, why, number < _MOST_CHARTED)
            for number, verdict in enumerate(sorted(gate.verdicts, key=_rank))
        ]
        return [
            Toolbar([Span("Receipts", "strong"), DOT, made]),
            gate_banner(gate),
            *graph.page(),
            Heading("Tasks"),
            *sections,
            *map(self._not_gated, graph.not_gated()),
        ]

    def _judged(
        self, verdict: Verdict, graph: GateGraph, why: GateWhy, is_charted: bool
    ) -> Disclosure:
        run, tone, section = verdict.candidate, tone_of(verdict), graph.section_of(verdict)
        spans = [Span(MARKS[tone], tone), Span(" "), Span(subject(verdict), "strong")]
        if run is None:
            return Disclosure(Line(spans), [verdict_banner(verdict, None)], section, is_open=True)
        warnings = [Span(f.detail, tone) for f in verdict.findings if f.status == "warn"]
        remark = [DOT, warnings[0]] if warnings and tone != "fail" else []
        comparison = graph.comparison_of(verdict)
        comparison = comparison and described(comparison, self.site.store, self.shown)
        audience = Audience(self.shown, self.site.shows, self.show_code, self.show_rows)
        panels = {"Why": why.panel(verdict, audience)}
        panels["Compare"] = differences(comparison, None) if comparison else []
        return Disclosure(
            Line([*spans, DOT, Span(run.flow, "muted"), *remark]),
            [verdict_banner(verdict, comparison), self._tabs(run, comparison, panels, is_charted)],
            section,
            is_open=verdict.outcome is not Outcome.PASSED,
        )

    def _not_gated(self, history: History) -> Disclosure:
        run = history.runs[-1]
        name = Span(history.name if run.is_marked else run.title, "strong")
        title = Line([name, DOT, Span(f"{run.flow} · not gated", "muted")])
        why = line("The gate did not cover it. This is its last run.", "muted")
        return Disclosure(title, [why, self._tabs(run, None, {}, is_charted=False)], history.name)

    def _tabs(
        self,
        run: Receipt,
        comparison: Comparison | None,
        first: Mapping[str, Document],
        is_charted: bool,
    ) -> Tabs:
        panels = {**first, **run_tabs(Review(run, comparison), BASELINE)}
        panels["Tables"] = list(self._tables(run, comparison))
        panels["Results"] = list(self._results(run)) if self.show_rows else []
        site = self.site.knowing(comparison.before if comparison else None, run)
        return Tabs({name: [*self._filled(site, b, is_charted)] for name, b in panels.items() if b})

    def _tables(self, run: Receipt, comparison: Comparison | None) -> Iterator[Block]:
        for output in run.outputs:
            if not output.kind and (version := self.site.graph.tables.made_by(run, output.name)):
                yield Toolbar(table.title(self.site, version))
                yield from _schema(output, comparison)
                yield Later(routes.Sample(str(run.task), run.run_id, output.name), [])

    def _results(self, run: Receipt) -> Iterator[Block]:
        for output in run.outputs:
            is_shown = output.kind and output.kind != "object" and not output.intermediate
            if is_shown and (version := self.site.graph.tables.made_by(run, output.name)):
                yield Toolbar(table.title(self.site, version))
                yield Later(routes.Sample(str(run.task), run.run_id, output.name), [])

    def _filled(self, site: Site, document: Document, is_charted: bool) -> Iterator[Block]:
        """Yield the blocks, filling in each `Later` part that the report is allowed to show."""
        for block in document:
            if not isinstance(block, Later):
                yield block
                continue
            is_chart = isinstance(block.route, routes.Charts)
            what = "code" if isinstance(block.route, routes.CodeAt) else "rows"
            if is_chart and not is_charted:
                yield from block.instead
            elif is_chart or (self.show_code if what == "code" else self.show_rows):
                try:
                    yield from page(site, block.route)
                except UbunyeError as error:
                    yield line(str(error), "unknown")
            elif block.instead:
                lacks = "pictures or text" if isinstance(block.route, routes.Sides) else what
                yield line(
                    f"A report has no {lacks} unless it is made with --show-{what}.", "muted"
                )


def _schema(output: Dataset, comparison: Comparison | None) -> Iterator[Block]:
    change = comparison.outputs.get(output.name) if comparison else None
    if comparison and change:
        since = change_span(change, words_for(comparison, output))
        yield Line([Span(f"Since {BASELINE}: ", "muted"), since])
    change = change if change and change.columns else None
    if pairs := column_pairs(change.before if change else None, output):
        yield table.schema_table(pairs[:_MOST_COLUMNS], change)
    if more := len(pairs[_MOST_COLUMNS:]):
        yield line(f"And {counted(more, 'more column')}.", "muted")


def _rank(verdict: Verdict) -> tuple[int, str]:
    """Return a key that sorts the worst verdicts first, and then in the order that they ran."""
    worst = ("fail", "unknown", "warn", "ok").index(tone_of(verdict))
    return worst, verdict.candidate.started_at if verdict.candidate else ""
