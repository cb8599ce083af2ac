"""Hearing, through Python's audit events, of the files and processes that the user's code opens."""

import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ubunye_core.runtime.file_callers import Caller
from ubunye_core.runtime.stand_ins import OFFER_EVENT

Listen = Callable[[str, tuple[Any, ...], Caller], None]

PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty"}
PROCESS_EVENTS |= {"_posixsubprocess.fork_exec"}
TEMPORARY_EVENTS = {"tempfile.mkstemp", "tempfile.mkdtemp"}
_EVENTS = {"open", "os.rename", "os.truncate", "urllib.Request"} | PROCESS_EVENTS | TEMPORARY_EVENTS
_EVENTS |= {OFFER_EVENT}
_GUARD = "ubunye_guard"
_INSTALLED = re.compile(r"[/\\](site-packages|dist-packages|__pycache__)[/\\]")

_lock, _thread = threading.Lock(), threading.local()
_listeners: list[tuple[Listen, int, Collection[str]]] = []
# Empty while no task runs. An audit hook cannot be removed, so it must then cost next to nothing.
_wanted: set[str] = set()


@contextmanager
def listening(listen: Listen, events: Collection[str] = _EVENTS) -> Iterator[None]:
    """Call `listen` before each event, on the thread of the event. It must not raise."""
    entry = (listen, os.getpid(), events)
    with _lock:
        _install()
        _listeners.append(entry)
        _wanted.update(events)
    try:
        yield
    finally:
        with _lock:
            _listeners.remove(entry)
            if not _listeners:
                _wanted.clear()


@cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _wanted:
        _report(event, args)


def _report(event: str, args: tuple[Any, ...]) -> None:
    first = args[0] if args else None
    is_no_file = type(first) is int or (type(first) is str and _INSTALLED.search(first))
    if (event == "open" and is_no_file) or getattr(_thread, "is_busy", False):
        return
    _thread.is_busy = True
    try:
        # A pool's thread may call `open` itself, and a new thread may have no frame at all.
        frame = (hook := sys._getframe().f_back) and hook.f_back
        # The guard makes an offer for the code that called it.
        while event == OFFER_EVENT and frame and frame.f_globals.get("__package__") == _GUARD:
            frame = frame.f_back
        if caller := Caller.of(frame):
            for listen, pid, events in list(_listeners):
                # A forked worker has no run to report to.
                if pid == os.getpid() and event in events:
                    listen(event, args, caller)
    finally:
        _thread.is_busy = False
