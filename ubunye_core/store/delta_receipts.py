"""Receipts and notebook runs in a Delta table, for jobs that share no disk.

The table holds JSON documents and is only ever appended to, so writers cannot conflict.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Literal

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError, needs
from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.receipt import Receipt, UnreadableError
from ubunye_core.model.redaction import redacted
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index_entries import Runs
from ubunye_core.store.liveness import with_live_status
from ubunye_core.store.locking import locked
from ubunye_core.store.notebook_runs import NotebookRun, NotebookRuns
from ubunye_core.store.receipt_files import parse_receipt

Kind = Literal["receipt", "notebook"]

_COLUMNS = ("kind", "topic", "subject", "key", "saved_at_ns", "json")
_COMMIT_RETRIES = 1000
# Each save adds a small file. Merged files stop growing at this size, so merging stays cheap.
_MERGE_EVERY, _MERGED_BYTES = 20, 1 << 20
_SETTINGS = {"delta.appendOnly": "true", "delta.checkpointInterval": "10"}


@dataclass(frozen=True)
class Entry:
    # The name of a task or a notebook.
    subject: str
    key: str
    saved_at_ns: int
    json: str


class DeltaLog:
    """The table at one path or URL. Every method raises UbunyeError."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.shown = redacted(location)

    def append(self, kind: Kind, subject: str, key: str, json: bytes) -> None:
        with self._explained("write to") as deltalake:
            from arro3.core import Array, DataType, Table

            values = (kind, _topic(subject), subject, key, time.time_ns(), json.decode())
            row = Table.from_pydict(
                {
                    name: Array([v], DataType.string() if isinstance(v, str) else DataType.int64())
                    for name, v in zip(_COLUMNS, values, strict=True)
                }
            )
            table = self._open(deltalake) or self._create(deltalake, row.schema)
            retries = deltalake.CommitProperties(max_commit_retries=_COMMIT_RETRIES)
            deltalake.write_deltalake(table, row, mode="append", commit_properties=retries)
            if table.version() % _MERGE_EVERY == 0:
                with suppress(deltalake.exceptions.DeltaError):  # another writer is merging
                    table.optimize.compact(target_size=_MERGED_BYTES)

    def entries(self, kind: Kind, subject: str | None = None) -> list[Entry]:
        """Return the entries of this kind, oldest first."""
        # The subject is matched by its digest, so that no name is ever part of a query.
        predicate = f"kind = '{kind}'" + (f" and topic = '{_topic(subject)}'" if subject else "")
        with self._explained("read") as deltalake:
            table = self._open(deltalake)
            batches = table.scan(list(_COLUMNS[2:]), predicate) if table else ()
            found = [
                Entry(*row)
                for batch in batches
                for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
            ]
        return sorted(found, key=lambda entry: entry.saved_at_ns)

    def _open(self, deltalake: Any) -> Any:
        try:
            table = deltalake.DeltaTable(self.location)
        except deltalake.exceptions.TableNotFoundError:
            return None
        if not {field.name for field in table.schema().fields}.issuperset(_COLUMNS):
            raise UbunyeError(
                f"{self.shown} is a Delta table of something other than receipts. "
                "Give the receipts a table of their own."
            )
        return table

    def _create(self, deltalake: Any, schema: Any) -> Any:
        try:
            return deltalake.DeltaTable.create(self.location, schema, configuration=_SETTINGS)
        except deltalake.exceptions.DeltaError:
            if table := self._open(deltalake):  # another writer was first
                return table
            raise

    @contextmanager
    def _explained(self, verb: str) -> Iterator[Any]:
        deltalake = needs("deltalake", "A Delta store of receipts", "delta")
        try:
            yield deltalake
        except UbunyeError:
            raise
        except Exception as error:  # its Rust core raises plain Exceptions too
            reason = redacted(" ".join(str(error).split()))[:300]
            raise UbunyeError(
                f"Cannot {verb} the receipts in {self.shown} ({reason}). "
                "Check the place and your access to it."
            ) from None


def _topic(subject: str) -> str:
    return digest(subject)[-16:]


class DeltaReceipts:
    def __init__(self, location: str) -> None:
        self._log = DeltaLog(location)

    def save(self, receipt: Receipt) -> None:
        self._log.append("receipt", str(receipt.task), receipt.run_id, receipt.to_json())

    def lock(self, task: TaskName) -> AbstractContextManager[object]:
        return locked(self._log.location)

    def history(self, task: TaskName, only_newest: bool = False) -> History:
        return self._history(task, self._log.entries("receipt", str(task)))

    def histories(self, pattern: TaskPattern) -> list[History]:
        entries = defaultdict(list)
        for entry in self._log.entries("receipt"):
            entries[TaskName.parse(entry.subject)].append(entry)
        tasks = filter(pattern.matches, sorted(entries))
        return [self._history(task, entries[task]) for task in tasks]

    def _history(self, task: TaskName, entries: list[Entry]) -> History:
        runs: dict[str, Receipt] = {}
        damaged = []
        for entry in entries:
            try:
                receipt = parse_receipt(entry.json.encode())
            except UnreadableError as error:
                saved = datetime.fromtimestamp(entry.saved_at_ns / 1e9, timezone.utc)
                location = f"{self._log.shown}#{entry.key}"
                damaged.append(Damaged(location, entry.key, str(error), saved, start_known=False))
                continue
            # A clock that is set back must not put a run's start after its end.
            if receipt.status != "running" or receipt.run_id not in runs:
                runs[receipt.run_id] = receipt
        return History(task, Runs.of([*map(with_live_status, runs.values())]), damaged)


class DeltaNotebookRuns(NotebookRuns):
    def __init__(self, location: str, history: Callable[[TaskName], History]) -> None:
        self._log, self._history = DeltaLog(location), history

    def save(self, run: NotebookRun) -> None:
        self._log.append("notebook", run.notebook, run.notebook, run.to_json())

    def _note(self, notebook: str) -> bytes:
        entries = self._log.entries("notebook", notebook)
        return entries[-1].json.encode() if entries else b""

    def _notes(self) -> Iterator[tuple[str, bytes]]:
        for notebook, entry in {e.subject: e for e in self._log.entries("notebook")}.items():
            yield f"{self._log.shown}#{notebook}", entry.json.encode()
