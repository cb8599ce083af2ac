"""`ubunye-nb verify` and `gc`."""

import re
from datetime import datetime, timedelta, timezone

import click

from ubunye_core.cache.entries import Entries
from ubunye_core.model.errors import UbunyeError, counted, listed
from ubunye_core.store.history import damaged_in
from ubunye_core.store.selection import Selector
from ubunye_core.store.snapshots.housekeeping import Retention, collect, find_garbage, verify
from ubunye_nb.cli.options import option, parse_date, with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.document import Document, Span, Table, line

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


@click.command("verify")
@with_selector
def verify_command(selector: Selector) -> Result:
    """Hash the kept versions again, and name any damage. Exit 1 if there is some."""
    tables = selector.tables()
    checks = list(verify(selector.store, tables))
    counts = {
        state: sum(len(check.versions) for check in checks if check.state == state)
        for state in ("intact", "damaged", "unchecked")
    }
    receipts = list(map(str, damaged_in(tables.histories)))
    problems = [check for check in checks if check.state != "intact"]
    lines = [line(text, "fail") for text in receipts]
    for check in problems:
        others = [str(version) for version in check.versions[:-1]]
        also = f" The same goes for {listed(others)}." if others else ""
        lines.append(line(f"{check.detail}{also}", "fail" if check.state == "damaged" else "warn"))
    is_damaged = bool(receipts or counts["damaged"])
    tally = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    lines.append(line(f"Kept versions: {tally or 'none'}.", "fail" if is_damaged else "ok"))
    found = [
        {"state": c.state, "detail": c.detail, "versions": list(map(str, c.versions))}
        for c in problems
    ]
    payload = {"ok": not is_damaged, **counts, "problems": found, "damaged_receipts": receipts}
    return Result(lines, payload, int(is_damaged))


@click.command("gc")
@click.option("--keep", type=click.IntRange(min=1), metavar="N", help="Keep each table's newest N.")
@option("--older-than", "AGE|DATE", "Such as 30d, 12h, 8w or 2026-11-30.")
@click.option("--yes", is_flag=True, help="Delete. Without it, only say what would go.")
@with_selector
def gc_command(selector: Selector, keep: int | None, older_than: str | None, yes: bool) -> Result:
    """Free the rows of old versions. Receipts, HEAD and shared rows always stay."""
    if keep is None and older_than is None:
        raise UbunyeError("Say which versions may go, with --keep N or --older-than 30d.")
    selector.histories()  # a misspelt task is an error
    since = None if older_than is None else _cutoff(older_than)
    retention, warnings = Retention(selector.pattern, keep, since), list[str]()
    store = selector.store
    garbage = collect(store, retention, warnings.append) if yes else find_garbage(store, retention)
    if yes:
        Entries(store).clear()  # they hold what cells printed, and their models
    versions = [str(version) for item in garbage for version in item.versions]
    size = sum(item.bytes for item in garbage)
    what = f"{formats.size(size)}, the rows of {counted(len(versions), 'version')}"
    document: Document = [line("There is nothing to free.", "muted")]
    if garbage:
        rows = [
            [Span(listed(list(map(str, i.versions)))), Span(formats.size(i.bytes))] for i in garbage
        ]
        outcome = f"Freed {what}." if yes else f"This would free {what}. Add --yes to do it."
        table = Table(["Versions", "Size"], rows, ["Size"])
        document = [table, line(outcome, "ok" if yes else "warn")]
    payload = {"ok": True, "deleted": yes, "bytes": size, "versions": versions}
    return Result(document, payload, warnings=warnings)


def _cutoff(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([hdw])", text):
            return datetime.now(timezone.utc) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        return parse_date(text)
    except (ValueError, OverflowError):
        raise UbunyeError(
            f"--older-than {text} is not an age or a date. Write it as 30d, 12h or 2026-11-30."
        ) from None
