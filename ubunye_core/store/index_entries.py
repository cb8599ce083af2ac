"""An index entry: the facts that order, list and link a run without reading its receipt."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, NamedTuple, overload

from ubunye_core.model.dates import date_of
from ubunye_core.model.digests import compact_json
from ubunye_core.model.statuses import Status
from ubunye_core.store.link_keys import output_keys

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt

_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=timezone.utc), timedelta(microseconds=1)
_LATEST = datetime(9999, 1, 1, tzinfo=timezone.utc)


class IndexEntry(NamedTuple):
    """The summary of one run. Entries sort by the time at which their runs started."""

    # Microseconds since 1970.
    started: int
    run_id: str
    ended: int
    status: Status
    # Its `dt` and profile, and all its variables, as JSON.
    batch: str
    variables: str
    # The date that it is for, as YYYY-MM-DD.
    date: str
    version: str | None
    notebook: str | None
    continues: str | None
    notebook_run_id: str | None
    seconds: float | None
    # Its error, or else what it read and wrote.
    result: str
    code_hash: str | None
    # Its host and process id.
    process: str | None
    # Parsed on demand, because most commands never need it.
    outputs_json: str

    @classmethod
    def of(cls, run: "Receipt") -> "IndexEntry":
        return cls(
            to_micros(run.started),
            run.run_id,
            to_micros(run.ended),
            run.status,
            compact_json([run.variables.get("dt"), run.profile]),
            compact_json(run.variables),
            date_of(run).isoformat(),
            run.version,
            run.notebook,
            run.continues,
            run.notebook_run_id,
            run.duration_sec,
            run.error or run.flow,
            run.code_hash,
            process_of(run),
            compact_json([[out.name, *output_keys(run, out)] for out in run.outputs]),
        )

    @property
    def outputs(self) -> list[list[str]]:
        """Return a list for each output: its name, and then its link keys."""
        found: list[list[str]] = json.loads(self.outputs_json)
        return found

    def passes(self, status: Status | None, since: datetime | None) -> bool:
        return status in (None, self.status) and (since is None or self.started >= to_micros(since))


def process_of(run: "Receipt") -> str | None:
    return f"{run.process.host} {run.process.pid}" if run.process else None


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


def from_micros(count: int) -> datetime:
    return _EPOCH + min(max(count, 0), to_micros(_LATEST)) * _TICK


class Runs(Sequence["Receipt"]):
    """A task's runs, oldest first. Each receipt is read when it is first needed."""

    def __init__(self, entries: Sequence[IndexEntry], load: Callable[[str], "Receipt"]) -> None:
        """Take the entries, and a function that loads a run by its id or raises UbunyeError."""
        self.entries, self.load = entries, load

    @classmethod
    def of(cls, receipts: Sequence["Receipt"] = ()) -> "Runs":
        by_id = {run.run_id: run for run in receipts}
        return cls(sorted(map(IndexEntry.of, receipts)), by_id.__getitem__)

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> "Receipt": ...

    @overload
    def __getitem__(self, index: slice) -> list["Receipt"]: ...

    def __getitem__(self, index: int | slice) -> "Receipt | list[Receipt]":
        if isinstance(index, slice):
            return [self.load(entry.run_id) for entry in self.entries[index]]
        return self.load(self.entries[index].run_id)
