"""A notebook cell as a task's body: its inputs and outputs are variables in a namespace."""

import ast
from collections.abc import Collection, Sequence
from typing import Any

from ubunye_core.inference.block import Block
from ubunye_core.inference.collector import TOO_MANY_FRAMES
from ubunye_core.inference.paths import frames_in, root_of
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.errors import UbunyeError, did_you_mean
from ubunye_core.plugins.registry import has_adapter
from ubunye_core.runtime.body import Body, Output, Prepared
from ubunye_core.runtime.plan import Plan


class CellBody(Body):
    namespace: dict[str, Any]

    def __init__(self, text: str, statements: Sequence[ast.stmt], namespace: dict[str, Any]):
        self.text, self.statements, self.namespace = text, statements, namespace
        self._requested: set[str] = set()
        self._block: Block | None = None

    def prepare(self, plan: Plan) -> Prepared:
        frames: dict[str, Any] = {}
        for name in plan.inputs:
            frames |= self._declared("--in", name, "before the cell runs")
        self._requested = set(frames)
        self._block = block = Block(self.statements, self.namespace)
        return Prepared(frames | block.inputs(), self._requested, block.possible_dependencies())

    def frames(self) -> dict[str, Any]:
        return {name: value for name, value in list(self.namespace.items()) if has_adapter(value)}

    def bind(self, name: str, frame: object) -> None:
        self.namespace[name] = frame

    def may_write(self, name: str) -> bool:
        return self._block is None or self._block.may_write(name) or name not in self.frames()

    def dependencies(self) -> Dependencies:
        return self._block.dependencies() if self._block else Dependencies()

    def unread_inputs(self) -> set[str]:
        return self._block.unread_inputs() - self._requested if self._block else set()

    def outputs(self, plan: Plan) -> dict[str, Output]:
        assert self._block
        outputs = {}
        for label, (frame, is_written) in () if plan.outputs else self._block.candidates().items():
            outputs[label] = Output(frame, False, "made" if is_written else "unknown")
        for name, location in plan.outputs.items():
            frames = self._declared("--out", name, "after the cell")
            if location and name not in frames:
                raise UbunyeError(
                    f"--out {name}: a file holds one frame. Join them, as with pd.concat."
                )
            is_saved = self._block.left_alone(name)
            for label, frame in frames.items():
                outputs[label] = Output(frame, origin="saved" if is_saved else "made")
        return outputs

    def intermediates(self, outputs: Collection[str]) -> set[str]:
        variables = self._block.intermediates(set(map(root_of, outputs))) if self._block else ()
        return {label for label in outputs if root_of(label) in variables}

    def _declared(self, flag: str, name: str, when: str) -> dict[str, Any]:
        """Return the frames in a variable that a flag names. Raises UbunyeError."""
        if name not in self.namespace:
            hint = did_you_mean(name, self.frames())
            hint = hint or " Check the name, and that its cell has run."
            raise UbunyeError(f"{flag} {name}: there is no variable {name} {when}.{hint}")
        frames = frames_in(name, value := self.namespace[name])
        if not frames:
            what = TOO_MANY_FRAMES if frames is None else f"its type is {type(value).__name__}"
            raise UbunyeError(f"{flag} {name}: {what}. Name a frame, or a dict or list of frames.")
        return frames
