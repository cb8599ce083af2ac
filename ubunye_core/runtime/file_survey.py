"""Finding the files that a command or native code wrote, by looking before and after."""

import logging
import os
import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from ubunye_core.model.locations import is_delta_folder
from ubunye_core.sources.disk import Stamp, is_under, stamp_of

MOST_SURVEYED = 20_000

_NOT_RESULTS = re.compile(
    r"[.~#].*|__pycache__|node_modules|site-packages|metastore_db|spark-warehouse|mlruns"
    r"|nohup\.out|_SUCCESS|.*(\.(ipynb|log|py[co]|lock|swp|egg-info)|~)"
)


class Survey:
    def __init__(self, ignored: Iterable[str] = ()) -> None:
        self._ignored = set(ignored)
        self._roots: set[str] = set()
        self._before: dict[str, Stamp | None] = {}
        # The folders that were past the limit.
        self.unlisted: list[str] = []

    def add_file(self, path: str) -> None:
        """Watch one path. If nothing is there yet, a folder may be made there too."""
        if path not in self._before and not _NOT_RESULTS.fullmatch(os.path.basename(path)):
            self._before[path] = stamp_of(path)
            if not os.path.lexists(path):
                self._roots.add(path)

    def add_folder(self, folder: str) -> None:
        if not any(is_under(folder, root) for root in self._roots):
            self._roots.add(folder)
            found, unlisted = self._list([folder], MOST_SURVEYED)
            self._before = found | self._before
            self.unlisted += unlisted

    def changed(self) -> list[str]:
        """Return the files that have been written since they were first looked at."""
        found, unlisted = self._list(self._roots, MOST_SURVEYED * 2, self.unlisted)
        self.unlisted += unlisted
        found |= {path: stamp_of(path) for path in self._before.keys() - found.keys()}
        paths = {path for path, now in found.items() if now and now != self._before.get(path)}
        return sorted(paths - log_files() - self._ignored) if paths else []

    def _list(
        self, roots: Iterable[str], most: int, skipped: Iterable[str] = ()
    ) -> tuple[dict[str, Stamp | None], list[str]]:
        """Return the files under the roots, nearest first, and the folders that were left."""
        found: dict[str, Stamp | None] = {}
        pending, unlisted, ignored = deque(sorted(roots)), [], {*self._ignored, *skipped}
        while pending:
            if (folder := pending.popleft()) in ignored or not _may_hold_results(folder):
                continue
            with suppress(OSError), os.scandir(folder) as listing:
                entries = [entry for _, entry in zip(range(most + 1), listing, strict=False)]
                if len(entries) > most:
                    unlisted.append(folder)
                    continue
                most -= len(entries)
                for entry in (e for e in entries if not _NOT_RESULTS.fullmatch(e.name)):
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        found[entry.path] = stamp_of(entry.path)
        return found, unlisted


def _may_hold_results(folder: str) -> bool:
    if not os.path.isdir(folder) or is_delta_folder(folder):
        return False
    return not any(os.path.exists(os.path.join(folder, m)) for m in ("pyvenv.cfg", "conda-meta"))


def log_files() -> set[str]:
    handlers = (reference() for reference in list(vars(logging)["_handlerList"]))
    return {h.baseFilename for h in handlers if isinstance(h, logging.FileHandler)}
