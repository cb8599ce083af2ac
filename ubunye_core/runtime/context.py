"""What the tasks of one process share: the store, the notebook, and the runs made so far."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.receipt import Cell, Origin, Receipt, Record
from ubunye_core.runtime.identity import databricks_context
from ubunye_core.runtime.spec import TaskSpec
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.namesakes import Here
from ubunye_core.store.notebook_runs import RunRef

HANDOVER_VARIABLE = "UBUNYE_NOTEBOOK_RUN"


class HandedCell(Record):
    source: str
    place: Cell


class Handover(Record):
    """What `ubunye-nb run` tells the kernel that it starts."""

    notebook: str
    notebook_run_id: str
    variables: dict[str, str]
    # Each run appends a line here as it starts, so that the runner knows even if the kernel dies.
    journal: str
    # A file with a line of JSON for each cell that will run, in order.
    cells: str
    # Whether the cells that have no task line are recorded too.
    all_cells: bool = False
    is_seeded: bool = False
    # Which cells may be skipped: all, those whose task line asks for it, or none, as in a gate.
    cache: Literal["all", "marked", "none"] = "none"
    # The full path of what is run, if it is a text file and may use `__file__`.
    script: str | None = None

    def read_cells(self) -> list[HandedCell]:
        return list(map(HandedCell.from_json, Path(self.cells).read_bytes().splitlines()))

    def read_journal(self) -> list[RunRef]:
        """Return every run, in the order in which they started."""
        lines = Path(self.journal).read_bytes().splitlines()
        return [RunRef.from_json(line) for line in dict.fromkeys(lines)]


@dataclass(frozen=True)
class Recorded:
    receipt: Receipt
    # Why the receipt is not in the store; None if it is.
    unsaved: str | None
    # The task's history when the run ended.
    history: History

    @property
    def problem(self) -> str:
        return f"{self.receipt.task.short} has no receipt: {self.unsaved}"


class Witness(Protocol):
    """Follows the cells of a kernel."""

    def origins(self, run: Receipt, found: Dependencies, is_cell: bool) -> dict[str, Origin] | None:
        """Take in a run that is ending. If it is a cell's, return where its variables came from."""


@dataclass
class Context:
    store: Store = field(default_factory=Store)
    notebook: str | None = None
    handover: Handover | None = None
    runs: list[RunRef] = field(default_factory=list)
    # Names of columns, frames and files that are known not to be values of the data.
    cleared_names: set[str] = field(default_factory=set)
    # The timers that task cells have left in variables, by name.
    volatile_values: dict[str, object] = field(default_factory=dict)
    # Called as each run of `ubunye_core.task` ends. A front end starts and ends cells itself.
    subscribers: list[Callable[[Recorded], None]] = field(default_factory=list)
    witness: Witness | None = None

    @classmethod
    def discover(cls, notebook_path: str | None = None) -> "Context":
        store, handed = Store.for_tasks(), os.environ.get(HANDOVER_VARIABLE)
        # What a notebook starts is part of its run, but only its kernel may take its name.
        handover = Handover.model_validate_json(handed) if handed else None
        if notebook_path:
            return cls(store, store.location(notebook_path), handover)
        return cls(store, str(databricks_context("notebookPath") or "") or None, handover)

    @property
    def here(self) -> Here:
        return Here(self.notebook, self.runs)

    def variables_of(self, spec: TaskSpec) -> dict[str, str | None]:
        overrides = self.handover.variables if self.handover else {}
        return {"dt": None, "mode": spec.profile, **spec.variables, **overrides}

    def note(self, run: RunRef) -> None:
        self.runs = last_of_each([*self.runs, run])
        if self.handover and not run.unsaved:
            with open(self.handover.journal, "a", encoding="utf-8") as journal:
                journal.write(run.model_dump_json() + "\n")


def last_of_each(runs: Iterable[RunRef]) -> list[RunRef]:
    return list({run.task: run for run in runs}.values())


_pinned: Context | None = None


def pin_context(notebook_path: str | None) -> Context:
    """Fix the context for the life of the process, so that `%cd` cannot split a task's history."""
    global _pinned
    _pinned = _pinned or Context.discover(notebook_path)
    return _pinned


def current_context() -> Context:
    return _pinned or Context.discover()
