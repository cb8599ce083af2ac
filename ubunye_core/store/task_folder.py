"""One task's folder of receipts, read again only where its files have changed.

Receipts are imported late here: with a good index, runs can be listed without pydantic.
"""

import os
import threading
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, filterfalse
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName, folded
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index import Block, Index, stamp_of
from ubunye_core.store.index_entries import IndexEntry, Runs

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt

# How many of the newest receipts `only_newest` checks for edits.
_NEWEST = 250
# The index is written anew once this many runs, and a hundredth of them all, were appended.
_FEW = 25


class TaskFolder:
    def __init__(self, path: Path, task: TaskName, index: Index) -> None:
        self._path, self._task, self._index = path, task, index
        self._lock, self._was_listed = threading.Lock(), False
        blocks = index.read()
        entries = [entry for block in blocks for entry in block.entries]
        names = list(map(_file_of, entries))
        # Nearly all runs are indexed: those of this task that ended and are named by their id.
        self._entries = sorted(dict(zip(names, entries, strict=True)).values())
        # These three are keyed by the file's name.
        self._stamps = dict(zip(names, chain(*(block.stamps for block in blocks)), strict=True))
        self._loaded: dict[str, Receipt] = {}
        self._unindexed: dict[str, Receipt | Damaged] = {}
        self._appended = sum(len(block.entries) for block in blocks[1:])

    def notice(self, name: str) -> None:
        """Index a file that was just saved, so that no other process has to read it."""
        with self._lock:
            self._refresh([name], ())

    def histories(self, only_newest: bool = False) -> list[History]:
        """Return the folder's histories: `Sales` and `sales` share it where case is ignored.

        With `only_newest`, an old receipt that was edited in place since the last call is missed.
        """
        with self._lock:
            try:
                names = os.listdir(self._path)
            except (FileNotFoundError, NotADirectoryError):
                names = []
            known = self._stamps
            new = list(filterfalse(known.__contains__, names))
            gone = known.keys() - names if len(names) - len(new) < len(known) else set()
            if only_newest and self._was_listed:
                names = [*new, *self._unindexed, *map(_file_of, self._entries[-_NEWEST:])]
            self._refresh(names, gone)
            self._was_listed = True
            return self._histories()

    def _refresh(self, names: Iterable[str], gone: Iterable[str]) -> None:
        changed = self._changed(names)
        self._forget({name for name in (*gone, *changed) if name in self._stamps})
        if indexed := self._read({n: stamp for n, stamp in changed.items() if stamp is not None}):
            self._appended += len(indexed)
            if self._appended < _FEW + len(self._entries) // 100:
                self._index.write(self._block(indexed), append=True)
            else:
                self._index.write(self._block(self._entries), append=False)
                self._appended = 0

    def _block(self, entries: list[IndexEntry]) -> Block:
        return Block([self._stamps[_file_of(entry)] for entry in entries], entries)

    def _changed(self, names: Iterable[str]) -> dict[str, int | None]:
        """Return the new stamp of each receipt file that has changed, or None if it just went."""
        known = self._stamps
        found: dict[str, int | None] = {}
        with _within(self._path) as (prefix, folder):
            for name in names:
                if name.endswith(".json") and name[0] != ".":
                    try:
                        stamp: int | None = stamp_of(os.stat(prefix + name, dir_fd=folder))
                    except OSError:
                        stamp = _broken_link_stamp(self._path / name)
                    if stamp != known.get(name):
                        found[name] = stamp
        return found

    def _forget(self, names: set[str]) -> None:
        if names.difference(self._unindexed):
            self._entries = [entry for entry in self._entries if _file_of(entry) not in names]
        for name in names:
            for by_name in (self._stamps, self._loaded, self._unindexed):
                by_name.pop(name, None)

    def _read(self, stamps: dict[str, int]) -> list[IndexEntry]:
        """Read these files, and return the entries of the runs that belong in the index."""
        indexed: dict[str, IndexEntry] = {}
        for name, stamp in stamps.items():
            found = self._open(name)
            if isinstance(found, Damaged) or not self._is_indexable(name, found):
                self._unindexed[name], self._stamps[name] = found, stamp
                continue
            indexed[name] = IndexEntry.of(found)
            if len(stamps) < _FEW:  # thousands would take much memory
                self._loaded[name] = found
        # Only now, so that Ctrl-C cannot leave a file noted as read and its run unknown.
        for name, entry in sorted(indexed.items(), key=itemgetter(1)):
            insort(self._entries, entry)
            self._stamps[name] = stamps[name]
        return list(indexed.values())

    def _is_indexable(self, name: str, run: "Receipt") -> bool:
        return run.task == self._task and name == _file_of(run) and run.status != "running"

    def _histories(self) -> list[History]:
        runs_of, damaged = self._group_unindexed() if self._unindexed else ({}, [])
        own, entries = runs_of.pop(self._task, {}), list(self._entries)
        for run in own.values():
            insort(entries, IndexEntry.of(run))
        others = [History(t, Runs.of([*r.values()]), damaged) for t, r in runs_of.items() if r]
        if not entries and (others or not damaged):
            return others
        runs = Runs(entries, lambda run_id: own.get(run_id) or self._load(f"{run_id}.json"))
        return [History(self._task, runs, damaged), *others]

    def _group_unindexed(self) -> "tuple[dict[TaskName, dict[str, Receipt]], list[Damaged]]":
        """Return the unindexed runs of each task, by id, and the damaged files."""
        from ubunye_core.store.liveness import with_live_status

        runs_of: dict[TaskName, dict[str, Receipt]] = defaultdict(dict)
        damaged = []
        for name, found in sorted(self._unindexed.items()):
            if isinstance(found, Damaged):
                damaged.append(found)
            elif folded(str(found.task)) != folded(str(self._task)):
                reason = f"it is a run of {found.task}, in another task's folder"
                damaged.append(Damaged(str(self._path / name), name, reason, found.started, True))
            else:
                own_name = _file_of(found)
                is_indexed = own_name in self._stamps and own_name not in self._unindexed
                if name == own_name or not (is_indexed or found.run_id in runs_of[found.task]):
                    runs_of[found.task][found.run_id] = with_live_status(found)
        return runs_of, damaged

    def _load(self, name: str) -> "Receipt":
        if not (found := self._loaded.get(name)):
            if isinstance(opened := self._open(name), Damaged):
                raise UbunyeError(str(opened))
            found = self._loaded[name] = opened
        return found

    def _open(self, name: str) -> "Receipt | Damaged":
        from ubunye_core.store.receipt_files import read_or_damaged

        return read_or_damaged(self._path / name)


def _file_of(run: "IndexEntry | Receipt") -> str:
    return f"{run.run_id}.json"


@contextmanager
def _within(folder: Path) -> Iterator[tuple[str, int | None]]:
    """Yield a prefix and a `dir_fd` for a folder's files, so that its path is walked only once."""
    try:
        descriptor = os.open(f"{folder}{os.sep}", os.O_RDONLY)
    except OSError:  # it is gone, or this is Windows
        descriptor = None
    try:
        yield f"{folder}{os.sep}" if descriptor is None else "", descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _broken_link_stamp(path: Path) -> int | None:
    try:
        return stamp_of(os.lstat(path))
    except FileNotFoundError:
        return None
