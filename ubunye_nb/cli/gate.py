"""`ubunye-nb gate`. What only a flag needs is imported late, to keep a plain gate quick."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from ubunye_core.gate.rules import Policy
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict, gate
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import MODE
from ubunye_core.store import Store
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import a_limit, a_web_page, for_reader, with_run_options, with_selector
from ubunye_nb.cli.policy import counting_rows, with_policy
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.terminal import cell_progress
from ubunye_nb.ui.documents.gate import first_error, gate_document, gate_json

_FILE = click.Path(dir_okay=False, path_type=Path)
_OF_TRIALS = (
    *("base", "data", "timeout", "allow_external_writes", "allowed_hosts"),
    *("dt", "assignments", "kernel"),
)


@click.command("gate")
@click.argument("more_notebooks", metavar="", nargs=-1)
@click.option(
    "--notebook",
    "notebooks",
    metavar="NB...",
    multiple=True,
    help="Run these notebooks, folders or patterns at --base and as they are now, and gate that.",
)
@click.option("--base", metavar="GITREF", help="The commit to run them at, such as origin/main.")
@click.option(
    "--data", metavar="PATH", multiple=True, help="Of the files that git lacks, copy only these."
)
@click.option(
    "--timeout",
    type=a_limit,
    default="1800",
    metavar="SECONDS",
    help="For each run of a notebook. Default: 1800.",
)
@click.option(
    "--allow-external-writes", is_flag=True, help="Let them write outside the scratch folder."
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    metavar="HOST[:PORT]",
    multiple=True,
    help="Let them send any request to this host, such as a POST.",
)
@with_run_options
@click.option(
    "--candidate",
    metavar="RUN",
    default="latest",
    help="A run id, a receipt file, or latest (the default).",
)
@click.option("--show-rows", is_flag=True, help="Print rows that differ, in the summary too.")
@click.option("--summary", type=_FILE, help="Append a Markdown report to this file.")
@click.option("--junit", "junit_file", type=_FILE, help="Write the findings as JUnit XML.")
@click.option("--report", "page", type=a_web_page, metavar="FILE", help="Write the HTML report.")
@with_selector
@with_policy
def gate_command(
    selector: Selector,
    policy: Policy,
    baseline: str,
    candidate: str,
    notebooks: tuple[str, ...],
    more_notebooks: tuple[str, ...],
    show_rows: bool,
    summary: Path | None,
    junit_file: Path | None,
    page: Path | None,
    **trial: Any,
) -> Result:
    """Fail if data changed and the task's version did not.

    Exit codes: 0 passed, 1 failed, 2 could not judge.
    """
    files = _Files(summary, junit_file, show_rows)
    try:
        _check_flags(bool(notebooks), more_notebooks)
        if notebooks:
            judging = _trial(selector, policy, [*notebooks, *more_notebooks], show_rows, **trial)
        else:
            judging = _stored(selector, policy, baseline, candidate)
        with judging as (report, store):
            document = for_reader(gate_document(report, show_rows), store)
            if page:
                from ubunye_nb.ui.pages.report import Report
                from ubunye_nb.ui.pages.site import Site

                shown = Report(Site(store, shows="none"), show_rows, show_code=False)
                write_atomically(page, shown.html(report).encode())
    except UbunyeError as error:
        files.write(GateReport([Verdict("gate", error=str(error))]))
        raise
    files.write(report)

    names_one_task = selector.pattern.task or candidate != "latest" or Path(baseline).is_file()
    payload = gate_json(report, with_list=len(report.verdicts) > 1 or not names_one_task)
    result = Result(document, payload, report.outcome)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from ubunye_nb.ui.documents.ci import annotations

        workspace = Path(os.environ.get("GITHUB_WORKSPACE", "."))
        result = replace(result, annotations=annotations(report, selector.store.root, workspace))
    if report.outcome is not Outcome.UNJUDGED or notebooks:
        return result
    # Where the error is all that there is to say, say it once.
    is_one_error = len({verdict.error for verdict in report.verdicts}) == 1
    return replace(
        result, document=() if is_one_error else result.document, error=first_error(report)
    )


@dataclass(frozen=True)
class _Files:
    summary: Path | None
    junit: Path | None
    show_rows: bool

    def write(self, report: GateReport) -> None:
        if self.summary:
            from ubunye_nb.ui.documents.summary import summary_markdown

            self.summary.parent.mkdir(parents=True, exist_ok=True)
            with self.summary.open("a", encoding="utf-8") as file:
                file.write(summary_markdown(report, self.show_rows))
        if self.junit:
            from ubunye_nb.ui.documents.ci import junit

            write_atomically(self.junit, junit(report))


def _check_flags(runs_notebooks: bool, stray: Sequence[str]) -> None:
    """Raises UbunyeError: a flag that would do nothing may have been meant to guard something."""
    context = click.get_current_context()
    given = {
        option.name: option.opts[0]
        for option in context.command.params
        if context.get_parameter_source(option.name or "") is click.core.ParameterSource.COMMANDLINE
    }
    if not runs_notebooks:
        if wrong := [*stray, *(given[name] for name in _OF_TRIALS if name in given)]:
            raise UbunyeError(
                f"{wrong[0]} goes with --notebook, as in --notebook a.ipynb --base main."
            )
    elif wrong := [given[name] for name in ("baseline", "candidate") if name in given]:
        raise UbunyeError(f"{wrong[0]} does not go with --notebook, which makes both runs itself.")
    elif "base" not in given:
        raise UbunyeError(
            "--notebook needs a commit to compare with. Add --base, as in --base main."
        )


@contextmanager
def _stored(
    selector: Selector, policy: Policy, baseline: str, candidate: str
) -> Iterator[tuple[GateReport, Store]]:
    yield gate(selector, baseline, candidate, policy), selector.store


@contextmanager
def _trial(
    selector: Selector,
    policy: Policy,
    notebooks: Sequence[str],
    show_rows: bool,
    dt: str | None,
    assignments: Sequence[str],
    **options: Any,
) -> Iterator[tuple[GateReport, Store]]:
    from ubunye_core.runtime.spec import parse_variables
    from ubunye_nb.ci.notebook_gate import NotebookGate

    variables = parse_variables(assignments, dt)
    trial = NotebookGate(
        notebooks,
        variables=variables,
        replays=policy.require_replay and not os.environ.get(MODE),
        shows_errors=show_rows,
        progress=cell_progress,
        **options,
    )
    policy_for = partial(counting_rows, policy)
    with trial.judged(selector.store.root, selector.pattern, policy_for) as judged:
        yield judged
