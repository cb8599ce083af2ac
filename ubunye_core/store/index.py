"""The briefs of one folder's receipts, saved to spare the next process reading them all.

It is only a cache. Each entry has its file's stamp, and one that is damaged is not used.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from ubunye_core._version import __version__
from ubunye_core.digests import digest
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.briefs import Brief
from ubunye_core.store.private_folder import prepare

_CHECKSUM = 32


def stamp_of(status: os.stat_result) -> int:
    """It changes whenever the file is written or replaced."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


class Index:
    def __init__(self, private: Path, folder: Path) -> None:
        self._private = private
        # Another release may judge a receipt otherwise, or have other fields.
        self._path = private / "index" / digest([str(folder), __version__, Brief._fields])[-32:]

    def read(self) -> tuple[list[int], list[Brief]]:
        """The stamps and the briefs, oldest first."""
        with suppress(OSError):
            content = self._path.read_bytes()
            checksum, text = content[:_CHECKSUM], content[_CHECKSUM:]
            if xxh3_128_hexdigest(text).encode() == checksum:
                stamps, *columns = json.loads(text)
                fields = (map(values.__getitem__, picks) for values, picks in columns)
                return stamps, list(map(partial(tuple.__new__, Brief), zip(*fields, strict=True)))
        return [], []

    def write(self, stamps: Sequence[int], briefs: Sequence[Brief]) -> None:
        # Looking at receipts elsewhere must not start a store here.
        if self._private.parent.is_dir():
            with suppress(OSError):
                prepare(self._private)
                columns = map(_packed, zip(*briefs, strict=True))
                text = json.dumps([stamps, *columns], separators=(",", ":")).encode()
                write_atomically(self._path, xxh3_128_hexdigest(text).encode() + text, 0o600)


def _packed(field: Sequence[object]) -> tuple[list[object], list[int]]:
    """Its distinct values, and which each run has: most are those of the run before."""
    numbers: dict[object, int] = {}
    picks = [numbers.setdefault(value, len(numbers)) for value in field]
    return list(numbers), picks
