"""What the store and the disk say of one finished run: why it is stale, or cannot be judged."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ubunye_core.lineage.graph import Graph, Link
from ubunye_core.lineage.source_checks import CannotTellError, has_moved
from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE, is_ambient
from ubunye_core.model.dependencies import BODY, FILE_PREFIX, SETTINGS_LABEL, VARIABLE_PREFIX
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.locations import DISPLAY, MEMORY, URL, VERSION
from ubunye_core.model.names import root_of
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.statuses import OUTCOMES
from ubunye_core.runtime.environment_variables import variable_digest
from ubunye_core.store import Store
from ubunye_core.store.link_keys import same_content
from ubunye_core.store.references import Reference
from ubunye_core.store.versions import TableVersion

if TYPE_CHECKING:
    from ubunye_core.lineage.executions.code import CellCode

WAS_EDITED = "has been changed since it wrote it"
_ONLY_SHOW = {"display", "len", "print"}

# Says of a file's full path that other cells account for what is in it.
Excused = Callable[[str], bool]


class RunCheck:
    def __init__(self, store: Store, graph: Graph, status: TaskStatus) -> None:
        assert status.run
        self._store, self._graph, self._run = store, graph, status.run
        self._stale, self._unknown = status.stale.append, status.unknown.append
        self._links = graph.origins(status.run)
        # The versions that it read, of other tasks.
        self.upstream: list[TableVersion] = []

    def check_sources(self, is_excused: Excused = lambda _: False) -> None:
        """Check all that any process can see: its outcome, files, tables and references."""
        run = self._run
        if run.status != "success":
            self._stale(f"its last run {OUTCOMES[run.status]}")
        for link in (link for link in self._links if link.read.location != MEMORY):
            upstream = self._note_upstream(link)
            if link.read.format != VERSION:
                self._check_source(link.read, is_excused)
            # A task that builds on its own last output is not stale because of it.
            elif upstream or not link.producer:
                self._check_reference(link.read.location)
        for read in (read for read in run.inputs if read.location == MEMORY):
            if not (read.data_hash or read.exact_hash):
                self._unknown(f"{read.name} was not hashed")
        if run.untracked:
            self._unknown(f"untracked: {listed(list(run.untracked))}")

    def check_outputs(self, is_excused: Excused) -> None:
        for made in self._run.outputs:
            version = made.source_version
            is_file = version and version.kind in ("files", "delta") and not made.diverted
            if not is_file or made.location in (MEMORY, DISPLAY) or URL.match(made.location):
                continue
            location = self._store.names.reveal(made.location)
            with suppress(CannotTellError, OSError):
                path = os.path.abspath(self._store.file_at(location))
                # A name that is private to another machine is no path here.
                if is_excused(path) or name_key(location) == location:
                    continue
                # With no folder here and no tags, it may be on the disk of a cluster.
                is_here = (version and version.etags) or os.path.isdir(os.path.dirname(path))
                # Other tasks may add to a folder, or to a file that is appended to.
                is_whole_file = os.path.isfile(path) and not self._run.appends
                if is_here and not os.path.exists(path):
                    self._stale(f"its output {made.location} has been deleted")
                elif is_whole_file and has_moved(self._store, made):
                    self._unknown(f"its output {made.location} {WAS_EDITED}")

    def check_environment(self, is_logged: Callable[[str], bool], is_its_process: bool) -> None:
        for label, then in _hidden(self._run).items():
            if label.startswith(ENVIRONMENT_VARIABLE) and not is_logged(label):
                now = self._keyed(label, variable_digest(label.removeprefix(ENVIRONMENT_VARIABLE)))
                if now != then and now and is_its_process:
                    self._stale(f"{label} has changed")
                elif now != then:
                    self._unknown(f"cannot see {label} from here")

    def check_from_outside(self, above: Sequence["CellCode"] | None) -> None:
        """Check the variables of a kernel that is not this one, by the versions they came from.

        `above` has the cells above the task's, if its notebook is at hand.
        """
        run, seen = self._run, {BODY}
        for link in (link for link in self._links if link.read.location == MEMORY):
            upstream, name = self._note_upstream(link), link.read.name
            head = upstream and self._graph.tables.of(upstream).head
            if (
                upstream
                and head
                and head is not upstream
                and not same_content(head.dataset, upstream.dataset)
            ):
                # A key of a dict may be the same in the new one.
                say = self._unknown if link.is_part else self._stale
                say(f"it read {upstream}, and there is now {head}")
            if link.producer and not link.is_indirect and _still_gives(link.producer, name, above):
                seen.add(name)
        for read in (r for r in run.inputs if r.location == MEMORY and r.name not in seen):
            self._unknown(f"only its kernel can see {read.name}")
        plain = [code for code in above or () if not code.task]
        for read in (read for read in run.inputs if read.location != MEMORY):
            if any(os.path.basename(read.location) in code.source for code in plain):
                self._unknown(f"a plain cell above may write {read.location}")
        # A task line may have read a parameter by reference.
        seen |= {root_of(read.name) for read in run.inputs if read.format == VERSION}
        of_line = (SETTINGS_LABEL, VARIABLE_PREFIX, FILE_PREFIX)
        hidden = (label for label in _hidden(run) if not label.startswith(of_line))
        labels = dict.fromkeys([*run.code_parts, *run.parameters, *hidden])
        if unseen := [label for label in labels if label not in seen and not is_ambient(label)]:
            self._unknown(f"cannot see {listed(unseen, 3)} from here")

    def _note_upstream(self, link: Link) -> TableVersion | None:
        own = self._graph.tables.history_of(self._run)
        if link.producer and link.producer.history is not own:
            self.upstream.append(link.producer)
            return link.producer
        return None

    def _check_reference(self, reference: str) -> None:
        try:
            now = self._graph.tables.resolve(Reference.parse(reference))
        except UbunyeError as error:
            self._unknown(str(error))
            return
        then = [read for read in self._run.inputs if read.location == reference]
        if len(then) != len(now) or not all(map(same_content, then, (v.dataset for v in now))):
            self._stale(f"{reference} now means {listed(list(map(str, now)))}")

    def _check_source(self, read: Dataset, is_excused: Excused) -> None:
        # If the task rewrote its own source, what it wrote is what should be there.
        last = next((made for made in self._run.outputs if made.location == read.location), read)
        path = os.path.abspath(self._store.root / self._store.names.reveal(read.location))
        try:
            if read.source_changed or (not is_excused(path) and has_moved(self._store, last)):
                self._stale(f"{read.location} has changed")
        except CannotTellError as error:
            self._unknown(f"{read.name}: {error}")

    def _keyed(self, label: str, digest: str) -> str | None:
        """Return the digest to compare with the run's. There is none if the run's key is gone."""
        with suppress(OSError):
            then, now = (
                self._run.private_digests,
                self._store.private.private_digests({label: digest}),
            )
            return now.digests[label] if then and then.key_id == now.key_id else None
        return None


def _still_gives(made: TableVersion, label: str, above: Sequence["CellCode"] | None) -> bool:
    """Return whether the producer's cell is still the last above that may write the variable."""
    name, is_table = root_of(label), made.dataset.kind is None

    def may_write(code: "CellCode") -> bool:
        functions = {n for n, methods in code.methods.items() if "__call__" in methods}
        is_exposed = not is_table or bool(functions - _ONLY_SHOW)
        return name in code.writes or (name in code.reads and is_exposed and not code.task)

    writers = [code for code in above or () if code.task == made.task or may_write(code)]
    return above is None or any(code.task == made.task for code in writers[-1:])


def _hidden(run: Receipt) -> dict[str, str]:
    return run.private_digests.digests if run.private_digests else {}
