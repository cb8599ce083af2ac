"""`ubunye-nb lineage`: showing, comparing and exporting receipts."""

from pathlib import Path

import click

from ubunye_core.compare.comparison import compare
from ubunye_core.lineage.export import export, export_events
from ubunye_core.model.errors import counted, listed
from ubunye_core.store.baseline import Export
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import FOLDER, a_limit, option, with_selector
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
@option(
    "--max-slowdown", "SHARE", "Count a duration that moved by more than this as a change.", a_limit
)
@with_selector
def export_command(
    selector: Selector, folder: Path, form: str, max_slowdown: float | None
) -> Result:
    """Bring a folder up to the latest receipts, to commit as the gate's baseline."""
    if form == "receipts":
        return export_result(export(selector, folder, max_slowdown), folder)
    paths = list(map(str, export_events(selector, folder)))
    summary = line(f"Exported {counted(len(paths), 'run')} to {folder}.", "ok")
    return Result([*(line(path, "muted") for path in paths), summary], {"ok": True, "files": paths})


def export_result(done: Export, folder: Path) -> Result:
    files = {"written": done.written, "unchanged": done.unchanged, "deleted": done.deleted}
    paths = {word: list(map(str, group)) for word, group in files.items()}
    lines = [line(f"{w} {path}", "muted") for w in ("written", "deleted") for path in paths[w]]
    if done.removed:
        names = listed([task.short for task in done.removed])
        lines.append(line(f"No longer run, so taken out: {names}.", "warn"))
    counts = ", ".join(f"{counted(len(group), 'file')} {w}" for w, group in paths.items() if group)
    lines.append(
        line(f"Exported {counted(len(done.tasks), 'receipt')} to {folder}: {counts}.", "ok")
    )
    payload = {"ok": True, "files": paths["written"] + paths["unchanged"], **paths}
    return Result(lines, payload | {"removed": list(map(str, done.removed))})
