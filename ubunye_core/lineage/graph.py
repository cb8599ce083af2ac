"""Which run made what another run read. Links come from content, in any notebook."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import TaskName, root_of
from ubunye_core.model.receipt import Dataset, Receipt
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


@dataclass(frozen=True)
class Step:
    run: Receipt
    links: list[Link]


class Graph:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._by_key: dict[str, list[TableVersion]] = defaultdict(list)
        versions = (version for table in tables.all for version in table.versions)
        for version in sorted(versions, key=_ended):
            for key in version.link_keys:
                self._by_key[key].append(version)

    def step(self, run: Receipt) -> Step:
        """Return the run with a link for each input, and for each parameter that a task made."""
        links = [Link(run, read, self._producer(run, read)) for read in run.inputs]
        return Step(run, [*links, *self._parameter_links(run)])

    def origins(self, run: Receipt) -> list[Link]:
        """Return a run's links, following a read of the task's own output back to its source."""
        found = []
        for link in self.step(run).links:
            while link.read.location == MEMORY and (v := link.producer) and v.run.task == run.task:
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

        def node(task: TaskName, output: str, run_id: str) -> object:
            return task, output, run_id if exact else None

        def node_of(version: TableVersion) -> object:
            return node(version.task, version.output, version.entry.run_id)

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
                pending += [node(step.run.task, o.name, step.run.run_id) for o in step.run.outputs]
        return sorted(found.values(), key=lambda step: step.run.started)

    def _producer(self, run: Receipt, read: Dataset) -> TableVersion | None:
        if read.version_of:
            return self._by_permanent.get(read.version_of)
        found = (self._last_made(key, run, is_process_bound(read)) for key in input_keys(read))
        return next(filter(None, found), None)

    def _parameter_links(self, run: Receipt) -> Iterator[Link]:
        # What the task line binds is an input already.
        inputs = {root_of(read.name) for read in run.inputs if read.version_of}
        inputs |= {read.name for read in run.inputs}
        # A loop variable that ends as it began was most likely never read.
        scratch = {(made.name, made.parameter_hash) for made in run.outputs if made.intermediate}
        for label, value in run.parameters.items():
            is_read = label not in inputs and (label, value) not in scratch
            if is_read and (made := self._last_made(parameter_key(label, value), run, True)):
                yield Link(run, made.dataset.replace(name=label, direction="input"), made, True)

    def _last_made(self, key: str, reader: Receipt, in_its_process: bool) -> TableVersion | None:
        versions, process = self._by_key.get(key, []), process_of(reader)
        earlier = bisect_right(versions, to_micros(reader.started), key=_ended)
        newest_first = map(versions.__getitem__, reversed(range(earlier)))
        return next(
            (v for v in newest_first if not in_its_process or v.entry.process == process), None
        )

    @cached_property
    def _by_permanent(self) -> dict[str, TableVersion]:
        return {v.permanent: v for table in self.tables.all for v in table.versions}


def _ended(version: TableVersion) -> int:
    return version.entry.ended
