"""The snapshots that only unmarked cells have made: a cache, from which the oldest go first.

Each has an entry, which holds its size, and whose time is that of its last making. A run only adds
to a running total. The entries are listed once that passes the budget, and then enough goes to put
the next listing far off. So the cost of a run does not grow with the store.
"""

import os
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

    def add(self, key: str, staged: Path) -> None:
        """Enter a snapshot that is claimed, and is about to be committed. Raises OSError."""
        size = bytes_under(staged) + _OVERHEAD_BYTES
        with self._folders.locked():
            total = self.size()
            self._entries.mkdir(exist_ok=True)
            # The total first: after a kill it must not be too low.
            if total is not None:
                self._total.write_text(str(total + size))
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

    def _fits(self, budget: float) -> bool:
        return (size := self.size()) is not None and size <= budget

    def _evict_down_to(self, most: float) -> int:
        folders, claimed = self._folders, self._folders.claimed()
        entries = self._current(claimed)
        total, chosen = sum(entry.size for entry in entries), dict[str, int]()
        for entry in sorted(entries):
            if total > most and entry.key not in claimed:
                chosen[entry.key] = entry.size
                total -= entry.size
        needed = set(chosen)
        try:
            folders.set_aside(chosen)
            # Claims first: a marked task pins a snapshot before it lets go of its claim.
            needed = folders.claimed() | set(filter(folders.is_pinned, chosen))
        finally:
            evicted = folders.empty_aside(needed, evicting=chosen)
        for key in evicted:
            (self._entries / key).unlink(missing_ok=True)
        return total + sum(size for key, size in chosen.items() if key not in evicted)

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


def _number_in(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        return int(path.read_bytes())
    return None
