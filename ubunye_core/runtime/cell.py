"""A notebook cell as a task's body: its inputs and outputs are variables in a namespace."""

import ast
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from ubunye_core.inference.block import Block
from ubunye_core.inference.liveness import Role
from ubunye_core.inference.paths import values_in
from ubunye_core.inference.volatile import may_be_volatile, only_timed, volatile_names
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.errors import UbunyeError, did_you_mean
from ubunye_core.model.names import root_of
from ubunye_core.plugins.registry import adapter_of, has_adapter
from ubunye_core.plugins.tables import TableAdapter
from ubunye_core.runtime.body import Body, Output, Prepared
from ubunye_core.runtime.plan import Plan

# Gives the role of a variable of an unmarked cell, from its name and its kind of value.
Roles = Callable[[str, str], Role]


class CellBody(Body):
    namespace: dict[str, Any]

    def __init__(
        self,
        text: str,
        statements: Sequence[ast.stmt],
        namespace: dict[str, Any],
        volatile_values: dict[str, object],
        read_later: Collection[str] | None = None,
        roles: Roles | None = None,
    ) -> None:
        """`volatile_values` has the timers that earlier cells left, and this cell's are added.

        `read_later` has the variables that later cells read, if those cells are known.
        """
        self.text, self.statements, self.namespace = text, statements, namespace
        self._volatile_values, self._read_later = volatile_values, read_later
        self._roles = roles
        still = [name for name, value in volatile_values.items() if namespace.get(name) is value]
        self._may_time = bool(still) or may_be_volatile(text)
        self.volatile = volatile_names(statements, still) if self._may_time else set()
        self._requested: set[str] = set()
        self._block: Block | None = None

    def prepare(self, plan: Plan) -> Prepared:
        values: dict[str, Any] = {}
        for name in plan.inputs:
            values |= self._declared("--in", name, "before the cell runs")
        self._requested = set(values)
        self._block = block = Block(self.statements, self.namespace)
        values |= block.inputs()
        block.release()
        return Prepared(values, self._requested, block.possible_dependencies())

    def frames(self) -> dict[str, Any]:
        return {name: value for name, value in list(self.namespace.items()) if has_adapter(value)}

    def bind(self, name: str, frame: object) -> None:
        self.namespace[name] = frame

    def may_write(self, name: str) -> bool:
        return self._block is None or self._block.may_write(name) or name not in self.frames()

    def dependencies(self) -> Dependencies:
        found = self._block.dependencies() if self._block else Dependencies()
        for name in only_timed(self.statements, self.volatile) if self._may_time else ():
            found.parameters.pop(name, None)
        return found

    def unread_inputs(self) -> set[str]:
        return self._block.unread_inputs() - self._requested if self._block else set()

    def outputs(self, plan: Plan) -> dict[str, Output]:
        assert self._block
        self._volatile_values |= {
            n: self.namespace[n] for n in self.namespace.keys() & self.volatile
        }
        outputs = {}
        for label, (value, is_written) in () if plan.outputs else self._block.candidates().items():
            outputs[label] = Output(value, False, "made" if is_written else "unknown")
        for name, location in plan.outputs.items():
            values = self._declared("--out", name, "after the cell")
            if location and not isinstance(adapter_of(values.get(name)), TableAdapter):
                what = type(self.namespace[name]).__name__
                raise UbunyeError(
                    f"--out {name}: a file holds one frame, and this is a {what}. "
                    "Make one frame of it, or write the file in the cell and name no target."
                )
            is_saved = self._block.left_alone(name)
            for label, value in values.items():
                outputs[label] = Output(value, origin="saved" if is_saved else "made")
        return outputs

    def with_roles(self, outputs: dict[str, Output]) -> dict[str, Output]:
        assert self._block
        if self._roles:
            return {n: self._unmarked(n, output, self._roles) for n, output in outputs.items()}
        tables = {root_of(n) for n, out in outputs.items() if adapter_of(out.value).kind == "table"}
        variables = set(map(root_of, outputs)).difference(self.volatile)
        intermediates, later = self._block.intermediates(variables, tables), self._read_later
        return {
            label: replace(
                output,
                intermediate=root_of(label) in intermediates or label in self.volatile,
                read_later=None if later is None else root_of(label) in later,
                volatile=label in self.volatile,
            )
            for label, output in outputs.items()
        }

    def _unmarked(self, label: str, output: Output, roles: Roles) -> Output:
        role, is_timer = (
            roles(root_of(label), adapter_of(output.value).kind),
            label in self.volatile,
        )
        return replace(
            output,
            intermediate=role.is_intermediate or is_timer,
            incidental=role.is_incidental,
            volatile=is_timer,
        )

    def _declared(self, flag: str, name: str, when: str) -> dict[str, Any]:
        """Return the values in a variable that a flag names. Raises UbunyeError."""
        if name not in self.namespace:
            hint = did_you_mean(name, [known for known in self.namespace if known[:1] != "_"])
            hint = hint or " Check the name, and that its cell has run."
            raise UbunyeError(f"{flag} {name}: there is no variable {name} {when}.{hint}")
        if not (values := values_in(name, value := self.namespace[name])):
            raise UbunyeError(
                f"{flag} {name}: its type is {type(value).__name__}, which holds no result. "
                "Name a table, a number, an array, a model or a figure."
            )
        return values
