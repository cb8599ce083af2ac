"""The gate's verdicts, as banners at the top of a page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ubunye_core.compare.comparison import Comparison
from ubunye_core.gate.findings import Finding
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict
from ubunye_core.model.errors import listed, sentence
from ubunye_nb.ui.documents.answer import answer_body, headline
from ubunye_nb.ui.documents.document import Block, Document, Span, Table, Tone, line
from ubunye_nb.ui.documents.figures import Banner
from ubunye_nb.ui.documents.formats import MARKS
from ubunye_nb.ui.documents.gate import tone_of, verdict_blocks

_CAUSE = "; cause: "


def gate_page(report: GateReport) -> Document:
    # The banner has said all that there is to say of a task with no findings.
    judged = replace(report, verdicts=[verdict for verdict in report.verdicts if verdict.findings])
    return [gate_banner(report), *verdict_blocks(judged)]


def gate_banner(report: GateReport) -> Banner:
    (title,) = headline(report, with_notebooks=False).spans
    tone = "unknown" if report.outcome is Outcome.UNJUDGED else title.tone
    # A banner draws its own mark.
    return Banner(tone, title.text.partition(" ")[2], answer_body(report))


def verdict_banner(verdict: Verdict, comparison: Comparison | None) -> Banner:
    tone = tone_of(verdict)
    titles: dict[Tone, str] = {
        "ok": "The gate passes",
        "warn": "The gate passes, with warnings",
        "unknown": "The gate passes, but not everything could be compared",
        "fail": "The gate fails",
    }
    is_unjudged = verdict.outcome is Outcome.UNJUDGED
    body: list[Block] = [line(verdict.error)] if verdict.error else []
    # The findings of an unmarked cell name root causes, which say more than its own.
    if comparison and comparison.after.is_marked and not is_unjudged:
        body += _cause(comparison)
    # A change that passes is listed too, since the page below shows it as a change.
    shown = [f for f in verdict.findings if f.status != "ok" or f.nature == "harmless"]
    body += _findings(shown, has_cause=not verdict.run or verdict.run.is_marked)
    return Banner(tone, "The gate could not judge" if is_unjudged else titles[tone], body)


def _findings(findings: Sequence[Finding], has_cause: bool) -> Document:
    """Return a row for each. An ending that several share, with its advice, is said once."""
    endings = Counter(f.detail.partition(_CAUSE)[2] for f in findings if _CAUSE in f.detail)
    repeated = (ending for ending, count in endings.most_common(1) if count > 1)
    shared = next(repeated, None) if has_cause else None
    rows = [
        [_rule(f), Span(f.output or ""), Span(f.detail.removesuffix(f"{_CAUSE}{shared}"))]
        for f in findings
    ]
    # The cause itself is at the top of the banner.
    advice = shared.rpartition(". ")[2] if shared and ". " in shared else None
    return [*[Table([], rows)] * bool(rows), *([line(sentence(advice))] if advice else [])]


def _rule(finding: Finding) -> Span:
    tone: Tone = "unknown" if finding.unjudged else finding.status
    return Span(f"{MARKS[tone]} {finding.rule}", tone)


def _cause(comparison: Comparison) -> Document:
    before, after, blame = comparison.before, comparison.after, comparison.blame
    if any(change.changed for change in comparison.outputs.values()):
        cause = blame.describe()
        bump = f" The version went from {before.version} to {after.version}."
        return [line(f"{cause[0].upper()}{cause[1:]}." + bump * comparison.version_rose, "strong")]
    causes = [cause.text for cause in blame.causes]
    return [line(f"What differs: {listed(causes)}.")] if causes else []
