"""Which run made what another run read, in any notebook.

A cell's receipt says where each of its variables came from. Files and tables are linked by their
content, as are the values of a run that no kernel's log followed, such as a function's.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import TaskName, root_of
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset, Origin, Receipt
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import process_of, to_micros
from ubunye_core.store.link_keys import input_keys, is_process_bound, parameter_key
from ubunye_core.store.versions import Tables, TableVersion


@dataclass(frozen=True)
class Link:
    reader: Receipt
    read: Dataset
    # None if no recorded run made it: a file from outside, or a value from a plain cell.
    producer: TableVersion | None
    # It is among the reader's parameters, and `read` is made from the producer's output.
    is_parameter: bool = False
    # It is only a part of that output, such as one key of a dict.
    is_part: bool = False
    # Plain cells made it from that output.
    is_indirect: bool = False


@dataclass(frozen=True)
class Step:
    run: Receipt
    links: list[Link]


class Graph:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._by_key: dict[str, list[TableVersion]] = defaultdict(list)
        versions = (version for table in tables.all for version in table.versions)
        self._by_run: dict[str, list[TableVersion]] = defaultdict(list)
        for version in sorted(versions, key=_ended):
            self._by_run[version.entry.run_id].append(version)
            for key in version.link_keys:
                self._by_key[key].append(version)

    def run(self, task: TaskName, run_id: str) -> Receipt | None:
        """Return a run of any notebook's task of this name. Raises UbunyeError if it is damaged."""
        return next(filter(None, (h.find(run_id) for h in self._namesakes.get(task, ()))), None)

    def made_in(self, run_id: str) -> list[TableVersion]:
        return self._by_run.get(run_id, [])

    def last_binding(self, reader: Receipt, variable: str) -> TableVersion | None:
        """Return the last output of this name that a run's own kernel made before it."""
        process, start = process_of(reader), to_micros(reader.started)
        named = (v for table in self.tables.all if table.output == variable for v in table.versions)
        earlier = (v for v in named if v.entry.process == process and _ended(v) <= start)
        return max(earlier, key=_ended, default=None)

    def step(self, run: Receipt) -> Step:
        """Return the run with a link for each input, and for each parameter that a task made."""
        links = [link for read in run.inputs for link in self._input_links(run, read)]
        return Step(run, [*links, *self._parameter_links(run)])

    def origins(self, run: Receipt) -> list[Link]:
        """Return a run's links, following a read of the task's own output back to its source."""
        found, own = [], self.tables.history_of(run)
        for link in self.step(run).links:
            while link.read.location == MEMORY and (v := link.producer) and v.history is own:
                earlier = (e for e in self.step(v.run).links if e.read.name == link.read.name)
                link = next(earlier, replace(link, producer=None))
            if link.producer or not link.is_parameter:
                found.append(link)
        return found

    def plan(self, version: TableVersion) -> list[Step]:
        """Return the runs that led to a version, each after those whose outputs it read."""
        steps, pending = {}, [version.run]
        while pending:
            if (run := pending.pop()).run_id not in steps:
                steps[run.run_id] = step = self.step(run)
                pending += [link.producer.run for link in step.links if link.producer]
        return sorted(steps.values(), key=lambda step: step.run.started)

    def downstream(self, start: str | TableVersion) -> list[Step]:
        """Return the runs that read a version, directly or not. Raises UbunyeError.

        Given the name of an output or a file, it considers only each task's last successful run.
        """
        exact = isinstance(start, TableVersion)
        steps = [
            self.step(history.runs.load(entry.run_id))
            for history in self.tables.histories
            for entry in history.successes()[None if exact else -1 :]
        ]

        def node_of(version: TableVersion) -> object:
            return version.history, version.output, version.entry.run_id if exact else None

        readers: dict[object, list[Step]] = defaultdict(list)
        for step in steps:
            for link in step.links:
                readers[link.read.location].append(step)
                if link.producer:
                    readers[node_of(link.producer)].append(step)
        if isinstance(start, str):
            is_file = start != MEMORY and start in readers
            pending = [start if is_file else node_of(self.tables.named(start).head)]
        else:
            pending = [node_of(start)]
        found: dict[str, Step] = {}
        while pending:
            for step in readers.pop(pending.pop(), ()):
                found[step.run.run_id] = step
                pending += map(node_of, self.made_in(step.run.run_id))
        return sorted(found.values(), key=lambda step: step.run.started)

    def _input_links(self, run: Receipt, read: Dataset) -> list[Link]:
        if read.version_of:
            return [Link(run, read, self._by_permanent.get(read.version_of))]
        found = (self._last_made(key, run, is_process_bound(read)) for key in input_keys(read))
        equal = next(filter(None, found), None)
        if read.location != MEMORY or run.origins is None:
            return [Link(run, read, equal)]
        origin = run.origins.get(root_of(read.name), Origin())
        # Only a file, or a task that a plain cell called, can have given it equal content.
        if origin.by_content and equal and (equal.dataset.location != MEMORY or _was_called(equal)):
            return [Link(run, read, equal)]
        return self._from_origin(run, read.name, read) or [Link(run, read, None)]

    def _parameter_links(self, run: Receipt) -> Iterator[Link]:
        # What the task line binds is an input already.
        inputs = {root_of(read.name) for read in run.inputs if read.version_of}
        inputs |= {read.name for read in run.inputs}
        # A loop variable that ends as it began was most likely never read.
        scratch = {(made.name, made.parameter_hash) for made in run.outputs if made.intermediate}
        for label, value in run.parameters.items():
            if label in inputs or (label, value) in scratch:
                continue
            if run.origins is None:
                made = self._last_made(parameter_key(label, value), run, True)
                links = [Link(run, made.dataset, made)] if made else []
            else:
                links = self._from_origin(run, label, None)
            for link in links:
                read = link.read.replace(name=label, direction="input")
                yield replace(link, read=read, is_parameter=True)

    def _from_origin(self, run: Receipt, label: str, read: Dataset | None) -> list[Link]:
        """Return a variable's links, by what the receipt says. A parameter has no `read`."""
        origin = (run.origins or {}).get(root := root_of(label), Origin())
        made = self._variables(origin.run_id or "", [root])
        if same := [version for version in made if name_key(version.output) == name_key(label)]:
            return [Link(run, read or same[0].dataset, same[0])]
        holders = (v for v in made if label.startswith(v.output) or v.output.startswith(label))
        links = [Link(run, read or v.dataset, v, is_part=True) for v in holders]
        for run_id, names in (origin.through or {}).items():
            sources = self._variables(run_id, names)
            links += [Link(run, read or v.dataset, v, is_indirect=True) for v in sources]
        return links

    def _variables(self, run_id: str, names: Collection[str]) -> list[TableVersion]:
        named = (version for version in self.made_in(run_id) if root_of(version.output) in names)
        return [version for version in named if version.dataset.location == MEMORY]

    def _last_made(self, key: str, reader: Receipt, in_its_process: bool) -> TableVersion | None:
        versions, process = self._by_key.get(key, []), process_of(reader)
        earlier = bisect_right(versions, to_micros(reader.started), key=_ended)
        newest_first = map(versions.__getitem__, reversed(range(earlier)))
        return next(
            (v for v in newest_first if not in_its_process or v.entry.process == process), None
        )

    @cached_property
    def _namesakes(self) -> dict[TaskName, list[History]]:
        found = defaultdict(list)
        for history in self.tables.histories:
            found[history.task].append(history)
        return found

    @cached_property
    def _by_permanent(self) -> dict[str, TableVersion]:
        return {v.permanent: v for table in self.tables.all for v in table.versions}


def _was_called(version: TableVersion) -> bool:
    """Return whether a function or a block made it, and not a cell."""
    return version.run.origins is None


def _ended(version: TableVersion) -> int:
    return version.entry.ended
