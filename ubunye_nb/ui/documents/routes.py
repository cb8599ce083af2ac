"""What a view shows, as a small record. Links and pickers carry one, and a browser sends it back.

Tasks are given by their full names, and runs by their ids.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class _OfRun:
    task: str
    run: str


@dataclass(frozen=True)
class RunAt(_OfRun):
    # Whether to say why it is stale, which means reading the whole store.
    with_status: bool = False
    view: Literal["run"] = "run"


@dataclass(frozen=True)
class Compared:
    task: str
    # Empty for the last success before `after`.
    before: str
    after: str
    # The changed output to look into; empty for the first.
    output: str = ""
    view: Literal["compare"] = "compare"


@dataclass(frozen=True)
class Why:
    task: str
    # Empty for the last earlier run in which the output differs.
    before: str
    after: str
    output: str
    view: Literal["why"] = "why"


@dataclass(frozen=True)
class TableAt(_OfRun):
    output: str
    page: int = 0
    view: Literal["table"] = "table"


@dataclass(frozen=True)
class Lineage:
    # The tasks to show, with what is upstream and downstream of them. Empty for every task.
    tasks: tuple[str, ...] = ()
    # From top to bottom, for a narrow tab.
    is_upright: bool = False
    view: Literal["graph"] = "graph"


@dataclass(frozen=True)
class Timings(_OfRun):
    view: Literal["timings"] = "timings"


@dataclass(frozen=True)
class Charts(_OfRun):
    view: Literal["charts"] = "charts"


@dataclass(frozen=True)
class CodeAt(_OfRun):
    # An earlier run to diff the code against, if any.
    before: str = ""
    view: Literal["code"] = "code"


@dataclass(frozen=True)
class Sample(_OfRun):
    output: str
    page: int = 0
    columns: int = 0
    # A column's name after `+`, or after `-` to descend. Empty for the table's own order.
    sort: str = ""
    # What was typed: a filter, and a row to turn to in place of `page`.
    where: str = ""
    row: str = ""
    view: Literal["sample"] = "sample"


@dataclass(frozen=True)
class RowDiff:
    task: str
    before: str
    after: str
    output: str
    # The key's columns, as a JSON list. If it is empty, a key is inferred.
    key: str = ""
    # The page of each kind of row.
    changed: int = 0
    removed: int = 0
    added: int = 0
    columns: int = 0
    view: Literal["rows"] = "rows"


@dataclass(frozen=True)
class Spread:
    task: str
    before: str
    after: str
    output: str
    page: int = 0
    view: Literal["spread"] = "spread"


@dataclass(frozen=True)
class Sides:
    """Two versions of an output that is no table."""

    task: str
    before: str
    after: str
    output: str
    view: Literal["sides"] = "sides"


@dataclass(frozen=True)
class OverTime(_OfRun):
    """An output's profile on each date, in the series of this run."""

    output: str
    # Empty for a table's rows, or for a number.
    column: str = ""
    view: Literal["over_time"] = "over_time"


@dataclass(frozen=True)
class Export(_OfRun):
    """The one route that changes something: it writes a run to the baseline folder."""

    view: Literal["export"] = "export"


Route = (
    RunAt
    | Compared
    | Why
    | TableAt
    | Lineage
    | Timings
    | Charts
    | CodeAt
    | Sample
    | RowDiff
    | Spread
    | Sides
    | OverTime
    | Export
)
