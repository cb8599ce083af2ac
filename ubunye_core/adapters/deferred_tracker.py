"""How a run records lazy local tables. What is judged, hashed and kept is one computation."""

from collections.abc import Callable
from typing import Any, TypeVar

from ubunye_core.adapters.deferred import DeferredAdapter, without_order
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.runtime.datasets import Direction, Location, unmeasured
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.runtime.tracker import Tracker

_T = TypeVar("_T")


class DeferredTracker(Tracker):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        # Each entry holds its lazy table, so that no other can take its id.
        self._rows: dict[int, tuple[Any, Any]] = {}

    def add_input(self, name: str, value: Any, requested: bool, at: Location | None = None) -> None:
        if not self.recorder.hashes_inputs:
            return super().add_input(name, value, requested, at)
        self.recorder.inputs[name] = self._measure(name, "input", value, requested, at)[0]
        self._rows.clear()  # the body may change what it reads
        return None

    def measure_output(self, name: str, value: Any, requested: bool) -> tuple[Dataset, Any]:
        return self._measure(name, "output", value, requested, None)

    def checkpoint(self, name: str, value: Any) -> Any:
        try:
            return self._computed(name, "output", value, requested=True)
        except UnhashableError as error:
            raise UbunyeError(f"{name} has no rows to check or write: {error}.") from None

    def check(self, name: str, value: Any, work: Callable[[Any], _T]) -> _T:
        return work(self.checkpoint(name, value))

    def close(self) -> None:
        self._rows.clear()

    def _measure(
        self, name: str, direction: Direction, value: Any, requested: bool, at: Location | None
    ) -> tuple[Dataset, Any]:
        at = at or Location(adapter_of(value).name)
        try:
            rows = self._computed(name, direction, value, requested)
        except UnhashableError as error:
            return unmeasured(name, direction, at, str(error)), value
        dataset = without_order(self.recorder.measure(name, direction, rows, at))
        return dataset.replace(hash_basis="recomputed"), rows

    def _computed(self, name: str, direction: Direction, value: Any, requested: bool) -> Any:
        adapter = adapter_of(value)
        assert isinstance(adapter, DeferredAdapter)
        if id(value) not in self._rows:
            with self.recorder.timed("Compute", direction, name):
                self._rows[id(value)] = (value, adapter.computed(value, requested))
        return self._rows[id(value)][1]
