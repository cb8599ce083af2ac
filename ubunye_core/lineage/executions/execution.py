"""One execution of one cell: the names that it read and wrote.

A name is a variable, the full path of a file, or the label of an ambient input.
"""

import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.measures import Measures
from ubunye_core.model.names import TaskName
from ubunye_core.sources.disk import Stamp

# Stands for a variable that does not exist. None cannot, because it is a value.
ABSENT: Any = object()
# The mark of a timer or the like. Any one is as good as another.
VOLATILE = "volatile"


class Run(NamedTuple):
    task: TaskName
    run_id: str
    title: str


@dataclass(eq=False)
class Execution:
    code: CellCode
    began: datetime
    # The front end's id for the cell, if it sends one.
    cell_id: str | None = None
    count: int | None = None
    # Its place in the log.
    number: int = 0
    failed: bool = False
    by_refresh: bool = False
    # It ran before there was a log, so only its code is known.
    is_recalled: bool = False
    # It ran in an earlier kernel, and its variables have been read back from the store.
    is_from_store: bool = False
    # The cell's own run, if it was recorded, and the runs of the tasks that it called.
    run: Run | None = None
    inner_runs: list[Run] = field(default_factory=list)

    reads: set[str] = field(default_factory=set)
    bound: set[str] = field(default_factory=set)
    # Changed in place: surely, and perhaps. A task's digests may settle the doubt later.
    changed: set[str] = field(default_factory=set)
    suspected: set[str] = field(default_factory=set)
    # It left these as they were. With other data it might not.
    spared: set[str] = field(default_factory=set)
    # The figures and timers that it made. Cells use their names again and again.
    incidental: set[str] = field(default_factory=set)
    # The names that it never mentions, but whose objects it may have changed through another.
    indirect: set[str] = field(default_factory=set)
    # For each name that it wrote, the others that then shared its object.
    shared: dict[str, set[str]] = field(default_factory=dict)

    # For a number, a function or the like: a digest of what it left in the name, and the value.
    marks: dict[str, str] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    # For a table: its class, which a snapshot may not give back.
    types: dict[str, type] = field(default_factory=dict)
    # Each file that it read as it found it, and each that it wrote as it left it.
    found: dict[str, Stamp | None] = field(default_factory=dict)
    stamps: dict[str, Stamp | None] = field(default_factory=dict)
    # The digest of each name that it reached in a module of the user's own.
    helpers: dict[tuple[str, str], str | None] = field(default_factory=dict)
    # The names that it made from data which the log does not follow, and through what.
    outside: dict[str, str] = field(default_factory=dict)
    appends: set[str] = field(default_factory=set)
    # It calls something that may have an effect outside the kernel.
    may_send: bool = False
    # A digest of each of its statements that sets a library up.
    settings: list[str] = field(default_factory=list)
    # A digest of what else its results depend on.
    salt: str = ""

    # What its run measured of each variable before the cell, and after it.
    given: dict[str, Measures] = field(default_factory=dict)
    made: dict[str, Measures] = field(default_factory=dict)
    # What was measured in the kernel between this execution and the next.
    seen: dict[str, Measures] = field(default_factory=dict)
    # Not a cell: a refresh gave these names the values that those executions had left in them.
    restored: dict[str, "Execution | None"] = field(default_factory=dict)

    @property
    def writes(self) -> set[str]:
        return self.bound | self.changed | self.suspected

    @property
    def may_act(self) -> bool:
        """Whether its code can change a value in place."""
        return bool(self.changed or self.suspected or self.spared)

    def has_written(self, name: str) -> bool:
        return name in self.bound or name in self.changed or name in self.suspected

    def has_deleted(self, name: str) -> bool:
        return self.values.get(name) is ABSENT


def is_file(name: str) -> bool:
    return os.path.isabs(name)
