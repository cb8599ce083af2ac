"""The reasons for which one finished run is stale, or cannot be judged."""

from typing import TYPE_CHECKING

from ubunye_core.lineage.ambient_checks import check_ambient
from ubunye_core.lineage.execution_log import name_of
from ubunye_core.lineage.graph import Link
from ubunye_core.lineage.memory_check import MemoryCheck, hidden_parameters
from ubunye_core.lineage.source_checks import CannotTellError, has_moved
from ubunye_core.lineage.task_status import EDITED, TaskStatus
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.locations import MEMORY, VERSION
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.statuses import OUTCOMES
from ubunye_core.store.link_keys import same_content
from ubunye_core.store.references import Reference

if TYPE_CHECKING:
    from ubunye_core.lineage.inspector import Inspector


class RunCheck:
    def __init__(self, inspector: "Inspector", run: Receipt) -> None:
        self.inspector, self.run, self.status = inspector, run, TaskStatus(run.task, run)
        self.stale, self.unknown = self.status.stale.append, self.status.unknown.append
        # Only the kernel that ran it can see its variables.
        is_here = inspector.ran_here(run.task)
        self.memory = MemoryCheck(inspector, self.status) if is_here else None

    def check(self, is_edited: bool | None) -> TaskStatus:
        """`is_edited` says whether its saved cell has other code now, if that cell is found."""
        run, inspector = self.run, self.inspector
        if run.status != "success":
            self.stale(f"its last run {OUTCOMES[run.status]}")
        links = inspector.origins(run)
        for link in links:
            self._check_input(link)
        if is_edited:
            self.stale(EDITED)
        producers = {k.read.name: k.producer for k in links if k.is_parameter and k.producer}
        # A task line may have read a parameter by reference.
        known = {BODY, *producers, *(root_of(r.name) for r in run.inputs if r.format == VERSION)}
        labels = dict.fromkeys([*run.code_parts, *run.parameters, *hidden_parameters(run)])
        if self.memory and self.memory.block:
            self.memory.check_code(producers)
        elif unseen := [label for label in labels if label not in known and not is_ambient(label)]:
            self.unknown(f"cannot see {listed(unseen, 3)} from here")
        elif is_edited is None and not self.memory:
            self.unknown("its code cannot be found")
        tasks = inspector.kernel.tasks if inspector.kernel else ()
        check_ambient(self.status, inspector.store.private, tasks, inspector.next_runs)
        if run.untracked:
            self.unknown(f"untracked: {listed(list(run.untracked))}")
        return self.status

    def _check_input(self, link: Link) -> None:
        read, producer = link.read, link.producer
        upstream = producer if producer and producer.run.task != self.run.task else None
        # Rerun alone, a task reads the `start = time()` of a cell below, and does not need it.
        below = self.inspector.tasks_from(self.run.task) if self.memory else ()
        if upstream and upstream.task in below and upstream.dataset.never_compared:
            upstream = None
        if upstream:
            self.status.upstream.add(upstream.run.task)
        if read.format == VERSION:
            # A task that builds on its own last output is not stale because of it.
            if upstream or not producer:
                self._check_reference(read.location)
        elif read.location != MEMORY:
            self._check_source(read)
            if self.memory and not producer:
                self.memory.check_indirect_sources(name_of(read))
        else:
            if upstream and self.inspector.is_outdated(upstream):
                self.stale(f"it read {upstream}, and there is now {self.inspector.head(upstream)}")
            if not (read.data_hash or read.exact_hash):
                self.unknown(f"{read.name} was not hashed")
            elif self.memory and not link.is_parameter:
                self.memory.check_input(read, producer)
            elif not (producer or self.memory):
                self.unknown(f"only its kernel can see {read.name}")

    def _check_reference(self, reference: str) -> None:
        try:
            now = self.inspector.tables.resolve(Reference.parse(reference))
        except UbunyeError as error:
            self.unknown(str(error))
            return
        then = [read for read in self.run.inputs if read.location == reference]
        if len(then) != len(now) or not all(map(same_content, then, (v.dataset for v in now))):
            self.stale(f"{reference} now means {listed(list(map(str, now)))}")

    def _check_source(self, read: Dataset) -> None:
        # If the task rewrote its own source, what it wrote is what should be there.
        last = next((made for made in self.run.outputs if made.location == read.location), read)
        try:
            if read.source_changed or has_moved(self.inspector.store, last):
                self.stale(f"{read.location} has changed")
        except CannotTellError as error:
            self.unknown(f"{read.name}: {error}")
