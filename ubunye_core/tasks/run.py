"""The life of one run, whether it is a cell, a function or a `with` block."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ubunye_core.errors import UbunyeError
from ubunye_core.inference.reach import TOO_MANY_FRAMES
from ubunye_core.receipt import Dataset, Receipt
from ubunye_core.recording.context import Context, Recorded
from ubunye_core.recording.datasets import Place, unmeasured
from ubunye_core.recording.recorder import Failure, Recorder
from ubunye_core.recording.spec import TaskSpec

_running: list["TaskRun"] = []
_started_here: ContextVar[tuple["TaskRun", ...]] = ContextVar("ubunye_runs", default=())


@dataclass(frozen=True)
class Output:
    # None for a container of too many frames.
    frame: Any
    # If it has been hashed already.
    dataset: Dataset | None = None
    in_place: bool = False
    intermediate: bool = False


class TaskRun:
    """Creating one starts it. Call `input` as needed, `start_body`, and in any case `finish`."""

    def __init__(self, spec: TaskSpec, context: Context) -> None:
        self.spec, self.context = spec, context
        self.recorder = Recorder(spec, context)
        self.receipt: Receipt = self.recorder.running
        self._body = ExitStack()
        self._fault: str | None = None

    def input(self, name: str, frame: object) -> None:
        self.recorder.inputs[name] = self.recorder.measure(name, "input", frame)

    def start_body(self) -> None:
        _started_here.set((*(run for run in _started_here.get() if run in _running), self))
        _running.append(self)
        self._body.callback(_running.remove, self)
        self._body.enter_context(self.recorder.timed("Transform"))

    def finish(
        self,
        failure: Failure | None,
        describe: Callable[[], None],
        collect: Callable[[], Mapping[str, Output]],
    ) -> None:
        """Save the receipt. `describe` fills in the dependencies; `collect` finds the outputs.

        Raises what fails the run after its body succeeded, such as Ctrl-C during hashing.
        """
        self._body.close()
        try:
            with self.shielded():
                describe()
                if failure is None and self._fault is None:
                    self._conclude(collect())
        except BaseException as error:
            self._record(failure or Failure(error))
            if failure is None:
                raise
        else:
            self._record(failure)

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """If recording trips over something unforeseen, the user's code still runs."""
        try:
            yield
        except UbunyeError:
            raise
        except Exception as error:
            kind = type(error).__name__
            self._fault = f"recording raised {kind}. Please report this, with the task's code."

    def _conclude(self, outputs: Mapping[str, Output]) -> None:
        for name, output in outputs.items():
            if output.frame is None:
                dataset = unmeasured(name, "output", Place("container"), TOO_MANY_FRAMES)
            else:
                dataset = output.dataset or self.recorder.measure(name, "output", output.frame)
            marks = {"in_place": output.in_place, "intermediate": output.intermediate}
            self.recorder.outputs[name] = dataset.model_copy(update=marks)

    def _record(self, failure: Failure | None) -> None:
        if self._fault and failure is None:
            # Saved as an error, so that no gate can pass on it.
            stub = self.recorder.finish(Failure(UbunyeError(self._fault))).receipt
            recorded = Recorded(stub, self._fault)
        else:
            recorded = self.recorder.finish(failure)
        self.receipt = recorded.receipt
        if self.context.show and (recorded.unsaved or not self.spec.quiet):
            self.context.show(recorded)
        if recorded.unsaved:
            problem = f"{self.spec.name.short} has no receipt: {recorded.unsaved}"
            if self.context.handover and failure is None:
                raise UbunyeError(problem)
            if not self.context.show:
                warnings.warn(problem, stacklevel=2)


def current_run(asker: str) -> TaskRun:
    """The innermost run of this thread or coroutine; else the newest, which started the thread."""
    runs = [run for run in _started_here.get() if run in _running] or _running
    if not runs:
        raise UbunyeError(
            f"{asker}() works only while a task runs. "
            "Call it in a %%ubunye_task cell, or under ubunye_core.task."
        )
    return runs[-1]
