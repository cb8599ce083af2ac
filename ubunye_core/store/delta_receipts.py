"""Receipts and the notes of notebook runs in a Delta table, for jobs that share no disk."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime, timezone

from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.receipt import Receipt, UnreadableError
from ubunye_core.store.delta_log import DeltaLog, Entry
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index_entries import Runs
from ubunye_core.store.liveness import with_live_status
from ubunye_core.store.locking import locked
from ubunye_core.store.receipt_files import parse_receipt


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


class DeltaNotes:
    def __init__(self, location: str) -> None:
        self._log = DeltaLog(location)

    def put(self, notebook: str, note: bytes) -> None:
        self._log.append("notebook", notebook, notebook, note)

    def get(self, notebook: str) -> bytes | None:
        entries = self._log.entries("notebook", notebook)
        return entries[-1].json.encode() if entries else None

    def all(self) -> Iterator[tuple[str, bytes]]:
        for notebook, entry in {e.subject: e for e in self._log.entries("notebook")}.items():
            yield f"{self._log.shown}#{notebook}", entry.json.encode()
