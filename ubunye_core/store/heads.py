"""The few facts of a run that order, choose and list it, so that its receipt need not be read."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from typing import NamedTuple, overload

from ubunye_core.digests import compact_json
from ubunye_core.receipt import Receipt, Status

_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=timezone.utc), timedelta(microseconds=1)
_LATEST = datetime(9999, 1, 1, tzinfo=timezone.utc)


class Head(NamedTuple):
    """Heads sort as their runs do."""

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

    @classmethod
    def of(cls, run: Receipt) -> "Head":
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
        )


def ticks(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


def moment(count: int) -> datetime:
    return _EPOCH + min(max(count, 0), ticks(_LATEST)) * _TICK


class Runs(Sequence[Receipt]):
    """Oldest first. A receipt is read when it is first asked for."""

    def __init__(self, heads: Sequence[Head], load: Callable[[str], Receipt]) -> None:
        """`load` takes a run's id, and may raise UbunyeError."""
        self.heads, self.load = heads, load

    @classmethod
    def of(cls, receipts: Sequence[Receipt] = ()) -> "Runs":
        return cls(
            sorted(map(Head.of, receipts)), {run.run_id: run for run in receipts}.__getitem__
        )

    def __len__(self) -> int:
        return len(self.heads)

    @overload
    def __getitem__(self, at: int) -> Receipt: ...

    @overload
    def __getitem__(self, at: slice) -> list[Receipt]: ...

    def __getitem__(self, at: int | slice) -> Receipt | list[Receipt]:
        if isinstance(at, slice):
            return [self.load(head.run_id) for head in self.heads[at]]
        return self.load(self.heads[at].run_id)
