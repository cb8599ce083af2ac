"""Every finding of the gate, for people and as the engine's JSON."""

from ubunye_core.gate.answer import Answer
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict
from ubunye_core.model.receipt import Receipt
from ubunye_nb.ui.documents.answer import root_text, subject
from ubunye_nb.ui.documents.document import Block, Document, Line, Span, Table, Tone
from ubunye_nb.ui.documents.formats import DOT, MARKS


def verdict_blocks(report: GateReport) -> Document:
    blocks: list[Block] = []
    for verdict in report.verdicts:
        rows = []
        for f in verdict.findings:
            status = Span(f"{MARKS[f.status]} {f.status}", f.status)
            rows.append([status, Span(f.rule), Span(f.output or ""), Span(f.detail)])
        if verdict.error:
            rows.append([Span("? unknown", "warn"), Span(""), Span(""), Span(verdict.error)])
        blocks += [_title(verdict), Table(["Status", "Rule", "Output", "Detail"], rows)]
    return blocks


def tone_of(verdict: Verdict) -> Tone:
    """Return the verdict's tone, which is "unknown" if something could not be compared."""
    if verdict.outcome is Outcome.FAILED:
        return "fail"
    if verdict.error or any(finding.unjudged for finding in verdict.findings):
        return "unknown"
    return "warn" if any(finding.status == "warn" for finding in verdict.findings) else "ok"


def _title(verdict: Verdict) -> Line:
    spans = [Span(subject(verdict), "strong")]
    if verdict.baseline and verdict.candidate and verdict.candidate.is_marked:
        # Imported late: its many classes would slow every plain gate.
        from ubunye_nb.ui.documents.routes import Compared

        route = Compared(verdict.subject, verdict.baseline.run_id, verdict.candidate.run_id)
        runs = (f"{run.short_id} ({run.version})" for run in (verdict.baseline, verdict.candidate))
        spans += [DOT, Span(" → ".join(runs), "muted", opens=route)]
    return Line(spans)


def gate_json(report: GateReport, *, with_list: bool) -> dict[str, object]:
    """Return the report as JSON. If there is one verdict, its keys are at the top level too."""
    tasks = [_verdict_json(verdict) for verdict in report.verdicts]
    document = dict(tasks[0]) if len(tasks) == 1 else {}
    document["ok"] = report.outcome is Outcome.PASSED
    if with_list:
        document["tasks"] = tasks
    if groups := Answer.of(report).groups:
        document["causes"] = [
            {
                "roots": [root_text(root, report) for root in group.roots],
                "status": group.status,
                "results": [{"task": v.subject, "output": f.output} for v, f in group.results],
            }
            for group in groups
        ]
    if report.notes:
        document["notes"] = report.notes
    if report.outcome is Outcome.UNJUDGED:
        document["error"] = first_error(report)
    return document


def first_error(report: GateReport) -> str | None:
    return next((verdict.error for verdict in report.verdicts if verdict.error), None)


def _verdict_json(verdict: Verdict) -> dict[str, object]:
    return {
        "ok": verdict.outcome is Outcome.PASSED,
        "task": verdict.subject,
        **({"notebook": verdict.qualifier[:-1] or None} if verdict.qualifier else {}),
        **_cell_json(verdict.run),
        "baseline": _run_json(verdict.baseline),
        "candidate": _run_json(verdict.candidate),
        "findings": [
            {"rule": f.rule, "status": f.status, "detail": f.detail, "output": f.output}
            | ({"counts": f.rows.counts._asdict()} if f.rows else {})
            for f in verdict.findings
        ],
        **({"error": verdict.error} if verdict.error else {}),
    }


def _cell_json(run: Receipt | None) -> dict[str, object]:
    if not (run and run.cell):
        return {}
    return {"notebook": run.notebook, "cell": run.cell.number, "heading": run.cell.heading}


def _run_json(run: Receipt | None) -> dict[str, object] | None:
    return {"run_id": run.run_id, "version": run.version} if run else None
