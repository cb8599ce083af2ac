"""`ubunye-nb gate`."""

from pathlib import Path

import click

from ubunye_core.analysis.gate import Outcome, gate
from ubunye_core.analysis.rules import Policy
from ubunye_core.analysis.selection import Selector
from ubunye_core.errors import UbunyeError
from ubunye_nb.cli.options import with_selector
from ubunye_nb.cli.policy import with_policy
from ubunye_nb.cli.result import Result
from ubunye_nb.views.document import Document, line
from ubunye_nb.views.gate import first_error, gate_document, gate_json
from ubunye_nb.views.markdown import as_markdown


@click.command("gate")
@click.option(
    "--candidate",
    metavar="RUN",
    default="latest",
    help="A run id, a receipt file, or latest (the default).",
)
@click.option("--show-rows", is_flag=True, help="Print rows that differ, in the summary too.")
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Append a Markdown report to this file.",
)
@with_selector
@with_policy
def gate_command(
    selector: Selector,
    baseline: str,
    candidate: str,
    summary: Path | None,
    show_rows: bool,
    policy: Policy,
) -> Result:
    """Fail if data changed and the task's version did not.

    Exit codes: 0 passed, 1 failed, 2 could not judge.
    """
    try:
        report = gate(selector, baseline, candidate, policy)
    except UbunyeError as error:
        _append(summary, [line("The gate could not judge."), line(str(error))])
        raise
    *body, conclusion = document = gate_document(report, show_rows)
    _append(summary, [conclusion, *body])
    names_one_task = selector.pattern.task or candidate != "latest" or Path(baseline).is_file()
    payload = gate_json(report, with_list=len(report.verdicts) > 1 or not names_one_task)
    if report.outcome is not Outcome.UNJUDGED:
        return Result(document, payload, report.outcome)
    # Where the error is all that there is to say, say it once.
    is_one_error = len({verdict.error for verdict in report.verdicts}) == 1
    return Result(() if is_one_error else document, payload, report.outcome, first_error(report))


def _append(summary: Path | None, document: Document) -> None:
    if summary:
        summary.parent.mkdir(parents=True, exist_ok=True)
        with summary.open("a", encoding="utf-8") as file:
            file.write("\n### " + as_markdown(document))
