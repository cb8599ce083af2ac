"""Seeing pandas and Spark read and write, for as long as a task's body runs."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ubunye_core.tasks.watching import pandas_calls, spark_calls
from ubunye_core.tasks.watching.exchange import Call, Listener, exchange
from ubunye_core.tasks.watching.imports import on_import

# Called before the library does its work.
Observer = Callable[[Call], Listener]

_lock = threading.Lock()
_observers: list[Observer] = []
_undo = ExitStack()


@contextmanager
def watching(observer: Observer) -> Iterator[None]:
    with _lock:
        if not _observers:
            _begin()
        _observers.append(observer)
    try:
        yield
    finally:
        with _lock:
            _observers.remove(observer)
            if not _observers:
                _undo.close()


def _begin() -> None:
    for watched in pandas_calls.functions():
        exchange(watched, _notify, _undo)
    for module in spark_calls.MODULES.keys() & sys.modules.keys():
        _watch_spark(module)
    # The body may be the first to import Spark.
    _undo.enter_context(on_import(spark_calls.MODULES, _watch_spark))


def _watch_spark(module: str) -> None:
    for watched in spark_calls.functions(module):
        exchange(watched, _notify, _undo)


def _notify(call: Call) -> list[Listener]:
    return [observer(call) for observer in list(_observers)]
