"""Checking Python's own file operations, through its audit events."""

import os
import re
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from .bounds import Bounds
from .stale import unwatched

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# For each event, the positions of each path that it changes and of that path's `dir_fd`.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.rmdir": [(0, 1)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.utime": [(0, 3)],
    "shutil.rmtree": [(0, None)],
}
# These change a link, and not what it leads to.
_OF_LINKS = ("os.remove", "os.rename", "os.symlink")


def watch_files(bounds: Bounds) -> None:
    refuses_writes = bounds.settings.refuses_writes

    def opened(path: str | bytes, flags: int) -> None:
        if not flags & _WRITING:
            bounds.note_read(path)
        elif refuses_writes:
            bounds.check(path)
            bounds.check_new_in_home(path)

    def changed(event: str, args: tuple[Any, ...]) -> None:
        for at, folder in _CHANGES[event]:
            # `rmtree` works from open folders, and has been checked at its top.
            is_relative = folder is not None and args[folder] not in (None, -1)
            is_harmless = event == "os.mkdir" and os.path.isdir(args[at])
            if not (is_relative or is_harmless):
                bounds.check(args[at], event not in _OF_LINKS)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(args[0], int):
            with unwatched(), suppress(ValueError):  # Python is about to refuse the path itself
                opened(os.fspath(args[0]), args[2])
        elif event == "sqlite3.connect":
            bounds.note_read(re.sub(r"\?.*", "", unquote(os.fsdecode(args[0]))))
        elif event == "exec":
            file = getattr(args[0], "co_filename", "")
            if os.path.isabs(file) and (inside := bounds.in_original(file)):
                bounds.journal.note("import", inside)
                problem = f"{file} is in the working tree, and not in the gate's copy of it."
                raise ImportError(problem)
        elif not refuses_writes:
            return
        elif event in _CHANGES:
            changed(event, args)
        elif event == "ubunye.write":
            path, label = args
            if path is None or not bounds.is_writable(path):
                bounds.refuse(label)

    sys.addaudithook(audit)
