"""How a run records the values of one engine."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ubunye_core.model.profiles import Profile
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import Namespace
from ubunye_core.runtime.datasets import Location
from ubunye_core.sources.opening import Writer, open_reader, open_writer
from ubunye_core.sources.tables import DeclaredLocation
from ubunye_core.sources.versions import with_version

if TYPE_CHECKING:
    from ubunye_core.expectations.evaluator import Evaluator
    from ubunye_core.expectations.rules import Rule
    from ubunye_core.runtime.recorder import Recorder

_T = TypeVar("_T")

FAILED_RULES = "_ubunye_failed_rules"


class Tracker:
    """Records values that are held in this process. A lazy engine has a subclass."""

    def __init__(self, recorder: "Recorder") -> None:
        self.recorder = recorder

    def add_input(self, name: str, value: Any, requested: bool, at: Location | None = None) -> None:
        self.recorder.inputs[name] = self.recorder.measure(name, "input", value, at)

    def measure_output(self, name: str, value: Any, requested: bool) -> tuple[Dataset, Any]:
        """Return the output's record, and the value that was hashed for it."""
        return self.recorder.measure(name, "output", value), value

    def snapshot(self, dataset: Dataset, value: Any) -> Dataset:
        return self.recorder.snapshots.keep(dataset, value)

    def profile(self, dataset: Dataset, value: Any) -> Profile | None:
        """Return the profile of an output, once it has been hashed and kept."""
        return adapter_of(value).profile(value)

    def checkpoint(self, name: str, value: Any) -> Any:
        """Return the value in a form that has the same rows each time that it is used."""
        return value

    def check(self, name: str, value: Any, work: Callable[[Any], _T]) -> _T:
        """Call `work`, which evaluates expectations, with the value or its checkpoint."""
        return work(value)

    def quarantine(self, value: Any, rules: "Sequence[Rule]", by: "Evaluator") -> tuple[Any, Any]:
        """Return the frames of the rows that stay and of those that are rejected."""
        return by.split(FAILED_RULES)

    def read(self, name: str, source: DeclaredLocation, namespace: Namespace) -> Any:
        """Read a declared source, and record it as an input. Raises UbunyeError."""
        recorder, reader = self.recorder, open_reader(source)
        with recorder.timed(f"Reader:{reader.format}", "input", name):
            version = reader.version() if recorder.hashes_inputs else None
            frame = reader.read()
        self.add_input(name, frame, True, Location(reader.format, recorder.location(source.shown)))
        recorder.inputs[name] = with_version(recorder.inputs[name], version)
        return frame

    def writer(self, value: Any, target: DeclaredLocation, checked: Writer | None) -> Writer:
        """Return the target's writer. `checked` is one that was opened before the body ran."""
        return checked or open_writer(target)

    def hash_inputs(self) -> None:
        """Hash the inputs that were put off until the body had ended."""

    def verify_inputs(self) -> None:
        """Check that the inputs' sources did not change while a job could still read them."""

    def close(self) -> None:
        """Let go of the values. The run may be kept, and must not keep them alive."""
