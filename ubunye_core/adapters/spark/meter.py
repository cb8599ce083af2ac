"""A run's Spark jobs: asking Spark about a frame, and hashing it if that is affordable."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ubunye_core.adapters.spark import ADAPTER
from ubunye_core.adapters.spark.jobs import run_job
from ubunye_core.adapters.spark.plans import ObservedError, calls_users_code, estimated_bytes
from ubunye_core.hashing.result import schema_hash
from ubunye_core.model.errors import error_name
from ubunye_core.model.limits import SPARK_AUTO_MB, VERSION_TIMEOUT, limit
from ubunye_core.model.receipt import ColumnDigest, Dataset
from ubunye_core.runtime.datasets import Basis, Direction, Location, measured
from ubunye_core.runtime.recorder import Recorder

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_T = TypeVar("_T")

RUNS_UDF = "hashing it would run your Python function"


class NoAnswerError(Exception):
    """Spark did not answer a question about a frame or a source. The message says why."""


class SparkMeter:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self._spec = recorder, recorder.spec
        # Each holds its frame, so that no other can take its id.
        self._hashed: dict[int, tuple[DataFrame, Dataset]] = {}
        self._refusals: dict[int, tuple[DataFrame, str | None]] = {}

    def run(
        self, title: str, session: Any, work: Callable[[], _T], wait: float | None = None
    ) -> _T:
        self.note(session)
        with self._spec.working(title):
            return run_job(session, f"{self._spec.name.short}: {title}", work, wait)

    def ask(self, title: str, session: "SparkSession", question: Callable[[], _T]) -> _T:
        """Run it within the listing timeout. Raises NoAnswerError or FileNotFoundError."""
        seconds = limit(VERSION_TIMEOUT)
        try:
            return self.run(title, session, question, seconds)
        except (FileNotFoundError, ObservedError):
            raise
        except TimeoutError:
            problem = f"Spark took over {seconds:g} s to {title} ({VERSION_TIMEOUT})"
            raise NoAnswerError(problem) from None
        except Exception as error:
            raise NoAnswerError(f"Spark failed to {title} ({error_name(error)})") from None

    def note(self, session: "SparkSession") -> None:
        """Record that the run uses Spark, with the settings that can change what it computes."""
        if self.recorder.backend != "spark":
            self.recorder.backend = "spark"
            self.recorder.dependencies.libraries.add("pyspark")
            self.recorder.dependencies.add_texts(ADAPTER.current_settings({"spark": session}))

    def refusal(self, name: str, frame: "DataFrame") -> str | None:
        """Return why this frame is hashed only on request, or None if it is cheap and safe."""
        if id(frame) not in self._refusals:
            reason = RUNS_UDF if self.runs_udf(name, frame) else self._too_large(name, frame)
            self._refusals[id(frame)] = (frame, reason)
        return self._refusals[id(frame)][1]

    def runs_udf(self, name: str, frame: "DataFrame") -> bool:
        # A frame that cannot be planned cannot be computed either, and that says why.
        with suppress(NoAnswerError, FileNotFoundError):
            question = partial(calls_users_code, frame)
            return not frame.isStreaming and self.ask(f"plan {name}", frame.sparkSession, question)
        return False

    def measure(
        self,
        name: str,
        direction: Direction,
        frame: "DataFrame",
        location: Location | None,
        basis: Basis,
        requested: bool,
    ) -> Dataset:
        """Hash a frame once in a run. Unless it is `requested`, it may be refused."""

        def hasher(blank: Dataset) -> Dataset:
            if known := self._hashed.get(id(frame)):
                keys = ("name", "direction", "format", "location", "catalog")
                return known[1].replace(hash_seconds=0.0, **{k: getattr(blank, k) for k in keys})
            if not requested and (why := self.refusal(name, frame)):
                advice = f"ask with {'--in' if direction == 'input' else '--out'} NAME"
                advice += "" if why == RUNS_UDF else f", or raise {SPARK_AUTO_MB}"
                error = f"not measured: {why}; {advice}"
                return _with_schema(blank, frame).replace(hash_error=error)
            work = partial(measured, blank, frame, self._spec.method, basis)
            dataset = self.run(f"hash {name}", frame.sparkSession, work)
            self._hashed[id(frame)] = (frame, dataset)
            return dataset

        return self.recorder.measure(name, direction, frame, location, hasher)

    def close(self) -> None:
        self._hashed.clear()
        self._refusals.clear()

    def _too_large(self, name: str, frame: "DataFrame") -> str | None:
        max_mb, session = limit(SPARK_AUTO_MB), frame.sparkSession

        def estimate() -> float | None:
            return 0 if frame.isStreaming else estimated_bytes(frame)

        try:
            size = self.ask(f"estimate the size of {name}", session, estimate)
        except ObservedError:
            return "hashing it would use up its Observation"
        except NoAnswerError as error:
            return str(error)
        if max_mb == float("inf") or (size is not None and size <= max_mb * 2**20):
            return None
        if size is None:
            return "Spark cannot estimate its size"
        return f"Spark estimates {size / 2**20:,.0f} MB to compute it"


def _with_schema(dataset: Dataset, frame: "DataFrame") -> Dataset:
    """Return the dataset with the frame's columns, which cost nothing to know."""
    from ubunye_core.adapters.spark.types import logical_schema  # it needs pyspark

    try:
        schema = logical_schema(frame)
    except Exception:  # on Connect, a frame can outlive its view or its files
        return dataset
    columns = [ColumnDigest(name=column, type=kind) for column, kind in schema]
    return dataset.replace(schema_hash=schema_hash(schema), columns=columns)
