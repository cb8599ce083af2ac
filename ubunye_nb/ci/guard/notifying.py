"""Hearing from Linux that a diverted file's old content is read, whatever code reads it."""

import os
import struct
import sys
import threading
from functools import cache
from typing import Any

from .bounds import Bounds

_ACCESS, _OPEN, _IS_FOLDER = 0x1, 0x20, 0x40000000
_EVENT = struct.Struct("iIII")
_targets: dict[int, str] = {}


def watch_target(bounds: Bounds, target: str) -> bool:
    """Return False if there is old content at the target, and reading it would go unnoticed."""
    if not os.path.exists(target):
        return True
    if sys.platform != "linux":
        return False
    library, queue = _queue(bounds, os.getpid())
    for path in [folder for folder, _, _ in os.walk(target)] or [target]:
        if (number := library.inotify_add_watch(queue, os.fsencode(path), _ACCESS | _OPEN)) < 0:
            return False
        _targets[number] = target
    return True


@cache
def _queue(bounds: Bounds, pid: int) -> tuple[Any, int]:
    import ctypes

    library = ctypes.CDLL(None)
    if (queue := library.inotify_init1(os.O_CLOEXEC)) >= 0:
        threading.Thread(target=_listen, args=(bounds, queue), daemon=True).start()
    return library, queue


def _listen(bounds: Bounds, queue: int) -> None:
    while events := os.read(queue, 1 << 16):
        while events:
            number, mask, _, name_size = _EVENT.unpack_from(events)
            events = events[_EVENT.size + name_size :]
            if mask & (_ACCESS | _OPEN) and not mask & _IS_FOLDER:
                bounds.journal.note("stale", _targets.get(number, "a file"))
