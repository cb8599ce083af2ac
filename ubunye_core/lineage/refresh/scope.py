"""Which cells a refresh is about. They are known by their keys, which outlast each rerun."""

from collections.abc import Collection, Hashable

from ubunye_core.lineage.flow.notebook import LiveCells
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.model.dependencies import reachable
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName

Goals = Collection[Hashable]


def goals_of(view: Inspector, target: TaskName | None) -> Goals:
    """Return the target's cell, or else every cell that should be fresh. Raises UbunyeError."""
    assert view.kernel
    steps = view.linked_cells().steps
    if target:
        if not (found := [step for step in steps if target in step.tasks]):
            raise UbunyeError(f"{target.short} has not run in this kernel. Run its cell.")
        return {max(found, key=lambda step: step.last.number if step.last else -1).key}
    # Below the last cell that has run, the user has yet to go on.
    ran = [at for at, step in enumerate(steps) if step.last and not step.code.is_command]
    passed = steps[: max(ran, default=0)]
    skipped = {step for step in passed if step.forecast & view.kernel.namespace.keys()}
    return {s.key for s in steps if s.last or s in skipped or _was_stale_before(view, s)}


def wanted(cells: LiveCells, goals: Goals) -> list[Step]:
    """Return the goals and the cells that they read from, in order."""
    start = [cells.statuses[step] for step in cells.steps if step.key in goals and matters(step)]
    found = reachable(start, lambda status: set(status.upstream))
    return [step for step in cells.steps if cells.statuses[step] in found]


def due(cells: LiveCells, goals: Goals) -> list[Step]:
    return [step for step in wanted(cells, goals) if cells.statuses[step].stale and matters(step)]


def matters(step: Step) -> bool:
    """Return whether a refresh would run it."""
    last = step.last
    # What a cell only shows should be up to date too. What it sends must not be sent again.
    only_shows = last and step.is_on_page and not (last.may_send or step.is_pending)
    return has_effect(step) or bool(only_shows and not step.code.is_command)


def has_effect(step: Step) -> bool:
    """Return whether it is recorded, or can change a variable or a file."""
    last = step.last
    if step.code.is_command or not step.code.source:
        return False
    if step.is_task or (last and last.inner_runs):
        return True
    # A slip in a console is no part of the notebook.
    if last and last.failed and not step.is_on_page and not last.by_refresh:
        return False
    return bool(step.code.writes or step.forecast or (last and (last.writes or last.may_act)))


def _was_stale_before(view: Inspector, step: Step) -> bool:
    """Return whether a task that has not run in this kernel is stale by its last receipt."""
    history = view.history(step.code.task) if step.code.task else None
    return bool(history and history.runs and view.status(history).state == "stale")
