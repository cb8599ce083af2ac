"""The life of one run, whether it is a cell, a function or a `with` block."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

from ubunye_core.adapters.llm.ledger import Ledger
from ubunye_core.adapters.pandas.calls import PANDAS, FileCall
from ubunye_core.adapters.spark.checkpoints import Checkpoints
from ubunye_core.adapters.spark.inputs import SparkInputs
from ubunye_core.adapters.spark.listener import SparkBody
from ubunye_core.adapters.spark.reads import BodyReads
from ubunye_core.adapters.spark.writes import BodyWrites
from ubunye_core.inference.collector import TOO_MANY_FRAMES
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import stand_in_for_keys
from ubunye_core.model.locations import VERSION
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.plugins.registry import is_spark
from ubunye_core.runtime.accessed_files import AccessedFiles
from ubunye_core.runtime.checks import Checks, Frames
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.file_listener import PandasFiles
from ubunye_core.runtime.hooks import watching
from ubunye_core.runtime.interrupts import uninterrupted
from ubunye_core.runtime.patching import Call, Listener
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.recorder import Failure, Recorder
from ubunye_core.runtime.spec import TaskSpec
from ubunye_core.store.references import Reference
from ubunye_core.store.snapshots.by_reference import read_versions
from ubunye_core.store.snapshots.writing import with_snapshot

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from ubunye_core.runtime.targets import Targets

_running: list["TaskRun"] = []
_started_here: ContextVar[tuple["TaskRun", ...]] = ContextVar("ubunye_runs", default=())


@dataclass(frozen=True)
class Output:
    # None for a container of too many frames.
    frame: Any
    # If it has been hashed already.
    dataset: Dataset | None = None
    changed_indirectly: bool = False
    intermediate: bool = False
    # Named by the user, and so hashed however large it is.
    requested: bool = True


class Body(Frames, Protocol):
    """The user's code, as the run asks about it once it has ended."""

    def dependencies(self) -> Dependencies: ...

    def outputs(self) -> dict[str, Output]: ...

    def spark_session(self) -> "SparkSession | None":
        """The session to read the declared sources with; None to read them with pandas."""


class TaskRun:
    """Creating one starts it. Record the inputs under `starting`, run the body, then `finish`."""

    def __init__(
        self, spec: TaskSpec, context: Context, body: Body, plan: Plan | None = None
    ) -> None:
        self.spec, self.context, self.plan = spec, context, plan or Plan()
        self.recorder = recorder = Recorder(spec, context, body.frames)
        self._body = body
        self._checkpoints, self._lazy_inputs = Checkpoints(recorder), SparkInputs(recorder)
        self.checks = Checks(recorder, body, self._checkpoints)
        self._files = files = AccessedFiles(recorder, record_outputs=not self.plan.outputs)
        self._pandas = PandasFiles(recorder, files, self.checks)
        reads = BodyReads(recorder, files, self._lazy_inputs)
        writes = BodyWrites(
            recorder, files, self._checkpoints, self.checks, self._lazy_inputs, reads.own
        )
        self._spark = SparkBody(reads, writes, recorder.dependencies)
        self.ledger = Ledger(context.store, spec.name)
        self._targets: Targets | None = None
        self._while_body_runs = ExitStack()
        self._fault: str | None = None

    @contextmanager
    def starting(self) -> Iterator[None]:
        """If this raises, the run is over, and its body must not run."""
        try:
            self.recorder.begin()
            with self._shielded():
                stand_in_for_keys()
                self._open_declared()
                yield
                self.checks.state_planned(self.plan)
                with uninterrupted():
                    self._while_body_runs.enter_context(watching(self._on_call, _current_ledger))
            with uninterrupted():
                _started_here.set((*_runs_started_here(), self))
                _running.append(self)
                self._while_body_runs.callback(_running.remove, self)
                self._while_body_runs.enter_context(self.recorder.timed("Transform"))
        except BaseException as error:
            self.finish(Failure(error))
            raise

    @property
    def receipt(self) -> Receipt:
        return self.recorder.ended or self.recorder.running

    @property
    def is_over(self) -> bool:
        return self.recorder.ended is not None

    def input(self, name: str, frame: object, requested: bool = True) -> None:
        if is_spark(frame):
            self._lazy_inputs.add_frame(name, frame, requested)
        else:
            self.recorder.inputs[name] = self.recorder.measure(name, "input", frame)

    def read(self, name: str, reference: Reference, as_kept: bool = True) -> Any:
        """A version as the input `name`, or a list of them. HEAD is what it was at the start."""
        with self.recorder.timed("Reader:version", "input", name):
            found = read_versions(self.context.store, reference, self.receipt.started, as_kept)
        location = Location(VERSION, str(reference))
        for number, (version, frame) in enumerate(found):
            label = f"{name}[{number}]" if reference.last else name
            self.recorder.versions_read[label] = version.permanent
            if is_spark(frame):
                self._lazy_inputs.add_frame(label, frame, False, location)
            else:
                self.recorder.inputs[label] = self.recorder.measure(label, "input", frame, location)
        return [frame for _, frame in found] if reference.last else found[0][1]

    def finish(self, failure: Failure | None) -> None:
        """Save the receipt. Raises what fails a run whose body succeeded, such as a broken rule."""
        try:
            self._finish(failure)
        except KeyboardInterrupt as interrupt:
            if not self.is_over:  # it came while the receipt was being made
                self._finish(failure or Failure(interrupt))
            raise

    def _finish(self, failure: Failure | None) -> None:
        with uninterrupted():
            self._while_body_runs.close()
        try:
            with self._shielded():
                self.recorder.llm_calls, self.recorder.llm_budget = self.ledger.close()
                self.recorder.dependencies.add(self._body.dependencies())
                if failure is None and self.ledger.fault:
                    raise self.ledger.fault
                if failure is None and self._fault is None:
                    self._conclude()
                elif failure is None:
                    # Again, in case the body caught it.
                    self._refuse_to_skip()
        except BaseException as error:
            self._record(failure or Failure(error))
            if failure is None:
                raise
        else:
            # Whatever the body made of a missing answer, that is what went wrong.
            self._record(Failure(self.ledger.fault) if self.ledger.fault else failure)
        finally:
            # The run may be kept, and must not keep frames alive, or their rows on the executors.
            self._checkpoints.release()
            for holder in (self._spark, self._lazy_inputs, self.recorder.spark):
                holder.forget()

    @contextmanager
    def _shielded(self) -> Iterator[None]:
        """If recording trips over something unforeseen, the user's code still runs."""
        try:
            yield
        except UbunyeError:
            raise
        except Exception as error:
            self._fault = f"recording raised {type(error).__name__}. Please report this."
            self._refuse_to_skip()

    def _refuse_to_skip(self) -> None:
        """A write or a check that was asked for cannot be skipped quietly."""
        if self._fault and (self.plan.has_duties or self.checks.any_stated):
            raise UbunyeError(f"R{self._fault[1:]}") from None

    def _open_declared(self) -> None:
        self.recorder.dependencies.add_settings(self.plan.settings)
        for name, reference in self.plan.references.items():
            self._body.bind(name, self.read(name, reference))
        sources, targets = self.plan.sources, self.plan.targets
        if sources or targets:
            # Imported late, so that a task that declares no file never loads the readers.
            from ubunye_core.runtime.sources import read_source
            from ubunye_core.runtime.targets import Targets

            self._targets = Targets(targets, self.recorder)
            session = self._body.spark_session() if sources else None
            for name, location in sources.items():
                frame = read_source(name, location, session, self.recorder, self._lazy_inputs)
                self._body.bind(name, frame)

    def _on_call(self, call: Call) -> Listener:
        listener = None
        if self in (_runs_started_here() or _running):
            with self._shielded():
                if call.watched.owner == PANDAS:
                    listener = self._pandas.before(FileCall.of(call))
                else:
                    listener = self._spark.before(call)

        def on_result(result: Any) -> None:
            if listener:
                with self._shielded():
                    listener(result)

        return on_result

    def _conclude(self) -> None:
        replaced = self.checks.conclude(to_write=self.plan.targets)
        outputs = self._body.outputs() | {name: Output(frame) for name, frame in replaced.items()}
        to_write = {name: outputs[name].frame for name in self.plan.targets}
        for name, frame in to_write.items():
            to_write[name] = self._checkpoints.fixed(name, frame) if is_spark(frame) else frame

        self._lazy_inputs.hash()
        rows = {}
        for name, output in outputs.items():
            self.recorder.outputs[name], rows[name] = self._measured(name, output)
        # A Spark frame is kept from its sources, which must then be verified, and may be replaced.
        self._keep({n: f for n, f in rows.items() if is_spark(f) and n not in to_write})
        self._lazy_inputs.verify()
        self.recorder.outputs |= self._files.outputs(taken=outputs)
        if self._targets:
            self._targets.write(to_write)
        # After the user's own writes, which need the disk more, and which Delta may have kept.
        self._keep(rows | to_write)
        for name, output in outputs.items():
            marks = {
                "changed_indirectly": output.changed_indirectly,
                "intermediate": output.intermediate,
            }
            self.recorder.outputs[name] = self.recorder.outputs[name].model_copy(update=marks)

    def _keep(self, frames: Mapping[str, Any]) -> None:
        for name, frame in frames.items():
            if frame is not None:
                self.recorder.outputs[name] = self.recorder.keep(self.recorder.outputs[name], frame)

    def _measured(self, name: str, output: Output) -> tuple[Dataset, Any]:
        """Also return the frame whose rows were hashed."""
        frame, recorder = output.frame, self.recorder
        if frame is None:
            return unmeasured(name, "output", Location("container"), TOO_MANY_FRAMES), None
        if is_spark(frame):
            rows = self._checkpoints.of(frame)
            # Hashing it and then keeping it would call the function twice for each row.
            if (
                output.requested
                and rows.basis == "recomputed"
                and recorder.spark.runs_udf(name, frame)
            ):
                with suppress(UbunyeError):  # hashing it will fail too, and say why
                    self._checkpoints.fixed(name, frame)
                rows = self._checkpoints.of(frame)
            frame, requested = rows.frame, output.requested or rows.basis != "recomputed"
            dataset = recorder.measure(name, "output", frame, basis=rows.basis, requested=requested)
            dataset = with_snapshot(dataset, rows.kept)
        else:
            dataset = output.dataset or recorder.measure(name, "output", frame)
        return dataset, frame

    def _record(self, failure: Failure | None) -> None:
        self.recorder.expectations = self.checks.results
        if self._fault and failure is None:
            # Saved as an error, so that no gate can pass on it.
            stub = self.recorder.finish(Failure(UbunyeError(self._fault)))
            recorded = replace(stub, unsaved=self._fault)
        else:
            recorded = self.recorder.finish(failure)
        if self.context.show and (recorded.unsaved or not self.spec.quiet):
            self.context.show(recorded)
        if recorded.unsaved:
            problem = f"{self.spec.name.short} has no receipt: {recorded.unsaved}"
            if self.context.handover and failure is None:
                raise UbunyeError(problem)
            if not self.context.show:
                warnings.warn(problem, stacklevel=2)


def _runs_started_here() -> list[TaskRun]:
    return [run for run in _started_here.get() if run in _running]


def run_in_progress() -> TaskRun | None:
    """The innermost run of this thread or coroutine; else the newest, which started the thread."""
    return next(reversed(_runs_started_here() or _running), None)


def _current_ledger() -> Ledger | None:
    run = run_in_progress()
    return run.ledger if run else None


def current_run(asker: str) -> TaskRun:
    if (run := run_in_progress()) is None:
        raise UbunyeError(
            f"{asker}() works only while a task runs. "
            "Call it in a %%ubunye_task cell, or under ubunye_core.task."
        )
    return run
