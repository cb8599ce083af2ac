"""A task whose inputs and outputs are names in a namespace: a notebook cell."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ubunye_core.errors import UbunyeError, did_you_mean
from ubunye_core.frames import is_frame
from ubunye_core.inference.block import Block, Candidate
from ubunye_core.inference.paths import frames_in
from ubunye_core.inference.reach import TOO_MANY_FRAMES
from ubunye_core.receipt import Dataset
from ubunye_core.recording.recorder import Failure
from ubunye_core.tasks.run import Output, TaskRun


class BlockTask:
    def __init__(
        self,
        run: TaskRun,
        namespace: dict[str, Any],
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
    ) -> None:
        """`inputs` are added to the inferred ones; any `outputs` replace the inferred ones."""
        self.run = run
        self._namespace = namespace
        self._declared_inputs, self._declared_outputs = inputs, outputs
        self._asked_for: set[str] = set()
        self._block: Block | None = None

    def start(self, statements: Sequence[ast.stmt]) -> None:
        """Hash the inputs. If this raises, the run is over and its body must not run."""
        try:
            with self.run.shielded():
                self._read_inputs(statements)
        except BaseException as error:
            self.finish(Failure(error))
            raise
        self.run.start_body()

    def finish(self, failure: Failure | None) -> None:
        self.run.finish(failure, self._describe, self._collect)

    def _read_inputs(self, statements: Sequence[ast.stmt]) -> None:
        frames: dict[str, Any] = {}
        for name in self._declared_inputs:
            frames |= self._declared("--in", name, "before the cell runs")
        self._asked_for = set(frames)
        self._block = Block(statements, self._namespace)
        for label, frame in (frames | self._block.inputs()).items():
            self.run.input(label, frame)

    def _declared(self, flag: str, name: str, when: str) -> dict[str, Any]:
        if name not in self._namespace:
            known = [key for key, value in self._namespace.items() if is_frame(value)]
            hint = did_you_mean(name, known) or " Check the name, and that its cell has run."
            raise UbunyeError(f"{flag} {name}: there is no variable {name} {when}.{hint}")
        value = self._namespace[name]
        frames = frames_in(name, value)
        if not frames:
            what = TOO_MANY_FRAMES if frames is None else f"its type is {type(value).__name__}"
            raise UbunyeError(f"{flag} {name}: {what}. Name a frame, or a dict or list of frames.")
        return frames

    def _describe(self) -> None:
        if self._block:
            self.run.recorder.dependencies.add(self._block.dependencies())
            for label in self._block.unread_inputs() - self._asked_for:
                self.run.recorder.inputs.pop(label, None)

    def _collect(self) -> dict[str, Output]:
        if self._declared_outputs or self._block is None:
            return {
                label: Output(frame)
                for name in self._declared_outputs
                for label, frame in self._declared("--out", name, "after the cell").items()
            }
        found = [(c, output) for c in self._block.candidates() if (output := self._as_output(c))]
        intermediates = self._block.intermediates({candidate.name for candidate, _ in found})
        return {c.label: replace(out, intermediate=c.name in intermediates) for c, out in found}

    def _as_output(self, candidate: Candidate) -> Output | None:
        before = self.run.recorder.inputs.get(candidate.label)
        if candidate.written:
            return Output(candidate.frame, in_place=before is not None)
        if before is None or before.columns is None:
            return None
        # A helper or an alias may have changed it, and nothing but a second hash can tell.
        after = self.run.recorder.recheck(candidate.label, candidate.frame)
        changed = (before.exact_hash, before.columns) != (after.exact_hash, after.columns)
        if changed or self._is_own_output(before):
            return Output(candidate.frame, after, in_place=True)
        return None

    def _is_own_output(self, read: Dataset) -> bool:
        """Whether the last run changed this frame in place, into just what it is now.

        Running `add_total(df)` again changes nothing, but df has not stopped being an output.
        """
        with suppress(UbunyeError, OSError):
            history = self.run.context.store.receipts.history(self.run.spec.name)
            if previous := history.previous(self.run.receipt):
                return any(
                    output.in_place
                    and (output.name, output.exact_hash) == (read.name, read.exact_hash)
                    for output in previous.outputs
                )
        return False
