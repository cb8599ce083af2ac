"""The user's code as a run sees it: a cell, a function or a `with` block."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.plan import Plan


class Prepared(NamedTuple):
    """All that the code is known to depend on before it runs."""

    inputs: Mapping[str, Any]
    # The inputs that the user named. They are hashed however large they are.
    requested: Collection[str]
    dependencies: Dependencies


@dataclass(frozen=True)
class Output:
    value: Any
    # The user named it, so it is hashed however large it is.
    requested: bool = True
    # `unknown`: the code only seems to read it. `saved`: it existed, and the code only saves it.
    origin: Literal["made", "unknown", "saved"] = "made"
    # Set if it has been hashed already.
    dataset: Dataset | None = None
    # It only leads to other outputs.
    intermediate: bool = False
    # Whether a later cell reads it, if that is known.
    read_later: bool | None = None
    # Nobody would miss it.
    incidental: bool = False
    # It differs in every run, as a timer does.
    volatile: bool = False


class Body(Protocol):
    namespace: Mapping[str, Any]
    statements: Sequence[ast.stmt] = ()
    # The source of a cell. That of a function or a block is among its dependencies.
    text: str = ""
    # The variables that hold a timer, or another value that differs in every run.
    volatile: Collection[str] = ()

    def prepare(self, plan: Plan) -> Prepared: ...

    def frames(self) -> dict[str, Any]:
        """Return the frames that the code has now, by name."""

    def bind(self, name: str, frame: object) -> None: ...

    def may_write(self, name: str) -> bool:
        # An output may take an input's name, and nothing says so until the end.
        return True

    # These are called once the code has ended.

    def dependencies(self) -> Dependencies: ...

    def unread_inputs(self) -> set[str]:
        return set()

    def outputs(self, plan: Plan) -> dict[str, Output]: ...

    def with_roles(self, outputs: dict[str, Output]) -> dict[str, Output]:
        """Return the outputs with the intermediates among them marked."""
        return outputs
