"""The snapshots that only unmarked cells have made: a cache, from which the oldest go first.

Each has an entry, which holds its size, and whose time is that of its last making. A run only adds
to a running total. The entries are listed once that passes the budget, and then enough goes to put
the next listing far off. So the cost of a run does not grow with the store.

A shared column is in no entry's size. It counts once, and not at all if a marked task has it too.
"""

import math
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ubunye_core.store.snapshots.folders import SnapshotFolders, bytes_under

# The share of the budget that is left in use after an eviction.
_LOW_WATER = 0.9
# A snapshot's folder, manifest and entry each take a block of the disk, however small it is.
_OVERHEAD_BYTES = 4 * 4096


class _Entry(NamedTuple):
    made_ns: int
    key: str
    size: int


class SnapshotCache:
    def __init__(self, folders: SnapshotFolders) -> None:
        self._folders, self._entries = folders, folders.cache_entries
        self._total = self._entries / ".total"

    def size(self) -> int | None:
        """Return the running total, which may be too high, or None if it has been lost."""
        return _number_in(self._total) if self._entries.exists() else 0

    def add(self, key: str, staged: Path, new_column_bytes: int) -> None:
        """Enter a snapshot that is claimed, and is about to be committed. Raises OSError."""
        size = bytes_under(staged) + _OVERHEAD_BYTES
        with self._folders.locked():
            total = self.size()
            self._entries.mkdir(exist_ok=True)
            # The total first: after a kill it must not be too low.
            if total is not None:
                self._total.write_text(str(total + size + new_column_bytes))
            (self._entries / key).write_text(str(size))

    def renew(self, key: str) -> None:
        with suppress(FileNotFoundError):
            os.utime(self._entries / key)

    def trim(self, budget: float) -> None:
        """Evict the oldest snapshots if there are too many. Raises OSError."""
        if self._fits(budget):
            return
        with self._folders.locked():
            if not self._fits(budget):  # unless another kernel has just done it
                self._total.write_text(str(self._evict_down_to(budget * _LOW_WATER)))

    def recount(self) -> None:
        """Count again, as after `gc`, which can leave a column to the cache alone."""
        if self._entries.exists():
            with self._folders.locked():
                self._total.write_text(str(self._evict_down_to(math.inf)))

    def _fits(self, budget: float) -> bool:
        return (size := self.size()) is not None and size <= budget

    def _evict_down_to(self, most: float) -> int:
        folders, claimed = self._folders, self._folders.claimed()
        entries = self._current(claimed)
        columns = _CachedColumns(folders, entries, claimed)
        total, chosen = sum(entry.size for entry in entries) + columns.size, set[str]()
        for entry in sorted(entries):
            if total > most and entry.key not in claimed:
                chosen.add(entry.key)
                total -= entry.size + columns.drop(entry.key)
        needed = set(chosen)
        try:
            folders.set_aside(chosen)
            # Claims first: a marked task pins a snapshot before it lets go of its claim.
            needed = folders.claimed() | set(filter(folders.is_pinned, chosen))
        finally:
            evicted = folders.empty_aside(needed, evicting=chosen)
        for key in evicted:
            (self._entries / key).unlink(missing_ok=True)
        folders.sweep_columns()
        left = [entry for entry in entries if entry.key not in evicted]
        return sum(entry.size for entry in left) + _CachedColumns(folders, left, claimed).size

    def _current(self, claimed: set[str]) -> list[_Entry]:
        """Return the entries, less those of what a marked task has kept since, or gc has freed."""
        folders, found = self._folders, []
        for path in self._entries.glob("[!.]*"):
            key = path.name
            if folders.is_pinned(key) or not (key in claimed or folders.takes_room(key)):
                path.unlink(missing_ok=True)
            else:
                size = _number_in(path) or folders.size(key) + _OVERHEAD_BYTES
                found.append(_Entry(path.stat().st_mtime_ns, key, size))
        return found


class _CachedColumns:
    """The shared columns that count against the budget."""

    def __init__(self, folders: SnapshotFolders, entries: list[_Entry], claimed: set[str]) -> None:
        sizes = folders.columns.sizes()
        lists = folders.column_lists() if sizes else {}
        self._lists = {entry.key: lists.pop(entry.key, set()) for entry in entries}
        self._users = Counter(tag for tags in self._lists.values() for tag in tags)
        # A claimed column may belong to a snapshot that has its entry, and is not yet committed.
        counted = claimed.union(self._users).difference(*lists.values())
        self._sizes = {tag: size for tag, size in sizes.items() if tag in counted}
        self.size = sum(self._sizes.values())

    def drop(self, key: str) -> int:
        """Return the bytes that go with this snapshot, given those that were dropped before."""
        self._users.subtract(tags := self._lists[key])
        return sum(self._sizes.get(tag, 0) for tag in tags if not self._users[tag])


def _number_in(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        return int(path.read_bytes())
    return None
