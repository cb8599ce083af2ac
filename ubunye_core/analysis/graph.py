"""Which run made what another run read. Links come from content, in any notebook."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ubunye_core.receipt import MEMORY, Dataset, Receipt
from ubunye_core.store.versions import Tables, TableVersion, successes

_Mark = tuple[object, ...]


@dataclass(frozen=True)
class Link:
    read: Dataset
    # None if no recorded run made it: a file from outside, or a frame from a plain cell.
    producer: TableVersion | None


@dataclass(frozen=True)
class Step:
    run: Receipt
    links: list[Link]


class Graph:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._made: dict[_Mark, list[TableVersion]] = defaultdict(list)
        versions = (version for table in tables.all for version in table.versions)
        for version in sorted(versions, key=lambda version: version.run.ended):
            output = version.dataset
            marks = [("version", version.permanent), *_at_place(output)]
            if not _only_passed_on(version):
                marks += _anywhere(output)
            for mark in [*marks, *_named(output)]:
                self._made[mark].append(version)

    def step(self, run: Receipt) -> Step:
        return Step(run, [Link(read, self._producer(run, read)) for read in run.inputs])

    def origins(self, run: Receipt) -> list[Link]:
        """A run's links; but where a task read its own earlier output, what that run was given."""
        found = []
        for link in self.step(run).links:
            while (
                link.producer
                and link.producer.run.task == run.task
                and link.read.location == MEMORY
            ):
                earlier = (
                    e for e in self.step(link.producer.run).links if e.read.name == link.read.name
                )
                link = next(earlier, Link(link.read, None))
            found.append(link)
        return found

    def plan(self, version: TableVersion) -> list[Step]:
        """The runs that led to a version, as they were then, each after those that it read."""
        steps, pending = {}, [version.run]
        while pending:
            if (run := pending.pop()).run_id not in steps:
                steps[run.run_id] = step = self.step(run)
                pending += [link.producer.run for link in step.links if link.producer]
        return sorted(steps.values(), key=lambda step: step.run.started)

    def downstream(self, start: str | TableVersion) -> list[Step]:
        """The runs that read a version, and so on. Raises UbunyeError.

        For a table or a file, and not one version of it, these are each task's last run.
        """
        exact = isinstance(start, TableVersion)
        runs = [r for h in self.tables.histories for r in successes(h)[None if exact else -1 :]]
        steps = list(map(self.step, runs))

        def node(version: TableVersion) -> object:
            return version.permanent if exact else (version.run.task, version.dataset.name)

        readers: dict[object, list[Step]] = defaultdict(list)
        for step in steps:
            for link in step.links:
                readers[link.read.location].append(step)
                if link.producer:
                    readers[node(link.producer)].append(step)
        if isinstance(start, str):
            is_file = start != MEMORY and start in readers
            pending = [start if is_file else node(self.tables.named(start).head)]
        else:
            pending = [node(start)]
        found: dict[str, Step] = {}
        while pending:
            for step in readers.pop(pending.pop(), ()):
                found[step.run.run_id] = step
                pending += [node(TableVersion(step.run, made, 0)) for made in step.run.outputs]
        return sorted(found.values(), key=lambda step: step.run.started)

    def _producer(self, run: Receipt, read: Dataset) -> TableVersion | None:
        if read.version_of:
            return next(iter(self._made.get(("version", read.version_of), ())), None)
        marks = [*_named(read), *_anywhere(read)] if read.location == MEMORY else _at_place(read)
        for mark in () if read.source_changed else marks:
            made = self._made.get(mark, [])
            if earlier := bisect_right(made, run.started, key=lambda version: version.run.ended):
                return made[earlier - 1]
        return None


def same_content(one: Dataset, other: Dataset) -> bool:
    """As far as both can tell: only frames in this process have an order."""
    if one.exact_hash and other.exact_hash:
        return one.exact_hash == other.exact_hash
    hashes = [(dataset.data_hash, dataset.schema_hash) for dataset in (one, other)]
    return bool(one.data_hash) and hashes[0] == hashes[1]


def _contents(dataset: Dataset) -> Iterator[str]:
    """With its order if it has one, so that a frame that a plain cell has sorted is another."""
    if content := dataset.exact_hash or dataset.data_hash:
        yield content


def _named(dataset: Dataset) -> list[_Mark]:
    return [("named", dataset.name, content) for content in _contents(dataset)]


def _anywhere(dataset: Dataset) -> list[_Mark]:
    """Under any name. All empty tables of one shape are alike, so they prove nothing."""
    return [("any", content) for content in _contents(dataset)] if dataset.row_count else []


def _at_place(dataset: Dataset) -> list[_Mark]:
    """A file that is read back has other dtypes, but the same bytes."""
    if dataset.location == MEMORY:
        return []
    version = dataset.source_version
    states = (version.listing_hash, version.version) if version else ()
    return [
        ("place", dataset.location.rstrip("/"), state)
        for state in (*states, dataset.data_hash)
        if state is not None
    ]


def _only_passed_on(version: TableVersion) -> bool:
    """`out = src` did not make src."""
    frames = (read for read in version.run.inputs if read.location == MEMORY or read.version_of)
    return any(same_content(read, version.dataset) for read in frames)
