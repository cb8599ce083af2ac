"""How a run records Spark frames, which are plans that are computed anew at each use.

`rand()` gives other rows each time that a frame is computed. So what is judged, hashed and
written is one computation of it: a checkpoint, or the rows that a write left behind.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ubunye_core.adapters.spark.checkpoints import checkpointed, has_checkpoints, release
from ubunye_core.adapters.spark.inputs import SparkInputs
from ubunye_core.adapters.spark.meter import SparkMeter
from ubunye_core.adapters.spark.sessions import check_version, find_session
from ubunye_core.adapters.spark.snapshots import keep_copy
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.model.profiles import Profile
from ubunye_core.model.receipt import Dataset, SnapshotRef
from ubunye_core.plugins.values import Namespace
from ubunye_core.runtime.datasets import Basis, Location
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.runtime.tracker import FAILED_RULES, Tracker
from ubunye_core.sources.opening import Writer
from ubunye_core.sources.tables import DeclaredLocation

if TYPE_CHECKING:
    from ubunye_core.expectations.evaluator import Evaluator
    from ubunye_core.expectations.rules import Rule

_T = TypeVar("_T")

CANNOT_READ_BACK = "its target cannot be read back, and this Spark session has no checkpoints"
_WOULD_RUN_AGAIN = "a copy would run your Python function again"


class Rows(NamedTuple):
    frame: Any
    basis: Basis
    # Set if they were written to Delta.
    snapshot: SnapshotRef | None = None
    # The session has no checkpoints, so they are known only once their target is written.
    awaits_write: bool = False


class SparkTracker(Tracker):
    def __init__(self, recorder: Recorder) -> None:
        check_version()
        super().__init__(recorder)
        self.meter = SparkMeter(recorder)
        self.inputs = SparkInputs(self.meter)
        # Each entry holds its frame, so that no other can take its id.
        self._rows: dict[int, tuple[Any, Rows]] = {}
        self._files: dict[int, tuple[Any, Sequence[str]]] = {}
        self._checkpoints: list[Any] = []

    def rows_of(self, frame: Any) -> Rows:
        return self._rows.get(id(frame), (frame, Rows(frame, "recomputed")))[1]

    def set_rows(self, frame: Any, rows: Rows) -> None:
        self._rows[id(frame)] = (frame, rows)

    def awaiting_write(self) -> list[Any]:
        return [frame for frame, rows in self._rows.values() if rows.awaits_write]

    def set_files(self, frame: Any, paths: Sequence[str]) -> None:
        """Note the Parquet files that are the frame's rows, so that keeping it takes no job."""
        self._files[id(frame)] = (frame, paths)

    def add_input(self, name: str, value: Any, requested: bool, at: Location | None = None) -> None:
        self.inputs.add_frame(name, value, requested, at)

    def measure_output(self, name: str, value: Any, requested: bool) -> tuple[Dataset, Any]:
        rows, not_kept = self.rows_of(value), None
        if rows.awaits_write:
            return self.meter.describe(name, value, "the run ended before it was written"), value
        # Hashing it and then keeping it would call the function twice for each row.
        if requested and rows.basis == "recomputed" and self.meter.runs_udf(name, value):
            if has_checkpoints(value.sparkSession):
                with suppress(UbunyeError):  # hashing it will fail too, and say why
                    self.checkpoint(name, value)
            else:
                not_kept = _WOULD_RUN_AGAIN
        rows = self.rows_of(value)
        requested |= rows.basis != "recomputed"
        dataset = self.meter.measure(name, "output", rows.frame, None, rows.basis, requested)
        return dataset.replace(kept=rows.snapshot, not_kept=not_kept), rows.frame

    def snapshot(self, dataset: Dataset, value: Any) -> Dataset:
        value = self.rows_of(value).frame
        files = self._files.get(id(value), (value, ()))[1]
        copy = partial(keep_copy, self.recorder, dataset, value, files)
        job = partial(self.meter.run, f"keep {dataset.name}", value.sparkSession, copy)
        return self.recorder.snapshots.attempt(dataset, job)

    def profile(self, dataset: Dataset, value: Any) -> Profile | None:
        from ubunye_core.adapters.spark.profiling import spark_profile  # it needs pyspark

        return spark_profile(self.meter, dataset, self.rows_of(value).frame)

    def checkpoint(self, name: str, value: Any) -> Any:
        """Return the frame's checkpoint, computed now if it has none. Raises UbunyeError.

        On a session that has no checkpoints, return the frame itself.
        """
        if (rows := self.rows_of(value)).basis == "materialised":
            return rows.frame
        _refuse_stream(name, value)
        if not has_checkpoints(value.sparkSession):
            self.set_rows(value, Rows(value, "recomputed", awaits_write=True))
            return value
        with self.recorder.timed("Compute", "output", name):
            frame = self._compute("compute", name, value, checkpointed)
        self._checkpoints.append(frame)
        self.set_rows(value, Rows(frame, "materialised"))
        return frame

    def check(self, name: str, value: Any, work: Callable[[Any], _T]) -> _T:
        _refuse_stream(name, value)
        return self._compute("check", name, self.rows_of(value).frame, work)

    def _compute(self, verb: str, name: str, frame: Any, work: Callable[[Any], _T]) -> _T:
        try:
            return self.meter.run(f"{verb} {name}", frame.sparkSession, partial(work, frame))
        except Exception as error:
            raise UbunyeError(
                f"Spark could not compute {name} ({error_name(error)}). For its own message, run "
                f'{name}.write.format("noop").mode("append").save()'
            ) from None

    def quarantine(self, value: Any, rules: "Sequence[Rule]", by: "Evaluator") -> tuple[Any, Any]:
        from ubunye_core.expectations.judging import evaluator_of

        if self.rows_of(value).awaits_write:
            self.set_rows(value, Rows(value, "recomputed"))
            return by.split(FAILED_RULES)
        # The checked rows are freed when the run ends, so the variables get lazy frames again.
        lazy = evaluator_of(value, rules).split(FAILED_RULES)
        for frame, rows in zip(lazy, by.split(FAILED_RULES), strict=True):
            self.set_rows(frame, Rows(rows, "materialised"))
        return lazy

    def read(self, name: str, source: DeclaredLocation, namespace: Namespace) -> Any:
        session = find_session(namespace)  # first, as pyspark may not be installed
        from ubunye_core.adapters.spark.declared import read_source

        return read_source(name, source, session, self.inputs)

    def writer(self, value: Any, target: DeclaredLocation, checked: Any) -> Writer:
        from ubunye_core.adapters.spark.lazy_writer import LazyTarget
        from ubunye_core.adapters.spark.writer import SparkTarget

        if not has_checkpoints(value.sparkSession):
            return LazyTarget(target, value, self)
        return SparkTarget(target, checked, value.sparkSession, self.meter)

    def hash_inputs(self) -> None:
        self.inputs.hash()

    def verify_inputs(self) -> None:
        self.inputs.verify()

    def close(self) -> None:
        self._rows.clear()
        self._files.clear()
        while self._checkpoints:
            release(self._checkpoints.pop())
        self.inputs.close()
        self.meter.close()


def _refuse_stream(name: str, frame: Any) -> None:
    if frame.isStreaming:
        raise UbunyeError(f"{name} is a stream, whose rows never end. Use a task in foreachBatch.")
