"""Runs as a picture: files, tasks and outputs, and what flows between them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ubunye_core.lineage.graph import Graph, Link, Step
from ubunye_core.model.dependencies import reachable
from ubunye_core.model.locations import DISPLAY, MEMORY, VERSION
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.store.versions import TableVersion

# A table is any output that is held or shown. A variable is a value that no task made.
Kind = Literal["task", "table", "file", "variable"]
Key = tuple[str, ...]


@dataclass(frozen=True)
class Node:
    kind: Kind
    name: str
    # A task's run, or the run that made or read this dataset.
    run: Receipt
    dataset: Dataset | None = None
    version: TableVersion | None = None


@dataclass
class Pipeline:
    nodes: dict[Key, Node] = field(default_factory=dict)
    # An ordered set.
    edges: dict[tuple[Key, Key], None] = field(default_factory=dict)

    def around(self, tasks: Iterable[TaskName]) -> "Pipeline":
        """Return these tasks, with everything upstream and downstream of them."""
        wanted = set(tasks)
        start = [k for k, n in self.nodes.items() if n.kind == "task" and n.run.task in wanted]
        kept = _reachable(start, self.edges) | _reachable(start, ((b, a) for a, b in self.edges))
        return Pipeline(
            {key: node for key, node in self.nodes.items() if key in kept},
            {edge: None for edge in self.edges if kept.issuperset(edge)},
        )


def current_pipeline(graph: Graph) -> Pipeline:
    """Build it from each task's last run. A failed task keeps its last successful outputs."""
    builder = _Builder(graph, exact=False)
    histories = [history for history in graph.tables.histories if history.runs]
    for history in sorted(histories, key=lambda history: history.runs.entries[0].started):
        last, successes = history.runs[-1], history.successes()
        succeeded = history.runs.load(successes[-1].run_id) if successes else last
        builder.add(
            last, succeeded, graph.origins(last if last.inputs or last.parameters else succeeded)
        )
    return builder.finished()


def plan_pipeline(graph: Graph, steps: Iterable[Step]) -> Pipeline:
    """Build it from exactly these runs, and the versions that they read and made."""
    builder = _Builder(graph, exact=True)
    for step in steps:
        builder.add(step.run, step.run, step.links)
    return builder.finished()


class _Builder:
    def __init__(self, graph: Graph, exact: bool) -> None:
        self._tables, self._exact, self._pipeline = graph.tables, exact, Pipeline()

    def add(self, run: Receipt, succeeded: Receipt, links: list[Link]) -> None:
        nodes, edges = self._pipeline.nodes, self._pipeline.edges
        task = ("task", self._owner(run))
        nodes[task] = Node("task", run.task.short, run)
        for link in links:
            key, node = self._input_node(run, link)
            nodes.setdefault(key, node)
            edges[key, task] = None
        for output in succeeded.outputs:
            if version := self._tables.made_by(succeeded, output.name):
                key, nodes[key] = self._output_node(version)
                edges[task, key] = None

    def finished(self) -> Pipeline:
        """Return the pipeline, without the intermediates that no task reads."""
        read = {source for source, _ in self._pipeline.edges}
        nodes = {
            key: node
            for key, node in self._pipeline.nodes.items()
            if key in read or not (node.dataset and node.dataset.intermediate)
        }
        return Pipeline(nodes, {edge: None for edge in self._pipeline.edges if edge[1] in nodes})

    def _owner(self, run: Receipt) -> str:
        return run.run_id if self._exact else self._tables.history_of(run).name

    def _output_node(self, version: TableVersion) -> tuple[Key, Node]:
        run, output = version.run, version.dataset
        if output.location in (MEMORY, DISPLAY):
            key: Key = ("table", self._owner(run), output.name)
            return key, Node("table", output.name, run, output, version)
        key = ("file", output.location.rstrip("/"), *([run.run_id] if self._exact else []))
        return key, Node("file", output.location, run, output, version)

    def _input_node(self, run: Receipt, link: Link) -> tuple[Key, Node]:
        read = link.read
        if link.producer:
            return self._output_node(link.producer)
        if read.location == MEMORY or read.format == VERSION:
            # One name may be another value in each cell.
            key = ("variable", read.name, read.data_hash or run.run_id)
            return key, Node("variable", read.name, run, read)
        return ("file", read.location.rstrip("/")), Node("file", read.location, run, read)


def _reachable(start: list[Key], edges: Iterable[tuple[Key, Key]]) -> set[Key]:
    following = defaultdict(set)
    for source, target in edges:
        following[source].add(target)
    return reachable(start, following.__getitem__)
