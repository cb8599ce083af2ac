"""The folders of snapshots: one for each distinct content, named by its key.

A run claims a key before it looks for it, and releases it only once its receipt is saved. `gc` sets
a snapshot aside before it looks for claims. So whichever comes first, a run's rows are never lost.
The cache evicts in the same way, and passes over what a marked task has pinned.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from ubunye_core.model.digests import content_tag, digest
from ubunye_core.model.receipt import Process, Record, UnreadableError
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.liveness import is_gone, this_process
from ubunye_core.store.locking import locked
from ubunye_core.store.root import prepare
from ubunye_core.store.snapshots.columns import SharedColumns, listed_in

# `absent` was never on this disk, as in a clone. `lost` was, and nothing of ours took it.
State = Literal["here", "freed", "evicted", "lost", "absent"]
# The states of what was deleted on purpose.
DELETED = ("freed", "evicted")

_MANIFEST = "manifest.json"
_KEY = re.compile(r"[0-9a-f]{32}")


class Manifest(Record):
    layout: dict[str, JsonValue]
    # The checksum of each file, by its path in the folder.
    checksums: dict[str, str]


class SnapshotFolders:
    def __init__(self, private: Path) -> None:
        self._folder = folder = private / "tables"
        self._runs, self._aside = folder / ".runs", folder / ".aside"
        self.cache_entries = folder / ".cache"
        self.columns = SharedColumns(folder / "columns")
        self._bytes: int | None = None

    def path(self, key: str) -> Path:
        """Return the snapshot's folder, which a killed `gc` may have left set aside, and whole."""
        home, aside = self._home(key), self._aside / self._home(key).name
        is_aside = not home.is_dir() and aside.is_dir() and not home.with_suffix(".freed").exists()
        return aside if is_aside else home

    def last_move(self, key: str) -> object:
        """Return something that changes when the snapshot is set aside or put back."""
        with suppress(OSError):
            return (path := self.path(key)), path.stat().st_ctime_ns
        return None

    def state(self, key: str) -> State:
        path = self._home(key)
        if self.path(key).is_dir():
            return "here"
        with suppress(FileNotFoundError, NotADirectoryError):
            return "evicted" if path.with_suffix(".freed").stat().st_size else "freed"
        return "lost" if path.with_suffix(".kept").exists() else "absent"

    def manifest(self, key: str) -> Manifest:
        """Return the manifest. Raises UnreadableError unless its folder is as it was written."""
        try:
            manifest = Manifest.from_json((self.path(key) / _MANIFEST).read_bytes())
            if _checksums(self.path(key), manifest.layout) == manifest.checksums:
                return manifest
        except OSError as error:
            raise UnreadableError(error.strerror) from None
        raise UnreadableError("its files are not as they were written")

    def size(self, key: str) -> int:
        """Return the bytes of a snapshot, without its shared columns."""
        return bytes_under(self.path(key))

    def column_lists(self) -> dict[str, set[str]]:
        """Return the shared columns of each snapshot that has some. Raises OSError."""
        keys: set[str] = set()
        for folder in (self._folder, self._aside):
            with suppress(FileNotFoundError):
                keys.update(filter(_KEY.fullmatch, os.listdir(folder)))
        return {key: set(tags) for key in keys if (tags := listed_in(self.path(key)))}

    def total_size(self) -> int:
        """Return the bytes of all snapshots: counted once, then updated by this process alone."""
        if self._bytes is None:
            self._bytes = bytes_under(self._folder)
        return self._bytes

    # For a run

    def claim(self, run_id: str, key: str) -> bool:
        """Protect the key from `gc` until `release`. Return whether its snapshot is intact."""
        (self._run_folder(run_id) / f"{key}.claim").touch()
        return self._home(key).is_dir() and self._is_intact(key)

    def claim_column(self, run_id: str, tag: str) -> bool:
        """Protect a shared column until `release`. Return whether it is there, and intact."""
        (self._run_folder(run_id) / f"{tag}.claim").touch()
        return self.columns.has(tag)

    def scratch(self, run_id: str, name: str) -> Path:
        (folder := self._run_folder(run_id) / name).mkdir()
        return folder

    def seal(self, folder: Path, layout: dict[str, JsonValue]) -> None:
        manifest = Manifest(layout=layout, checksums=_checksums(folder, layout))
        write_atomically(folder / _MANIFEST, manifest.to_json(), 0o600)

    def commit(self, folder: Path, key: str) -> None:
        path = self._home(key)
        if path.exists() and not self._is_intact(key):
            shutil.rmtree(path, ignore_errors=True)  # which also mends the older versions
        try:
            folder.rename(path)
        except OSError:
            if not path.is_dir():  # otherwise another run has just kept the same
                raise
        path.with_suffix(".kept").touch()
        path.with_suffix(".freed").unlink(missing_ok=True)
        if self._bytes is not None:
            self._bytes += self.size(key)

    def commit_column(self, staged: Path, tag: str) -> int:
        """Move a claimed column into the store, before any snapshot lists it. Returns its size."""
        size = staged.stat().st_size
        self.columns.commit(staged, tag)
        if self._bytes is not None:
            self._bytes += size
        return size

    def pin(self, key: str) -> None:
        """Keep the cache from ever evicting a snapshot. Call it while the key is claimed."""
        self._home(key).with_suffix(".pinned").touch()

    def release(self, run_id: str) -> None:
        # Claims first: once its process is not on record, nothing could tell that they are dead.
        for claim in (self._runs / run_id).glob("*.claim"):
            with suppress(OSError):
                claim.unlink()
        shutil.rmtree(self._runs / run_id, ignore_errors=True)

    # For gc and the cache

    def locked(self) -> AbstractContextManager[None]:
        return locked(self._folder)

    def is_pinned(self, key: str) -> bool:
        return self._home(key).with_suffix(".pinned").exists()

    def takes_room(self, key: str) -> bool:
        """Return whether any of it is on the disk, if only the half that a kill left undeleted."""
        return self._home(key).is_dir() or (self._aside / self._home(key).name).is_dir()

    def set_aside(self, keys: Iterable[str]) -> None:
        for key in (key for key in keys if self._home(key).is_dir()):
            self._aside.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):  # another gc was first
                shutil.rmtree(self._aside / key, ignore_errors=True)
                self._home(key).with_suffix(".freed").unlink(missing_ok=True)  # left by a kill
                self._home(key).rename(self._aside / key)

    def claimed(self) -> set[str]:
        """Return the keys and tags that runs have claimed, after clearing those of the dead."""
        for run_folder in self._runs.glob("*"):
            with suppress(OSError, UnreadableError):
                if is_gone(Process.from_json((run_folder / "process").read_bytes())):
                    self.release(run_folder.name)
        return {claim.stem for claim in self._runs.glob("*/*.claim")}

    def empty_aside(self, needed: set[str], evicting: Collection[str] | None = None) -> set[str]:
        """Put back what is needed after all, and delete the rest. Returns the keys deleted.

        The cache names what it is `evicting`, since it cannot judge what a killed gc has left.
        """
        freed = set()
        for folder in self._aside.glob("*"):
            if evicting is not None and folder.name not in evicting:
                continue
            path = self._home(folder.name)
            # One that was marked as freed may be half deleted.
            if folder.name in needed and self.path(folder.name) == folder:
                self.commit(folder, folder.name)
            elif not path.exists():
                path.with_suffix(".freed").write_text("evicted" if evicting else "")
                freed.add(folder.name)
            shutil.rmtree(folder, ignore_errors=True)
        self._bytes = None
        return freed

    def sweep_columns(self) -> None:
        """Delete the shared columns that no snapshot lists. Call it under the lock."""
        # Claims first: a run lets go of a column only once its snapshot is in the store.
        self.columns.sweep(lambda: self.claimed().union(*self.column_lists().values()))
        self._bytes = None

    def _home(self, key: str) -> Path:
        # A receipt's text must not choose a path.
        return self._folder / (key if _KEY.fullmatch(key) else "none")

    def _is_intact(self, key: str) -> bool:
        with suppress(OSError, UnreadableError):
            self.manifest(key)
            return all(map(self.columns.is_intact, listed_in(self.path(key))))
        return False

    def _run_folder(self, run_id: str) -> Path:
        if not (run_folder := self._runs / run_id).exists():
            prepare(self._folder.parent)
            run_folder.mkdir(parents=True, exist_ok=True)
            (run_folder / "process").write_bytes(this_process().to_json())
        return run_folder


def bytes_under(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.stat(os.path.join(parent, name)).st_size
    return total


def _checksums(folder: Path, layout: dict[str, JsonValue]) -> dict[str, str]:
    sums = {"layout": digest(layout)}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.name != _MANIFEST and not path.name.startswith("."):
            sums[path.relative_to(folder).as_posix()] = content_tag(path)
    return sums
