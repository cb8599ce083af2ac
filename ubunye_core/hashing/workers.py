"""Spreading the chunks of a table over threads, no more than the processors that we may use."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import TimeoutError as Unfinished
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import TypeVar

from ubunye_core.model.errors import UbunyeError

_T = TypeVar("_T")

WORKERS_VARIABLE = "UBUNYE_HASH_WORKERS"
# Past this, the threads only wait for memory.
_MAX_DEFAULT_WORKERS = 8
# A container's quota and its period, under cgroups 2 and 1.
_QUOTAS = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def worker_count(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Return how many threads a hash may use. Raises UbunyeError for a bad setting."""
    if setting := os.environ.get(WORKERS_VARIABLE, "").strip():
        if not (setting.isdecimal() and 0 < int(setting) <= 1024):
            raise UbunyeError(f"{WORKERS_VARIABLE} is not a number from 1 to 1024. Set it to one.")
        return int(setting)
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in _QUOTAS:
        with suppress(OSError, ValueError):  # no limit is "max", or -1
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            count = min(count or 1, max(quota // period, 1)) if quota > 0 else count
    return min(count or 1, _MAX_DEFAULT_WORKERS)


def in_order(
    work: Callable[[slice, threading.Event], _T], chunks: Sequence[slice]
) -> Generator[_T, None, None]:
    """Yield each chunk's result. `work` should stop soon once the event is set, as after Ctrl-C."""
    stopped = threading.Event()
    workers = min(worker_count(), len(chunks)) if len(chunks) > 1 else 1
    if workers == 1:
        yield from (work(rows, stopped) for rows in chunks)
        return
    # Only a few results wait at a time, so memory does not grow with the table.
    pending: deque[Future[_T]] = deque()
    with ThreadPoolExecutor(workers, "ubunye-hash") as pool:
        try:
            for rows in chunks:
                pending.append(pool.submit(copy_context().run, work, rows, stopped))
                if len(pending) > 2 * workers:
                    yield _result(pending.popleft())
            while pending:
                yield _result(pending.popleft())
        finally:
            stopped.set()


def _result(future: Future[_T]) -> _T:
    # Ctrl-C may be delivered to another thread, which does not end a wait in this one.
    while not future.done():
        with suppress(Unfinished):
            future.exception(timeout=0.1)
    return future.result()
