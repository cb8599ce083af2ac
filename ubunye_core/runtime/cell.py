"""A task whose inputs and outputs are names in a namespace: a notebook cell."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ubunye_core.adapters.spark.idioms import used_as_spark
from ubunye_core.adapters.spark.sessions import find_session
from ubunye_core.inference.block import Block, Candidate
from ubunye_core.inference.collector import TOO_MANY_FRAMES
from ubunye_core.inference.paths import frames_in
from ubunye_core.model.dependencies import BODY, Dependencies
from ubunye_core.model.errors import UbunyeError, did_you_mean
from ubunye_core.plugins.registry import is_frame, is_spark
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.run import Output, TaskRun
from ubunye_core.runtime.spec import TaskSpec

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class BlockTask:
    def __init__(
        self, spec: TaskSpec, context: Context, plan: Plan, namespace: dict[str, Any]
    ) -> None:
        self._namespace = namespace
        self._requested: set[str] = set()
        self._block: Block | None = None
        self._statements: Sequence[ast.stmt] = ()
        self.run = TaskRun(spec, context, self, plan)

    def start(self, text: str, statements: Sequence[ast.stmt]) -> None:
        """Read and hash the inputs. If this raises, the run is over and its body must not run."""
        self._statements = statements
        self.run.recorder.dependencies.sources[BODY] = text
        with self.run.starting():
            frames: dict[str, Any] = {}
            for name in self.run.plan.inputs:
                frames |= self._declared("--in", name, "before the cell runs")
            self._requested = set(frames)
            self._block = Block(statements, self._namespace)
            for label, frame in (frames | self._block.inputs()).items():
                if label not in self.run.recorder.inputs:
                    self.run.input(label, frame, requested=label in self._requested)

    def frames(self) -> dict[str, Any]:
        return {name: value for name, value in list(self._namespace.items()) if is_frame(value)}

    def bind(self, name: str, frame: object) -> None:
        self._namespace[name] = frame

    def may_write(self, name: str) -> bool:
        return self._block is None or self._block.may_write(name) or name not in self.frames()

    def spark_session(self) -> "SparkSession | None":
        plan = self.run.plan
        backend = plan.backend or (
            "spark"
            if plan.needs_spark or used_as_spark(self._statements, plan.sources, self._namespace)
            else "pandas"
        )
        return find_session(self._namespace.get("spark")) if backend == "spark" else None

    def dependencies(self) -> Dependencies:
        if self._block is None:
            return Dependencies()
        for label in self._block.unread_inputs() - self._requested:
            self.run.recorder.inputs.pop(label, None)
        return self._block.dependencies()

    def outputs(self) -> dict[str, Output]:
        if self.run.plan.outputs or self._block is None:
            return self._declared_outputs()
        found = [(c, output) for c in self._block.candidates() if (output := self._as_output(c))]
        intermediates = self._block.intermediates({candidate.name for candidate, _ in found})
        return {c.label: replace(out, intermediate=c.name in intermediates) for c, out in found}

    def _declared_outputs(self) -> dict[str, Output]:
        outputs: dict[str, Output] = {}
        for name, location in self.run.plan.outputs.items():
            frames = self._declared("--out", name, "after the cell")
            if location and name not in frames:
                raise UbunyeError(
                    f"--out {name}: a file holds one frame. Join them, as with pd.concat."
                )
            is_new = name not in self.run.recorder.inputs
            if is_new and self._block and self._block.left_alone(name):
                # A cell that only saves a frame did not make it.
                self.run.input(name, frames[name])
            outputs |= {label: Output(frame) for label, frame in frames.items()}
        return outputs

    def _declared(self, flag: str, name: str, when: str) -> dict[str, Any]:
        if name not in self._namespace:
            hint = (
                did_you_mean(name, self.frames()) or " Check the name, and that its cell has run."
            )
            raise UbunyeError(f"{flag} {name}: there is no variable {name} {when}.{hint}")
        value = self._namespace[name]
        frames = frames_in(name, value)
        if not frames:
            what = TOO_MANY_FRAMES if frames is None else f"its type is {type(value).__name__}"
            raise UbunyeError(f"{flag} {name}: {what}. Name a frame, or a dict or list of frames.")
        return frames

    def _as_output(self, candidate: Candidate) -> Output | None:
        before = self.run.recorder.inputs.get(candidate.label)
        if candidate.written:
            return Output(candidate.frame, requested=False)
        if before is None or before.columns is None or is_spark(candidate.frame):
            return None
        # A helper or an alias may have changed it, and nothing but a second hash can tell.
        after = self.run.recorder.recheck(candidate.label, candidate.frame)
        changed = (before.exact_hash, before.columns) != (after.exact_hash, after.columns)
        if changed or (before.name, before.exact_hash) in self._last_changed_indirectly:
            return Output(candidate.frame, after, changed_indirectly=True)
        return None

    @cached_property
    def _last_changed_indirectly(self) -> set[tuple[str, str | None]]:
        """Running `add_total(df)` again changes nothing, but df has not stopped being an output."""
        with suppress(UbunyeError):
            if previous := self.run.recorder.history.previous(self.run.receipt):
                return {(o.name, o.exact_hash) for o in previous.outputs if o.changed_indirectly}
        return set()
