"""Saying why a refresh has left a task alone."""

from collections.abc import Iterator

from ubunye_core.lineage.flow.notebook import LiveCells
from ubunye_core.lineage.flow.placing import overrides
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.refresh.actions import Action
from ubunye_core.lineage.refresh.scope import Goals, has_effect, wanted
from ubunye_core.lineage.task_status import Status, TaskStatus
from ubunye_core.model.errors import listed


def left_alone(cells: LiveCells, goals: Goals, were_stale: Goals, since: int) -> Iterator[Action]:
    """Yield a remark for each task that is not fresh, or was not, and has not run `since`."""
    here, foreign = set(cells.statuses.values()), dict[Status, None]()
    for step in wanted(cells, goals):
        status = cells.statuses[step]
        foreign |= {above: None for above in status.above if above.stale and above not in here}
        if not step.is_task or (step.last and step.last.number >= since):
            continue
        if status.state == "unknown":
            yield Action.of(step, "skip", f"not known to be stale: {listed(status.reasons, 3)}")
        elif status.state == "fresh" and step.key in were_stale:
            yield Action.of(step, "skip", "its inputs came out the same")
    for status in foreign:
        task = status.task if isinstance(status, TaskStatus) else None
        yield Action(status.name, "skip", "it is stale, and has not run in this kernel", task=task)


def set_too_low(cells: LiveCells) -> Iterator[Action]:
    """Explain why nothing is stale, if the user has just set a task's input from below it."""
    ran = [step for step in cells.steps if step.last and has_effect(step)]
    step = max(ran, key=lambda step: step.executions[-1].number, default=None)
    if not (step and step.last and step.is_on_page) or step.is_task:
        return
    replaced = cells.run_all.visits[step].replaced
    for name in sorted(overrides(step.last) & replaced.keys()):
        if reader := next((reader for reader in replaced[name].readers if reader.is_task), None):
            why = f"{reader.name} is above {step.name}, so Run All does not give it that {name}"
            yield Action.of(reader, "skip", why)


def not_run_here(view: Inspector) -> Iterator[Action]:
    """After a restart nothing may be stale, and yet no variable is there."""
    tasks = [step for step in view.linked_cells().steps if step.is_task]
    known = (step for step in tasks if step.code.task and view.history(step.code.task).runs)
    if not any(step.last for step in tasks) and (first := next(known, None)):
        yield Action.of(first, "skip", "no task has run in this kernel. Run the notebook")
