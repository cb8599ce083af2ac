"""Runs as a picture: files, tasks and tables, and what flows between them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ubunye_core.lineage.graph import Graph, Link, Step
from ubunye_core.model.locations import MEMORY, VERSION
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.store.versions import TableVersion

# A variable is a frame that no task made.
Kind = Literal["task", "table", "file", "variable"]
Key = tuple[str, ...]


@dataclass(frozen=True)
class Node:
    kind: Kind
    name: str
    # The run that it is, or that made or read it.
    run: Receipt
    dataset: Dataset | None = None
    version: TableVersion | None = None


@dataclass
class Pipeline:
    nodes: dict[Key, Node] = field(default_factory=dict)
    # In order, and each once.
    edges: dict[tuple[Key, Key], None] = field(default_factory=dict)

    def around(self, tasks: Iterable[TaskName]) -> "Pipeline":
        """These tasks, with everything upstream and downstream of them."""
        wanted = set(tasks)
        start = [k for k, n in self.nodes.items() if n.kind == "task" and n.run.task in wanted]
        kept = _reach(start, self.edges) | _reach(start, ((b, a) for a, b in self.edges))
        return Pipeline(
            {key: node for key, node in self.nodes.items() if key in kept},
            {edge: None for edge in self.edges if kept.issuperset(edge)},
        )


def current_pipeline(graph: Graph) -> Pipeline:
    """Each task's last run. One that failed still has the tables of its last success."""
    drawing = _Drawing(graph, exact=False)
    histories = [history for history in graph.tables.histories if history.runs]
    for history in sorted(histories, key=lambda history: history.runs.entries[0].started):
        last, successes = history.runs[-1], history.successes()
        made = history.runs.load(successes[-1].run_id) if successes else last
        drawing.add(last, made, graph.origins(last if last.inputs else made))
    return drawing.finished()


def plan_pipeline(graph: Graph, steps: Iterable[Step]) -> Pipeline:
    """These very runs, and the versions that they read and made."""
    drawing = _Drawing(graph, exact=True)
    for step in steps:
        drawing.add(step.run, step.run, step.links)
    return drawing.finished()


class _Drawing:
    def __init__(self, graph: Graph, exact: bool) -> None:
        self._tables, self._exact, self._found = graph.tables, exact, Pipeline()

    def add(self, run: Receipt, made: Receipt, links: list[Link]) -> None:
        nodes, edges = self._found.nodes, self._found.edges
        task = ("task", self._owner(run))
        nodes[task] = Node("task", run.task.short, run)
        for link in links:
            key, node = self._read(run, link)
            nodes.setdefault(key, node)
            edges[key, task] = None
        for output in made.outputs:
            if version := self._tables.made_by(made, output.name):
                key, nodes[key] = self._made(version)
                edges[task, key] = None

    def finished(self) -> Pipeline:
        """Without the intermediate frames that no task reads."""
        read = {source for source, _ in self._found.edges}
        nodes = {
            key: node
            for key, node in self._found.nodes.items()
            if key in read or not (node.dataset and node.dataset.intermediate)
        }
        return Pipeline(nodes, {edge: None for edge in self._found.edges if edge[1] in nodes})

    def _owner(self, run: Receipt) -> str:
        return run.run_id if self._exact else str(run.task)

    def _made(self, version: TableVersion) -> tuple[Key, Node]:
        run, made = version.run, version.dataset
        if made.location == MEMORY:
            key: Key = ("table", self._owner(run), made.name)
            return key, Node("table", made.name, run, made, version)
        key = ("file", made.location.rstrip("/"), *([run.run_id] if self._exact else []))
        return key, Node("file", made.location, run, made, version)

    def _read(self, run: Receipt, link: Link) -> tuple[Key, Node]:
        read = link.read
        if link.producer:
            return self._made(link.producer)
        if read.location == MEMORY or read.format == VERSION:
            # One name may be another frame in each cell.
            key = ("variable", read.name, read.data_hash or run.run_id)
            return key, Node("variable", read.name, run, read)
        return ("file", read.location.rstrip("/")), Node("file", read.location, run, read)


def _reach(start: list[Key], edges: Iterable[tuple[Key, Key]]) -> set[Key]:
    following = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    found, pending = set(start), list(start)
    while pending:
        pending += (fresh := set(following[pending.pop()]) - found)
        found |= fresh
    return found
