"""The heads of one folder's receipts, saved to spare the next process reading them all.

It is only a cache. Each entry has its file's stamp, and one that is damaged is not used.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from ubunye_core._version import __version__
from ubunye_core.digests import digest
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.heads import Head
from ubunye_core.store.private import PrivateStore

_CHECKSUM = 32


def stamp_of(status: os.stat_result) -> str:
    """It changes whenever the file is written or replaced."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Index:
    def __init__(self, private: PrivateStore, folder: Path) -> None:
        self._private = private
        # Another release may judge a receipt otherwise, or have other fields.
        self._path = (
            private.folder / "index" / digest([str(folder), __version__, Head._fields])[-32:]
        )

    def read(self) -> list[tuple[str, Head]]:
        """Each stamp and head, oldest first."""
        with suppress(OSError):
            content = self._path.read_bytes()
            if xxh3_128_hexdigest(content[_CHECKSUM:]).encode() == content[:_CHECKSUM]:
                return [
                    (stamp, Head._make(head)) for stamp, head in json.loads(content[_CHECKSUM:])
                ]
        return []

    def write(self, entries: Iterable[tuple[str, Head]]) -> None:
        # Looking at receipts elsewhere must not start a store here.
        if self._private.folder.parent.is_dir():
            with suppress(OSError):
                self._private.prepare()
                content = json.dumps(list(entries), separators=(",", ":")).encode()
                write_atomically(self._path, xxh3_128_hexdigest(content).encode() + content, 0o600)
