"""Local files as values: whether one has changed, and what sort of file it is."""

import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from ubunye_core.model.redaction import is_secret, without_credentials

# In a longer file, the rest of the text is too much to guess.
_LARGEST_SECRET_BYTES = 16 << 10
_SECRET_NAME = re.compile(
    r"(?i)\.env(\..*|rc)?|.*\.(env|pem|key|p12|pfx|jks)|id_[a-z]+\d*|[._]netrc|\.pgpass"
    r"|(key|pin)s?(\.txt)?"
)
_DATA_NAME = re.compile(r"(?i).*\.([ct]sv|parquet|feather|arrow|xlsx|np[yz]|png|svg|pdf|html)")
# `pass: 30` and `sig=0.05` are results.
_RESULT = re.compile(r"[=:] ?-?(\d*\.\d+|\d{1,3})(?=[\s,;}]|$)")
_DATABASE_START = re.compile(rb"SQLite format 3\0|.{8}DUCK", re.DOTALL)
_DATABASE_LOG = re.compile(r"(-wal|-shm|-journal|\.wal)$")


class Stamp(NamedTuple):
    """What differs once a file has been written, even with the same bytes and a restored time."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def stamp_of(path: str) -> Stamp | None:
    """Return None unless it is a regular file: reading a pipe would take its contents."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    facts = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return Stamp(*facts) if stat.S_ISREG(found.st_mode) else None


@dataclass(frozen=True)
class DiskFile:
    """A regular file, or what was appended to it."""

    path: str
    start: int = 0

    @property
    def size(self) -> int:
        return max(os.path.getsize(self.path) - self.start, 0)

    def open(self) -> BinaryIO:
        file = open(self.path, "rb")  # noqa: SIM115
        file.seek(self.start)
        return file

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)


@dataclass(frozen=True)
class DiskFiles:
    """Several files that are recorded as one, by names that are the same on any machine."""

    files: Mapping[str, DiskFile]


def format_of(path: str) -> str:
    """Return the extension, without that of a compression."""
    found = re.search(r"\.([a-z][a-z\d]{0,7}?)(\.(gz|bz2|xz|zst))?$", path.lower())
    return found[1] if found else "file"


def is_database(path: str) -> bool:
    """Return whether SQLite or DuckDB owns the file. Its tables are recorded, and not its pages."""
    owner = _DATABASE_LOG.sub("", path)
    return bool(stamp_of(owner) and _DATABASE_START.match(DiskFile(owner).read(16)))


def may_hold_secret(file: DiskFile) -> bool:
    """Return whether a credential could be found by trying guesses against the file's digest."""
    name = os.path.basename(file.path)
    if file.size > _LARGEST_SECRET_BYTES or _DATA_NAME.fullmatch(name):
        return False
    if _SECRET_NAME.fullmatch(name) or is_secret(os.path.splitext(name)[0], ""):
        return True
    text = _RESULT.sub("", file.read().decode("latin-1"))
    return "\0" not in text and without_credentials(text) != text


def is_under(path: str, folder: str) -> bool:
    """Return whether the path is that folder, or is in it."""
    return path == folder or path.startswith((f"{folder.rstrip(os.sep)}{os.sep}", f"{folder}/"))
