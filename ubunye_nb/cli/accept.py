"""`ubunye-nb accept`."""

import shlex
from pathlib import Path

import click

from ubunye_core.gate.acceptances import write_acceptance
from ubunye_core.gate.answer import Answer
from ubunye_core.gate.verdicts import GateReport, Outcome
from ubunye_core.lineage.export import export
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.locations import from_here
from ubunye_core.model.policy import Policy
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.gate import for_one_mode, judged, shown_levels, with_notebook_options
from ubunye_nb.cli.options import for_reader, option, switch, with_selector
from ubunye_nb.cli.policy import chosen_policy, with_policy
from ubunye_nb.cli.result import Result
from ubunye_nb.ui.documents.answer import answer_document, subject
from ubunye_nb.ui.documents.document import Document, line
from ubunye_nb.ui.documents.gate import gate_json

_MOST_LISTED = 30


@click.command("accept")
@with_notebook_options
@option("-m --message", "WHY", "Why the change is intended.")
@switch("show-rows", "Print rows that differ.")
@switch("show-values", "Print numbers that differ in CI too.")
@with_selector
@with_policy
def accept_command(
    selector: Selector, more_notebooks: tuple[str, ...], message: str | None, **_: object
) -> Result:
    """Show what changed, and write a file to commit, with which the gate passes that change.

    With --baseline DIR, export the current runs to that folder.
    """
    selector, policy = chosen_policy(selector)
    policy = for_one_mode(policy, more_notebooks)
    if policy.base is not None:
        return _accept_causes(selector, policy, " ".join((message or "").split()))
    if folder := policy.baseline_folder:
        return _export(selector, policy, folder)
    raise UbunyeError('Say what to accept against, as in --base main -m "why", or --baseline DIR.')


def _accept_causes(selector: Selector, policy: Policy, why: str) -> Result:
    if not why:
        raise UbunyeError('Say why the change is intended, with -m "why".')
    with judged(selector, policy) as (report, store):
        answer, root = Answer.of(report), selector.store.root
        causes = [
            cause
            for cause in dict.fromkeys(
                c for item in answer.unaccepted for c in item.verdict.trace.roots
            )
            if cause.kind != "version" and cause not in report.accepted
        ]
        moved = for_reader(_moved(report, policy), store)
    payload = gate_json(report.showing(shown_levels(policy)[1]), with_list=True)
    if answer.crashes or any(v.error and not v.run for v in report.verdicts):
        refusal = "Nothing was accepted, because the notebooks could not be compared."
        return Result(moved, payload | {"ok": False, "error": refusal}, report.outcome, refusal)
    done, path = "There is nothing to accept.", ""
    if causes:
        results = [f"{f.output or 'task'} ({subject(v)})" for v, f in answer.unaccepted]
        path = from_here(write_acceptance(root, why, causes, results[:_MOST_LISTED]))
        done = (
            f"Accepted {counted(len(causes), 'edit')}. Commit it with:  git add {shlex.quote(path)}"
        )
    left = _left_over(report, answer)
    error = (
        f"The gate still does not pass: {counted(left, 'problem')} that no edit explains."
        if left
        else None
    )
    payload |= {"ok": not left, "file": path or None}
    return Result([*moved, line(done, "ok")], payload, Outcome.FAILED if left else 0, error)


def _left_over(report: GateReport, answer: Answer) -> int:
    """Count what an acceptance cannot excuse, such as a broken expectation."""
    unexplained = [item for item in answer.unaccepted if not item.verdict.trace.roots]
    failures = [item for item in answer.others if item.finding.status == "fail"]
    waiting = {id(item.verdict) for item in answer.unaccepted}
    errors = [v for v in report.verdicts if v.error and id(v) not in waiting]
    return len(unexplained) + len(failures) + len(errors)


def _export(selector: Selector, policy: Policy, folder: Path) -> Result:
    moved: Document = []
    if any(folder.glob("*/**/*.json")):
        with judged(selector, policy) as (report, store):
            moved = for_reader(_moved(report, policy), store)
    done = export(selector, folder, policy.max_slowdown)
    files = [from_here(path) for path in (*done.written, *done.deleted)]
    text = f"Exported to {from_here(folder)}. Commit {counted(len(files), 'changed file')}."
    summary = line(text if files else "The baseline is up to date.", "ok")
    return Result([*moved, summary], {"ok": True, "files": files})


def _moved(report: GateReport, policy: Policy) -> Document:
    shown = report.showing(shown_levels(policy)[1])
    return answer_document(shown, policy.show_rows, with_advice=False)
