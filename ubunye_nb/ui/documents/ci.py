"""The gate's report for CI systems: GitHub's annotations, and JUnit XML."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree as Xml

from ubunye_core.gate.verdicts import GateReport, Verdict
from ubunye_nb.ui.documents.document import printable
from ubunye_nb.ui.documents.gate import subject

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
    run = verdict.candidate or verdict.baseline
    name = verdict.subject
    paths = [root / (run.notebook or "")] if run else [workspace / name, root / name]
    with suppress(OSError, ValueError, StopIteration):
        path = next(path.resolve() for path in paths if path.is_file())
        yield "file", path.relative_to(workspace.resolve()).as_posix()
        if run:
            task = re.escape(run.task_name).encode()
            task_line = re.compile(rb"%%ubunye_task +\W*([^ ]*/)?" + task + rb"(?![\w/.-])")
            rows = enumerate(path.read_bytes().splitlines(), 1)
            yield "line", str(next(number for number, row in rows if task_line.search(row)))


def junit(report: GateReport) -> bytes:
    """Return a suite for each task and a case for each finding. Unjudged cases are skipped."""
    top = Xml.Element("testsuites", name="ubunye-nb gate")
    for verdict in report.verdicts:
        name = printable(subject(verdict))
        suite = Xml.SubElement(top, "testsuite", name=name)
        outcomes = [
            (
                " ".join(filter(None, (f.rule, f.output))),
                "failure" if f.status == "fail" else "skipped" if f.unjudged else "system-out",
                f"warning: {f.detail}" if f.status == "warn" else f.detail,
            )
            for f in verdict.findings
        ]
        outcomes += [("could not judge", "error", verdict.error)] if verdict.error else []
        for title, kind, detail in outcomes:
            case = Xml.SubElement(suite, "testcase", classname=name, name=printable(title))
            message = {} if kind == "system-out" else {"message": printable(detail)}
            Xml.SubElement(case, kind, message).text = printable(detail)
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (top, *top):
        for key, tag in counted.items():
            element.set(key, str(len(element.findall(f".//{tag}"))))
    Xml.indent(top)
    return bytes(Xml.tostring(top, "utf-8", xml_declaration=True))
