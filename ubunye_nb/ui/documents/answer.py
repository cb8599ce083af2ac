"""The gate's one answer, for a terminal, a summary and a page: root causes, then their results."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from ubunye_core.compare.comparison import next_version
from ubunye_core.gate.answer import Answer, Group, Item
from ubunye_core.gate.roots import Root
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict
from ubunye_core.model.errors import counted, listed, sentence
from ubunye_nb.ui.documents.document import Block, Document, Line, Span, Table, Tone, line
from ubunye_nb.ui.documents.formats import MARKS, shortened

_MOST_GROUPS, _MOST_ROOTS, _MOST_RESULTS = 20, 8, 15
_MOST_LEADS, _MOST_OTHERS, _MOST_NOTES = 3, 30, 4
_LONGEST_NAME, _LONGEST_CHANGE, _LONGEST_TEXT, _SHOWN_ROWS = 120, 80, 600, 10
_PART_OF_A_PSEUDONYM = re.compile(r"\bdig(e|es|est|est-[0-9a-f]{0,11})?$")
_INDENT = Span("  ")


def answer_document(report: GateReport, show_rows: bool, with_advice: bool = True) -> Document:
    advice = _advice(Answer.of(report), report) if with_advice else ()
    return [headline(report), *answer_body(report, show_rows), *advice]


def headline(report: GateReport, with_notebooks: bool = True) -> Line:
    answer, outcome = Answer.of(report), report.outcome
    since = f" since {report.base}" if report.base else ""
    warnings = sum(item.finding.status == "warn" for item in (*answer.others, *answer.changed))
    if answer.crashes:
        lead = "" if with_notebooks else "The gate fails. "
        return line(f"{MARKS['fail']} {lead}{_crash(answer.crashes[0], report)}", "fail")
    changed = [item for item in answer.changed if item.finding.nature == "changed"]
    if outcome is Outcome.UNJUDGED:
        return line("? The gate could not judge.", "warn")
    if changed:
        every = [root for group in answer.groups for root in group.roots if root.kind != "version"]
        roots = _once_each(every)
        share = f"{len(changed):,} of {counted(max(answer.total, len(changed)), 'result')}"
        moved = f"{counted(len(roots), 'edit')} changed {share}" if roots else f"{share} changed"
        if outcome is Outcome.FAILED:
            runs = (item.verdict.run for item in changed if with_notebooks)
            names = listed(
                [*dict.fromkeys(run.notebook for run in runs if run and run.notebook)], 3
            )
            return line(f"{MARKS['fail']} {names or 'The gate fails'}: {moved}{since}", "fail")
        is_allowed = any(item.finding.status == "warn" for item in changed)
        state = f"{moved}{since}, as {'allowed' if is_allowed else 'accepted'}"
    elif outcome is Outcome.FAILED:
        failures = sum(item.finding.status == "fail" for item in answer.others)
        return line(f"{MARKS['fail']} The gate fails: {counted(failures, 'failure')}.", "fail")
    elif dated := sum(f.nature == "new date" and f.rule == "data" for f in report.findings):
        state = f"{counted(dated, 'result')} changed only with the date"
    elif answer.total:
        state = f"{counted(answer.total, 'result')} compared, and none changed{since}"
    else:
        state = "there was no result to compare"
    more = f", with {counted(warnings, 'warning')}" if warnings else ""
    return line(f"{MARKS['ok']} The gate passes: {state}{more}.", "ok")


def answer_body(report: GateReport, show_rows: bool = False) -> Document:
    answer, blocks = Answer.of(report), list[Block]()
    blocks += [
        line(f"{MARKS['fail']} {_crash(item, report)}", "fail")
        for item in answer.crashes[1:_MOST_OTHERS]
    ]
    errors = [verdict for verdict in report.verdicts if verdict.error]
    blocks += _errors(errors, report)
    blocks += [line("")] if answer.groups else []
    for group in answer.groups[:_MOST_GROUPS]:
        blocks += _group(group, report)
    if rest := sum(len(group.results) for group in answer.groups[_MOST_GROUPS:]):
        blocks.append(line(f"And {counted(rest, 'more result')}, with other causes.", "muted"))
    blocks += _others(
        [item for item in answer.others if not (item.finding.blocking and item.verdict.error)],
        report,
    )
    for verdict in report.verdicts if show_rows else ():
        blocks += finding_rows(verdict)
    blocks += _notes(answer.notes)
    blocks += _diverted(report)
    blocks += [
        line(_cut(note), "warn" if note in report.warnings else "muted")
        for note in report.notes[:_MOST_OTHERS]
    ]
    return blocks


def finding_rows(verdict: Verdict) -> Document:
    from ubunye_nb.ui.documents.rows import diff_rows

    return [
        block
        for finding in verdict.findings
        if finding.rows and finding.nature != "harmless"
        for block in (line(finding.output or "", "muted"), *diff_rows(finding.rows, _SHOWN_ROWS))
    ]


def subject(verdict: Verdict) -> str:
    """Return a name that is unique in a report."""
    run = verdict.run
    if run and run.cell and not run.is_marked:
        return f"{run.notebook}, {'' if verdict.candidate else 'former '}{run.cell.title}"
    return verdict.qualifier + (run.task.short if run else verdict.subject)


def place(verdict: Verdict, report: GateReport) -> str:
    """Return the subject, without the notebook if the report has only one."""
    run = verdict.run
    if run and run.is_marked:
        return f"task {subject(verdict)}"
    notebooks = {v.run.notebook for v in report.verdicts if v.run}
    return subject(verdict).removeprefix(f"{run.notebook}, " if run and len(notebooks) == 1 else "")


def root_text(root: Root, report: GateReport) -> str:
    notebooks = {v.run.notebook for v in report.verdicts if v.run}
    lead = f"{root.name}, " if root.kind == "cell" and len(notebooks) > 1 else ""
    return _cut(lead + root.words.at(report.shown))


def unknown_cause(group: Group) -> str:
    untracked = dict.fromkeys(
        label
        for verdict, _ in group.results
        for label in (
            *(verdict.candidate.untracked if verdict.candidate else ()),
            *verdict.trace.untracked,
        )
    )
    if untracked:
        return _cut(f"cause unknown; untracked: {listed(list(untracked))}")
    return "not deterministic: no code, input, config or package differs"


def _cut(text: str, limit: int = _LONGEST_TEXT) -> str:
    return shortened(text, limit)


def _crash(item: Item, report: GateReport) -> str:
    return _cut(f"{place(item.verdict, report)}: {item.finding.detail}")


def _errors(verdicts: Sequence[Verdict], report: GateReport) -> Iterator[Block]:
    places: dict[str, list[str]] = {}
    for verdict in verdicts:
        places.setdefault(verdict.error or "", []).append(place(verdict, report))
    for error, names in list(places.items())[:_MOST_OTHERS]:
        yield Line([Span(f"? {_cut(listed(names, 3))}: ", "warn"), Span(_cut(error, 2000))])


def _once_each(roots: Sequence[Root]) -> list[Root]:
    """Every task has its own root for a variable such as `dt`, and a reader needs only one."""
    return list({root.words if root.kind == "config" else root: root for root in roots}.values())


def _group(group: Group, report: GateReport) -> Iterator[Block]:
    roots = _once_each(group.roots)
    for root in roots[:_MOST_ROOTS]:
        why = report.accepted.get(root)
        reason = [Span(f"  {MARKS['ok']} accepted: {_cut(why)}", "ok")] if why is not None else []
        yield Line([_INDENT, Span(root_text(root, report), "strong"), *reason])
    if len(roots) > _MOST_ROOTS:
        yield line(f"  and {counted(len(roots) - _MOST_ROOTS, 'more edit')}", "muted")
    if not group.roots:
        yield Line([_INDENT, Span(unknown_cause(group), "strong")])
    table, numbers = _chosen_leads(group)
    shown = sorted([*numbers, *group.results[:_MOST_RESULTS]], key=_position(report))
    # HTML would drop ordinary spaces.
    rows, indent = ([_row("└", table, report)], "\N{NO-BREAK SPACE}" * 2) if table else ([], "")
    more = max(len(group.results) - _MOST_RESULTS, 0)
    for item in shown:
        rows.append(_row(indent + ("└" if item is shown[-1] and not more else "├"), item, report))
    if more:
        rows.append([Span(f"{indent}└ and {more:,} more", "muted"), Span(""), Span("")])
    yield Table([], rows)
    if located := list(dict.fromkeys(_locations(group, report)))[:_MOST_LEADS]:
        yield Table([], [[Span(_cut(text))] for text in located])


def _locations(group: Group, report: GateReport) -> Iterator[str]:
    for verdict, finding in group.results:
        key = (verdict.candidate.run_id if verdict.candidate else "", finding.output or "")
        if words := report.locations.get(key):
            yield words.at(report.shown)


def _position(report: GateReport) -> Callable[[Item], int]:
    numbers = {id(verdict): number for number, verdict in enumerate(report.verdicts)}
    return lambda item: numbers[id(item.verdict)]


def _chosen_leads(group: Group) -> tuple[Item | None, list[Item]]:
    """Return the first table that changed, and the numbers that a changed display may show."""
    showing = {id(v) for v, f in group.results if (f.output or "").startswith(("print", "display"))}
    kinds = {id(item): _kind_of(item) for item in group.leads}
    tables = [item for item in group.leads if kinds[id(item)] in (None, "array", "object")]
    numbers = [i for i in group.leads if kinds[id(i)] == "value" and id(i.verdict) in showing]
    return next(iter(tables), None), numbers[:_MOST_LEADS]


def _kind_of(item: Item) -> str | None:
    outputs = item.verdict.candidate.outputs if item.verdict.candidate else ()
    return next((output.kind for output in outputs if output.name == item.finding.output), None)


def _row(branch: str, item: Item, report: GateReport) -> list[Span]:
    verdict, finding = item
    tones: dict[object, Tone] = {"lead": "muted", "changed": finding.status}
    name = _cut(finding.output or place(verdict, report), _LONGEST_NAME)
    what = finding.what or finding.detail
    # Half of a pseudonym could not be given its real name.
    start = _PART_OF_A_PSEUDONYM.sub("", what[: _LONGEST_CHANGE - 1])
    short = what if len(what) <= _LONGEST_CHANGE else f"{start}…"
    return [
        Span(f"{branch} {name}", tones.get(finding.nature, "unknown")),
        Span(short, full=None if short == what else _cut(what)),
        Span(_cut(place(verdict, report)), "muted"),
    ]


def _others(items: Sequence[Item], report: GateReport) -> Document:
    rows = [
        [
            Span(f"{MARKS[finding.status]} {finding.rule}", finding.status),
            Span(_cut(", ".join(filter(None, (finding.output, place(verdict, report)))))),
            Span(_cut(finding.detail)),
        ]
        for verdict, finding in items[:_MOST_OTHERS]
    ]
    more = [line(f"And {len(items) - len(rows):,} more.", "muted")] * (len(items) > len(rows))
    return [Table([], rows), *more] if rows else []


def _notes(items: Sequence[Item]) -> Iterator[Block]:
    names: dict[str, list[str]] = {}
    for verdict, finding in items:
        what, name = finding.what or finding.detail, finding.output or subject(verdict)
        if finding.nature == "lead":
            what = "changed, and no result with it"
        elif what.startswith("renamed from "):
            what, name = "renamed", f"{what.removeprefix('renamed from ')} → {name}"
        names.setdefault(what, []).append(_cut(name, _LONGEST_NAME))
    for what, found in list(names.items())[:_MOST_NOTES]:
        yield line(_cut(f"Note: {listed([*dict.fromkeys(found)], 3)}: {sentence(what)}"), "muted")
    if rest := sum(map(len, list(names.values())[_MOST_NOTES:])):
        yield line(f"And {counted(rest, 'more note')}, which --verbose shows.", "muted")


def _diverted(report: GateReport) -> Iterator[Block]:
    runs = (verdict.candidate for verdict in report.verdicts if verdict.candidate)
    if names := [*dict.fromkeys(o.name for run in runs for o in run.outputs if o.diverted)]:
        yield line(_cut(f"Compared, and not written: {listed(names, 3)}."), "muted")


def _advice(answer: Answer, report: GateReport) -> Iterator[Block]:
    waiting = answer.unaccepted
    if report.accept_command and waiting and not answer.crashes:
        if report.base is None or any(item.verdict.trace.roots for item in waiting):
            yield Line([Span("If this is intended:  "), Span(report.accept_command, "code")])
        return
    # No version excuses a removal, so its finding names the flag that does.
    removals = [item for item in waiting if "--allow-removed" in item.finding.detail]
    for verdict, finding in removals[:_MOST_LEADS]:
        yield line(_cut(f"{finding.output or subject(verdict)}: {finding.detail}"))
    # What follows from a bumped task passes, so the first task of each cause is enough to start.
    firsts = (group.results[0] for group in answer.groups)
    failed = (item.verdict for item in firsts if item in waiting and item not in removals)
    edited = {
        v.baseline.task.short: v.baseline.version
        for v in failed
        if v.baseline and v.baseline.is_marked
    }
    for task, version in list(edited.items())[:_MOST_LEADS]:
        code = f"# ubunye: task {shlex.quote(task)} --version {next_version(version) or 'NEW'}"
        yield Line([Span("If this is intended, raise the version:  "), Span(code, "code")])
