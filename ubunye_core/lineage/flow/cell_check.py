"""Why a cell's last execution is not the one that Run All would make now."""

import os
from collections.abc import Callable

from ubunye_core.lineage.executions.execution import VOLATILE, Execution, is_file
from ubunye_core.lineage.executions.measures import Part, confirms, differing
from ubunye_core.lineage.executions.values import Value
from ubunye_core.lineage.flow.placing import overrides
from ubunye_core.lineage.flow.run_all import RunAll, Slot
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.task_status import EDITED, Status
from ubunye_core.model.ambient import RANDOM_STATE, is_ambient
from ubunye_core.sources.disk import stamp_of
from ubunye_core.store import Store

OLD_CODE = "the kernel runs old code"

# Returns what the store calls a value that a task made, such as `load.df@2`.
VersionName = Callable[[Value], str | None]


def part_changed(part: Part) -> str:
    if part.sort == "code":
        return f"code of {part.label} has changed"
    is_parameter = part.sort in ("parameter", "hidden")
    return (
        f"parameter {part.label} has changed"
        if is_parameter
        else f"{part.label} has changed in memory"
    )


class CellChecks:
    """Adds to the status of each cell. What its receipt says of sources is checked elsewhere."""

    def __init__(
        self,
        run_all: RunAll,
        statuses: dict[Step, Status],
        kernel: KernelState,
        store: Store,
        version_name: VersionName,
    ) -> None:
        self._run_all, self._statuses, self._kernel = run_all, statuses, kernel
        self._store, self._version_name, self._values = store, version_name, run_all.values
        self._step_of = {e: step for step in run_all.steps for e in step.executions}
        self._places = {step: at for at, step in enumerate(run_all.steps)}

    def check(self, step: Step) -> None:
        status, visit = self._statuses[step], self._run_all.visits[step]
        slots = filter(None, visit.needs.values())
        status.upstream += [
            self._statuses[s] for s in {s: 0 for slot in slots for s in slot.sources}
        ]
        if (execution := visit.execution) is None:
            status.stale.append("it has not run in this kernel")
            return
        if step.is_edited:
            status.stale.append(EDITED)
        if execution.failed and not execution.run:
            status.stale.append("its last run failed")
        given = self._values.given[execution]
        for name in (name for name in visit.needs if name in given):
            check = self._check_file if is_file(name) else self._check_variable
            check(step, execution, given[name], visit.needs[name])
        for name in sorted(visit.untied):
            status.stale.append(f"its change did not reach {name}, as it would in Run All")
        self._check_helpers(step, execution)
        if not (step.is_on_page or step.is_task):
            self._doubt_those_above(step, execution)

    def check_end(self) -> None:
        """Check what Run All would leave against the variables and files as they are."""
        for name, slot in self._run_all.left.items():
            status, live = self._statuses[slot.step], self._values.live.get(name)
            if is_file(name) and self.is_tampered(name):
                if not slot.step.is_task and stamp_of(name) is None:
                    status.stale.append(f"{self.called(name)} has been deleted")
            elif slot.value and live and live.maker and live.signature != slot.value.signature:
                other = None if is_ambient(name) else self._step_of.get(live.maker)
                status.notes += (
                    [f"{self.called(name)} is now as {other.name} left it"] if other else []
                )

    def is_tampered(self, path: str) -> bool:
        """Return whether something besides a cell has changed a file since a cell last wrote it."""
        live = self._values.live.get(path)
        return bool(live and live.maker and live.maker.stamps.get(path) != stamp_of(path))

    def is_displaced(self, path: str, slot: Slot | None) -> bool:
        """Return whether the file on disk is another cell's, and so says nothing of this slot's."""
        live = self._values.live.get(path)
        if not (slot and slot.value and live) or self.is_tampered(path):
            return False
        return live.signature != slot.value.signature

    def _check_variable(
        self, step: Step, execution: Execution, read: Value, slot: Slot | None
    ) -> None:
        status, name = self._statuses[step], read.name
        if slot is None:
            is_optional = name in execution.code.optional_reads or name.startswith(
                RANDOM_STATE + " "
            )
            if read.maker and not is_optional and read.signature != VOLATILE:
                status.stale.append(
                    self._from_elsewhere(step, read) or f"no cell above makes {name}"
                )
            return
        if (due := slot.value) is None:
            return
        if due.maker and (why := due.maker.outside.get(name)):
            status.unknown.append(f"{name} was read through {why} in {slot.step.name}")
        measures = execution.given.get(name, {})
        parts = (
            [] if VOLATILE in (read.signature, due.signature) else differing(measures, due.measures)
        )
        if not parts and (read.signature == due.signature or confirms(due.measures, measures)):
            return
        old, new = self._version_name(read), self._version_name(due)
        if elsewhere := self._from_elsewhere(step, read):
            status.stale.append(elsewhere)
        elif old and new and old != new and slot.step.code.task:
            status.stale.append(f"it read {old}, and there is now {new}")
        elif is_ambient(name) or not (parts or measures):
            status.stale.append(f"{name} has changed")
        elif (slot.step.is_on_page or slot.step.is_task) and all(
            part.sort.startswith("rows") for part in measures
        ):
            status.stale.append(f"{slot.step.name} has made {name} again")
        else:
            status.stale += map(part_changed, parts or list(measures)[:1])

    def _from_elsewhere(self, step: Step, read: Value) -> str | None:
        """Return the reason, if it read the work of a cell that Run All would not have run yet."""
        name = self.called(read.name)
        if read.maker is None:
            return None
        if (maker := self._step_of.get(read.maker)) is None:
            is_deleted = step.is_on_page and read.maker.code.source
            return f"it read {name} from a cell that is no longer there" if is_deleted else None
        if maker is step:
            return f"it read {name} as it had itself left it"
        is_below = self._places[maker] > self._places[step]
        return f"it read {name} as {maker.name} left it, which comes later" if is_below else None

    def _check_file(self, step: Step, execution: Execution, read: Value, slot: Slot | None) -> None:
        status, path = self._statuses[step], read.name
        location, is_tampered = self.called(path), self.is_tampered(path)
        if slot and is_tampered and not slot.step.is_task:
            status.unknown.append(f"{location} has changed since {slot.step.name} wrote it")
        # A task's receipt has the file's content, which is checked against the disk.
        if execution.run and execution.found.get(path) and not self.is_displaced(path, slot):
            return
        if slot and not is_tampered:
            has_changed = bool(slot.value and slot.value.signature != read.signature)
        else:
            has_changed = execution.stamps.get(path, execution.found.get(path)) != stamp_of(path)
        if has_changed:
            status.stale.append(self._from_elsewhere(step, read) or f"{location} has changed")

    def _check_helpers(self, step: Step, execution: Execution) -> None:
        helpers, status = self._kernel.log.helpers, self._statuses[step]
        for (module, name), then in execution.helpers.items():
            if then and (now := helpers.on_disk(module, name)) != then:
                edited = f"{self._store.location(helpers.path(module))} has been edited"
                is_loaded = helpers.loaded(module, name) == now
                status.stale.append(edited if is_loaded else f"{edited}, and {OLD_CODE}")

    def _doubt_those_above(self, step: Step, execution: Execution) -> None:
        """Its place is not known, so it may be above the cells that read what it replaced."""
        by_hand = max((e.number for e in step.executions if not e.by_refresh), default=-1)
        visit, made = self._run_all.visits[step], self._values.made[execution]
        for name in overrides(execution) & visit.replaced.keys() & made.keys():
            slot, new = visit.replaced[name], made[name]
            if slot.value and slot.value.signature == new.signature:
                continue
            for reader in (r for r in slot.readers if r is not step and r.last):
                last = reader.executions[-1]
                if last.number < by_hand and not confirms(new.measures, last.given.get(name, {})):
                    doubt = f"{step.name} has set {self.called(name)} again, and may be above it"
                    self._statuses[reader].unknown.append(doubt)

    def called(self, name: str) -> str:
        """Return a name for a message. A file that no code spells out may be named after data."""
        if not is_file(name):
            return name
        stem, suffix = os.path.splitext(os.path.basename(name))
        is_spelt = any(stem in step.code.source for step in self._run_all.steps)
        return self._store.location(name) if is_spelt else f"a {suffix or 'data'} file"
