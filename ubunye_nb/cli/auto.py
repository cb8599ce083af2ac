"""`%ubunye auto`."""

import click

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.limits import CELL_CACHE_MB, limit
from ubunye_nb.cli.options import live_notebook
from ubunye_nb.cli.result import Result
from ubunye_nb.ui.documents.document import line


@click.command("auto")
@click.argument("state", type=click.Choice(["on", "off"]), default="on", metavar="[on|off]")
@click.option("--cache", is_flag=True, help="Skip a cell whose results are known.")
def auto_command(state: str, cache: bool) -> Result:
    """Record every cell from here on, with no task line, until `auto off`."""
    if (live := live_notebook()) is None:
        raise UbunyeError("auto works in a notebook, as `%ubunye auto`. Here, use `ubunye-nb run`.")
    if live.context.handover:
        return Result([line("This run decides which cells are recorded.", "muted")])
    if state == "on":
        limit(CELL_CACHE_MB)  # a wrong value is one error here, and not one in each cell
        text = "Recording every cell. A card appears when a result changes."
        text += " A cell whose results are known is skipped." if cache else ""
    else:
        text = "Recording only the cells that have a task line."
    live.set_auto(state == "on", cache)
    return Result([line(text, "muted")])
