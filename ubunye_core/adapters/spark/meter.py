"""A run's Spark jobs: asking Spark about a frame, and hashing it if that is affordable."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ubunye_core.adapters.spark.jobs import run_job
from ubunye_core.adapters.spark.plans import calls_users_code
from ubunye_core.adapters.spark.sessions import fault_of
from ubunye_core.adapters.spark.sizes import ObservedError, estimated_bytes
from ubunye_core.model.dependencies import Dependencies, Parameter
from ubunye_core.model.digests import digest
from ubunye_core.model.limits import SPARK_AUTO_MB, VERSION_TIMEOUT, limit
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.datasets import Basis, Direction, Location, measured, schema_only
from ubunye_core.runtime.spec import TaskSpec

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_T = TypeVar("_T")

# These change what a query computes, so a change in one is blamed on it.
SETTINGS = ("spark.sql.session.timeZone", "spark.sql.ansi.enabled")
RUNS_UDF = "hashing it would run your Python function"


class NoAnswerError(Exception):
    """Spark did not answer a question about a frame or a source. The message says why."""


class SparkMeter:
    def __init__(self, spec: TaskSpec, context: Context, dependencies: Dependencies) -> None:
        self._spec, self._context, self._dependencies = spec, context, dependencies
        self.used = False
        # Each holds its frame, so that no other can take its id.
        self._hashed: dict[int, tuple[DataFrame, Dataset]] = {}
        self._refusals: dict[int, tuple[DataFrame, str | None]] = {}

    def run(
        self,
        title: str,
        session: "SparkSession",
        work: Callable[[], _T],
        timeout: float | None = None,
    ) -> _T:
        self.note(session)
        with self._spec.working(title):
            return run_job(session, f"{self._spec.name.short}: {title}", work, timeout)

    def ask(self, title: str, session: "SparkSession", question: Callable[[], _T]) -> _T:
        """Within the time that a listing may take. Raises NoAnswerError or FileNotFoundError."""
        seconds = limit(VERSION_TIMEOUT)
        try:
            return self.run(title, session, question, seconds)
        except (FileNotFoundError, ObservedError):
            raise
        except TimeoutError:
            raise NoAnswerError(
                f"Spark took over {seconds:g} s to {title} ({VERSION_TIMEOUT})"
            ) from None
        except Exception as error:
            raise NoAnswerError(f"Spark failed to {title} ({fault_of(error)})") from None

    def note(self, session: "SparkSession") -> None:
        if not self.used:
            self.used = True
            self._dependencies.libraries.add("pyspark")
            self._dependencies.parameters |= session_parameters(session)

    def refusal(self, name: str, frame: "DataFrame") -> str | None:
        """Why this frame is not hashed unless that is asked for."""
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

    def dataset(
        self,
        name: str,
        direction: Direction,
        location: Location,
        frame: "DataFrame",
        basis: Basis,
        requested: bool,
    ) -> Dataset:
        if known := self._hashed.get(id(frame)):
            about = {"name": name, "direction": direction, "hash_seconds": 0.0, **vars(location)}
            return known[1].model_copy(update=about)
        if not requested and (reason := self.refusal(name, frame)):
            flag = "--in" if direction == "input" else "--out"
            advice = f"ask with {flag} NAME" + f", or raise {SPARK_AUTO_MB}" * (reason != RUNS_UDF)
            return schema_only(
                name, direction, location, frame, f"not measured: {reason}; {advice}"
            )
        work = partial(measured, name, direction, location, frame, self._spec.method, basis)
        dataset = self.run(f"hash {name}", frame.sparkSession, work)
        self._hashed[id(frame)] = (frame, dataset)
        return dataset

    def forget(self) -> None:
        self._hashed.clear()
        self._refusals.clear()

    def _too_large(self, name: str, frame: "DataFrame") -> str | None:
        most = limit(SPARK_AUTO_MB)
        try:
            size = self.ask(
                f"estimate the size of {name}",
                frame.sparkSession,
                lambda: 0 if frame.isStreaming else estimated_bytes(frame),
            )
        except ObservedError:
            return "hashing it would use up its Observation"
        except NoAnswerError as error:
            return str(error)
        if most == float("inf") or (size is not None and size <= most * 2**20):
            return None
        if size is None:
            return "Spark cannot estimate its size"
        return f"Spark estimates {size / 2**20:,.0f} MB to compute it"


def session_parameters(session: "SparkSession") -> dict[str, Parameter]:
    texts = {key: repr(session.conf.get(key)) for key in SETTINGS}
    return {key: Parameter(digest(text), text) for key, text in texts.items()}
