"""Receipts as JSON files, in the layout of ubunye-engine."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from ubunye_core.errors import UbunyeError
from ubunye_core.names import TaskName, TaskPattern, folded
from ubunye_core.receipt import Receipt, UnreadableError, parse_time
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.history import Damaged, History, sort_key
from ubunye_core.store.liveness import as_it_stands

LARGEST_RECEIPT_MB = 64

_STARTED_AT = re.compile(rb'"started_at":\s*"([^"]+)"')


class FileReceipts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # A kernel asks for a task's history after every cell, and receipts seldom change.
        self._parsed: dict[str, tuple[tuple[int, ...], Receipt | Damaged]] = {}

    def save(self, receipt: Receipt) -> None:
        path = self._folder.joinpath(*receipt.task, f"{receipt.run_id}.json")
        write_atomically(path, receipt.to_json())

    def history(self, task: TaskName) -> History:
        histories = self._histories_in(task)
        damaged = histories[0].damaged if histories else ()
        return next((h for h in histories if h.task == task), History(task, (), damaged))

    def histories(self, pattern: TaskPattern) -> list[History]:
        places: list[tuple[str, ...]] = [()]
        for wanted in (pattern.usecase, pattern.package, pattern.task):
            places = [
                (*place, entry.name)
                for place in places
                for entry in _visible(self._folder.joinpath(*place))
                if entry.is_dir() and (wanted is None or folded(wanted) == folded(entry.name))
            ]
        found = (history for place in places for history in self._histories_in(TaskName(*place)))
        return sorted((h for h in found if pattern.matches(h.task)), key=lambda h: h.task)

    def _histories_in(self, place: TaskName) -> list[History]:
        """Where the file system ignores case, `Sales` and `sales` share one folder."""
        runs: dict[TaskName, dict[str, Receipt]] = defaultdict(dict)
        damaged = []
        for entry in _visible(self._folder.joinpath(*place)):
            if not entry.name.endswith(".json"):
                continue
            found = self._read(entry)
            if isinstance(found, Damaged):
                damaged.append(found)
            elif found.task != place and folded(str(found.task)) != folded(str(place)):
                reason = f"it is a run of {found.task}, in another task's folder"
                damaged.append(Damaged(entry.path, entry.name, reason, found.started, placed=True))
            elif found.run_id not in runs[found.task] or entry.name == f"{found.run_id}.json":
                runs[found.task][found.run_id] = as_it_stands(found)
        if damaged and not runs:
            return [History(place, (), damaged)]
        return [History(t, sorted(r.values(), key=sort_key), damaged) for t, r in runs.items()]

    def _read(self, entry: os.DirEntry[str]) -> Receipt | Damaged:
        stat = entry.stat() if entry.is_file() else entry.stat(follow_symlinks=False)
        stamp = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        known = self._parsed.get(entry.path)
        if known is None or known[0] != stamp:
            known = self._parsed[entry.path] = (stamp, _read_or_place(Path(entry), stat.st_mtime))
        return known[1]


def read_receipt(path: Path) -> Receipt:
    """A receipt anywhere on disk. Raises UbunyeError."""
    try:
        return as_it_stands(Receipt.from_json(_contents(path)))
    except UnreadableError as error:
        raise UbunyeError(
            f"{path} is not a readable receipt ({error}). Restore it, or export it again."
        ) from None


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_RECEIPT_MB << 20:
            raise UnreadableError(f"it is over the limit of {LARGEST_RECEIPT_MB} MB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror) from None


def _read_or_place(path: Path, modified: float) -> Receipt | Damaged:
    data = b""
    try:
        data = _contents(path)
        return Receipt.from_json(data)
    except UnreadableError as error:
        damaged = partial(Damaged, str(path), path.name, str(error))
        if started := _STARTED_AT.search(data):
            with suppress(ValueError):
                return damaged(parse_time(started[1].decode()), placed=True)
        return damaged(datetime.fromtimestamp(modified, timezone.utc), placed=False)


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if not entry.name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []
