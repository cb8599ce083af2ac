"""`ubunye-nb lineage list` and `search`, which need only the index entries of runs."""

from datetime import datetime
from typing import get_args

import click

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.statuses import Status
from ubunye_core.store.history import damaged_in
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import is_given, option, parse_date, with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.ui.documents.run_list import run_list


@click.command("list")
@click.option("-n", "most", type=click.IntRange(min=1), default=10, help="How many. Default: 10.")
@with_selector
def list_command(selector: Selector, most: int) -> Result:
    """The newest runs."""
    return _runs(selector, most=most)


@click.command("search")
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@option("--since", "DATE", "An ISO date or time; UTC unless it has a zone.")
@with_selector
def search_command(selector: Selector, status: Status | None, since: str | None) -> Result:
    """Every run that matches."""
    try:
        earliest = None if since is None else parse_date(since)
    except ValueError:
        raise UbunyeError(f"--since {since} is not an ISO date. Write it as 2026-11-30.") from None
    return _runs(selector, status, earliest)


def _runs(
    selector: Selector,
    status: Status | None = None,
    since: datetime | None = None,
    most: int | None = None,
) -> Result:
    histories = selector.histories()
    runs = [
        (entry, history)
        for history in histories
        for entry in history.runs.entries[-most if most else None :]
        if entry.passes(status, since)
    ]
    newest = sorted(runs, key=lambda run: run[0][:2], reverse=True)[:most]
    damaged = tuple(dict.fromkeys(map(str, damaged_in(histories))))
    if not is_given("--json"):
        return Result(run_list(newest), warnings=damaged)
    receipts = (history.runs.load(entry.run_id) for entry, history in newest)
    return Result(payload=[receipt.to_dict() for receipt in receipts], warnings=damaged)
