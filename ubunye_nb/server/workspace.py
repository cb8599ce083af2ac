"""Finding the store for a path that a browser gives, without leaving the server's root."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.store import Store
from ubunye_core.store.root import STORE_FOLDER, find_root

# The stamp also changes this often, as an edited source or a dead kernel leaves the store as it is.
_RECHECK_SECONDS = 30


class OutsideError(UbunyeError):
    """A path leads out of the server's root."""


class Workspace:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        # A store remembers the receipts that it has parsed.
        self._store_at = lru_cache(maxsize=4)(lambda folder: Store(folder, bounds=self._root))

    def inside(self, path: str | Path) -> Path:
        """Resolve a path, which must stay inside the server's root. Raises OutsideError."""
        with suppress(ValueError, OSError, RuntimeError):  # a null byte, or a loop of links
            if (real := (self._root / path).resolve()).is_relative_to(self._root):
                return real
        raise OutsideError("That path is outside the folder that Jupyter serves.")

    def store(self, path: str) -> Store:
        """Return the store that a kernel would use for this path. Raises UbunyeError."""
        store = self._unchecked_store(path)
        self.refuse_links_out(folder := store.root / STORE_FOLDER)
        if not (URL.match(store.lineage) or Path(store.lineage).is_relative_to(folder)):
            self.refuse_links_out(Path(store.lineage))
        return store

    def stamp(self, path: str) -> str:
        """Return a digest that changes when a receipt comes or goes, from folder times alone."""
        lineage = self._unchecked_store(path).lineage
        folders = [] if URL.match(lineage) else _folders(self.inside(lineage), 3)
        return digest([list(folders), time.time() // _RECHECK_SECONDS])

    def refuse_links_out(self, folder: Path) -> None:
        """Raise OutsideError if a link under `folder` leads outside the server's root."""
        pending, seen = [self.inside(folder)], set()
        while pending:
            if (current := pending.pop()) in seen:
                continue
            seen.add(current)
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(current) as entries:
                for entry in entries:
                    if entry.is_symlink():
                        pending.append(self._target(entry.path))
                    elif entry.is_dir():
                        pending.append(Path(entry.path))

    def _target(self, link: str) -> Path:
        try:
            return self.inside(link)
        except OutsideError:
            name = os.path.relpath(link, self._root)
            raise OutsideError(
                f"{name} is a link that leads outside the folder that Jupyter serves. Remove it."
            ) from None

    def _unchecked_store(self, path: str) -> Store:
        real = self.inside(path)
        root = find_root(real if real.is_dir() else real.parent)
        if not root.is_relative_to(self._root):
            raise OutsideError(
                "This project's store is above the folder that Jupyter serves. "
                "Start Jupyter at the top of the project."
            )
        return self._store_at(root)


def _folders(folder: Path, depth: int) -> Iterator[tuple[str, int]]:
    with suppress(OSError):
        yield folder.name, folder.stat().st_mtime_ns
        for entry in sorted(os.scandir(folder), key=lambda e: e.name) if depth else ():
            if entry.is_dir(follow_symlinks=False):
                yield from _folders(Path(entry.path), depth - 1)
