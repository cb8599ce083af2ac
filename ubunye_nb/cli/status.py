"""`ubunye-nb status`, and `%ubunye refresh`."""

import click

from ubunye_core.lineage.refresh import Refresh
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskPattern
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
    wanted = {history.task for history in selector.histories()}
    inspector = site_of(selector).inspector
    statuses = [status for status in inspector.statuses() if status.task in wanted]
    altered = [version for version in inspector.altered() if version.run.task in wanted]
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
    """Rerun this kernel's stale tasks in order; or one task, and those that it needs."""
    live = live_notebook()
    if live is None or selector.kernel_runs is None:
        raise UbunyeError("refresh works in a notebook, on its own store. Use `ubunye-nb run`.")
    kernel, target = live.kernel(), None
    if name or selector.pattern.task:
        pattern = TaskPattern.parse(name) if name else selector.pattern
        (target,) = (history.task for history in Selector(selector.store, pattern).histories())
        if target not in kernel.tasks and not inputs_only:
            raise UbunyeError(f"{target.short} has not run in this kernel. Run its cell.")

    actions, streams = [], not (dry_run or is_given("--json"))
    refresh = Refresh(kernel, lambda: site_of(selector).inspector, live.rerun, allow_append)
    if inputs_only and (dry_run or target is None):
        raise UbunyeError("--inputs-only takes a task's name, and no --dry-run.")
    steps = (
        refresh.restore_inputs(target) if inputs_only and target else refresh.run(target, dry_run)
    )
    for action in steps:
        actions.append(action)
        if streams and action.kind != "stop":
            live.show([action_line(action, dry_run)])
    payload = [{"task": str(a.task), "action": a.kind, "why": a.why} for a in actions]
    if not dry_run and actions and actions[-1].kind == "stop":
        return Result((), payload, 1, f"Stopped at {actions[-1].task.short}. {actions[-1].why}")
    document = [] if streams else [action_line(action, dry_run) for action in actions]
    if not actions:
        document.append(line("Its inputs are ready." if inputs_only else "Nothing is stale.", "ok"))
    return Result(document, payload)
