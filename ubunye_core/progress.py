"""Reporting the progress of our own work to a front end, once it has taken over a second."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field

from ubunye_core.model.errors import counted

_QUIET_SECONDS, _TICK_SECONDS = 1.0, 0.25


@dataclass(frozen=True)
class Progress:
    title: str
    seconds: float
    # How many units are done, of how many. The total is 0 where that is not known.
    done: int = 0
    total: int = 0
    unit: str = ""
    # Whether a card or a command's answer follows, with none of the user's code before it.
    is_closing: bool = False

    def __str__(self) -> str:
        done = [f"{self.done:,} of {counted(self.total, self.unit)}"] if self.total else []
        return " · ".join([self.title, *done, f"{self.seconds:.0f} s"])


# Called from a thread of its own while the work lasts, and then with None.
Listener = Callable[[Progress | None], None]


@dataclass
class _Work:
    title: str
    count: tuple[int, int, str] = (0, 0, "")
    finished: threading.Event = field(default_factory=threading.Event)

    def report(self, listener: Listener) -> None:
        started = time.monotonic()
        if self.finished.wait(_QUIET_SECONDS):
            return
        # A front end that has gone away must not disturb the work.
        with suppress(Exception):
            while not self.finished.is_set():
                seconds = time.monotonic() - started
                listener(Progress(self.title, seconds, *self.count, _is_closing.get()))
                self.finished.wait(_TICK_SECONDS)
            listener(None)


_default_listener: Listener | None = None
_block_listener: ContextVar[Listener | None] = ContextVar("ubunye_listener")
_work: ContextVar[_Work | None] = ContextVar("ubunye_work", default=None)
_is_closing: ContextVar[bool] = ContextVar("ubunye_is_closing", default=False)


def listen(listener: Listener | None) -> None:
    """Set the listener for all work in this process."""
    global _default_listener
    _default_listener = listener


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    """Set the listener for the work inside this block alone."""
    token = _block_listener.set(listener)
    try:
        yield
    finally:
        _block_listener.reset(token)


@contextmanager
def closing(is_closing: bool = True) -> Iterator[None]:
    """Set `Progress.is_closing` for the work inside this block."""
    token = _is_closing.set(is_closing)
    try:
        yield
    finally:
        _is_closing.reset(token)


@contextmanager
def working(title: str) -> Iterator[None]:
    """Report the block's progress. A nested block changes the title, and keeps the outer clock."""
    if outer := _work.get():
        before, outer.title, outer.count = outer.title, title, (0, 0, "")
        try:
            yield
        finally:
            outer.title, outer.count = before, (0, 0, "")
    elif listener := _block_listener.get(_default_listener):
        work = _Work(title)
        # A kernel finds the cell that an output belongs to in the context.
        context = copy_context()
        thread = threading.Thread(target=context.run, args=(work.report, listener), daemon=True)
        token = _work.set(work)
        try:
            thread.start()
            yield
        finally:
            work.finished.set()
            _work.reset(token)
            if thread.is_alive():
                thread.join()
    else:
        yield


def advance(done: int, total: int, unit: str) -> None:
    if work := _work.get():
        work.count = done, total, unit
