"""The HTML report: every current task on one self-contained page."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

from ubunye_core import __version__
from ubunye_core.compare.comparison import compare
from ubunye_core.gate.review import Review
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Receipt, now
from ubunye_core.model.wording import Shown
from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.answer import subject
from ubunye_nb.ui.documents.banners import gate_banner, verdict_banner
from ubunye_nb.ui.documents.document import Block, Disclosure, Document, Line, Span, line
from ubunye_nb.ui.documents.figures import Heading, Later, Tabs, Toolbar
from ubunye_nb.ui.documents.formats import DOT, MARKS
from ubunye_nb.ui.documents.gate import tone_of
from ubunye_nb.ui.documents.html import as_html
from ubunye_nb.ui.documents.markup import Medium, front_end, styles, tag
from ubunye_nb.ui.pages import table
from ubunye_nb.ui.pages.differences import described, differences
from ubunye_nb.ui.pages.graph import graph_page
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.run import run_tabs
from ubunye_nb.ui.pages.site import Site

# A chart takes a while to draw. The other tasks get timing bars.
_MOST_CHARTED = 20
# Nothing is fetched, and only our own script runs.
_CSP = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"


@dataclass(frozen=True)
class Report:
    site: Site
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
        tasks = tuple(v.subject for v in gate.verdicts if v.candidate)
        verdicts = list(gate.showing(self.shown).verdicts)
        verdicts.sort(key=_rank)
        return [
            Toolbar([Span("Receipts", "strong"), DOT, made]),
            gate_banner(gate.showing(self.shown)),
            *graph_page(self.site, routes.Lineage(tasks)),
            Heading("Tasks"),
            *(self._task(v, n < _MOST_CHARTED) for n, v in enumerate(verdicts)),
        ]

    def _task(self, verdict: Verdict, is_charted: bool) -> Disclosure:
        run, before, tone = verdict.candidate, verdict.baseline, tone_of(verdict)
        spans = [Span(MARKS[tone], tone), Span(" "), Span(subject(verdict), "strong")]
        if run is None:
            return Disclosure(Line(spans), [verdict_banner(verdict, None)], is_open=True)
        warnings = [Span(f.detail, tone) for f in verdict.findings if f.status == "warn"]
        remark = [DOT, warnings[0]] if warnings and tone != "fail" else []
        comparison = compare(before, run, self.site.values) if before else None
        comparison = comparison and described(comparison, self.site.store, self.shown)
        panels = {"Compare": differences(comparison, None)} if comparison else {}
        panels |= run_tabs(Review(run, comparison))
        panels["Tables"] = list(self._tables(str(run.task), run.run_id))
        panels["Results"] = list(self._results(run)) if self.show_rows else []
        tabs = {name: [*self._filled(body, is_charted)] for name, body in panels.items() if body}
        return Disclosure(
            Line([*spans, DOT, Span(run.flow, "muted"), *remark]),
            [verdict_banner(verdict, comparison), Tabs(tabs)],
            verdict.subject,
            is_open=verdict.outcome is not Outcome.PASSED,
        )

    def _tables(self, task: str, run_id: str) -> Iterator[Block]:
        if not (run := self.site.history(task, run_id).find(run_id)):
            return
        for output in run.outputs:
            if not output.kind and (version := self.site.graph.tables.made_by(run, output.name)):
                at = task, run_id, output.name
                yield Toolbar(table.title(self.site, version))
                yield from table.schema(self.site, version, routes.TableAt(*at))
                yield Later(routes.Sample(*at), [])

    def _results(self, run: Receipt) -> Iterator[Block]:
        for output in run.outputs:
            is_shown = output.kind and output.kind != "object" and not output.intermediate
            if is_shown and (version := self.site.graph.tables.made_by(run, output.name)):
                yield Toolbar(table.title(self.site, version))
                yield Later(routes.Sample(str(run.task), run.run_id, output.name), [])

    def _filled(self, document: Document, is_charted: bool) -> Iterator[Block]:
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
                    yield from page(self.site, block.route)
                except UbunyeError as error:
                    yield line(str(error), "unknown")
            elif block.instead:
                lacks = "pictures or text" if isinstance(block.route, routes.Sides) else what
                yield line(
                    f"A report has no {lacks} unless it is made with --show-{what}.", "muted"
                )


def _rank(verdict: Verdict) -> tuple[int, str]:
    """Return a key that sorts the worst verdicts first, and then in the order that they ran."""
    worst = ("fail", "unknown", "warn", "ok").index(tone_of(verdict))
    return worst, verdict.candidate.started_at if verdict.candidate else ""
