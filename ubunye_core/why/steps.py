"""The steps between a result and its root causes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.row_diff import Counts, Diff
from ubunye_core.compare.windows import Window, window
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.wording import Wording

Kind = Literal[
    "code", "parameter", "source", "variable", "setting", "environment", "rerun", "unknown"
]
_FIRST_ROWS = 5


@dataclass(frozen=True)
class ChangedRows:
    """A row diff with only its first rows, so that an explanation holds no table."""

    counts: Counts
    columns: Sequence[str]
    key_size: int
    # By kind: changed, removed or added.
    first: Mapping[str, Window]

    @classmethod
    def of(cls, diff: Diff) -> "ChangedRows":
        kinds = [kind for kind in reversed(Counts._fields) if getattr(diff.counts, kind)]
        first = {k: window(getattr(diff, k), _FIRST_ROWS, labels=diff.labels.get(k)) for k in kinds}
        return cls(diff.counts, diff.edited_columns, len(diff.key), first)


@dataclass(frozen=True)
class Cause:
    """A difference between the two runs that nothing further up explains."""

    kind: Kind
    name: str
    words: Wording
    # The code before and after.
    code: tuple[str, str] | None = field(default=None, compare=False)
    # A source's rows, if both runs kept a variable that held them.
    rows: ChangedRows | None = field(default=None, compare=False)


@dataclass(eq=False)
class Step:
    """An output that differs between two runs."""

    before: Receipt
    after: Receipt
    change: DatasetChange
    # Which columns and how many rows, or the old and the new value.
    words: Wording
    rows: ChangedRows | None = None
    causes: list[Cause] = field(default_factory=list)
    # The changed outputs that it was made from.
    upstream: list["Step"] = field(default_factory=list)
    # The code that leads to it in each run, and the kept tables that this code reads.
    code: tuple[str, str] = ("", "")
    tables: list[DatasetChange] = field(default_factory=list)
    # What it read and could not be measured. Any of it may be a cause too.
    untracked: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.change.after.name

    @property
    def is_explained(self) -> bool:
        return bool(self.upstream) or any(cause.kind != "unknown" for cause in self.causes)


@dataclass(frozen=True)
class Path:
    """The causes that enter at the same steps, and each step from those to the result."""

    causes: Sequence[Cause]
    steps: Sequence[Step]


@dataclass(frozen=True)
class Location:
    """The few segments of a table in which most of a number's change sits."""

    # The output that is the number, and the key or words that go with it if it has several.
    output: str
    part: str
    has_risen: bool
    table: str
    # "total", "count" or "mean".
    aggregate: str
    # The values of each column, as text. A row is in it if it has one of them in every column.
    segments: Mapping[str, Sequence[str | None]]
    # Its part of the net change, and of the rows before the change.
    share: float
    share_of_rows: float


def in_order(result: Step) -> list[Step]:
    """Return the steps that lead to a result, each after those that it was made from."""
    found: dict[Step, None] = {}

    def visit(step: Step) -> None:
        if step not in found:
            for earlier in step.upstream:
                visit(earlier)
            found[step] = None

    visit(result)
    return list(found)


def merged(result: Step) -> Step:
    """Return the result with one step for each output. The walk makes one for each use of it."""
    found: dict[tuple[str, str, str], Step] = {}
    copies: dict[Step, Step] = {}
    for step in in_order(result):
        key = step.before.run_id, step.after.run_id, step.name
        copies[step] = copy = found.setdefault(key, replace(step, causes=[], upstream=[]))
        copy.causes = list(dict.fromkeys([*copy.causes, *step.causes]))
        copy.upstream = list(
            dict.fromkeys([*copy.upstream, *map(copies.__getitem__, step.upstream)])
        )
    return copies[result]


def paths(result: Step) -> Iterator[Path]:
    steps = in_order(result)
    entries: dict[Cause, list[Step]] = {}
    for step in steps:
        for cause in step.causes:
            entries.setdefault(cause, []).append(step)
    groups: dict[tuple[Step, ...], list[Cause]] = {}
    for cause, starts in entries.items():
        groups.setdefault(tuple(starts), []).append(cause)
    for first, causes in groups.items():
        reached = set(first)
        for step in steps:
            if not reached.isdisjoint(step.upstream):
                reached.add(step)
        yield Path(causes, [step for step in steps if step in reached])
