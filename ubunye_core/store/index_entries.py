"""A run in brief: the facts that order, list and link it, so that its receipt need not be read."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, NamedTuple, overload

from ubunye_core.model.digests import compact_json
from ubunye_core.model.statuses import Status
from ubunye_core.store.link_keys import output_keys

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt

_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=timezone.utc), timedelta(microseconds=1)
_LATEST = datetime(9999, 1, 1, tzinfo=timezone.utc)


class IndexEntry(NamedTuple):
    """Briefs sort as their runs do."""

    # Microseconds since 1970.
    started: int
    run_id: str
    ended: int
    status: Status
    # Its `dt` and profile, and all its variables, as JSON.
    batch: str
    variables: str
    version: str | None
    notebook_run_id: str | None
    seconds: float | None
    # Its error, or else what it read and wrote.
    result: str
    code_hash: str | None
    # `outputs` as JSON, which is quicker to load for the many who never ask.
    made: str

    @classmethod
    def of(cls, run: "Receipt") -> "IndexEntry":
        return cls(
            ticks(run.started),
            run.run_id,
            ticks(run.ended),
            run.status,
            compact_json([run.variables.get("dt"), run.profile]),
            compact_json(run.variables),
            run.version,
            run.notebook_run_id,
            run.duration_sec,
            run.error or run.flow,
            run.code_hash,
            compact_json([[made.name, *output_keys(run, made)] for made in run.outputs]),
        )

    @property
    def outputs(self) -> list[list[str]]:
        """Each one's name, and then its marks."""
        found: list[list[str]] = json.loads(self.made)
        return found

    def passes(self, status: Status | None, since: datetime | None) -> bool:
        return status in (None, self.status) and (since is None or self.started >= ticks(since))


def ticks(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


def moment(count: int) -> datetime:
    return _EPOCH + min(max(count, 0), ticks(_LATEST)) * _TICK


class Runs(Sequence["Receipt"]):
    """Oldest first. A receipt is read when it is first asked for."""

    def __init__(self, entries: Sequence[IndexEntry], load: Callable[[str], "Receipt"]) -> None:
        """`load` takes a run's id, and may raise UbunyeError."""
        self.entries, self.load = entries, load

    @classmethod
    def of(cls, receipts: Sequence["Receipt"] = ()) -> "Runs":
        return cls(
            sorted(map(IndexEntry.of, receipts)), {run.run_id: run for run in receipts}.__getitem__
        )

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, at: int) -> "Receipt": ...

    @overload
    def __getitem__(self, at: slice) -> list["Receipt"]: ...

    def __getitem__(self, at: int | slice) -> "Receipt | list[Receipt]":
        if isinstance(at, slice):
            return [self.load(entry.run_id) for entry in self.entries[at]]
        return self.load(self.entries[at].run_id)
