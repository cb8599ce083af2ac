"""`ubunye-nb report`."""

from dataclasses import replace
from pathlib import Path

import click

from ubunye_core.gate.stored_runs import gate
from ubunye_core.model.errors import counted
from ubunye_core.progress import working
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import a_web_page, shown_when_shared, switch, with_selector
from ubunye_nb.cli.policy import chosen_policy, with_policy
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.sites import site_of
from ubunye_nb.ui.documents.document import line
from ubunye_nb.ui.pages.gate_why import with_locations
from ubunye_nb.ui.pages.report import Report


@click.command("report")
@click.option("-o", "--output", required=True, type=a_web_page, metavar="FILE")
@click.option(
    "--show-rows",
    is_flag=True,
    help="Include first rows, row diffs, pictures and printed text.",
)
@click.option("--show-code", is_flag=True, help="Include code, code diffs and parameters' values.")
@switch("show-values", "Include numbers that differ, and not only by how much.")
@with_selector
@with_policy
def report_command(
    selector: Selector, output: Path, show_rows: bool, show_code: bool, **_: object
) -> Result:
    """Write one self-contained HTML page of the current tasks, with the gate's verdict."""
    chosen, policy = chosen_policy(selector)
    judged = gate(chosen, policy)
    shown = shown_when_shared(show_rows, policy.show_values)
    site = replace(site_of(selector), shows="all" if show_code else "none")
    report = Report(site, policy, show_rows, show_code, shown)
    with working("draw the report"):
        write_atomically(output, report.html(with_locations(judged, site.store, policy)).encode())
    text = f"Wrote {output}: {counted(len(judged.verdicts), 'task')}."
    return Result([line(text, "ok")], {"ok": True, "file": str(output)})
