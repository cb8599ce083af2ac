"""The store: everything that is saved under one root folder, and the receipts wherever they are."""

import os
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL, is_delta_folder
from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.redaction import redacted, redacted_url
from ubunye_core.model.under_test import current_session
from ubunye_core.store.history import History
from ubunye_core.store.namesakes import history_in, history_of, separate
from ubunye_core.store.real_names import RealNames
from ubunye_core.store.receipts import FileReceipts
from ubunye_core.store.root import STORE_FOLDER, find_root, ignore_if_new

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt
    from ubunye_core.store.notebook_runs import NotebookRuns
    from ubunye_core.store.private import PrivateStore
    from ubunye_core.store.profiles import ProfileStore
    from ubunye_core.store.snapshots.folders import SnapshotFolders

BACKENDS = ("filesystem", "delta")


class Receipts(Protocol):
    """A backend that holds receipts. Each method raises OSError or UbunyeError."""

    def save(self, receipt: "Receipt") -> None:
        """Add a run's receipt, or replace it whole."""

    def history(self, task: TaskName, only_newest: bool = False) -> History:
        """Return every notebook's runs of a task. `only_newest` may miss an edit of an old one."""

    def lock(self, task: TaskName) -> AbstractContextManager[object]:
        """Return a lock that keeps other runs of the task from ending, if the backend has locks."""

    def histories(self, pattern: TaskPattern) -> list[History]: ...


class Store:
    """A project's store. Each part is imported on first use, so that commands start quickly."""

    def __init__(
        self,
        root: Path | None = None,
        lineage_dir: str | None = None,
        backend: str | None = None,
        bounds: Path | None = None,
    ) -> None:
        """Open the store, or raise UbunyeError. Receipts may name no file outside `bounds`."""
        self._bounds = bounds
        self.root = root.resolve() if root else find_root()
        self._private = self.root / STORE_FOLDER / "private"
        backend = (backend or os.environ.get("UBUNYE_LINEAGE_BACKEND", "")).lower()
        default = f"{STORE_FOLDER}/lineage{'.delta' if backend == 'delta' else ''}"
        given = lineage_dir or os.environ.get("UBUNYE_LINEAGE_DIR") or default
        # A path or a URL, which may hold credentials.
        self.lineage = given if URL.match(given) else str(self.root / given)
        self.backend = _checked_backend(backend, self.lineage)
        self._index = self._private
        # The project's own store, if this one stands in for it.
        self.real: Store | None = None

    @classmethod
    def for_tasks(cls) -> "Store":
        """Open the store that tasks record in. Tests get a temporary one for their project's."""
        real, session = cls(), current_session()
        if (
            session is None
            or os.environ.get("UBUNYE_DIR")
            or real.root not in (find_root(Path(start).resolve()) for start in session.project)
        ):
            return real
        # The root stays, because locations and recorded model answers are relative to it.
        store = real
        if os.environ.get("UBUNYE_LINEAGE_DIR") == session.lineage_dir:
            store = cls(real.root, os.path.join(session.folder, "lineage"), "filesystem")
            store.real = real
        store._private = store._index = real._index = Path(session.folder, "private")
        return store

    @cached_property
    def receipts(self) -> Receipts:
        if self.backend != "delta":
            return FileReceipts(Path(self.lineage), self._index)
        from ubunye_core.store.delta_receipts import DeltaReceipts

        return DeltaReceipts(self.lineage)

    @cached_property
    def notebook_runs(self) -> "NotebookRuns":
        from ubunye_core.store.delta_receipts import DeltaNotebookRuns
        from ubunye_core.store.notebook_runs import NotebookRuns

        kind = DeltaNotebookRuns if self.backend == "delta" else NotebookRuns
        return kind(self.lineage, self.receipts.history)

    @cached_property
    def private(self) -> "PrivateStore":
        from ubunye_core.store.private import PrivateStore

        return PrivateStore(self._private)

    @cached_property
    def profiles(self) -> "ProfileStore":
        from ubunye_core.store.profiles import ProfileStore

        return ProfileStore(self._private)

    @cached_property
    def names(self) -> RealNames:
        return RealNames(self._private)

    @cached_property
    def snapshots(self) -> "SnapshotFolders":
        from ubunye_core.store.snapshots.folders import SnapshotFolders

        return SnapshotFolders(self._private)

    def histories(self, pattern: TaskPattern) -> list[History]:
        """Return a history for each matching task of each notebook."""
        found = (one for runs in self.receipts.histories(pattern) for one in separate(self, runs))
        return [one for one in found if pattern.matches_in(one.task, one.notebook)]

    def namesakes(self, task: TaskName) -> list[History]:
        """Return each notebook's history of the task, or one empty history."""
        return separate(self, self.receipts.history(task))

    def history(self, task: TaskName, notebook: str | None) -> History:
        """Return the history that a run of the task in this notebook would join."""
        return history_in(self.namesakes(task), task, notebook)

    def history_of(self, run: "Receipt") -> History:
        return history_of(self.namesakes(run.task), run)

    def history_with(self, task: TaskName, run_id: str) -> History:
        """Return the history that has the run with this id, or else any of the task's."""
        namesakes = self.namesakes(task)
        return next((one for one in namesakes[1:] if one.find(run_id)), namesakes[0])

    def begin(self) -> None:
        """Make git ignore a new store, before a run's first write. Raises OSError."""
        if self.lineage.startswith(f"{self._private.parent}{os.sep}"):
            ignore_if_new(self._private.parent)

    def file_at(self, location: str) -> Path:
        """Return the path of a location, or raise PermissionError if it is out of bounds."""
        path = self.root / location
        if self._bounds and not path.resolve().is_relative_to(self._bounds):
            raise PermissionError
        return path

    def location(self, path: str | Path) -> str:
        """Return a path or URL for a receipt: no credentials, and relative if inside the root."""
        if URL.match(str(path)):
            return redacted_url(str(path))
        for full in (Path(os.path.abspath(path)), Path(path).resolve()):
            if full.is_relative_to(self.root):
                return full.relative_to(self.root).as_posix()
        return Path(os.path.abspath(path)).as_posix()


def _checked_backend(backend: str, lineage: str) -> str:
    only_delta = bool(URL.match(lineage)) or is_delta_folder(lineage)
    if backend and backend not in BACKENDS:
        raise UbunyeError(f"UBUNYE_LINEAGE_BACKEND is {backend!r}. Use {' or '.join(BACKENDS)}.")
    if backend == "filesystem" and only_delta:
        raise UbunyeError(
            f"{redacted(lineage)} is not a folder of receipt files. Use the delta backend for it."
        )
    if backend == "delta" and not only_delta and any(Path(lineage).glob("*/*/*/*.json")):
        raise UbunyeError(
            f"{lineage} holds receipts as files, which a Delta table there would hide. "
            "Choose another place for the table."
        )
    return "delta" if only_delta else backend or "filesystem"
