"""Keeping one run's outputs. Their rows wait in a scratch area until the run has succeeded."""

import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.model.limits import CELL_CACHE_MB, KEEP_MAX_MB, limit
from ubunye_core.model.logs import log_fault
from ubunye_core.model.receipt import Dataset, SnapshotRef
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import Bundle, NotKeptError, Packed
from ubunye_core.store.snapshots.cache import SnapshotCache
from ubunye_core.store.snapshots.columns import listed_in, write_list
from ubunye_core.store.snapshots.folders import SnapshotFolders, bytes_under

NO_KEEP = "keeping was turned off"
# The user's own writes come first. So this much stays free, or half of a small disk; and at least
# room for a few more files as large as the one being kept.
_MARGIN_BYTES, _FURTHER_WRITES = 1 << 30, 3


class _Staged(NamedTuple):
    folder: Path
    # Removes what was written elsewhere.
    undo: Callable[[], None] | None
    layout: dict[str, Any]


class SnapshotWriter:
    def __init__(
        self, folders: SnapshotFolders, run_id: str, enabled: bool, is_marked: bool = True
    ) -> None:
        self._folders, self._run_id, self._enabled = folders, run_id, enabled
        self._cache = None if is_marked else SnapshotCache(folders)
        self._staged: dict[str, _Staged] = {}
        # The staged files of columns that the store lacks, by their tags.
        self._columns: dict[str, Path] = {}
        self._scratch: list[Path] = []
        self._lock = threading.RLock()

    def attempt(self, dataset: Dataset, keep: Callable[[], Dataset]) -> Dataset:
        """Return `keep()`, or the dataset with the reason why that failed. It never raises."""
        with self._lock:
            try:
                if not self._enabled:
                    raise NotKeptError(NO_KEEP)
                if not (dataset.row_buckets or dataset.data_hash):
                    raise NotKeptError(f"it has no hash ({dataset.hash_error})")
                return keep()
            except NotKeptError as error:
                reason = str(error)
            except OSError as error:
                reason = f"the store cannot be written ({error.strerror or type(error).__name__})"
            except Exception as error:
                log_fault(f"keeping {dataset.name}")
                reason = f"keeping it raised {error_name(error)}"
            finally:
                # Free unstaged folders at once, as the task's code may need the room.
                while self._scratch:
                    shutil.rmtree(self._scratch.pop(), ignore_errors=True)
        return dataset.replace(kept=None, not_kept=reason)

    def keep(self, dataset: Dataset, value: object, shown: Bundle | None = None) -> Dataset:
        """Stage the snapshot of a value that is held in this process, as it is now."""

        def stage() -> Dataset:
            adapter = adapter_of(value)
            packed = adapter.pack_shown(value, shown) if shown else adapter.pack(value)
            self._check_size(packed.size)
            # A lazy table's rows come in any order, and one copy stands for them all.
            checksums = () if dataset.hash_basis == "recomputed" else packed.checksums
            key = content_key(dataset.exact_hash, packed.layout, packed.residue, *checksums)
            if not self.has(key):
                self._write(key, packed)
            return dataset.replace(kept=SnapshotRef(kind=packed.kind, key=key))

        return self.attempt(dataset, stage)

    def has(self, key: str) -> bool:
        return key in self._staged or self._folders.claim(self._run_id, key)

    def scratch(self, size: float, already_stored: float = 0) -> Path:
        """Return a folder for rows of about this size. Raises NotKeptError if the disk is short."""
        self._scratch.append(folder := self._folders.scratch(self._run_id, uuid4().hex))
        _check_room(folder, size, already_stored)
        return folder

    def stage(
        self, key: str, folder: Path, layout: dict[str, Any], undo: Callable[[], None] | None = None
    ) -> None:
        self._folders.seal(folder, layout)
        self._staged[key] = _Staged(folder, undo, layout)
        self._scratch.remove(folder)

    def folder(self, key: str) -> Path:
        """Return where a snapshot that this run has staged or claimed is now."""
        return self._staged[key].folder if key in self._staged else self._folders.path(key)

    def layout(self, key: str) -> dict[str, Any]:
        return (self._staged.get(key) or self._folders.manifest(key)).layout

    def commit(self, outputs: Iterable[Dataset]) -> list[Dataset]:
        """Move the staged snapshots into the store. Save the receipt next, and then `close`."""
        committed = [
            self.attempt(o, partial(self._commit, o, o.kept.key)) if o.kept and o.kept.key else o
            for o in outputs
        ]
        if self._cache:
            # Now, while its claims protect what this run has kept. If it fails, the next run tries.
            with suppress(OSError, UbunyeError):
                self._cache.trim(limit(CELL_CACHE_MB) * 2**20)
        return committed

    def close(self) -> None:
        for staged in self._staged.values():
            if staged.undo:
                with suppress(Exception):  # it is only left over
                    staged.undo()
        self._staged.clear()
        self._columns.clear()
        self._folders.release(self._run_id)

    def _write(self, key: str, packed: Packed) -> None:
        new = {
            column.tag: column
            for column in packed.columns
            if column.tag not in self._columns
            and not self._folders.claim_column(self._run_id, column.tag)
        }
        shared = sum(c.size for c in packed.columns) - sum(c.size for c in new.values())
        packed.write(folder := self.scratch(packed.size, min(shared, packed.size)))
        if not packed.size:
            self._check_size(bytes_under(folder))
            _check_room(folder, 0)
        if packed.columns:
            write_list(folder, (column.tag for column in packed.columns))
        if new:
            waiting = self.scratch(0)
            for tag, column in new.items():
                column.write(waiting / f"{tag}.arrow")
        self.stage(key, folder, packed.layout)
        if new:
            self._columns |= {tag: waiting / f"{tag}.arrow" for tag in new}
            self._scratch.remove(waiting)

    def _commit_columns(self, snapshot: Path) -> int:
        """Move in the new columns of a staged snapshot, and return their size."""
        size = 0
        for tag in self._columns.keys() & listed_in(snapshot):
            size += self._folders.commit_column(self._columns[tag], tag)
            del self._columns[tag]
        return size

    def _check_size(self, size: float) -> None:
        check_size(size)
        if self._cache:
            check_size(size, CELL_CACHE_MB)

    def _commit(self, output: Dataset, key: str) -> Dataset:
        staged = self._staged.get(key)
        added = self._commit_columns(staged.folder) if staged else 0
        if not self._cache:
            self._folders.pin(key)
        # What is here or lost may be a marked task's, from a release that pinned nothing.
        elif not staged or self._folders.state(key) in ("here", "lost"):
            self._cache.renew(key)
        elif not staged.layout.get("uri"):  # rows outside the store are left to gc
            self._cache.add(key, staged.folder, added)
        if staged:
            self._folders.commit(staged.folder, key)
            del self._staged[key]
        return output


def content_key(*parts: object) -> str:
    return digest(parts)[-32:]


def check_size(size: float, variable: str = KEEP_MAX_MB) -> None:
    if size > (most := limit(variable)) * 2**20:
        raise NotKeptError(f"it is over {most:,g} MB ({variable})")


def _check_room(folder: Path, size: float, already_stored: float = 0) -> None:
    disk = shutil.disk_usage(folder)
    margin = max(min(_MARGIN_BYTES, disk.total / 2), _FURTHER_WRITES * size)
    if disk.free - (size - already_stored) < margin:
        raise NotKeptError(f"it would leave under {margin / 2**20:,.0f} MB free on the disk")


def remove_copy(uri: str) -> None:
    """Delete a snapshot that was written outside the store."""
    import fsspec

    system, path = fsspec.core.url_to_fs(uri)
    if system.exists(path):
        system.rm(path, recursive=True)
