"""The columns that snapshots share: a file for each, named by the checksum of its bytes.

A snapshot lists its columns in a file of its own, and a column stays while any snapshot lists it.
Columns are claimed and set aside as snapshots are, so a sweep never takes one from a run.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from io import FileIO
from pathlib import Path

from xxhash import xxh3_128

from ubunye_core.model.receipt import UnreadableError

_LIST = "columns.txt"
_TAG = re.compile(rb"[0-9a-f]{32}")
_HOME, _ASIDE = ".arrow", ".aside"
# Small enough to be hashed while it is still in the processor's cache.
_BLOCK_BYTES = 1 << 18

# The files that this process has written or checked, so that sharing one does not cost a read.
_intact: set[tuple[object, ...]] = set()


def write_list(snapshot: Path, tags: Iterable[str]) -> None:
    (snapshot / _LIST).write_bytes("".join(f"{tag}\n" for tag in tags).encode())


def listed_in(snapshot: Path) -> list[str]:
    """Return the tags of a snapshot's shared columns. Raises OSError."""
    try:
        return [tag.decode() for tag in _TAG.findall((snapshot / _LIST).read_bytes())]
    except (FileNotFoundError, NotADirectoryError):
        return []


class SharedColumns:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def sizes(self) -> dict[str, int]:
        """Return the bytes that each column takes, by its tag."""
        found: dict[str, int] = {}
        for path in (*self._files(_HOME), *self._files(_ASIDE)):
            with suppress(FileNotFoundError):
                found[path.stem] = path.stat().st_size
        return found

    def is_intact(self, tag: str) -> bool:
        with suppress(OSError, UnreadableError):
            with self._open(tag) as file:
                if _identity(tag, os.fstat(file.fileno())) in _intact:
                    return True
            self.read(tag, lambda _: memoryview(bytearray(_BLOCK_BYTES)))
            return True
        return False

    def has(self, tag: str) -> bool:
        """Return whether a run that has claimed this column can rely on it."""
        # One that is set aside may be deleted by a sweep that looked for claims earlier.
        return self._path(tag, _HOME).exists() and self.is_intact(tag)

    def commit(self, staged: Path, tag: str) -> None:
        self._folder.mkdir(exist_ok=True)
        staged.replace(home := self._path(tag, _HOME))
        with suppress(FileNotFoundError):  # a sweep has it aside, and will put it back
            _intact.add(_identity(tag, home.stat()))

    def sweep(self, find_needed: Callable[[], Collection[str]]) -> None:
        """Delete the columns that are not needed. Raises OSError."""
        if not self._folder.exists():
            return
        needed = find_needed()
        for path in self._files(_HOME):
            if path.stem not in needed:
                with suppress(FileNotFoundError):  # another sweep was first
                    path.replace(path.with_suffix(_ASIDE))
        if aside := self._files(_ASIDE):
            needed = find_needed()
        for path in aside:
            with suppress(FileNotFoundError):
                if path.stem in needed and not path.with_suffix(_HOME).exists():
                    path.replace(path.with_suffix(_HOME))
                else:
                    path.unlink()

    def read(self, tag: str, allocate: Callable[[int], memoryview]) -> memoryview:
        """Read and check a column, into memory of the caller's. Raises UnreadableError.

        Memory that is smaller than the file is used over and over, which only checks it.
        """
        try:
            with self._open(tag) as file:
                stat, found, at = os.fstat(file.fileno()), xxh3_128(), 0
                memory = allocate(stat.st_size)
                while count := file.readinto(memory[at : at + _BLOCK_BYTES]):
                    found.update(memory[at : at + count])
                    at = (at + count) % len(memory)
        except FileNotFoundError:
            raise UnreadableError(f"its column {self._name(tag)} is missing") from None
        except OSError as error:
            raise UnreadableError(error.strerror) from None
        if found.hexdigest() != tag:
            _intact.discard(_identity(tag, stat))
            # Decay changes no time. This makes every other process look at the file again.
            with suppress(OSError):
                os.utime(self._path(tag, _HOME))
            raise UnreadableError(f"its column {self._name(tag)} is not as it was written")
        _intact.add(_identity(tag, stat))
        return memory

    def _open(self, tag: str) -> FileIO:
        # A sweep may set it aside and put it back at any moment, or be killed in between.
        for suffix in (_HOME, _ASIDE):
            with suppress(FileNotFoundError):
                return FileIO(self._path(tag, suffix))
        return FileIO(self._path(tag, _HOME))

    def _name(self, tag: str) -> str:
        return f"{self._folder.name}/{tag}{_HOME}"

    def _path(self, tag: str, suffix: str) -> Path:
        return self._folder / f"{tag}{suffix}"

    def _files(self, suffix: str) -> list[Path]:
        return list(self._folder.glob(f"*{suffix}"))


def _identity(tag: str, stat: os.stat_result) -> tuple[object, ...]:
    return tag, stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
