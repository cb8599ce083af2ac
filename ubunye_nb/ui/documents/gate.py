"""The gate's report, for people and as the engine's JSON."""

from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict
from ubunye_core.model.errors import counted
from ubunye_core.model.receipt import Receipt
from ubunye_nb.ui.documents.document import Block, Document, Line, Span, Table, Tone, line
from ubunye_nb.ui.documents.formats import DOT, MARKS
from ubunye_nb.ui.documents.routes import Compared

_SHOWN_ROWS = 10


def gate_document(report: GateReport, show_rows: bool) -> Document:
    compared = [line(f"{report.compared}.", "muted")] if report.compared else []
    return [*compared, *verdict_blocks(report, show_rows), *note_lines(report), conclusion(report)]


def note_lines(report: GateReport) -> Document:
    return [line(note, "warn" if note in report.warnings else "muted") for note in report.notes]


def verdict_blocks(report: GateReport, show_rows: bool) -> Document:
    blocks: list[Block] = []
    for verdict in report.verdicts:
        blocks.append(_title(verdict))
        rows = []
        for f in verdict.findings:
            status = Span(f"{MARKS[f.status]} {f.status}", f.status)
            rows.append([status, Span(f.rule), Span(f.output or ""), Span(f.detail)])
        if verdict.error:
            rows.append([Span("? unknown", "warn"), Span(""), Span(""), Span(verdict.error)])
        blocks.append(Table(["Status", "Rule", "Output", "Detail"], rows))
        blocks += finding_rows(verdict) if show_rows else []
    return blocks


def finding_rows(verdict: Verdict) -> Document:
    from ubunye_nb.ui.documents.rows import diff_rows

    return [
        block
        for finding in verdict.findings
        if finding.rows
        for block in (line(finding.output or "", "muted"), *diff_rows(finding.rows, _SHOWN_ROWS))
    ]


def subject(verdict: Verdict) -> str:
    named = verdict.candidate or verdict.baseline
    return named.task.short if named else verdict.subject


def tone_of(verdict: Verdict) -> Tone:
    """Return the verdict's tone, which is "unknown" if something could not be compared."""
    if verdict.outcome is Outcome.FAILED:
        return "fail"
    if verdict.error or any(finding.unjudged for finding in verdict.findings):
        return "unknown"
    return "warn" if any(finding.status == "warn" for finding in verdict.findings) else "ok"


def conclusion(report: GateReport) -> Line:
    found = [finding.status for verdict in report.verdicts for finding in verdict.findings]
    warnings = f", {counted(found.count('warn'), 'warning')}" if "warn" in found else ""
    if report.outcome is Outcome.PASSED:
        return line(f"The gate passes: {counted(len(report.verdicts), 'task')}{warnings}.", "ok")
    if report.outcome is Outcome.FAILED:
        return line(f"The gate fails: {counted(found.count('fail'), 'failure')}{warnings}.", "fail")
    return line("The gate could not judge.", "warn")


def _title(verdict: Verdict) -> Line:
    spans = [Span(subject(verdict), "strong")]
    if verdict.baseline and verdict.candidate:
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
        "baseline": _run_json(verdict.baseline),
        "candidate": _run_json(verdict.candidate),
        "findings": [
            {"rule": f.rule, "status": f.status, "detail": f.detail, "output": f.output}
            | ({"counts": f.rows.counts._asdict()} if f.rows else {})
            for f in verdict.findings
        ],
        **({"error": verdict.error} if verdict.error else {}),
    }


def _run_json(run: Receipt | None) -> dict[str, object] | None:
    return {"run_id": run.run_id, "version": run.version} if run else None
