"""`ubunye-nb gate`. What only a flag needs is imported late, to keep a plain gate quick."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from ubunye_core.gate.stored_runs import gate
from ubunye_core.gate.verdicts import GateReport, Outcome, Verdict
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
    stacked,
    switch,
    with_run_options,
    with_selector,
)
from ubunye_nb.cli.policy import chosen_policy, policy_flags, with_policy
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.terminal import cell_progress
from ubunye_nb.ui.documents.answer import answer_document
from ubunye_nb.ui.documents.gate import first_error, gate_json, verdict_blocks

_NOTEBOOK_FLAGS = (
    *("--data", "--timeout", "--allow-external-writes", "--allow-host"),
    *("-dt", "--var", "--kernel"),
)


with_notebook_options = stacked(
    click.argument("more_notebooks", metavar="", nargs=-1),
    option(
        "--notebook",
        "NB...",
        "Run these notebooks, folders or patterns at --base and as they are now. "
        "Default: those that the change affects.",
        multiple=True,
    ),
    option("--base", "GITREF", "The commit to run them at, such as origin/main."),
    switch("all-cells", "Also gate the unmarked cells of notebooks and folders that have tasks."),
    option("--data", "PATH", "Of the files that git lacks, copy only these.", multiple=True),
    option("--timeout", "SECONDS", "For each run of a notebook. Default: 1800.", a_limit),
    switch("allow-external-writes", "Let them write outside the scratch folder."),
    option(
        "--allow-host",
        "HOST[:PORT]",
        "Let them send any request to this host, such as a POST.",
        multiple=True,
    ),
    with_run_options,
)


@click.command("gate")
@with_notebook_options
@option("--candidate", "RUN", "A run id, a receipt file, or latest (the default).")
@switch("show-rows", "Print rows that differ, in the summary too.")
@switch("show-values", "Print numbers that differ in CI and in files, and not only by how much.")
@switch("verbose", "Print every finding, also those that pass.")
@option("--summary", "FILE", "Append a Markdown report to this file.", FILE)
@option("--junit", "FILE", "Write the findings as JUnit XML.", FILE)
@option("--report", "FILE", "Write the HTML report.", a_web_page)
@with_selector
@with_policy
def gate_command(selector: Selector, more_notebooks: tuple[str, ...], **_: object) -> Result:
    """Fail if a result changed, and the change was not accepted.

    Flags override the keys of ubunye.toml, or of [tool.ubunye] in pyproject.toml.

    Exit codes: 0 passed, 1 failed, 2 could not judge.
    """
    # If the policy's file is unreadable, the flags still say where to write that error.
    policy = Policy.model_construct(**policy_flags())
    try:
        selector, policy = chosen_policy(selector)
        policy = for_one_mode(policy, more_notebooks)
        with judged(selector, policy) as (report, store):
            if any(finding.nature == "changed" for finding in report.findings):
                from ubunye_nb.ui.pages.gate_why import with_locations

                report = with_locations(report, store, policy)
            in_files, on_screen = shown_levels(policy)
            shown = report.showing(on_screen)
            every = [*verdict_blocks(shown)] if policy.verbose else []
            document = for_reader([*every, *answer_document(shown, policy.show_rows)], store)
            if policy.report:
                from ubunye_nb.ui.pages.report import Report
                from ubunye_nb.ui.pages.site import Site

                page = Report(Site(store, shows="none"), policy, policy.show_rows, False, in_files)
                write_atomically(policy.report, page.html(report).encode())
    except UbunyeError as error:
        _write_files(GateReport([Verdict("gate", error=str(error))], policy.note), policy)
        raise
    _write_files(report.showing(in_files), policy)
    report = shown

    names_run = policy.candidate != "latest" or Path(policy.baseline).is_file()
    with_list = len(report.verdicts) != 1 or not (selector.pattern.task or names_run)
    result = Result(document, gate_json(report, with_list=with_list), report.outcome)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from ubunye_nb.ui.documents.ci import annotations

        workspace = Path(os.environ.get("GITHUB_WORKSPACE", "."))
        result = replace(result, annotations=annotations(report, selector.store.root, workspace))
    if report.outcome is not Outcome.UNJUDGED or policy.base:
        return result
    # If the error is all that there is to say, say it once.
    is_one_error = len({verdict.error for verdict in report.verdicts}) == 1
    return replace(result, document=() if is_one_error else document, error=first_error(report))


def shown_levels(policy: Policy) -> tuple[Shown, Shown]:
    """Return how much of the values goes into the files that are written, and onto the screen."""
    shared = shown_when_shared(policy.show_rows, policy.show_values)
    if policy.show_rows or is_ci():
        return shared, shared
    return shared, "numbers" if live_notebook() else "all"


def for_one_mode(policy: Policy, more_notebooks: Sequence[str]) -> Policy:
    """Return a policy that has a `base`, and runs notebooks, or none, and judges stored runs.

    A flag of the other mode raises UbunyeError, because it may have been meant to guard something.
    """
    run_flags = [flag for flag in ("--baseline", "--candidate") if is_given(flag)]
    asked = next(filter(is_given, ("--notebook", "--base")), None)
    if asked and run_flags:
        raise UbunyeError(f"{run_flags[0]} does not go with {asked}, which makes both runs itself.")
    uses_key = policy.notebook and not (run_flags or more_notebooks or live_notebook())
    if not (uses_key or asked):
        if stray := [*more_notebooks, *filter(is_given, _NOTEBOOK_FLAGS)]:
            example = "--notebook a.ipynb --base main"
            raise UbunyeError(f"{stray[0]} goes with --notebook, as in {example}.")
        return policy.model_copy(update={"notebook": (), "base": None})
    if policy.base is None:
        raise UbunyeError(
            "--notebook needs a commit to compare with. Add --base, as in --base main."
        )
    keyed = policy.notebook if is_given("--notebook") or not more_notebooks else ()
    runs = {"baseline": "previous", "candidate": "latest"}
    return policy.model_copy(update={"notebook": (*keyed, *more_notebooks), **runs})


@contextmanager
def judged(selector: Selector, policy: Policy) -> Iterator[tuple[GateReport, Store]]:
    if policy.base is None:
        yield gate(selector, policy), selector.store
        return
    from ubunye_nb.ci.notebook_gate import NotebookGate

    notebook_gate = NotebookGate(policy, policy.base, cell_progress)
    with notebook_gate.run(selector.store.root, selector.pattern) as (report, store):
        yield replace(report, accept_command=_accept_command(policy)), store


def _accept_command(policy: Policy) -> str:
    """Return the command that makes the same runs. A `--var` may be a secret, and is left out."""
    words = ["ubunye-nb", "accept"]
    words += ["--notebook", *policy.notebook] if is_given("--notebook") else []
    words += ["--base", policy.base or ""]
    words += ["--all-cells"] if is_given("--all-cells") and policy.all_cells else []
    return f'{shlex.join(words)} -m "why"'


def _write_files(report: GateReport, policy: Policy) -> None:
    if policy.summary:
        from ubunye_nb.ui.documents.summary import MOST_BYTES, summary_markdown

        policy.summary.parent.mkdir(parents=True, exist_ok=True)
        with policy.summary.open("a", encoding="utf-8") as file:
            # The limit is on the whole file, and an earlier gate may have written to it.
            room = MOST_BYTES - min(file.tell(), MOST_BYTES - 2000)
            file.write(summary_markdown(report, policy.show_rows, room))
    if policy.junit:
        from ubunye_nb.ui.documents.ci import junit

        write_atomically(policy.junit, junit(report))
