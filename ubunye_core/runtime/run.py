"""The life of one run, whether it is a cell, a function or a `with` block."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ubunye_core.model.dependencies import BODY, Dependencies
from ubunye_core.model.errors import UbunyeError, UnsupportedError
from ubunye_core.model.llm_settings import stand_in_for_keys
from ubunye_core.model.locations import VERSION
from ubunye_core.model.logs import apply_debug_variable, log, log_fault
from ubunye_core.model.receipt import ExpectationResult, Receipt
from ubunye_core.plugins.registry import adapter_named, adapters, broken_plugins
from ubunye_core.progress import closing
from ubunye_core.runtime.accessed_files import AccessedFiles
from ubunye_core.runtime.ambient import watching_ambient
from ubunye_core.runtime.body import Body
from ubunye_core.runtime.checks import Checks
from ubunye_core.runtime.context import Context, Recorded
from ubunye_core.runtime.datasets import Location
from ubunye_core.runtime.displays import Displays
from ubunye_core.runtime.hooks import LibraryCall, OnResult, failed_integrations, watching
from ubunye_core.runtime.interrupts import uninterrupted
from ubunye_core.runtime.outputs import record_outputs
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.recorder import Failure, Recorder
from ubunye_core.runtime.spec import TaskSpec
from ubunye_core.runtime.stand_ins import written_for
from ubunye_core.store.references import Reference
from ubunye_core.store.snapshots.reading import read_versions

if TYPE_CHECKING:
    from ubunye_core.runtime.targets import Targets

_L = TypeVar("_L", bound="Listener")

_running: list["TaskRun"] = []
_started_here: ContextVar[tuple["TaskRun", ...]] = ContextVar("ubunye_runs", default=())


class Listener:
    """Records one run's calls to one library. It is made at the first such call."""

    def __init__(self, run: "TaskRun") -> None:
        self.run = run

    def before(self, call: LibraryCall) -> OnResult | None:
        """Return a callback for the call's result, if one is needed."""
        return None

    def close(self) -> UbunyeError | None:
        """End the recording. Return any error that must fail the run even if it was caught."""
        return None


class TaskRun:
    """One run. Call `prepare`, run the body, and call `finish`; `recorded` has the outcome."""

    def __init__(self, spec: TaskSpec, context: Context, body: Body, plan: Plan) -> None:
        self.spec, self.context, self.plan, self.body = spec, context, plan, body
        self.recorder = Recorder(spec, context)
        if body.text:  # Now, so that a run can be refreshed however early it is interrupted.
            self.recorder.dependencies.sources[BODY] = body.text
        self.checks = Checks(self.recorder, body)
        self.files = AccessedFiles(self.recorder, record_outputs=not plan.outputs)
        self.displays = Displays(self.recorder, body.volatile, str(context.store.root))
        self.recorded: Recorded | None = None
        # The asyncio task that runs the body, if there is one.
        self.coroutine = current_coroutine()
        self._listeners: dict[type[Listener], Listener] = {}
        self._lock = threading.Lock()
        self.targets: Targets | None = None
        self._while_body_runs = ExitStack()
        self._fault: str | None = None
        # All that it may depend on, once it is prepared.
        self.expected = Dependencies()
        # Called once the outputs of a body that has succeeded are recorded.
        self.on_success: Callable[[], None] | None = None
        self._stands_for: Dependencies | None = None

    @property
    def receipt(self) -> Receipt:
        return self.recorder.ended or self.recorder.running

    @property
    def is_over(self) -> bool:
        return self.recorder.ended is not None

    @property
    def to_show(self) -> Recorded | None:
        """The outcome for a card. A quiet task has none, unless its receipt was not saved."""
        is_shown = self.recorded and (self.recorded.unsaved or not self.spec.quiet)
        return self.recorded if is_shown else None

    def prepare(self) -> None:
        """Read and hash the inputs. If this raises, the run is over, and its body must not run."""
        try:
            apply_debug_variable()
            self.recorder.begin()
            with self.shielded():
                self._prepare()
            with uninterrupted():
                _started_here.set((*runs_started_here(), self))
                _running.append(self)
                self._while_body_runs.callback(_running.remove, self)
                self._while_body_runs.enter_context(self.recorder.timed("Transform"))
        except BaseException as error:
            self.finish(Failure(error))
            raise

    def finish(self, failure: Failure | None) -> None:
        """Save the receipt. Raises what fails a run whose body succeeded, such as a broken rule."""
        try:
            with closing(not self.spec.quiet):
                self._finish(failure)
        except KeyboardInterrupt as interrupt:
            if not self.is_over:  # it came while the receipt was being made
                self._finish(failure or Failure(interrupt))
            raise

    def stand_for(self, found: Dependencies, expectations: list[ExpectationResult]) -> None:
        """End with an earlier run's findings. The recorder must have been given its datasets."""
        self._stands_for, self.recorder.expectations = found, expectations

    def is_running_here(self) -> bool:
        """Return whether what this thread or coroutine does may be this run's work."""
        return self in (runs_started_here() or _running)

    def while_body_runs(self, context: AbstractContextManager[object]) -> None:
        with uninterrupted():
            self._while_body_runs.enter_context(context)

    def listener(self, cls: type[_L]) -> _L:
        with self._lock:
            if cls not in self._listeners:
                self._listeners[cls] = cls(self)
            return cast(_L, self._listeners[cls])

    def read(self, name: str, reference: Reference, exact_type: bool = True) -> Any:
        """Return a version, or a list of them, as an input. HEAD is what it was at the start."""
        with self.recorder.timed("Reader:version", "input", name):
            store, until = self.context.store, self.receipt.started
            found = read_versions(store, reference, until, exact_type, self.context.here)
        location = Location(VERSION, str(reference))
        for number, (version, value) in enumerate(found):
            label = f"{name}[{number}]" if reference.last else name
            self.recorder.versions_read[label] = version.permanent
            self.recorder.tracker(value).add_input(label, value, False, location)
        return [value for _, value in found] if reference.last else found[0][1]

    def _prepare(self) -> None:
        stand_in_for_keys()
        self._read_declared()
        prepared = self.body.prepare(self.plan)
        self.expected = prepared.dependencies
        # One block of progress for all, as each block starts a thread.
        with self.spec.working("hash the inputs"):
            for label, value in prepared.inputs.items():
                if label not in self.recorder.inputs:
                    is_requested = label in prepared.requested
                    self.recorder.tracker(value).add_input(label, value, is_requested)
        self.checks.state_planned(self.plan)
        self.while_body_runs(watching(self._on_call))
        self.while_body_runs(self.files.watching(self.is_running_here))
        self.while_body_runs(watching_ambient(self.recorder))
        self._check_hooks(prepared.dependencies)

    def _read_declared(self) -> None:
        plan, body = self.plan, self.body
        self.recorder.dependencies.add_settings(plan.settings)
        for name, reference in plan.references.items():
            body.bind(name, self.read(name, reference))
        if plan.targets:
            # Imported late, so that a task that declares no file never loads the writers.
            from ubunye_core.runtime.targets import Targets

            self.targets = Targets(plan.targets, self.recorder)
        if plan.sources:
            code = (body.statements, body.namespace)
            claims = (a.name for a in adapters() if a.claims_sources(plan, *code))
            backend = adapter_named(plan.backend or next(claims, "pandas"))
            tracker = self.recorder.tracker_of(backend)
            for name, source in plan.sources.items():
                if stand_in := source.path and written_for(source.path):
                    source = replace(source, path=stand_in)
                body.bind(name, tracker.read(name, source, body.namespace))

    def _check_hooks(self, dependencies: Dependencies) -> None:
        """Note each library that the code may use and that is not watched. Raises UbunyeError."""
        failed = self.recorder.failed_hooks
        failed |= {f"plugin {name}" for name in broken_plugins()}
        used = dependencies.libraries | {d.format for d in self.recorder.inputs.values()}
        for integration in failed_integrations():
            if (library := integration.library) in used or dependencies.untracked:
                failed.add(library)
                if integration.is_required():
                    raise UbunyeError(
                        f"The calls of this version of {library} cannot be watched, so they could "
                        f"be neither replayed nor limited. Install another version of {library}."
                    )

    def _on_call(self, call: LibraryCall) -> OnResult | None:
        if self.is_running_here():
            with self.shielded():
                listener: Listener = self.listener(resolve_name(call.integration.listener))
                return (on_result := listener.before(call)) and self.shielded()(on_result)
        return None

    def _finish(self, failure: Failure | None) -> None:
        with uninterrupted():
            self._while_body_runs.close()
            # Otherwise the context would keep this run, and so its frames, until the next one.
            _started_here.set(tuple(runs_started_here()))
        overriding = None
        try:
            with self.shielded():
                errors = [listener.close() for listener in list(self._listeners.values())]
                overriding = next(filter(None, errors), None)
                if self._stands_for:
                    self.recorder.dependencies = self._stands_for
                else:
                    self._note_body(overriding, has_succeeded=failure is None)
        except BaseException as error:
            self._record(failure or Failure(error))
            if failure is None:
                raise
        else:
            # A listener's error is the cause, even if the body raised another in its place.
            self._record(Failure(overriding) if overriding else failure)
        finally:
            # The listeners refer to the run, and the cycle would keep its frames alive.
            self.coroutine, self.on_success, self._listeners = None, None, {}
            for tracker in self.recorder.trackers():
                tracker.close()

    def _note_body(self, error: UbunyeError | None, has_succeeded: bool) -> None:
        self.recorder.dependencies.add(self.body.dependencies())
        for label in self.body.unread_inputs():
            self.recorder.inputs.pop(label, None)
        if has_succeeded:
            self._conclude(error)

    def _conclude(self, error: UbunyeError | None) -> None:
        if error:
            raise error
        if self._fault:
            self._refuse_to_skip()  # again, in case the body caught it
            return
        self._check_hooks(self.recorder.dependencies)
        quarantined = self.checks.conclude(to_write=self.plan.targets)
        with self.spec.working("record the outputs"):
            record_outputs(self, quarantined)
            self.checks.confirm()
            if self.on_success:
                self.on_success()

    def _record(self, failure: Failure | None) -> None:
        if not self._stands_for:
            self.recorder.expectations = self.checks.results
        frames = self.body.frames().values()
        if self._fault and failure is None:
            # Saved as an error, so that no gate can pass on it.
            stub = self.recorder.finish(Failure(UbunyeError(self._fault)), frames)
            self.recorded = replace(stub, unsaved=self._fault)
        else:
            self.recorded = self.recorder.finish(failure, frames)
        log.debug("run %s of %s: %s", self.receipt.short_id, self.spec.name, self.receipt.status)
        if self.recorded.unsaved and self.context.handover and failure is None:
            raise UbunyeError(self.recorded.problem)

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """Let the user's code run on if recording meets something unforeseen."""
        try:
            yield
        except UnsupportedError as error:
            self._fault = f"recording stopped: {error}"
            self._refuse_to_skip()
        except UbunyeError:
            raise
        except Exception as error:
            log_fault(f"recording {self.spec.name.short}")
            advice = "Please report this, with the traceback that UBUNYE_DEBUG=1 prints."
            self._fault = f"recording raised {type(error).__name__}. {advice}"
            self._refuse_to_skip()

    def _refuse_to_skip(self) -> None:
        """Fail the run if our fault would skip a write or a check that the user asked for."""
        if self._fault and (self.plan.declares_work or self.checks.any_stated):
            raise UbunyeError(f"R{self._fault[1:]}") from None


def current_coroutine() -> "asyncio.Task[Any] | None":
    with suppress(RuntimeError):
        return asyncio.current_task()
    return None


def runs_started_here() -> list[TaskRun]:
    return [run for run in _started_here.get() if run in _running]


def run_in_progress() -> TaskRun | None:
    """Return the innermost run of this thread or coroutine, or else the newest of any."""
    return next(reversed(runs_started_here() or _running), None)


def current_run(caller: str) -> TaskRun:
    if (run := run_in_progress()) is None:
        raise UbunyeError(
            f"{caller}() works only while a task runs. "
            "Call it in a task cell, or under ubunye_core.task."
        )
    return run
