"""Measuring a kernel's variables as a task would now, where the log cannot vouch for them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from ubunye_core.inference.block import Block
from ubunye_core.inference.collector import parameter_digest
from ubunye_core.inference.paths import holds_figure, values_in
from ubunye_core.lineage.executions.execution import Execution
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.executions.measures import (
    Measures,
    Part,
    by_variable,
    content_of,
    differing,
)
from ubunye_core.model.errors import UbunyeError
from ubunye_core.plugins.registry import adapter_of, adapters, is_lazy
from ubunye_core.runtime.datasets import Location, measured, unmeasured


def measure_live(
    executions: Iterable[Execution], log: ExecutionLog, namespace: Mapping[str, Any]
) -> dict[Execution, list[Part]]:
    """Tell the log what the variables that these executions' runs read or made now hold.

    Return the other things that each read which have changed, such as an engine's settings.
    """
    changed = {}
    settings = {k: v for a in adapters() for k, v in a.current_settings(namespace).items()}
    for execution in executions:
        reading = _Reading(execution, namespace, settings)
        for name in (execution.given.keys() | execution.made.keys()) & namespace.keys():
            value = namespace[name]
            wanted = {*execution.made.get(name, ()), *execution.given.get(name, ())}
            known = log.unchanged(name, has_parts=adapter_of(value).kind != "table")
            # A figure is drawn on until it is shown, and only its picture is a result.
            if (missing := wanted - known.keys()) and not holds_figure(value):
                log.measured(name, reading.measures(name, missing))
        changed[execution] = reading.changed_elsewhere()
    return changed


class _Reading:
    """What one cell would read if it ran now."""

    def __init__(
        self, execution: Execution, namespace: Mapping[str, Any], settings: dict[str, str]
    ) -> None:
        self._execution, self._namespace, self._settings = execution, namespace, settings

    @cached_property
    def _now(self) -> tuple[dict[str, Any], dict[str, Measures]]:
        """Its frames and objects by label, and the digests of all else by variable."""
        with suppress(UbunyeError, RecursionError):
            block = Block(self._execution.code.statements, self._namespace)
            inputs, dependencies = block.inputs(), block.dependencies()
            dependencies.add_texts(self._settings)
            return inputs, by_variable((), dependencies)
        return {}, {}

    def measures(self, name: str, parts: set[Part]) -> Measures:
        """Return a digest of each part. It is None if the variable has no such part now."""
        found, value = self._now[1].get(name, {}), self._namespace[name]
        values = cache(lambda: values_in(name, value) | self._now[0])
        measures: Measures = {}
        for part in parts:
            measures[part] = found.get(part)
            if part in found or part.label not in values():
                continue
            if part.sort == "parameter":
                measures[part] = parameter_digest(part.label, values()[part.label], self._namespace)
            elif part.sort in ("rows-x1", "rows-v1") and not is_lazy(item := values()[part.label]):
                blank = unmeasured(part.label, "input", Location(adapter_of(item).name))
                measures[part] = content_of(measured(blank, item, part.sort))
        return measures

    def changed_elsewhere(self) -> list[Part]:
        """Return what is in no variable and has changed, such as a setting or a module's value."""
        given, reads = self._execution.given, self._execution.reads
        then = {part: value for name in given.keys() - reads for part, value in given[name].items()}
        then = {p: value for p, value in then.items() if value and not p.label.isidentifier()}
        now = {p: v for parts in self._now[1].values() for p, v in parts.items()} if then else {}
        return differing(then, now)
