"""`%ubunye restore`."""

import click

from ubunye_core.cache.restore import Restored, restore
from ubunye_core.model.errors import UbunyeError, counted, listed, sentence
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import live_notebook, with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.sites import site_of
from ubunye_nb.ui.documents.document import Document, Span, Table, line


@click.command("restore")
@click.argument("name", metavar="[TASK]", required=False)
@click.option("--overwrite", is_flag=True, help="Also replace the variables that are there.")
@with_selector
def restore_command(selector: Selector, name: str | None, overwrite: bool) -> Result:
    """After a restart, bring back the variables of this notebook's tasks, or of one."""
    live = live_notebook()
    if live is None or selector.kernel_runs is None:
        raise UbunyeError("restore works in a notebook, as `%ubunye restore`, on its own store.")
    only = selector.named(name).history() if name or selector.pattern.task else None
    done = restore(site_of(selector).inspector, live.kernel(), only, overwrite)
    to_run = [{"cell": cell, "why": why} for cell, why in done.to_run]
    return Result(
        _document(done), {"restored": done.variables, "kept": done.kept, "to_run": to_run}
    )


def _document(done: Restored) -> Document:
    names = f": {listed(list(done.variables), 20)}" if done.variables else ""
    lines = [line(f"Restored {counted(len(done.variables), 'variable')}{names}.", "ok")]
    if done.kept:
        there = f"Left alone, as they are there already: {listed(done.kept, 10)}."
        lines.append(line(f"{there} --overwrite replaces them.", "muted"))
    rows = [[Span(cell, "strong"), Span(sentence(why))] for cell, why in done.to_run]
    return [*lines, *([Table(["Still to run", "Why"], rows)] if rows else [])]
