"""Telling which files are still open for writing."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress

if sys.platform == "win32":
    import _winapi

    _ALL_BUT_WRITERS, _SHARING_VIOLATION = 0x1 | 0x4, 32

    def open_for_writing(paths: Collection[str]) -> set[str]:
        return set(filter(_has_writer, paths))

    def _has_writer(path: str) -> bool:
        # Windows has no list of open files. It refuses to shut out a writer that is already there.
        access = _winapi.GENERIC_READ, _ALL_BUT_WRITERS, 0, _winapi.OPEN_EXISTING
        try:
            _winapi.CloseHandle(_winapi.CreateFile(path, *access, 0, 0))
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        return False

else:
    import fcntl

    def open_for_writing(paths: Collection[str]) -> set[str]:
        inodes = _inodes_of_writers() if paths else set()
        found = set()
        for path in paths if inodes else ():
            with suppress(OSError):
                if ((stat := os.stat(path)).st_dev, stat.st_ino) in inodes:
                    found.add(path)
        return found

    def _inodes_of_writers() -> set[tuple[int, int]]:
        found = set()
        with suppress(OSError):
            for number in map(int, os.listdir("/dev/fd")):
                with suppress(OSError):
                    if fcntl.fcntl(number, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
                        found.add(((stat := os.fstat(number)).st_dev, stat.st_ino))
        return found
