"""Which outputs a run's inputs and parameters came from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ubunye_core.lineage.graph import Graph
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Dataset, Receipt


@dataclass(frozen=True, eq=False)
class Made:
    """An output, and the run that made it."""

    run: Receipt
    output: Dataset
    # Cells that were not recorded lie between it and its reader.
    is_indirect: bool = False

    @property
    def key(self) -> tuple[str, str]:
        return self.run.run_id, self.output.name


class Makers:
    def __init__(self, graph: Graph, exported: Sequence[Receipt] = ()) -> None:
        """`exported` are a baseline's runs in their order. The store may not have them."""
        self._graph, self._exported = graph, exported
        self._places = {run.run_id: place for place, run in enumerate(exported)}
        self._found: dict[str, Mapping[str, list[Made]]] = {}

    def of(self, run: Receipt, label: str) -> list[Made]:
        if run.run_id not in self._found:
            stored = self._graph.made_in(run.run_id)
            is_exported = run.run_id in self._places and not stored
            self._found[run.run_id] = (
                self._by_order(run)
                if is_exported
                else self._by_graph(stored[0].run if stored else run)
            )
        return self._found[run.run_id].get(label, [])

    def _by_graph(self, run: Receipt) -> Mapping[str, list[Made]]:
        found = defaultdict(list)
        for link in self._graph.step(run).links:
            if version := link.producer:
                found[link.read.name].append(Made(version.run, version.dataset, link.is_indirect))
        for label in {*run.parameters, *(read.name for read in run.inputs)} - found.keys():
            # A cell changed a part that it shares, as `fit` does a step of two pipelines.
            origin = (run.origins or {}).get(root_of(label))
            if (
                origin
                and origin.run_id
                and (version := self._graph.last_binding(run, root_of(label)))
            ):
                found[label].append(Made(version.run, version.dataset, is_indirect=True))
        return found

    def _by_order(self, run: Receipt) -> Mapping[str, list[Made]]:
        variables, files = {}, {}
        for earlier in self._exported[: self._places[run.run_id]]:
            for output in earlier.outputs:
                if output.location == MEMORY and earlier.notebook == run.notebook:
                    variables[output.name] = [Made(earlier, output)]
                elif output.location not in (MEMORY, DISPLAY):
                    files[output.location] = [Made(earlier, output)]
        labels = [*run.parameters, *(read.name for read in run.inputs if read.location == MEMORY)]
        found = {
            label: variables.get(label) or variables.get(root_of(label), []) for label in labels
        }
        return found | {r.name: files[r.location] for r in run.inputs if r.location in files}
