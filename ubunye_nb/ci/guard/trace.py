"""Noting which files a run reads, as they were at that moment, and whether it looks elsewhere."""

import json
import os
import sys
from contextlib import suppress
from typing import Any

from .bounds import Bounds, is_remote, is_under
from .calls import is_socket_pair
from .programs import is_trusted_start

TRACE = "trace"
# In place of a path: the run reached a server or started a program, which may have read anything.
ELSEWHERE = ""
_REACHING = ("socket.connect", "socket.sendto")
_STARTING = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.spawn", "os.system")
_LISTING = ("os.listdir", "os.scandir")


def stamp(path: str | os.PathLike[str]) -> str:
    """Return text that changes when a file does. It is empty if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"


def trace_reads(bounds: Bounds) -> None:
    settings, seen = bounds.settings, set()
    installed = (sys.prefix, sys.base_prefix, *settings.tools, "/proc", "/sys", "/dev")
    skipped = tuple(os.path.join(f, "") for f in installed if not is_under(settings.original, f))
    trace = os.path.join(settings.scratch, TRACE)

    def note(path: str) -> None:
        if path not in seen and not path.startswith(skipped):
            seen.add(path)
            with open(trace, "a", encoding="utf-8") as file:
                file.write(json.dumps([path, stamp(path)]) + "\n")

    def read(target: object) -> None:
        if isinstance(target, str | bytes | os.PathLike):
            path = os.fsdecode(target)
            with suppress(OSError, ValueError):
                note(ELSEWHERE if is_remote(path) else os.path.abspath(os.path.expanduser(path)))

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "ubunye.read" or event in _LISTING:
            read(args[0])
        elif event == "open" and isinstance(args[0], str):
            if args[2] & os.O_RDWR and not args[2] & os.O_TRUNC:
                read(args[0])
            elif args[0].startswith(settings.permits):  # native code is about to connect
                note(ELSEWHERE)
        elif (event in _REACHING and not is_socket_pair()) or (
            event in _STARTING and not is_trusted_start()
        ):
            note(ELSEWHERE)

    sys.addaudithook(audit)
