"""`ubunye-nb lineage`: looking at receipts."""

from collections.abc import Callable
from pathlib import Path
from typing import get_args

import click

from ubunye_core.analysis.compare import compare
from ubunye_core.analysis.export import export, export_events
from ubunye_core.analysis.selection import Selector
from ubunye_core.errors import UbunyeError, counted
from ubunye_core.receipt import Status, parse_time
from ubunye_core.store.heads import Head, ticks
from ubunye_core.store.history import damaged_in
from ubunye_nb.cli.history import downstream_command, plan_command
from ubunye_nb.cli.options import wants_json, with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.views import receipt as views
from ubunye_nb.views.comparison import comparison_document, comparison_json
from ubunye_nb.views.document import line

_run_id = click.option(
    "--run-id",
    metavar="RUN",
    default="latest",
    help="An id or its start, or a file. Default: latest.",
)


@click.group("lineage", commands=[plan_command, downstream_command])
def lineage_command() -> None:
    """List, show, compare and export receipts, and follow a table up or down."""


@lineage_command.command("list")
@click.option("-n", "most", type=click.IntRange(min=1), default=10, help="How many. Default: 10.")
@with_selector
def list_runs(selector: Selector, most: int) -> Result:
    """The newest runs."""
    return _runs(selector, lambda run: True, most)


@lineage_command.command()
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--since", metavar="DATE", help="An ISO date or time; UTC unless it has a zone.")
@with_selector
def search(selector: Selector, status: Status | None, since: str | None) -> Result:
    """Every run that matches."""
    try:
        # Bare digits would be read as seconds since 1970.
        earliest = None if since is None else ticks(parse_time(since if "-" in since else ""))
    except ValueError:
        raise UbunyeError(f"--since {since} is not an ISO date. Write it as 2026-11-30.") from None
    return _runs(
        selector,
        lambda run: status in (None, run.status) and (earliest is None or run.started >= earliest),
    )


def _runs(selector: Selector, wanted: Callable[[Head], bool], most: int | None = None) -> Result:
    histories = {history.task: history for history in selector.histories()}
    runs = [(head, task) for task, h in histories.items() for head in h.runs.heads if wanted(head)]
    newest = sorted(runs, key=lambda run: run[0][:2], reverse=True)[:most]
    damaged = tuple(dict.fromkeys(map(str, damaged_in(histories.values()))))
    if not wants_json():
        return Result(views.run_list(newest), warnings=damaged)
    receipts = (histories[task].runs.load(head.run_id) for head, task in newest)
    return Result(payload=[receipt.to_dict() for receipt in receipts], warnings=damaged)


@lineage_command.command()
@_run_id
@with_selector
def show(selector: Selector, run_id: str) -> Result:
    """One receipt, with every hash and column."""
    receipt = selector.run(run_id)
    return Result(views.shown(receipt), receipt.to_dict())


@lineage_command.command()
@_run_id
@with_selector
def trace(selector: Selector, run_id: str) -> Result:
    """One run, from its inputs to its outputs."""
    receipt = selector.run(run_id)
    keys = {"run_id", "status", "error", "inputs", "outputs", "code_hash", "timings", "untracked"}
    return Result(
        views.trace(receipt), {"task": str(receipt.task), **receipt.model_dump(include=keys)}
    )


@lineage_command.command("compare")
@click.option(
    "--run-id1", metavar="RUN", default="previous", help="Default: the success before the second."
)
@click.option("--run-id2", metavar="RUN", default="latest", help="Default: the task's latest.")
@with_selector
def compare_runs(selector: Selector, run_id1: str, run_id2: str) -> Result:
    """What differs between two runs of a task, and why."""
    comparison = compare(*selector.pair(run_id1, run_id2), selector.store.private.value)
    return Result(comparison_document(comparison), comparison_json(comparison))


@lineage_command.command("export")
@click.option(
    "-o", "--output", "folder", required=True, type=click.Path(file_okay=False, path_type=Path)
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["receipts", "openlineage"], case_sensitive=False),
    default="receipts",
    help="With openlineage, run events in place of receipts.",
)
@with_selector
def export_runs(selector: Selector, folder: Path, form: str) -> Result:
    """Write each task's latest receipt to a folder, to commit as the gate's baseline."""
    if form == "receipts":
        paths, noun = [str(exported.path) for exported in export(selector, folder)], "receipt"
    else:
        paths, noun = list(map(str, export_events(selector, folder))), "run"
    summary = line(f"Exported {counted(len(paths), noun)} to {folder}.", "ok")
    return Result([*(line(path, "muted") for path in paths), summary], {"ok": True, "files": paths})
