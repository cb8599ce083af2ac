"""Seeing pandas and Spark read and write, and SDKs call models, while a task's body runs."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ubunye_core.adapters.llm import sdks
from ubunye_core.adapters.llm.ledger import Ledger
from ubunye_core.adapters.pandas import calls as pandas_calls
from ubunye_core.adapters.spark import calls as spark_calls
from ubunye_core.runtime.imports import on_import
from ubunye_core.runtime.patching import Call, Listener, exchange

# Called before the library does its work.
Observer = Callable[[Call], Listener]
FindLedger = Callable[[], Ledger | None]

_lock = threading.Lock()
_observers: list[Observer] = []
_undo = ExitStack()


@contextmanager
def watching(observer: Observer, find_ledger: FindLedger) -> Iterator[None]:
    with _lock:
        if not _observers:
            _begin(find_ledger)
        _observers.append(observer)
    try:
        yield
    finally:
        with _lock:
            _observers.remove(observer)
            if not _observers:
                _undo.close()


def _begin(find_ledger: FindLedger) -> None:
    def watch(module: str) -> None:
        if module in sdks.MODULES:
            sdks.hook(module, find_ledger, _undo)
        else:
            for watched in spark_calls.functions(module):
                exchange(watched, _notify, _undo)

    for watched in pandas_calls.functions():
        exchange(watched, _notify, _undo)
    modules = {*spark_calls.MODULES, *sdks.MODULES}
    for module in modules & sys.modules.keys():
        watch(module)
    # The body may be the first to import one.
    _undo.enter_context(on_import(modules, watch))


def _notify(call: Call) -> list[Listener]:
    return [observer(call) for observer in list(_observers)]
