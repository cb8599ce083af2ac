"""`show`, `compare`, `table`, `graph` and `timings`: widgets in a notebook, and text elsewhere."""

from dataclasses import asdict
from pathlib import Path

import click

from ubunye_core.compare.comparison import compare
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.references import is_reference
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import FOLDER, option, with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.sites import site_of
from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.comparison import comparison_json
from ubunye_nb.ui.documents.timings import waterfall
from ubunye_nb.ui.pages.graph import graph_page, lineage_diagram
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.run import receipt_page
from ubunye_nb.ui.pages.site import Site

_task = click.argument("name", metavar="[TASK]", required=False)
_run_id = option("--run-id", "RUN", "An id or its start. Default: latest.", default="latest")


@click.command("show")
@_task
@_run_id
@with_selector
def show_command(selector: Selector, name: str | None, run_id: str) -> Result:
    """A run's receipt: summary, trace, timings, code and environment."""
    run = selector.named(name).run(run_id)
    route = routes.RunAt(str(run.task), run.run_id)
    if not selector.store.history_of(run).has(run):
        return Result(receipt_page(run), run.to_dict(), route=route)
    return _result(site_of(selector), route, run.to_dict())


@click.command("compare")
@_task
@option("--run-id1", "RUN", "Default: the success before the second.")
@option("--run-id2", "RUN", "Default: the task's latest.", default="latest")
@option(
    "--export-to folder",
    "DIRECTORY",
    "The folder that the button exports to. Default: the policy's baseline, or else receipts.",
    FOLDER,
)
@with_selector
def compare_command(
    selector: Selector, name: str | None, run_id1: str | None, run_id2: str, folder: Path | None
) -> Result:
    """Two runs: the gate's verdict, the cause, and the results and code that differ."""
    load_policy(selector.store.root)  # an unreadable policy is exit 2
    site, after = site_of(selector, folder), selector.named(name).run(run_id2)
    if run_id1:
        second = after.run_id if site.store.history_of(after).has(after) else run_id2
        before: Receipt | None = selector.of_task(after.task).pair(run_id1, second)[0]
    else:
        before = site.store.history_of(after).previous(after)
    route = routes.Compared(str(after.task), before.run_id if before else "", after.run_id)
    payload = before and comparison_json(compare(before, after, site.values))
    return _result(site.knowing(before, after), route, payload)


@click.command("table")
@click.argument("reference", metavar="[TASK.]OUTPUT[@V]")
@with_selector
def table_command(selector: Selector, reference: str) -> Result:
    """A version of any output: its content, the runs that led to it, and a table's schema."""
    site = site_of(selector)
    tables = selector.tables()
    version = tables.one(reference) if is_reference(reference) else tables.named(reference).head
    route = routes.TableAt(str(version.run.task), version.run.run_id, version.dataset.name)
    payload = {"reference": version.permanent, "version": version.number}
    return _result(site, route, payload | version.dataset.to_dict())


@click.command("graph")
@_task
@with_selector
def graph_command(selector: Selector, name: str | None) -> Result:
    """Files, tasks and outputs; or only those upstream and downstream of one task."""
    selector, site = selector.named(name), site_of(selector)
    tasks = tuple(dict.fromkeys(str(history.task) for history in selector.histories()))
    route = routes.Lineage(() if selector.pattern == TaskPattern() else tasks)
    drawn = lineage_diagram(site, route)
    nodes = [
        {
            "kind": box.noun or box.kind,
            "name": box.name,
            "marks": [f.text.partition(" ")[2] for f in box.flags],
        }
        for box in drawn.boxes
    ]
    payload = {"nodes": nodes, "edges": drawn.edges}
    return Result(graph_page(site, route, drawn), payload, site=site)


@click.command("timings")
@_task
@_run_id
@with_selector
def timings_command(selector: Selector, name: str | None, run_id: str) -> Result:
    """One run step by step, and durations and row counts over runs."""
    run = selector.named(name).run(run_id)
    payload = {"run_id": run.run_id, "steps": list(map(asdict, waterfall(run)))}
    site = site_of(selector).knowing(run)
    return _result(site, routes.Timings(str(run.task), run.run_id), payload)


def _result(site: Site, route: routes.Route, payload: object) -> Result:
    return Result(page(site, route), payload, site=site, route=route)
