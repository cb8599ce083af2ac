"""Finding the store for a path that a browser gives, without leaving the server's root."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ubunye_core.lineage.kernel import KernelState
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.store import Store
from ubunye_core.store.root import STORE_FOLDER, find_root


class OutsideError(UbunyeError):
    """A path leads out of the server's root."""


class Workspace:
    # The kernel that answers, if it is not the server that does.
    kernel: Callable[[], KernelState] | None = None

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        # A store remembers the receipts that it has parsed.
        self._store_at = lru_cache(maxsize=4)(lambda folder: Store(folder, bounds=self.root))

    def inside(self, path: str | Path) -> Path:
        """Resolve a path, which must stay inside the server's root. Raises OutsideError."""
        with suppress(ValueError, OSError, RuntimeError):  # a null byte, or a loop of links
            if (real := (self.root / path).resolve()).is_relative_to(self.root):
                return real
        raise OutsideError("That path is outside the folder that Jupyter serves.")

    def store(self, path: str) -> Store:
        """Return the store that a kernel would use for this path. Raises UbunyeError."""
        store = self.unchecked_store(path)
        self.refuse_links_out(folder := store.root / STORE_FOLDER)
        if not (URL.match(store.lineage) or Path(store.lineage).is_relative_to(folder)):
            self.refuse_links_out(Path(store.lineage))
        return store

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
            name = os.path.relpath(link, self.root)
            raise OutsideError(
                f"{name} is a link that leads outside the folder that Jupyter serves. Remove it."
            ) from None

    def unchecked_store(self, path: str) -> Store:
        """Return the store without looking for links in it, which takes time."""
        real = self.inside(path)
        root = find_root(real if real.is_dir() else real.parent)
        if not root.is_relative_to(self.root):
            raise OutsideError(
                "This project's store is above the folder that Jupyter serves. "
                "Start Jupyter at the top of the project."
            )
        return self._store_at(root)
