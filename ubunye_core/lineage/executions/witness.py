"""Keeping a kernel's log: a front end says when cells run, and the recorder what tasks measured."""

import os
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Any

from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.execution import Execution, Run
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.executions.measures import by_variable, content_of
from ubunye_core.lineage.executions.observation import Observation
from ubunye_core.lineage.executions.reach import reach
from ubunye_core.lineage.executions.settings import settings_in
from ubunye_core.lineage.executions.variables import identities, note_values, rebound
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import DISPLAY, MEMORY, VERSION
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Dataset, Origin, Receipt
from ubunye_core.store import Store


class Witness:
    def __init__(self, namespace: dict[str, Any], store: Store) -> None:
        self.log, self.namespace, self._store = ExecutionLog(), namespace, store
        # The source of the cell that a refresh has asked the front end to run next.
        self.expected: str | None = None
        self.first_environment = dict(os.environ)
        self._open: Observation | None = None
        self._identities = identities(namespace)

    @property
    def is_watching(self) -> bool:
        return self._open is not None

    def recall(self, earlier: Iterable[CellCode]) -> None:
        """Log the cells that ran before there was a log, from their code alone."""
        namespace, log = self.namespace, self.log
        log.helpers.look()
        for code in earlier:
            execution = Execution(code, datetime.now(timezone.utc), is_recalled=True)
            reached = reach(code.usage, namespace)
            execution.reads = (code.reads | reached.names) & namespace.keys()
            execution.bound = code.usage.maybe_bound & namespace.keys()
            execution.changed = code.changes & namespace.keys()
            execution.suspected = code.may_change & namespace.keys()
            execution.helpers = {key: log.helpers.loaded(*key) for key in reached.helpers}
            execution.appends = code.usage.appends
            log.recalled_settings += settings_in(code, reached, namespace)
            # IPython's history outlives `%reset`.
            if execution.writes:
                log.add(execution)
        for execution in log.executions:
            note_values(execution, namespace)
            for name in [name for name in execution.marks if log.writer(name) is not execution]:
                del execution.marks[name], execution.values[name]

    def begin(self, code: CellCode, cell_id: str | None) -> None:
        self.settle()
        by_refresh, self.expected = code.source == self.expected, None
        execution = Execution(code, datetime.now(timezone.utc), cell_id, by_refresh=by_refresh)
        self._open = Observation(self.log, execution, self.namespace)

    def end(self, failed: bool, count: int | None = None) -> None:
        if observation := self._open:
            self._open = None
            observation.execution.failed |= failed
            observation.execution.count = count
            self._identities = observation.close()

    def settle(self) -> None:
        """Log the variables that were bound outside any cell, as by a widget or a thread."""
        if self._open:
            return
        now = identities(self.namespace)
        for name in sorted(rebound(self._identities, now)):
            execution = self.log.outside()
            execution.bound = {name}
            note_values(execution, self.namespace)
            self.log.add(execution)
        self._identities = now

    def restore(self, name: str, maker: Execution | None) -> None:
        """Note that a refresh has given the name the value that this execution left in it."""
        execution = self.log.outside()
        execution.bound, execution.restored = {name}, {name: maker}
        self.add(execution)

    def add(self, execution: Execution) -> None:
        """Log variables that we have just set ourselves."""
        self.log.add(execution)
        self._identities = identities(self.namespace)

    def origins(self, run: Receipt, found: Dependencies, is_cell: bool) -> dict[str, Origin] | None:
        """Take in a run that is ending. If it is a cell's, return where its variables came from."""
        if not (observation := self._open):
            return None
        execution, named = observation.execution, Run(run.task, run.run_id, run.title)
        if execution.run or not (
            is_cell and (execution.code.task == run.task or not run.is_marked)
        ):
            execution.inner_runs.append(named)
            return None
        by_reference = {root_of(read.name) for read in run.inputs if read.format == VERSION}
        unread = by_reference | execution.code.loop_variables
        given = by_variable(run.inputs, found)
        # A helper that fills its own cache has not made its caller stale.
        for parts in given.values():
            parts |= {p: None for p in parts if p.label.startswith(observation.reached.own_state)}
        execution.run, execution.failed = named, run.status != "success"
        execution.made = by_variable(run.outputs)
        execution.given = {name: given[name] for name in given.keys() - unread}
        execution.appends |= set(run.appends)
        sources = [read for read in run.inputs if read.location != MEMORY]
        contents = [content_of(read) or run.run_id for read in sources]
        execution.salt = digest([run.run_id if run.untracked else None, run.variables, contents])
        observation.recorded_files = self._files(sources), self._files(run.outputs)
        # What its task line reads, it does not take from a variable.
        execution.reads -= {root_of(read.name) for read in sources}
        # A label such as `helpers.f` may start with a name that the cell has itself imported.
        own = execution.code.binds - execution.reads
        variables = (execution.given.keys() & observation.variables.before.keys()) - own
        execution.reads |= variables | {
            name for name in given if is_ambient(name) and self.log.writer(name)
        }
        rechecked = {timing.input for timing in run.timings if timing.step == "Recheck"}
        for name in variables:
            self.log.measured(name, given[name])
            if all(part.label in rechecked for part in given[name]):
                observation.variables.rechecked.add(name)
        data = {root_of(read.name) for read in run.inputs} | set(map(root_of, run.parameters))
        return {name: self.log.origin(name) for name in sorted(variables & data)}

    def _files(self, datasets: Iterable[Dataset]) -> set[str]:
        places = (d.location for d in datasets if d.location not in (MEMORY, DISPLAY))
        return set(filter(os.path.isfile, (os.path.abspath(self._store.root / p) for p in places)))
