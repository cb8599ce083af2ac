"""`ubunye-nb status`, and `%ubunye refresh`."""

import click

from ubunye_core.model.errors import UbunyeError
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import is_given, live_notebook, with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.sites import site_of
from ubunye_nb.ui.documents.document import line
from ubunye_nb.ui.documents.freshness import action_line, status_document, status_json


@click.command("status")
@with_selector
def status_command(selector: Selector) -> Result:
    """Which tasks are stale, and why. In a notebook it also sees variables and functions."""
    wanted = {history.key for history in selector.histories()}
    inspector = site_of(selector).inspector
    statuses = inspector.statuses(h for h in inspector.tables.histories if h.key in wanted)
    altered = [version for version in inspector.altered() if version.history.key in wanted]
    return Result(status_document(statuses, altered), status_json(statuses, altered))


@click.command("refresh")
@click.argument("name", metavar="[TASK]", required=False)
@click.option("--dry-run", is_flag=True, help="Only show the plan.")
@click.option("--inputs-only", is_flag=True, help="Restore TASK's inputs, for you to run its cell.")
@click.option("--allow-append", is_flag=True, help="Also rerun tasks that add to a file or table.")
@with_selector
def refresh_command(
    selector: Selector, name: str | None, dry_run: bool, inputs_only: bool, allow_append: bool
) -> Result:
    """Rerun this kernel's stale cells in order; or one task, and the cells that it needs."""
    # Imported late, so that `status` in a terminal starts quickly.
    from ubunye_core.lineage.refresh import Refresh
    from ubunye_core.lineage.refresh.stored_inputs import restore_inputs

    live = live_notebook()
    if live is None or selector.kernel_runs is None:
        raise UbunyeError("refresh works in a notebook, on its own store. Use `ubunye-nb run`.")
    history = selector.named(name).history() if name or selector.pattern.task else None
    if inputs_only and (dry_run or history is None):
        raise UbunyeError("--inputs-only takes a task's name, and no --dry-run.")
    kernel, target = live.kernel(), history.task if history else None
    refresh = Refresh(kernel, lambda: site_of(selector).inspector, allow_append)
    if inputs_only and history:
        is_known = refresh.knows(history.task)
        view = site_of(selector).inspector
        steps = refresh.prepare(history.task) if is_known else restore_inputs(view, kernel, history)
    else:
        steps = refresh.plan(target) if dry_run else refresh.steps(target)

    actions, streams = [], not (dry_run or is_given("--json"))
    for action in steps:
        actions.append(action)
        if streams and action.kind != "stop":
            live.show([action_line(action, dry_run)])
        if action.cell and not dry_run:
            live.rerun(action.cell)
    payload = [{"task": str(a.task or a.name), "action": a.kind, "why": a.why} for a in actions]
    if not dry_run and actions and actions[-1].kind == "stop":
        return Result((), payload, 1, f"Stopped at {actions[-1].name}. {actions[-1].why}")
    document = [] if streams else [action_line(action, dry_run) for action in actions]
    if not actions:
        document.append(line("Its inputs are ready." if inputs_only else "Nothing is stale.", "ok"))
    return Result(document, payload)
