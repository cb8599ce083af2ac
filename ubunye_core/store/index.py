"""The index entries of one folder's receipts, saved to spare the next process reading them all.

It is only a cache. A run whose file has another stamp, or whose line is damaged, is read again.
"""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from ubunye_core._version import __version__
from ubunye_core.model.digests import digest
from ubunye_core.store.atomic import append_line, write_atomically
from ubunye_core.store.index_entries import IndexEntry
from ubunye_core.store.root import prepare

_CHECKSUM_LENGTH = 32

# Seeds each line's checksum, so that a release with another encoding takes the line for damaged.
_ENCODING = 1


def stamp_of(status: os.stat_result) -> int:
    """Return a number that changes whenever the file is written or replaced."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


class Block(NamedTuple):
    """One line of an index: some runs, each with the stamp of its file."""

    stamps: list[int]
    entries: list[IndexEntry]


class Index:
    def __init__(self, private: Path, folder: Path) -> None:
        self._private = private
        # Another release may judge a receipt otherwise, or have other fields.
        name = digest([str(folder), __version__, IndexEntry._fields])[-32:]
        self._path = private / "index" / name

    def read(self) -> list[Block]:
        """Return the intact blocks, oldest first. Of a run that is in several, the last counts."""
        try:
            lines = self._path.read_bytes().split(b"\n")
        except OSError:
            return []
        return [block for line in lines if (block := _decoded(line))]

    def write(self, block: Block, *, append: bool) -> None:
        write = append_line if append else partial(write_atomically, mode=0o600)
        with suppress(OSError):
            # Reading receipts that are elsewhere must not start a store here.
            if self._private.parent.is_dir():
                prepare(self._private)
                self._path.parent.mkdir(exist_ok=True)
                write(self._path, _encoded(block))


def _encoded(block: Block) -> bytes:
    fields = map(_packed, zip(*block.entries, strict=True))
    text = json.dumps([block.stamps, *fields], separators=(",", ":")).encode()
    return xxh3_128_hexdigest(text, _ENCODING).encode() + text


def _decoded(line: bytes) -> Block | None:
    checksum, text = line[:_CHECKSUM_LENGTH], line[_CHECKSUM_LENGTH:]
    if xxh3_128_hexdigest(text, _ENCODING).encode() != checksum:
        return None
    stamps, *packed = json.loads(text)
    fields = (_unpacked(values, codes, len(stamps)) for values, codes in packed)
    return Block(stamps, list(map(partial(tuple.__new__, IndexEntry), zip(*fields, strict=True))))


def _packed(field: Sequence[object]) -> tuple[list[object], list[int]]:
    """Return a field's distinct values, and the position of each run's value: most repeat.

    There are no positions if the runs' values are all equal, or all different.
    """
    numbers: dict[object, int] = {}
    codes = [numbers.setdefault(value, len(numbers)) for value in field]
    return list(numbers), [] if len(numbers) in (1, len(field)) else codes


def _unpacked(values: list[object], codes: list[int], count: int) -> Iterable[object]:
    return map(values.__getitem__, codes) if codes else values * (count // len(values))
