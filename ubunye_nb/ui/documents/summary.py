"""The gate's report for a pull request: the verdict, what changed and why, and what to do."""

import shlex
from collections.abc import Iterator, Sequence

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.comparison import Comparison, compare, next_version
from ubunye_core.gate.findings import Finding, Level
from ubunye_core.gate.verdicts import GateReport, Verdict
from ubunye_core.model.errors import listed
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.document import Block, Disclosure, Document, Line, Span, Table, line
from ubunye_nb.ui.documents.formats import MARKS
from ubunye_nb.ui.documents.gate import conclusion, finding_rows, subject, verdict_blocks
from ubunye_nb.ui.documents.markdown import as_markdown

_CHANGE_RULES = ("data", "schema")
_MAX_ROWS = 100
# GitHub drops a step's summary whole if it is over 1 MiB.
_MAX_BYTES = 900_000


def summary_markdown(report: GateReport, show_rows: bool) -> str:
    head = list(_head(report, show_rows))
    every = Disclosure(line("Every finding"), verdict_blocks(report, show_rows=False))
    whole = as_markdown([*head, every])
    if len(whole.encode()) > _MAX_BYTES:
        whole = as_markdown([*head, line("The log has every finding.")])
    return f"\n### {whole}"


def _head(report: GateReport, show_rows: bool) -> Iterator[Block]:
    yield conclusion(report)
    yield from map(line, filter(None, [report.compared and f"{report.compared}.", *report.notes]))
    changes, others, bumps = [], [], []
    for verdict in report.verdicts:
        before, after = verdict.baseline, verdict.candidate
        comparison = compare(before, after) if before and after else None
        changed = _changed(verdict, comparison) if comparison else {}
        for name, status in changed.items():
            assert comparison
            changes.append(_change(verdict, comparison, comparison.outputs[name], status))
        if before and "fail" in changed.values():
            bumps.append((before.task.short, before.version))
        others += [
            _other(verdict, Span(f"{MARKS[f.status]} {f.rule}", f.status), f.output, f.detail)
            for f in verdict.findings
            if (f.status != "ok" or f.rule == "llm")
            and not (f.rule in _CHANGE_RULES and f.output in changed)
        ]
        others += [_other(verdict, Span("? unknown"), None, verdict.error)] if verdict.error else []
    yield from _table(["", "Task", "Output", "Change", "Columns", "Cause"], changes)
    yield from _table(["", "Of", "Detail"], others)
    for task, version in bumps[:_MAX_ROWS]:
        code = f"%%ubunye_task {shlex.quote(task)} --version {next_version(version) or 'NEW'}"
        yield Line([Span("If the change is intended, raise the version: "), Span(code, "code")])
    for verdict in report.verdicts if show_rows else ():
        yield from finding_rows(verdict)


def _changed(verdict: Verdict, comparison: Comparison) -> dict[str, Level]:
    """Return the outputs that changed, each with its worst finding."""
    worst: dict[str, Level] = {}
    for finding in sorted(verdict.findings, key=lambda f: ("ok", "warn", "fail").index(f.status)):
        change = comparison.outputs.get(finding.output or "")
        if finding.rule in _CHANGE_RULES and change and change.changed:
            worst[change.after.name] = finding.status
    return worst


def _change(
    verdict: Verdict, comparison: Comparison, change: DatasetChange, status: Level
) -> list[Span]:
    name = change.after.name
    finding = next(f for f in verdict.findings if f.rule == "data" and f.output == name)
    before, after = comparison.before.version, comparison.after.version
    task = subject(verdict) + (f" ({before} → {after})" if before != after else "")
    outcome = {"ok": "accepted", "warn": "allowed", "fail": "fails"}[status]
    return [
        Span(f"{MARKS[status]} {outcome}", status),
        Span(task),
        Span(name),
        Span(_rows(change, finding)),
        Span(_columns(change, finding)),
        Span(comparison.blame.describe().removeprefix("cause: ")),
    ]


def _rows(change: DatasetChange, finding: Finding) -> str:
    if not change.is_table:
        return finding.wording.none if finding.wording else change.describe()
    old, new = (formats.count(side.row_count) for side in (change.before, change.after))
    total = new if old == new else f"{old} → {new}"
    counts = finding.rows.counts._asdict().items() if finding.rows else ()
    exact = ", ".join(f"{count:,} {kind}" for kind, count in counts if count)
    return f"{total} ({exact})" if exact else total


def _columns(change: DatasetChange, finding: Finding) -> str:
    edited = finding.rows.edited_columns if finding.rows else []
    parts = [listed(edited or change.edited_columns, 8)]
    parts += [change.describe_schema()] if change.columns and change.columns.schema_differs else []
    return "; ".join(filter(None, parts)) or "-"


def _other(verdict: Verdict, label: Span, output: str | None, detail: str) -> list[Span]:
    return [label, Span(".".join(filter(None, (subject(verdict), output)))), Span(detail)]


def _table(headers: Sequence[str], rows: list[list[Span]]) -> Document:
    rows.sort(key=lambda row: row[0].tone != "fail")
    more = [line(f"And {len(rows) - _MAX_ROWS:,} more.")] * (len(rows) > _MAX_ROWS)
    return [Table(headers, rows[:_MAX_ROWS]), *more] if rows else []
