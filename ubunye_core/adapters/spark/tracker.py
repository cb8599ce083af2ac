"""How a run records Spark frames, which are plans that are computed anew at each use."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ubunye_core.adapters.spark.checkpoints import Checkpoints, Rows, cannot_compute, refuse_stream
from ubunye_core.adapters.spark.inputs import SparkInputs
from ubunye_core.adapters.spark.meter import SparkMeter
from ubunye_core.adapters.spark.sessions import find_session
from ubunye_core.adapters.spark.snapshots import keep_copy
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.values import Namespace
from ubunye_core.runtime.datasets import Location
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.runtime.tracker import FAILED_RULES, Tracker
from ubunye_core.sources.opening import Writer
from ubunye_core.sources.tables import DeclaredLocation
from ubunye_core.store.snapshots.writing import with_snapshot

if TYPE_CHECKING:
    from ubunye_core.expectations.evaluator import Evaluator
    from ubunye_core.expectations.rules import Rule

_T = TypeVar("_T")


class SparkTracker(Tracker):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.meter = meter = SparkMeter(recorder)
        self.checkpoints, self.inputs = Checkpoints(meter), SparkInputs(meter)

    def add_input(self, name: str, value: Any, requested: bool, at: Location | None = None) -> None:
        self.inputs.add_frame(name, value, requested, at)

    def measure_output(self, name: str, value: Any, requested: bool) -> tuple[Dataset, Any]:
        is_recomputed = self.checkpoints.of(value).basis == "recomputed"
        # Hashing it and then keeping it would call the function twice for each row.
        if requested and is_recomputed and self.meter.runs_udf(name, value):
            with suppress(UbunyeError):  # hashing it will fail too, and say why
                self.checkpoint(name, value)
        frame, basis, snapshot = self.checkpoints.of(value)
        requested |= basis != "recomputed"
        dataset = self.meter.measure(name, "output", frame, None, basis, requested)
        return with_snapshot(dataset, snapshot), frame

    def snapshot(self, dataset: Dataset, value: Any) -> Dataset:
        copy = partial(keep_copy, self.recorder, dataset, value)
        job = partial(self.meter.run, f"keep {dataset.name}", value.sparkSession, copy)
        return self.recorder.snapshots.attempt(dataset, job)

    def checkpoint(self, name: str, value: Any) -> Any:
        return self.checkpoints.checkpoint(name, value)

    def check(self, name: str, value: Any, work: Callable[[Any], _T]) -> _T:
        refuse_stream(name, value)
        job = partial(work, self.checkpoints.of(value).frame)
        try:
            return self.meter.run(f"check {name}", value.sparkSession, job)
        except Exception as error:
            raise cannot_compute(name, error) from None

    def quarantine(self, value: Any, rules: "Sequence[Rule]", by: "Evaluator") -> tuple[Any, Any]:
        from ubunye_core.expectations.judging import evaluator_of

        # The checked rows are freed when the run ends, so the variables get lazy frames again.
        lazy = evaluator_of(value, rules).split(FAILED_RULES)
        for frame, rows in zip(lazy, by.split(FAILED_RULES), strict=True):
            self.checkpoints.set(frame, Rows(rows, "materialised"))
        return lazy

    def read(self, name: str, source: DeclaredLocation, namespace: Namespace) -> Any:
        from ubunye_core.adapters.spark.reader import read_with_spark

        return read_with_spark(name, source, find_session(namespace), self.meter, self.inputs)

    def writer(self, value: Any, target: DeclaredLocation, checked: Any) -> Writer:
        from ubunye_core.adapters.spark.writer import SparkTarget

        return SparkTarget(target, checked, value.sparkSession, self.meter)

    def after_write(self, dataset: Dataset, writer: Any, was_written: bool) -> Dataset:
        found: Dataset = writer.annotated(dataset, was_written)
        return found

    def hash_inputs(self) -> None:
        self.inputs.hash()

    def verify_inputs(self) -> None:
        self.inputs.verify()

    def close(self) -> None:
        for part in (self.checkpoints, self.inputs, self.meter):
            part.close()
