"""The store and the settings that pages are built from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from ubunye_core.compare.causes import ValueLookup
from ubunye_core.lineage.graph import Graph
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.page import Page
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName, shortened
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.wording import Shown
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import IndexEntry, Runs
from ubunye_nb.notebooks.saved_cells import task_cell


@dataclass(frozen=True)
class Site:
    """A store whose lineage is read once and cached. `dataclasses.replace` gives a fresh copy."""

    store: Store
    # The kernel that works on this store, if the page is for a kernel.
    kernel: Callable[[], KernelState] | None = None
    # Where a run is exported to. A browser cannot choose it.
    baseline: Path | None = None
    # Which values of parameters and outputs are shown. The others are only named.
    shows: Shown = "all"
    # The notebooks that an editor has open, by name, in place of those that are saved.
    edited: Mapping[str, Page] = field(default_factory=dict)
    # Runs that the store may lack, by id, such as those of a baseline folder.
    outside: Mapping[str, Receipt] = field(default_factory=dict)

    def knowing(self, *runs: Receipt | None) -> "Site":
        return replace(self, outside={run.run_id: run for run in runs if run})

    @cached_property
    def inspector(self) -> Inspector:
        kernel = self.kernel() if self.kernel else None
        return Inspector(self.store, kernel, partial(task_cell, self.store, self.edited))

    @property
    def graph(self) -> Graph:
        return self.inspector.graph

    @property
    def values(self) -> ValueLookup | None:
        private = self.store.private
        return {"all": private.value, "numbers": private.number, "none": None}[self.shows]

    def history(self, task: str, run_id: str) -> History:
        """Return the history that has this run, or would have it."""
        if (run := self.outside.get(run_id)) is None:
            return self.store.history_with(TaskName.parse(task), run_id)
        stored = self.store.history_of(run)
        if stored.has(run):
            return stored
        entries = sorted([*stored.runs.entries, IndexEntry.of(run)])
        runs = Runs(entries, lambda one: run if one == run_id else stored.runs.load(one))
        return replace(stored, runs=runs)

    def runs(self, task: str, *run_ids: str) -> list[Receipt]:
        history = self.store.receipts.history(TaskName.parse(task))
        return [self.outside.get(run_id) or run_in(history, run_id) for run_id in run_ids]


def run_in(history: History, run_id: str) -> Receipt:
    if found := history.find(run_id):
        return found
    raise UbunyeError(
        f"Run {shortened(run_id)} of {history.task.short} is not in the store, or is unreadable. "
        "`ubunye-nb lineage list` shows the runs."
    )
