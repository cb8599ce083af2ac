"""The reruns that would do harm, or give a wrong result."""

import os

from ubunye_core.lineage.executions.execution import is_file
from ubunye_core.lineage.executions.values import Value
from ubunye_core.lineage.flow.cell_check import OLD_CODE
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.lineage.refresh.actions import StopError
from ubunye_core.lineage.refresh.supply import Supply
from ubunye_core.lineage.run_check import WAS_EDITED
from ubunye_core.model.errors import listed


def refuse_harm(step: Step, supply: Supply, may_append: bool) -> None:
    """Raise StopError if a refresh must not run this cell."""
    cells = supply.cells
    visit, stale = cells.run_all.visits[step], cells.statuses[step].stale
    if not step.code.source:
        raise StopError(step, "A value that it made has been replaced. Restart, and run all.")
    if step.code.is_command:
        raise StopError(step, "A value that it made is needed, and refresh cannot run it. Run it.")
    if old := next((reason for reason in stale if reason.endswith(OLD_CODE)), None):
        raise StopError(step, f"{old}. Reload that module, or restart the kernel.")
    last = visit.execution
    appends = step.code.usage.appends | (last.appends if last else set())
    if appends and not may_append:
        raise StopError(
            step,
            f"It appends ({listed(sorted(appends), 3)}), so a rerun would add its rows again. "
            "If that is intended, run its cell, or `%ubunye refresh --allow-append`.",
        )
    for path in last.stamps if last and not appends else ():
        if _was_edited(path, supply):
            why = f"It would overwrite {cells.checks.called(path)}, which has been changed since."
            raise StopError(step, f"{why} If that is intended, run its cell.")
    read = cells.values.given[last] if last else {}
    for name in (name for name, slot in visit.needs.items() if slot is None and name in read):
        if name.isidentifier():
            _refuse_orphan(step, read[name], supply)
        elif is_file(name) and last and name in last.bound and not appends:
            why = f"It rewrites {cells.checks.called(name)}, which it reads."
            raise StopError(step, f"{why} Run its cell yourself.")


def _was_edited(path: str, supply: Supply) -> bool:
    cells = supply.cells
    if not (cells.checks.is_tampered(path) and os.path.exists(path)):
        return False
    # A task's receipt tells a file that was only saved again from one that was changed.
    maker = cells.values.live[path].maker
    status = cells.of_runs.get(maker.run.run_id) if maker and maker.run else None
    return not status or any(reason.endswith(WAS_EDITED) for reason in status.unknown)


def _refuse_orphan(step: Step, read: Value, supply: Supply) -> None:
    """Check a variable that it read, and that no cell above it writes."""
    name, code = read.name, step.code
    if name in code.optional_reads or (step.is_edited and name not in code.reads):
        return
    if read.maker:
        why = f"It reads {name}, which no cell above it makes."
        raise StopError(step, f"{why} Add such a cell, or move it up.")
    if not (supply.is_live(read) or supply.has(read)):
        why = f"{name} is no longer what it read, and no cell that has run here made it."
        raise StopError(step, f"{why} Make it again, then refresh again.")
