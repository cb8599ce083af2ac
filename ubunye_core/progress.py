"""Telling a front end about our own work, once it has taken over a second."""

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

    def __str__(self) -> str:
        done = [f"{self.done:,} of {counted(self.total, self.unit)}"] if self.total else []
        return " · ".join([self.title, *done, f"{self.seconds:.0f} s"])


# Called from a thread of its own while the work lasts, and then with None.
Listener = Callable[[Progress | None], None]


@dataclass
class _Work:
    title: str
    count: tuple[int, int, str] = (0, 0, "")
    over: threading.Event = field(default_factory=threading.Event)

    def tell(self, listener: Listener) -> None:
        started = time.monotonic()
        if self.over.wait(_QUIET_SECONDS):
            return
        # A front end that has gone away must not disturb the work.
        with suppress(Exception):
            while not self.over.is_set():
                listener(Progress(self.title, time.monotonic() - started, *self.count))
                self.over.wait(_TICK_SECONDS)
            listener(None)


_usual: Listener | None = None
_chosen: ContextVar[Listener | None] = ContextVar("ubunye_listener")
_work: ContextVar[_Work | None] = ContextVar("ubunye_work", default=None)


def listen(listener: Listener | None) -> None:
    """For all work in this process."""
    global _usual
    _usual = listener


@contextmanager
def heard_by(listener: Listener | None) -> Iterator[None]:
    """For the work inside this block alone."""
    token = _chosen.set(listener)
    try:
        yield
    finally:
        _chosen.reset(token)


@contextmanager
def working(title: str) -> Iterator[None]:
    """Work inside other work lends it its title, and keeps its clock."""
    if outer := _work.get():
        before, outer.title, outer.count = outer.title, title, (0, 0, "")
        try:
            yield
        finally:
            outer.title, outer.count = before, (0, 0, "")
    elif listener := _chosen.get(_usual):
        work = _Work(title)
        # A kernel finds the cell that an output belongs to in the context.
        teller = threading.Thread(
            target=copy_context().run, args=(work.tell, listener), daemon=True
        )
        token = _work.set(work)
        try:
            teller.start()
            yield
        finally:
            work.over.set()
            _work.reset(token)
            if teller.is_alive():
                teller.join()
    else:
        yield


def advance(done: int, total: int, unit: str) -> None:
    if work := _work.get():
        work.count = done, total, unit
