"""`ubunye-nb lineage`: showing, comparing and exporting receipts."""

from pathlib import Path

import click

from ubunye_core.compare.comparison import compare
from ubunye_core.lineage.export import export, export_events
from ubunye_core.model.errors import counted
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import FOLDER, option, with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.sites import site_of
from ubunye_nb.ui.documents import receipt as views
from ubunye_nb.ui.documents.comparison import comparison_document, comparison_json
from ubunye_nb.ui.documents.document import line
from ubunye_nb.ui.pages.differences import described

_run_id = option(
    "--run-id", "RUN", "An id or its start, or a file. Default: latest.", default="latest"
)


@click.command("show")
@_run_id
@with_selector
def show_command(selector: Selector, run_id: str) -> Result:
    """One receipt, with every hash and column."""
    receipt = selector.run(run_id)
    return Result(views.shown(receipt), receipt.to_dict())


@click.command("trace")
@_run_id
@with_selector
def trace_command(selector: Selector, run_id: str) -> Result:
    """One run, from its inputs to its outputs."""
    receipt = selector.run(run_id)
    keys = {"run_id", "status", "error", "inputs", "outputs", "code_hash", "timings", "untracked"}
    payload = {"task": str(receipt.task), **receipt.model_dump(include=keys)}
    return Result(views.trace(receipt), payload)


@click.command("compare")
@option("--run-id1", "RUN", "Default: the success before the second.", default="previous")
@option("--run-id2", "RUN", "Default: the task's latest.", default="latest")
@with_selector
def compare_command(selector: Selector, run_id1: str, run_id2: str) -> Result:
    """What differs between two runs of a task, and why."""
    site = site_of(selector)
    comparison = compare(*selector.pair(run_id1, run_id2), site.values)
    comparison = described(comparison, site.store, site.shows)
    return Result(comparison_document(comparison), comparison_json(comparison))


@click.command("export")
@click.option("-o", "--output", "folder", required=True, type=FOLDER)
@click.option(
    "--format",
    "form",
    type=click.Choice(["receipts", "openlineage"], case_sensitive=False),
    default="receipts",
    help="With openlineage, run events in place of receipts.",
)
@with_selector
def export_command(selector: Selector, folder: Path, form: str) -> Result:
    """Write each task's latest receipt to a folder, to commit as the gate's baseline."""
    if form == "receipts":
        paths, noun = [str(exported.path) for exported in export(selector, folder)], "receipt"
    else:
        paths, noun = list(map(str, export_events(selector, folder))), "run"
    summary = line(f"Exported {counted(len(paths), noun)} to {folder}.", "ok")
    return Result([*(line(path, "muted") for path in paths), summary], {"ok": True, "files": paths})
