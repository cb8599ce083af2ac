"""The status of each cell of a live kernel's notebook."""

import sys
from functools import partial

from ubunye_core.lineage.executions.execution import Execution, Run, is_file
from ubunye_core.lineage.executions.forecast import may_write
from ubunye_core.lineage.executions.marks import mark_of
from ubunye_core.lineage.executions.values import Value, Values
from ubunye_core.lineage.flow.cell_check import OLD_CODE, CellChecks, part_changed
from ubunye_core.lineage.flow.placing import placed
from ubunye_core.lineage.flow.run_all import RunAll
from ubunye_core.lineage.flow.steps import Step, steps_of
from ubunye_core.lineage.graph import Graph
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.live_values import measure_live
from ubunye_core.lineage.run_check import RunCheck
from ubunye_core.lineage.task_status import Status, TaskStatus
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.store import Store
from ubunye_core.store.versions import TableVersion


class LiveCells:
    """Valid until any code runs."""

    def __init__(self, kernel: KernelState, store: Store, graph: Graph) -> None:
        self._kernel, self._store, self._graph, log = kernel, store, graph, kernel.log
        kernel.witness.settle()
        page = kernel.page()
        recorded = (s.last for s in steps_of(log, page, kernel.parse) if s.last and s.last.run)
        self._changed = measure_live(list(recorded), log, kernel.namespace)
        # After measuring, which may have shown that a plain cell or a thread changed something.
        self.steps = placed(steps_of(log, page, kernel.parse), log)
        known = set(log.names)
        for step in (step for step in self.steps if step.is_pending and not step.code.is_command):
            step.forecast = may_write(step.code, kernel.namespace, known)
            # A cell that does not parse may still write all that it did.
            if not step.code.is_valid:
                step.forecast |= set[str]().union(*(e.writes for e in step.executions))
        self.values = Values(log)
        self.run_all = RunAll(self.steps, self.values)
        self.statuses = {step: self._blank(step) for step in self.steps}
        # By run id. It has the tasks that cells call, too.
        self.of_runs: dict[str, TaskStatus] = {}
        # The versions that each task read from files and tables, which any process may have made.
        self.read_versions: dict[TaskStatus, list[TableVersion]] = {}
        self.checks = CellChecks(self.run_all, self.statuses, kernel, store, self._version_name)
        for step in self.steps:
            self.checks.check(step)
            self._check_runs(step)
            self._check_imports(step)
        self.checks.check_end()

    def version_of(self, value: Value) -> TableVersion | None:
        """Return the version that a task's run made of this variable, or of a part of it."""
        run = value.maker and value.maker.run
        versions = self._graph.made_in(run.run_id) if run else []
        named = [v for v in versions if root_of(v.output) == value.name]
        named.sort(key=lambda version: version.output != value.name)
        return next((v for v in named if v.dataset.location == MEMORY), None)

    def _version_name(self, value: Value) -> str | None:
        return str(version) if (version := self.version_of(value)) else None

    def _blank(self, step: Step) -> Status:
        run = step.last and step.last.run
        return (run and self._of_run(run, step.name)) or Status(step.name)

    def _of_run(self, run: Run, name: str) -> TaskStatus | None:
        try:
            receipt = self._graph.run(run.task, run.run_id)
        except UbunyeError as error:
            return TaskStatus(name, unknown=[str(error)], task=run.task, run=None)
        return TaskStatus(name, task=run.task, run=receipt) if receipt else None

    def _check_runs(self, step: Step) -> None:
        status, last = self.statuses[step], step.last
        if last and last.run and isinstance(status, TaskStatus):
            self._check_run(step, status)
            status.stale += map(part_changed, self._changed.get(last, ()))
        elif last and last.run:
            status.unknown.append("its receipt is not in the store")
        # Of a function that is called in a loop, the last run stands for all.
        for run in {run.task: run for run in last.inner_runs}.values() if last else ():
            if inner := self._of_run(run, run.title):
                self._check_run(step, inner)
                status.stale += [f"{inner.name}: {reason}" for reason in inner.stale]
                status.unknown += [f"{inner.name}: {reason}" for reason in inner.unknown]
                inner.upstream.append(status)

    def _check_run(self, step: Step, status: TaskStatus) -> None:
        if status.run is None:
            return
        self.of_runs[status.run.run_id] = status
        check, needs = RunCheck(self._store, self._graph, status), self.run_all.visits[step].needs
        check.check_sources(lambda path: self.checks.is_displaced(path, needs.get(path)))
        check.check_outputs(partial(self._is_anothers, step))
        check.check_environment(
            lambda label: bool(self._kernel.log.writer(label)), is_its_process=True
        )
        files = {
            self._store.location(name) for name, slot in needs.items() if slot and is_file(name)
        }
        self.read_versions[status] = [v for v in check.upstream if v.dataset.location not in files]

    def _is_anothers(self, step: Step, path: str) -> bool:
        slot = self.run_all.left.get(path)
        return bool(slot and (slot.step is not step or self.checks.is_displaced(path, slot)))

    def _check_imports(self, step: Step) -> None:
        """Check each name that the cell took from a helper, which a reload leaves as it was."""
        helpers, last = self._kernel.log.helpers, step.last
        for name, full in last.code.imports.items() if last else ():
            module, _, member = full.rpartition(".")
            if not (last and (loaded := helpers.loaded(module, member))):
                continue
            why = f"{self._store.location(helpers.path(module))} has been edited"
            if loaded != helpers.on_disk(module, member):
                why += f", and {OLD_CODE}"
            elif self._is_current(last, name, vars(sys.modules.get(module, sys)).get(member)):
                continue
            self.statuses[step].stale.append(why)
            for reader in self.steps:
                slot = self.run_all.visits[reader].needs.get(name)
                if slot and slot.step is step:
                    self.statuses[reader].stale.append(why)

    def _is_current(self, execution: Execution, name: str, in_module: object) -> bool:
        if name in execution.values:
            return mark_of(execution.values[name]) == mark_of(in_module)
        is_live = self._kernel.log.writer(name) is execution
        return not is_live or self._kernel.namespace.get(name) is in_module
