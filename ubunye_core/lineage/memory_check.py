"""Whether a kernel's variables and functions are still those that a run of it was given."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ubunye_core.compare.comparison import compare
from ubunye_core.inference.paths import holds_figure
from ubunye_core.lineage.ambient_checks import private_digests_like
from ubunye_core.lineage.execution_log import Cell
from ubunye_core.lineage.live_values import ABSENT, is_random_generator
from ubunye_core.lineage.sharing import parts_of
from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.dependencies import BODY, FILE_PREFIX, SETTINGS_LABEL, VARIABLE_PREFIX
from ubunye_core.model.locations import MEMORY, VERSION
from ubunye_core.model.names import TaskName, root_of
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.plugins.registry import adapters
from ubunye_core.store.index_entries import to_micros
from ubunye_core.store.versions import TableVersion

if TYPE_CHECKING:
    from ubunye_core.lineage.inspector import Inspector

_NAMES_ITS_OUTPUTS = re.compile(r"(^|\s)--out\b")


def hidden_parameters(run: Receipt) -> dict[str, str]:
    """Return the private digests of the run's parameters, without those of its line or files."""
    digests = run.private_digests.digests if run.private_digests else {}
    of_line = (SETTINGS_LABEL, VARIABLE_PREFIX, FILE_PREFIX)
    return {label: found for label, found in digests.items() if not label.startswith(of_line)}


class MemoryCheck:
    """Adds to the status of a task that ran in this kernel."""

    def __init__(self, inspector: "Inspector", status: TaskStatus) -> None:
        assert inspector.kernel
        assert status.run
        self.inspector, self.kernel, self.values = inspector, inspector.kernel, inspector.memory
        self.status, self.run, self.block = status, status.run, inspector.block(status.run)

    def check_input(self, read: Dataset, producer: TableVersion | None) -> None:
        label, holds = read.name, self.values.holds
        inputs = self.block.inputs() if self.block else {}
        value = inputs.get(self.inspector.store.names.reveal(label), self.values.value(label))
        is_same = holds(value, read)
        upstream = set() if producer else self.check_indirect_sources(root_of(label), is_same)
        if is_same or (value is ABSENT and producer):
            return
        if self._is_taken(label, producer, upstream) or self._has_moved_on(read, value):
            self.status.taken.add(label)
        elif value is ABSENT:
            self.status.unknown.append(f"there is no variable {label}")
        else:
            later = [(run, r) for run in self._later_runs() for r in run.inputs if r.name == label]
            readers = [run for run, later_read in later if holds(value, later_read)]
            self._changed(label, f"{label} has changed in memory", readers)

    def check_code(self, producers: Mapping[str, TableVersion]) -> None:
        """Check the functions that the run called, and its parameters."""
        assert self.block
        run, now = self.run, self.block.dependencies()
        functions = now.code_digests()
        for label, code in run.code_parts.items():
            if (current := functions.get(label)) is None:
                self.status.unknown.append(f"there is no {label} to compare")
            elif label != BODY and current != code:
                self._changed(label, f"code of {label} has changed", [])
        for adapter in adapters():
            now.add_texts(adapter.current_settings(self.kernel.namespace))
        hidden_now = private_digests_like(run, self.inspector.store.private, now.hidden)
        by_reference = {root_of(read.name) for read in run.inputs if read.format == VERSION}
        for then, digests in (
            (run.parameters, now.parameter_digests()),
            (hidden_parameters(run), hidden_now),
        ):
            for label in then:
                if not (is_ambient(label) or root_of(label) in by_reference):
                    self._check_parameter(label, then[label], digests.get(label), producers)
        variables = (read.name for read in run.inputs if read.location == MEMORY)
        for label in [*run.untracked, *run.parameters, *variables]:
            self._check_unrecorded(label)

    def check_indirect_sources(self, name: str, is_same: bool = False) -> set[TaskName]:
        """Check the versions from which a variable or a file came. Return their tasks.

        `is_same` says that what the run read of it is unchanged, though another part may not be.
        """
        sources = self.kernel.indirect_sources(name, self.run.started, self.inspector.tables)
        sources = [source for source in sources if source.version.task != self.run.task]
        for version in (source.version for source in sources if source.cells or not is_same):
            if self.inspector.is_outdated(version):
                now = self.inspector.head(version)
                reason = f"{name.lstrip('/')} came from {version}, and there is now {now}"
                self.status.stale.append(reason)
        self.status.upstream |= (tasks := {source.version.task for source in sources})
        return tasks

    def _check_parameter(
        self, label: str, then: str, now: str | None, producers: Mapping[str, TableVersion]
    ) -> None:
        name, producer = root_of(label), producers.get(label)
        writer = self.kernel.last_writer(name, self.run.ended)
        if writer and writer.task == self.run.task and self.kernel.loops_over(writer, name):
            return  # it reads the old value only if its loop is empty
        is_setting = any(label in adapter.settings for adapter in adapters())
        upstream = (
            set() if producer or is_setting else self.check_indirect_sources(name, now == then)
        )
        if now == then or (producer and producer.dataset.never_compared):
            return
        is_deleted = self.values.value(name) is ABSENT
        if (producer and is_deleted) or self._is_taken(label, producer, upstream):
            self.status.taken.add(label)
        elif now is None:
            self.status.unknown.append(f"there is no {label} to compare")
        elif self.block and self.block.may_write(name):
            self.status.taken.add(label)
            self.status.unknown.append(f"it changes {label} itself")
        else:
            digests = [(r, [r.parameters, hidden_parameters(r)]) for r in self._later_runs()]
            readers = [run for run, both in digests if any(d.get(label) == now for d in both)]
            self._changed(label, f"parameter {label} has changed", readers)

    def _is_taken(self, label: str, producer: TableVersion | None, above: set[TaskName]) -> bool:
        """Return whether this task, or a later cell, has taken the name for a value of its own."""
        if head := self.values.matching_head(label):
            # If a task above has, it has made the value anew, or undone a plain cell's edit.
            return bool(producer or head.run.ended > self.run.started) and head.task not in above
        writer = self.kernel.last_writer(name := root_of(label))
        is_later = writer is not None and writer.began > self.run.started
        return bool(writer and is_later and self.kernel.loops_over(writer, name))

    def _has_moved_on(self, read: Dataset, value: object) -> bool:
        """Return whether an object differs only because the cells below have gone on using it."""
        if read.kind in (None, "value"):
            return False
        if holds_figure(value):
            return True
        name = root_of(read.name)
        if (writer := self.kernel.last_creator(name)) and writer.began > self.run.started:
            return False
        if is_random_generator(value):
            return True
        # As when a plain cell fits a model, and the next task is the first to use it.
        reads = (r for run in self.inspector.next_runs(self.run) for r in run.inputs)
        if any(r.name == read.name and self.values.holds(value, r) for r in reads):
            return True
        tasks, user = self.inspector.tasks_from(self.run.task), self.kernel.last_user(name)
        if not (user and user.task and user.task in tasks):
            return False
        return self._names_its_outputs(user.task) or self._is_part_of_a_later_output(value)

    def _names_its_outputs(self, task: TaskName) -> bool:
        """Return whether the task has `--out`, and so does not record what else it changes."""
        hashes = (run.source_hash for run in self.inspector.history(task).runs[-1:])
        sources = filter(None, map(self.inspector.store.private.source, hashes))
        return any(_NAMES_ITS_OUTPUTS.search(source.line or "") for source in sources)

    def _is_part_of_a_later_output(self, value: object) -> bool:
        """Return whether it shares state with an object that is still as a later task left it."""
        runs = (run for run in [self.run, *self._later_runs()] if run.started >= self.run.started)
        made = (d for run in runs for d in run.outputs if d.kind in ("array", "object"))
        parts, live = parts_of(value), ((d, self.values.value(d.name)) for d in made)
        return any(parts & parts_of(other) and self.values.holds(other, d) for d, other in live)

    def _later_runs(self) -> list[Receipt]:
        """Return the last run of each task that first ran in this kernel after this one did."""
        later = map(self.inspector.history, self.inspector.tasks_from(self.run.task)[1:])
        return [history.runs[-1] for history in later if history.runs]

    def _changed(self, label: str, reason: str, readers: list[Receipt]) -> None:
        """Mark the run stale for a changed variable, unless its name has only been reused.

        It is reused if another cell has set it and a later task has read that, as `path` may be for
        each of two files. A kernel knows the order in which cells ran, not their order on the page.
        """
        then, now = (self.kernel.last_writer(root_of(label), at) for at in (self.run.started, None))
        if now and now.put_back:
            self.status.reused[label] = f"a later cell has its own {label}"
        elif readers and now and not (then and _is_same_cell(then, now)):
            reader = readers[0].task.short
            self.status.reused[label] = f"{now} has set {label} again, and {reader} read that"
        else:
            self.status.edited.add(label)
            self.status.stale.append(reason)

    def _check_unrecorded(self, label: str) -> None:
        """Follow a value to the task whose cell made it, even if it is no output, as a handle."""
        cell = self.kernel.last_writer(root_of(label), self.run.started)
        if not (cell and cell.task in self.inspector.histories and cell.task != self.run.task):
            return
        runs, started = self.inspector.history(cell.task).runs, to_micros(self.run.started)
        then = next((entry for entry in reversed(runs.entries) if entry.started < started), None)
        if then is None or any(root_of(name) == root_of(label) for name, *_ in then.outputs):
            return
        self.status.upstream.add(cell.task)
        if label in self.run.untracked and compare(runs.load(then.run_id), runs[-1]).blame.causes:
            self.status.stale.append(f"{cell.task.short} has made {label} again")


def _is_same_cell(a: Cell, b: Cell) -> bool:
    return a is b or bool(a.id and a.id == b.id) or bool(a.task and a.task == b.task)
