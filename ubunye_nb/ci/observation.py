"""What a notebook did with the files that git lacks, and what it read outside the project."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import source_from_cache
from pathlib import Path

from ubunye_core.store.root import STORE_FOLDER
from ubunye_nb.ci.guard.trace import ELSEWHERE, TRACE, stamp
from ubunye_nb.ci.scratch import Scratch

_NOT_RESULTS = (".git", "__pycache__", STORE_FOLDER)


@dataclass(frozen=True)
class Observation:
    # The files that it read while they were still as they had been copied.
    read: frozenset[str]
    written: frozenset[str]
    # Full paths outside the scratch folder. None if it may have read anything, as from a server.
    outside: frozenset[str] | None


class Observer:
    """Watches a freshly filled scratch folder for all writes, and for the reads of some files."""

    def __init__(self, scratch: Scratch, names: Iterable[str]) -> None:
        self._tree, self._folder = scratch.tree, scratch.folder
        self._trace = scratch.folder / TRACE
        self._trace.write_text("\n")
        # Native code reads without a word to the guard, but it moves a file's access time.
        _forget_access(self._trace)
        self._trace.read_text()
        self._keeps_times = _was_accessed(self._trace)
        self._last = self._stamps()
        self._copied = {name: self._last[name] for name in names if self._last.get(name)}
        for name in self._copied:
            _forget_access(self._tree / name)

    def take(self) -> Observation:
        """Return what happened since the last call."""
        rows = [json.loads(row) for row in self._trace.read_text("utf-8").splitlines() if row]
        self._trace.write_text("")
        read, outside = set(), set()
        for path, found in (row for row in rows if row[0] != ELSEWHERE):
            real = Path(os.path.realpath(path))
            if real.is_relative_to(self._tree):
                name = real.relative_to(self._tree).as_posix()
                read |= {name} if found and found == self._copied.get(name) else set()
            elif not real.is_relative_to(self._folder):
                is_compiled = real.parent.name == "__pycache__" and real.name.count(".") == 2
                outside.add(source_from_cache(str(real)) if is_compiled else str(real))

        now = self._stamps()
        written = {name for name in now if now[name] != self._last.get(name)}
        self._last = now
        for name, copied in self._copied.items():
            is_untouched = copied == now.get(name)
            if is_untouched and (not self._keeps_times or _was_accessed(self._tree / name)):
                read.add(name)
                _forget_access(self._tree / name)
        is_known = all(path != ELSEWHERE for path, _ in rows)
        return Observation(
            frozenset(read), frozenset(written), frozenset(outside) if is_known else None
        )

    def _stamps(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for parent, folders, files in os.walk(self._tree):
            folders[:] = [name for name in folders if name not in _NOT_RESULTS]
            inner = Path(parent).relative_to(self._tree)
            found |= {(inner / name).as_posix(): stamp(Path(parent, name)) for name in files}
        return found


def _forget_access(path: Path) -> None:
    os.utime(path, ns=(0, path.stat().st_mtime_ns))


def _was_accessed(path: Path) -> bool:
    return path.stat().st_atime_ns > 0
