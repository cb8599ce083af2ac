"""`ubunye-nb gate`. What only a flag needs is imported late, to keep a plain gate quick."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import click

from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict, gate
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import Policy
from ubunye_core.model.wording import Shown
from ubunye_core.store import Store
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import (
    FILE,
    a_limit,
    a_web_page,
    for_reader,
    is_ci,
    is_given,
    live_notebook,
    option,
    shown_when_shared,
    switch,
    with_run_options,
    with_selector,
)
from ubunye_nb.cli.policy import chosen_policy, policy_flags, with_policy
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.terminal import cell_progress
from ubunye_nb.ui.documents.gate import first_error, gate_document, gate_json

_NOTEBOOK_FLAGS = (
    *("--base", "--data", "--timeout", "--allow-external-writes", "--allow-host"),
    *("-dt", "--var", "--kernel"),
)


@click.command("gate")
@click.argument("more_notebooks", metavar="", nargs=-1)
@option(
    "--notebook",
    "NB...",
    "Run these notebooks, folders or patterns at --base and as they are now, and gate that.",
    multiple=True,
)
@option("--base", "GITREF", "The commit to run them at, such as origin/main.")
@option("--data", "PATH", "Of the files that git lacks, copy only these.", multiple=True)
@option("--timeout", "SECONDS", "For each run of a notebook. Default: 1800.", a_limit)
@switch("allow-external-writes", "Let them write outside the scratch folder.")
@option(
    "--allow-host",
    "HOST[:PORT]",
    "Let them send any request to this host, such as a POST.",
    multiple=True,
)
@with_run_options
@option("--candidate", "RUN", "A run id, a receipt file, or latest (the default).")
@switch("show-rows", "Print rows that differ, in the summary too.")
@switch("show-values", "Print numbers that differ in CI and in files, and not only by how much.")
@option("--summary", "FILE", "Append a Markdown report to this file.", FILE)
@option("--junit", "FILE", "Write the findings as JUnit XML.", FILE)
@option("--report", "FILE", "Write the HTML report.", a_web_page)
@with_selector
@with_policy
def gate_command(selector: Selector, more_notebooks: tuple[str, ...], **_: object) -> Result:
    """Fail if a result changed and the task's version did not.

    Flags override the keys of ubunye.toml, or of [tool.ubunye] in pyproject.toml.

    Exit codes: 0 passed, 1 failed, 2 could not judge.
    """
    # If the policy's file is unreadable, the flags still say where to write that error.
    policy = Policy.model_construct(**policy_flags())
    try:
        selector, policy = chosen_policy(selector)
        policy = _for_one_mode(policy, more_notebooks)
        with _judged(selector, policy) as (report, store):
            in_files, on_screen = _shown(policy)
            document = for_reader(gate_document(report.showing(on_screen), policy.show_rows), store)
            if policy.report:
                from ubunye_nb.ui.pages.report import Report
                from ubunye_nb.ui.pages.site import Site

                page = Report(Site(store, shows="none"), policy.show_rows, False, in_files)
                write_atomically(policy.report, page.html(report).encode())
    except UbunyeError as error:
        _write_files(GateReport([Verdict("gate", error=str(error))], policy.note), policy)
        raise
    _write_files(report.showing(in_files), policy)
    report = report.showing(on_screen)

    names_run = policy.candidate != "latest" or Path(policy.baseline).is_file()
    with_list = len(report.verdicts) > 1 or not (selector.pattern.task or names_run)
    result = Result(document, gate_json(report, with_list=with_list), report.outcome)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from ubunye_nb.ui.documents.ci import annotations

        workspace = Path(os.environ.get("GITHUB_WORKSPACE", "."))
        result = replace(result, annotations=annotations(report, selector.store.root, workspace))
    if report.outcome is not Outcome.UNJUDGED or policy.notebook:
        return result
    # If the error is all that there is to say, say it once.
    is_one_error = len({verdict.error for verdict in report.verdicts}) == 1
    return replace(result, document=() if is_one_error else document, error=first_error(report))


def _shown(policy: Policy) -> tuple[Shown, Shown]:
    """Return how much of the values goes into the files that are written, and onto the screen."""
    shared = shown_when_shared(policy.show_rows, policy.show_values)
    if policy.show_rows or is_ci():
        return shared, shared
    return shared, "numbers" if live_notebook() else "all"


def _for_one_mode(policy: Policy, more_notebooks: Sequence[str]) -> Policy:
    """Return a policy that either runs notebooks or judges stored runs.

    A flag of the other mode raises UbunyeError, because it may have been meant to guard something.
    """
    run_flags = [flag for flag in ("--baseline", "--candidate") if is_given(flag)]
    if is_given("--notebook") and run_flags:
        raise UbunyeError(
            f"{run_flags[0]} does not go with --notebook, which makes both runs itself."
        )
    uses_key = policy.notebook and not (run_flags or more_notebooks or live_notebook())
    if uses_key or is_given("--notebook"):
        runs = {"baseline": "previous", "candidate": "latest"}
        return policy.model_copy(update={"notebook": (*policy.notebook, *more_notebooks), **runs})
    if stray := [*more_notebooks, *filter(is_given, _NOTEBOOK_FLAGS)]:
        raise UbunyeError(f"{stray[0]} goes with --notebook, as in --notebook a.ipynb --base main.")
    return policy.model_copy(update={"notebook": ()})


def _judged(selector: Selector, policy: Policy) -> AbstractContextManager[tuple[GateReport, Store]]:
    if not policy.notebook:
        return nullcontext((gate(selector, policy), selector.store))
    if policy.base is None:
        raise UbunyeError(
            "--notebook needs a commit to compare with. Add --base, as in --base main."
        )
    from ubunye_nb.ci.notebook_gate import NotebookGate

    notebook_gate = NotebookGate(policy, policy.base, cell_progress)
    return notebook_gate.run(selector.store.root, selector.pattern)


def _write_files(report: GateReport, policy: Policy) -> None:
    if policy.summary:
        from ubunye_nb.ui.documents.summary import summary_markdown

        policy.summary.parent.mkdir(parents=True, exist_ok=True)
        with policy.summary.open("a", encoding="utf-8") as file:
            file.write(summary_markdown(report, policy.show_rows))
    if policy.junit:
        from ubunye_nb.ui.documents.ci import junit

        write_atomically(policy.junit, junit(report))
