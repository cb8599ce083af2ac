"""One task's folder of receipts, read again only where its files have changed."""

import os
import threading
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ubunye_core.errors import UbunyeError
from ubunye_core.names import TaskName, folded
from ubunye_core.receipt import Receipt
from ubunye_core.store.heads import Head, Runs
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index import Index, stamp_of
from ubunye_core.store.liveness import as_it_stands
from ubunye_core.store.receipt_files import read_or_place

_NEWEST = 10
# The index is saved again once it lacks this many receipts, and a fiftieth of them all.
_WORTH_SAVING = 25


@dataclass
class _Settled:
    """A run of this task that has ended, under its own name. Nearly every file is one."""

    stamp: str
    head: Head
    receipt: Receipt | None = None


class TaskFolder:
    def __init__(self, path: Path, place: TaskName, index: Index) -> None:
        self._path, self._place, self._index = path, place, index
        self._lock = threading.Lock()
        known = index.read()
        # Both by the file's name.
        self._settled = {f"{head.run_id}.json": _Settled(stamp, head) for stamp, head in known}
        self._others: dict[str, tuple[str, Receipt | Damaged]] = {}
        self._heads = [head for _, head in known]
        self._unsaved = 0

    def histories(self, only_newest: bool = False) -> list[History]:
        """Where the file system ignores case, `Sales` and `sales` share one folder.

        With `only_newest`, an old receipt that was edited in place is noticed only if it is read.
        """
        with self._lock:
            try:
                names = set(os.listdir(self._path))
            except (FileNotFoundError, NotADirectoryError):
                names = set()
            for name in (self._settled.keys() | self._others.keys()) - names:
                self._forget(name)
            if only_newest:
                newest = (f"{head.run_id}.json" for head in self._heads[-_NEWEST:])
                names = names.difference(self._settled).union(newest)
            self._look_at(name for name in names if name.endswith(".json") and name[0] != ".")
            if self._unsaved >= _WORTH_SAVING + len(self._heads) // 50:
                self._index.write((self._settled[f"{h.run_id}.json"].stamp, h) for h in self._heads)
                self._unsaved = 0
            return self._assembled()

    def _look_at(self, names: Iterable[str]) -> None:
        folder = f"{self._path}{os.sep}"
        for name in names:
            try:
                status = os.stat(folder + name)
            except OSError:
                if not os.path.lexists(folder + name):
                    self._forget(name)
                    continue
                status = os.lstat(folder + name)
            stamp, settled = stamp_of(status), self._settled.get(name)
            if stamp != (settled.stamp if settled else self._others.get(name, (None,))[0]):
                self._forget(name)
                self._note(name, stamp, read_or_place(self._path / name, status.st_mtime))

    def _note(self, name: str, stamp: str, found: Receipt | Damaged) -> None:
        if (
            isinstance(found, Receipt)
            and found.task == self._place
            and name == f"{found.run_id}.json"
            and found.status != "running"
        ):
            self._settled[name] = _Settled(stamp, Head.of(found), found)
            insort(self._heads, self._settled[name].head)
            self._unsaved += 1
        else:
            self._others[name] = stamp, found

    def _forget(self, name: str) -> None:
        self._others.pop(name, None)
        if settled := self._settled.pop(name, None):
            del self._heads[bisect_left(self._heads, settled.head[:2])]

    def _assembled(self) -> list[History]:
        others: dict[TaskName, dict[str, Receipt]] = defaultdict(dict)
        damaged = []
        for name, (_, found) in sorted(self._others.items()):
            if isinstance(found, Damaged):
                damaged.append(found)
            elif folded(str(found.task)) != folded(str(self._place)):
                reason = f"it is a run of {found.task}, in another task's folder"
                damaged.append(Damaged(str(self._path / name), name, reason, found.started, True))
            elif f"{found.run_id}.json" == name or not (
                found.run_id in others[found.task] or f"{found.run_id}.json" in self._settled
            ):
                others[found.task][found.run_id] = as_it_stands(found)
        own, heads = others.pop(self._place, {}), list(self._heads)
        for run in own.values():
            insort(heads, Head.of(run))
        twins = [
            History(t, Runs.of([*runs.values()]), damaged) for t, runs in others.items() if runs
        ]
        if not heads and (twins or not damaged):
            return twins
        runs = Runs(heads, lambda run_id: own.get(run_id) or self._load(run_id))
        return [History(self._place, runs, damaged), *twins]

    def _load(self, run_id: str) -> Receipt:
        settled = self._settled.get(name := f"{run_id}.json")
        if settled and settled.receipt:
            return settled.receipt
        found = read_or_place(self._path / name, 0)
        if isinstance(found, Damaged):
            raise UbunyeError(str(found))
        if settled:
            settled.receipt = found
        return found
