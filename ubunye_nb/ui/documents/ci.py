"""The gate's report for CI systems: GitHub's annotations, and JUnit XML."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree as Xml

from ubunye_core.gate.answer import Answer, Group
from ubunye_core.gate.verdicts import GateReport, Verdict
from ubunye_core.model.names import with_repeats
from ubunye_core.model.receipt import Receipt
from ubunye_nb.ui.documents.answer import place, root_text, subject, unknown_cause
from ubunye_nb.ui.documents.document import printable

_CAUSES = "root causes"
_LEVELS = {"fail": "error", "warn": "warning"}


def annotations(report: GateReport, root: Path, workspace: Path) -> list[str]:
    """Return GitHub's workflow commands, with paths from `workspace`. `root` is the store's."""
    commands = []
    for verdict in report.verdicts:
        where = dict(_location(verdict, root, workspace))
        messages = [
            (_LEVELS[f.status], f.rule, ": ".join(filter(None, (f.output, f.detail))))
            for f in verdict.findings
            if f.status != "ok"
        ]
        messages += [("error", "could not judge", verdict.error)] if verdict.error else []
        for level, rule, message in messages:
            properties = where | {"title": f"{subject(verdict)}: {rule}"}
            written = ",".join(f"{k}={_escaped(v, '%:,')}" for k, v in properties.items())
            commands.append(f"::{level} {written}::{_escaped(message, '%')}")
    return commands


def _escaped(text: str, special: str) -> str:
    return "".join(f"%{ord(c):02X}" if c in special else c for c in printable(text))


def _location(verdict: Verdict, root: Path, workspace: Path) -> Iterator[tuple[str, str]]:
    run, name = verdict.run, verdict.subject
    paths = [root / (run.notebook or "")] if run else [workspace / name, root / name]
    with suppress(OSError, ValueError, StopIteration):
        path = next(path.resolve() for path in paths if path.is_file())
        yield "file", path.relative_to(workspace.resolve()).as_posix()
        if run and (run.is_marked or verdict.candidate):
            yield "line", str(_line_of(run, path.read_bytes().splitlines()))


def _line_of(run: Receipt, rows: list[bytes]) -> int:
    """Return the line of the task's name, or of an unmarked cell's start. Raises StopIteration."""
    pattern, skipped = rb'^\s*"cell_type": ', run.cell.number - 1 if run.cell else 0
    if run.is_marked:
        name = re.escape(run.task_name).encode()
        pattern, skipped = rb"(%%ubunye_|ubunye: *)task +\W*([^ ]*/)?" + name + rb"(?![\w/.-])", 0
    numbers = (number for number, row in enumerate(rows, 1) if re.search(pattern, row))
    return next(islice(numbers, skipped, None))


class _Case(NamedTuple):
    suite: str
    name: str
    kind: str
    detail: str


def junit(report: GateReport) -> bytes:
    """Return a suite of root causes, then one for each task with a case for each finding."""
    cases = [_cause_case(group, report) for group in Answer.of(report).groups]
    cases += [case for verdict in report.verdicts for case in _cases(verdict)]
    top, suites = Xml.Element("testsuites", name="ubunye-nb gate"), {}
    for case, (name, repeat) in zip(cases, with_repeats(c.name for c in cases), strict=True):
        suite, title = printable(case.suite), printable(name) + f" ({repeat})" * (repeat > 1)
        if suite not in suites:
            suites[suite] = Xml.SubElement(top, "testsuite", name=suite)
        element = Xml.SubElement(suites[suite], "testcase", classname=suite, name=title)
        lines = list(
            map(printable, case.detail.split("\n") if case.suite == _CAUSES else [case.detail])
        )
        message = {} if case.kind == "system-out" else {"message": lines[0]}
        Xml.SubElement(element, case.kind, message).text = "\n".join(lines)
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (top, *top):
        for key, tag in counted.items():
            element.set(key, str(len(element.findall(f".//{tag}"))))
    Xml.indent(top)
    return bytes(Xml.tostring(top, "utf-8", xml_declaration=True))


def _cause_case(group: Group, report: GateReport) -> _Case:
    name = "; ".join(root_text(root, report) for root in group.roots[:5]) or unknown_cause(group)
    results = [
        printable(f"{finding.output or 'task'}: {finding.what} ({place(verdict, report)})")
        for verdict, finding in group.results
    ]
    kind = "failure" if group.status == "fail" else "system-out"
    return _Case(_CAUSES, name, kind, "\n".join(results))


def _cases(verdict: Verdict) -> Iterator[_Case]:
    """Yield a case for each finding. Those that could not be judged are skipped."""
    name = subject(verdict)
    for f in verdict.findings:
        kind = "failure" if f.status == "fail" else "skipped" if f.unjudged else "system-out"
        title = " ".join(filter(None, (f.rule, f.output)))
        yield _Case(
            name, f"{name}: {title}", kind, f"{'warning: ' * (f.status == 'warn')}{f.detail}"
        )
    if verdict.error:
        yield _Case(name, f"{name}: could not judge", "error", verdict.error)
