"""One task's folder of receipts, read again only where its files have changed.

Receipts are imported late here: with a good index, runs can be listed without pydantic.
"""

import os
import threading
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable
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

_NEWEST = 250
# The index is written anew once this many runs, and a hundredth of them all, were appended.
_FEW = 25


class TaskFolder:
    def __init__(self, path: Path, place: TaskName, index: Index) -> None:
        self._path, self._place, self._index = path, place, index
        self._lock, self._has_looked = threading.Lock(), False
        blocks = index.read()
        entries = [entry for block in blocks for entry in block.entries]
        names = list(map(_file_of, entries))
        # Of the settled runs: this task's, ended, and under their own names. Nearly all are.
        self._briefs = sorted(dict(zip(names, entries, strict=True)).values())
        # These three are by the file's name.
        self._stamps = dict(zip(names, chain(*(block.stamps for block in blocks)), strict=True))
        self._loaded: dict[str, Receipt] = {}
        self._unsettled: dict[str, Receipt | Damaged] = {}
        self._appended = sum(len(block.entries) for block in blocks[1:])

    def notice(self, name: str) -> None:
        """Index a file that was just saved, so that no other process has to read it."""
        with self._lock:
            self._look_at([name], ())

    def histories(self, only_newest: bool = False) -> list[History]:
        """Where the file system ignores case, `Sales` and `sales` share one folder.

        With `only_newest`, an old receipt that was edited in place since the last look is missed.
        """
        with self._lock:
            try:
                names = os.listdir(self._path)
            except (FileNotFoundError, NotADirectoryError):
                names = []
            known = self._stamps
            new = list(filterfalse(known.__contains__, names))
            gone = known.keys() - names if len(names) - len(new) < len(known) else set()
            if only_newest and self._has_looked:
                names = [*new, *self._unsettled, *map(_file_of, self._briefs[-_NEWEST:])]
            self._look_at(names, gone)
            self._has_looked = True
            return self._assembled()

    def _look_at(self, names: Iterable[str], gone: Iterable[str]) -> None:
        changed = self._changed(names)
        self._forget({name for name in (*gone, *changed) if name in self._stamps})
        if settled := self._read({n: stamp for n, stamp in changed.items() if stamp is not None}):
            self._appended += len(settled)
            if self._appended < _FEW + len(self._briefs) // 100:
                self._index.append(self._block(settled))
            else:
                self._index.replace(self._block(self._briefs))
                self._appended = 0

    def _block(self, entries: list[IndexEntry]) -> Block:
        return Block([self._stamps[_file_of(entry)] for entry in entries], entries)

    def _changed(self, names: Iterable[str]) -> dict[str, int | None]:
        """The stamp of each receipt's file that is not as it was; None if it has just gone."""
        folder, known = f"{self._path}{os.sep}", self._stamps
        found: dict[str, int | None] = {}
        for name in names:
            if name.endswith(".json") and name[0] != ".":
                try:
                    stamp: int | None = stamp_of(os.stat(folder + name))
                except OSError:
                    stamp = _broken_link_stamp(folder + name)
                if stamp != known.get(name):
                    found[name] = stamp
        return found

    def _forget(self, names: set[str]) -> None:
        if names.difference(self._unsettled):
            self._briefs = [entry for entry in self._briefs if _file_of(entry) not in names]
        for name in names:
            for by_name in (self._stamps, self._loaded, self._unsettled):
                by_name.pop(name, None)

    def _read(self, stamps: dict[str, int]) -> list[IndexEntry]:
        """Returns the runs among them that are settled."""
        settled: dict[str, IndexEntry] = {}
        for name, stamp in stamps.items():
            found = self._opened(name)
            if isinstance(found, Damaged) or not self._is_settled(name, found):
                self._unsettled[name], self._stamps[name] = found, stamp
                continue
            settled[name] = IndexEntry.of(found)
            if len(stamps) < _FEW:  # thousands would take much memory
                self._loaded[name] = found
        # Only now, so that Ctrl-C cannot leave a file noted as read and its run unknown.
        for name, entry in sorted(settled.items(), key=itemgetter(1)):
            insort(self._briefs, entry)
            self._stamps[name] = stamps[name]
        return list(settled.values())

    def _is_settled(self, name: str, run: "Receipt") -> bool:
        return run.task == self._place and name == _file_of(run) and run.status != "running"

    def _assembled(self) -> list[History]:
        runs_of, damaged = self._sorted_out() if self._unsettled else ({}, [])
        own, entries = runs_of.pop(self._place, {}), list(self._briefs)
        for run in own.values():
            insort(entries, IndexEntry.of(run))
        twins = [History(t, Runs.of([*r.values()]), damaged) for t, r in runs_of.items() if r]
        if not entries and (twins or not damaged):
            return twins
        runs = Runs(entries, lambda run_id: own.get(run_id) or self._load(f"{run_id}.json"))
        return [History(self._place, runs, damaged), *twins]

    def _sorted_out(self) -> "tuple[dict[TaskName, dict[str, Receipt]], list[Damaged]]":
        """The unsettled runs of each task, by id, and the damage."""
        from ubunye_core.store.liveness import as_it_stands

        runs_of: dict[TaskName, dict[str, Receipt]] = defaultdict(dict)
        damaged = []
        for name, found in sorted(self._unsettled.items()):
            if isinstance(found, Damaged):
                damaged.append(found)
            elif folded(str(found.task)) != folded(str(self._place)):
                reason = f"it is a run of {found.task}, in another task's folder"
                damaged.append(Damaged(str(self._path / name), name, reason, found.started, True))
            else:
                own_name = _file_of(found)
                is_settled = own_name in self._stamps and own_name not in self._unsettled
                if name == own_name or not (is_settled or found.run_id in runs_of[found.task]):
                    runs_of[found.task][found.run_id] = as_it_stands(found)
        return runs_of, damaged

    def _load(self, name: str) -> "Receipt":
        if not (found := self._loaded.get(name)):
            if isinstance(opened := self._opened(name), Damaged):
                raise UbunyeError(str(opened))
            found = self._loaded[name] = opened
        return found

    def _opened(self, name: str) -> "Receipt | Damaged":
        from ubunye_core.store.receipt_files import read_or_place

        return read_or_place(self._path / name)


def _file_of(run: "IndexEntry | Receipt") -> str:
    return f"{run.run_id}.json"


def _broken_link_stamp(path: str) -> int | None:
    try:
        return stamp_of(os.lstat(path))
    except FileNotFoundError:
        return None
