"""The report's graph: flagged as the gate judged, with a section for each box to open."""

from dataclasses import replace

from ubunye_core.compare.comparison import Comparison, compare
from ubunye_core.gate.review import Review
from ubunye_core.gate.verdicts import GateReport, Verdict
from ubunye_core.lineage.pipeline import Node
from ubunye_core.store.history import History
from ubunye_nb.ui.documents.document import Document, Span
from ubunye_nb.ui.documents.formats import MARKS
from ubunye_nb.ui.documents.gate import tone_of
from ubunye_nb.ui.documents.routes import Lineage
from ubunye_nb.ui.pages.graph import diagram, graph_page, node_flags, pipeline_of
from ubunye_nb.ui.pages.site import Site

_EXCUSED = ("harmless", "volatile", "guessed", "new date")


class GateGraph:
    """A section is named as its task's history is."""

    def __init__(self, site: Site, gate: GateReport) -> None:
        self._site, self._tables = site, site.graph.tables
        self._subjects = {verdict.subject for verdict in gate.verdicts}
        self._comparisons = {
            id(verdict): compare(verdict.baseline, verdict.candidate, site.values)
            for verdict in gate.verdicts
            if verdict.baseline and verdict.candidate
        }
        # A former cell may share its history with a current one, which then has the section.
        by_rank = sorted(gate.verdicts, key=lambda verdict: verdict.candidate is not None)
        self._verdicts = {h.name: v for v in by_rank if (h := self._history_of(v)) is not None}
        tasks = (str(v.run.task) if v.run else v.subject for v in self._verdicts.values())
        self._route = Lineage(tuple(tasks))
        self._pipeline = pipeline_of(site, self._route)
        for name, verdict in self._verdicts.items():
            if run := verdict.run:  # a fresh clone's store has never seen a removed task
                self._pipeline.nodes.setdefault(("task", name), Node("task", run.task.short, run))

    def page(self) -> Document:
        drawn = diagram(self._pipeline, self._flags)
        boxes = [
            replace(box, section=self._tables.history_of(node.run).name)
            for box, node in zip(drawn.boxes, self._pipeline.nodes.values(), strict=True)
        ]
        return graph_page(self._site, self._route, replace(drawn, boxes=boxes))

    def comparison_of(self, verdict: Verdict) -> Comparison | None:
        return self._comparisons.get(id(verdict))

    def section_of(self, verdict: Verdict) -> str | None:
        history = self._history_of(verdict)
        return history.name if history and self._verdicts[history.name] is verdict else None

    def not_gated(self) -> list[History]:
        """Return the tasks that have a box, and no verdict."""
        drawn = (self._tables.history_of(node.run) for node in self._pipeline.nodes.values())
        return list({one.name: one for one in drawn if one.name not in self._verdicts}.values())

    def _history_of(self, verdict: Verdict) -> History | None:
        """Return None for the verdict on a whole notebook."""
        if verdict.run:
            return self._tables.history_of(verdict.run)
        known = (verdict.subject, verdict.qualifier)
        return next(
            (h for h in self._tables.histories if (str(h.task), h.qualifier) == known), None
        )

    def _flags(self, node: Node) -> list[Span]:
        verdict = self._verdicts.get(self._tables.history_of(node.run).name)
        if verdict is None or verdict.candidate is None:
            return [self._absence(verdict)] if node.kind == "task" else []
        excused = [f.output for f in verdict.findings if f.output and f.nature in _EXCUSED]
        review = Review(verdict.candidate, self.comparison_of(verdict), accepted=excused)
        flags, tone = node_flags(self._site, node, review), tone_of(verdict)
        if flags or node.kind != "task" or tone == "ok":
            return flags
        word = {"fail": "failing", "unknown": "unknown"}.get(tone, "warned")
        return [Span(f"{MARKS[tone]} {word}", tone) if verdict.baseline else Span("+ new", tone)]

    def _absence(self, verdict: Verdict | None) -> Span:
        """Return the flag of a task that has no current run which the gate could judge."""
        if verdict is None:
            return Span("- not gated", "muted")
        tone = tone_of(verdict)
        if verdict.baseline is None:
            return Span("? unknown", "unknown")
        # Only a notebook that stopped early has a verdict of its own.
        has_stopped = verdict.baseline.notebook in self._subjects
        return Span(f"{MARKS[tone]} {'not run' if has_stopped else 'removed'}", tone)
