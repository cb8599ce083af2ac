"""Reading a version of an output back from its snapshot."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from ubunye_core.model.errors import UbunyeError, sentence
from ubunye_core.model.limits import CELL_CACHE_MB
from ubunye_core.model.receipt import Dataset, SnapshotRef, UnreadableError
from ubunye_core.plugins.registry import adapters
from ubunye_core.plugins.values import Namespace, ValueAdapter
from ubunye_core.progress import working
from ubunye_core.store import Store
from ubunye_core.store.namesakes import Here
from ubunye_core.store.references import Reference
from ubunye_core.store.snapshots.columns import listed_in
from ubunye_core.store.snapshots.folders import DELETED
from ubunye_core.store.versions import Tables, TableVersion

_WHY_NOT_HERE = {
    "freed": "was freed by gc. Its receipt remains",
    "evicted": "was evicted from the cache of unmarked cells. Its receipt remains. To keep "
    f"versions, give the cell a task line, or raise {CELL_CACHE_MB}",
    "lost": "is missing from the store. Restore .ubunye/private, or run its task again",
    "absent": "has a receipt here but no rows: those stay on the machine that ran the task, and "
    "are never committed. Run the task here",
}
# More would only wait for the memory.
_MOST_READERS = 8


class DamagedError(UbunyeError):
    """A snapshot should be there, and is missing or altered."""


@dataclass(frozen=True)
class Snapshot:
    store: Store
    # What a message calls the version.
    name: str
    dataset: Dataset
    # It has real names in place of pseudonyms.
    ref: SnapshotRef

    def open(self) -> tuple[Path, dict[str, Any]]:
        """Return its folder in the store, checked, and its layout. Raises UbunyeError."""
        folders, key = self.store.snapshots, self.ref.key or ""
        if (state := folders.state(key)) != "here":
            error = DamagedError if state == "lost" else UbunyeError
            raise error(f"{self.name} {_WHY_NOT_HERE[state]}.")
        try:
            return folders.path(key), folders.manifest(key).layout
        except UnreadableError as problem:
            raise self._damaged(problem, folders.path(key)) from None

    def read_columns(self, folder: Path, allocate: Callable[[int], memoryview]) -> list[memoryview]:
        """Return the bytes of each shared column of an opened snapshot. Raises UbunyeError."""
        from concurrent.futures import ThreadPoolExecutor

        read = partial(self.store.snapshots.columns.read, allocate=allocate)
        try:
            with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_READERS)) as threads:
                return list(threads.map(read, listed_in(folder)))
        except UnreadableError as problem:
            raise self._damaged(problem, folder.parent) from None

    def _damaged(self, problem: UnreadableError, folder: Path) -> DamagedError:
        self.refuse_if_deleted()  # since we looked
        advice = f"Restore {self.store.location(folder)}, or run its task on the same data."
        return DamagedError(f"{self.name} is damaged ({problem}). {advice}")

    def refuse_if_deleted(self) -> None:
        if self.ref.key and (state := self.store.snapshots.state(self.ref.key)) in DELETED:
            raise UbunyeError(f"{self.name} {_WHY_NOT_HERE[state]}.") from None


def find_snapshot(store: Store, name: str, dataset: Dataset) -> tuple[ValueAdapter, Snapshot]:
    """Return what was kept, and its adapter. Raises UbunyeError, which says why there is none."""
    if (ref := dataset.kept) is None:
        why = dataset.not_kept or "its run kept no rows"
        raise UbunyeError(f"{name} has a receipt but was not kept: {sentence(why)}")
    real = store.names.reveal
    uri, table = (text and real(text) for text in (ref.uri, ref.table))
    ref = ref.replace(uri=uri, table=table, columns=list(map(real, ref.columns or ())))
    snapshot = Snapshot(store, name, dataset, ref)
    if ref.uri:
        snapshot.refuse_if_deleted()
    for adapter in adapters():
        if ref.kind in (adapter.name, *adapter.snapshot_kinds):
            return adapter, snapshot
    raise UbunyeError(
        f"{name} was kept by a newer release, or by a plugin. Upgrade ubunye-nb, or install that."
    )


def read_snapshot(
    store: Store,
    name: str,
    dataset: Dataset,
    namespace: Namespace | None = None,
    exact_type: bool = False,
) -> Any:
    """Return the value that was kept. Raises UbunyeError, which says why `name` cannot be had.

    Unless `exact_type`, an Arrow table may stand in for a frame whose engine is not running.
    """
    adapter, snapshot = find_snapshot(store, name, dataset)
    folders, key = store.snapshots, snapshot.ref.key or ""
    restore = partial(adapter.restore, snapshot, namespace or {}, exact_type)
    with working(f"read {dataset.name}"):
        place = folders.last_move(key)
        try:
            return restore()
        except Exception:
            snapshot.refuse_if_deleted()  # by another kernel, while it was being read
            if folders.last_move(key) == place:
                raise
        # A gc or an eviction had it aside for a moment. Under their lock it stays where it is.
        with folders.locked():
            return restore()


def read_versions(
    store: Store, reference: Reference, until: datetime | None, exact_type: bool, here: Here
) -> list[tuple[TableVersion, Any]]:
    """Return each version that the reference names, with its value. Raises UbunyeError."""
    tables = Tables.in_store(store, until, here)
    if store.real and not tables.candidates(reference):
        return read_versions(store.real, reference, until, exact_type, here)
    versions = tables.resolve(reference)
    return [(v, read_snapshot(store, str(v), v.dataset, None, exact_type)) for v in versions]
