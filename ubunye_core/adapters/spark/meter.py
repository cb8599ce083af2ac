"""A run's Spark jobs: asking Spark about a frame, and hashing it if that is affordable."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ubunye_core.adapters.spark import ADAPTER
from ubunye_core.adapters.spark.jobs import run_job
from ubunye_core.adapters.spark.plans import (
    ObservedError,
    calls_users_code,
    estimated_bytes,
    small_scan,
)
from ubunye_core.hashing.result import Fingerprint, schema_hash
from ubunye_core.model.errors import error_name, listed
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
        self._scans: dict[int, tuple[DataFrame, list[str] | None]] = {}
        self._found: dict[int, tuple[DataFrame, Fingerprint]] = {}
        self._waiting: Mapping[str, DataFrame] = {}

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

    def small_scan(self, name: str, frame: "DataFrame") -> list[str] | None:
        """Return the frame's files if one task can hash it quickly, and else None."""
        if id(frame) not in self._scans:
            # Spark plans a frame only once, and would then miss a cache that the user adds later.
            is_planned, files = id(frame) in self._refusals, None

            def question() -> list[str] | None:
                return small_scan(frame if is_planned else frame.alias("planned"))

            with suppress(NoAnswerError, FileNotFoundError):
                files = self.ask(f"plan {name}", frame.sparkSession, question)
            self._scans[id(frame)] = (frame, files)
        return self._scans[id(frame)][1]

    def share_next_job(self, frames: Mapping[str, "DataFrame"]) -> None:
        """Let the small ones among these frames be hashed with the next small frame."""
        self._waiting = frames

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
            # Planning a read of Delta takes jobs of its own.
            may_share = blank.format != "delta"
            find = partial(self._fingerprint, name, frame, may_share)
            dataset = measured(blank, frame, self._spec.method, basis, find)
            self._hashed[id(frame)] = (frame, dataset)
            return dataset

        return self.recorder.measure(name, direction, frame, location, hasher)

    def describe(self, name: str, frame: "DataFrame", why: str) -> Dataset:
        """Record an output's columns, and say why it has no hash."""
        self.note(frame.sparkSession)

        def hasher(blank: Dataset) -> Dataset:
            return _with_schema(blank, frame).replace(hash_error=why)

        return self.recorder.measure(name, "output", frame, None, hasher)

    def close(self) -> None:
        self._hashed.clear()
        self._refusals.clear()
        self._scans.clear()
        self._found.clear()
        self._waiting = {}

    def _fingerprint(self, name: str, frame: "DataFrame", may_share: bool) -> Fingerprint:
        if may_share and id(frame) not in self._found and self.small_scan(name, frame) is not None:
            self._hash_with_waiting(name, frame)
        if found := self._found.get(id(frame)):
            return found[1]
        work = partial(ADAPTER.fingerprint, frame, self._spec.method)
        return self.run(f"hash {name}", frame.sparkSession, work)

    def _hash_with_waiting(self, name: str, frame: "DataFrame") -> None:
        from ubunye_core.adapters.spark.hashing import spark_fingerprints  # it needs pyspark

        session, waiting, self._waiting = frame.sparkSession, self._waiting, {}
        batch = {
            id(other): (label, other)
            for label, other in [*waiting.items(), (name, frame)]
            if other.sparkSession is session and id(other) not in {*self._hashed, *self._found}
            if self.small_scan(label, other) is not None
        }
        labels, frames = zip(*batch.values(), strict=True)
        work = partial(spark_fingerprints, frames, self._spec.method, in_one_task=True)
        try:
            found = self.run(f"hash {listed(labels)}", session, work)
        except Exception:
            if len(frames) == 1:
                raise
            return  # each is now hashed alone, so that only the one at fault has the error
        self._found |= {id(one): (one, its) for one, its in zip(frames, found, strict=True)}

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
