"""Which variables a cell bound or changed: from its code, and their identities before and after."""

import re
from collections.abc import Mapping
from typing import Any

from ubunye_core.inference.paths import holds_figure
from ubunye_core.inference.volatile import may_be_volatile, volatile_names
from ubunye_core.lineage.executions.execution import ABSENT, VOLATILE, Execution
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.executions.marks import mark_of
from ubunye_core.lineage.executions.reach import Reach
from ubunye_core.lineage.executions.state import can_change, layout, may_change_unseen
from ubunye_core.lineage.executions.ties import sharing
from ubunye_core.plugins.registry import adapter_of

# What IPython binds for itself.
_HISTORY = re.compile(r"_+|_i+\d*|_\d+|_[dio]h|_exit_code|__\w+__|In|Out")


def identities(namespace: Mapping[str, Any]) -> dict[str, int]:
    """Return the id of each variable's value. Holding the values would keep `del` from freeing."""
    found = {name: id(value) for name, value in list(namespace.items()) if type(name) is str}
    return {n: i for n, i in found.items() if n[0] not in "_IO" or not _HISTORY.fullmatch(n)}


def rebound(before: Mapping[str, int], after: Mapping[str, int]) -> set[str]:
    return {name for name, _ in before.items() ^ after.items()}


def note_values(
    execution: Execution, namespace: Mapping[str, Any], only: set[str] | None = None
) -> None:
    for name in filter(str.isidentifier, execution.writes if only is None else only):
        value = namespace.get(name, ABSENT)
        is_changed_module = name not in execution.bound and adapter_of(value).kind == "handle"
        if mark := "absent" if value is ABSENT else not is_changed_module and mark_of(value):
            execution.marks[name], execution.values[name] = mark, value
        elif adapter_of(value).kind == "table":
            execution.types[name] = type(value)


class VariableUse:
    """Make it just before the cell runs. It keeps only ids: pandas notices another reference."""

    def __init__(self, execution: Execution, reached: Reach, namespace: dict[str, Any]) -> None:
        self._execution, self._reached, self._namespace = execution, reached, namespace
        self.before = identities(namespace)
        execution.reads = (execution.code.reads | reached.names) & self.before.keys()
        values = {name: namespace[name] for name in execution.reads if can_change(namespace[name])}
        self._layouts = {name: layout(value) for name, value in values.items()}
        is_handed_on = reached.calls_own_code or bool(reached.outside)
        self.used = {
            name
            for name, value in values.items()
            if may_change_unseen(value, execution.code.methods.get(name, ()), is_handed_on)
        }
        # Set by its run: the variables that it measured again after the cell.
        self.rechecked: set[str] = set()

    def note(self, after: dict[str, int], log: ExecutionLog) -> None:
        execution, code = self._execution, self._execution.code
        execution.bound = rebound(self.before, after)
        execution.bound |= set() if execution.failed else code.binds & after.keys()
        # It did not need what it has replaced, and may have left the rest as it was.
        unsure = code.uncertain_reads & self.before.keys()
        execution.reads = (execution.reads | unsure) - (unsure & execution.bound)
        same = {name for name in self.before if self.before[name] == after.get(name)}
        touched = self._note_changes(same, unsure)
        execution.indirect = (log.ties.of(touched) & same) - execution.writes
        execution.suspected |= execution.indirect
        execution.reads |= execution.changed | execution.suspected
        present = (execution.reads | execution.bound) & after.keys()
        for name in (execution.bound | execution.changed) & after.keys():
            if others := sharing(name, present, self._namespace):
                execution.shared[name] = others
        note_values(execution, self._namespace)
        self._note_incidental(log)

    def _note_changes(self, same: set[str], unsure: set[str]) -> set[str]:
        """Return the names whose objects it may have changed, even if it then bound them anew."""
        execution, reached, changeable = self._execution, self._reached, self._layouts.keys()
        code, modules = execution.code, {name for name, _ in reached.helpers}
        changes = (code.changes | reached.changed) & self.before.keys()
        changed = {name for name in changes if name in changeable or self._module(name) in modules}
        changed |= (execution.made.keys() & same) - execution.bound
        doubtful = {n for n in changeable if reached.changes_arguments or n in code.may_change}
        doubtful |= (unsure | reached.changed) & self.before.keys()
        moved = {n for n in same & changeable if layout(self._namespace[n]) != self._layouts[n]}

        execution.changed = changed & same
        suspected = (doubtful | self.used | moved) - self.rechecked
        execution.suspected = suspected - execution.bound - changed
        not_bound = code.usage.maybe_bound & same
        execution.spared = (not_bound | (doubtful & self.rechecked)) - execution.writes
        rebound_too = changeable & (changed | (doubtful - self.rechecked))
        return execution.changed | execution.suspected | rebound_too

    def _note_incidental(self, log: ExecutionLog) -> None:
        execution, code = self._execution, self._execution.code
        earlier = ((name, log.writer(name)) for name in execution.reads)
        timers = [name for name, writer in earlier if writer and writer.marks.get(name) == VOLATILE]
        if timers or may_be_volatile(code.source):
            execution.incidental = volatile_names(code.statements, timers) & execution.bound
            execution.marks |= dict.fromkeys(execution.incidental, VOLATILE)
        figures = (name for name in execution.writes if holds_figure(self._namespace.get(name)))
        execution.incidental.update(figures)

    def _module(self, name: str) -> object:
        value = self._namespace.get(name)
        return vars(value).get("__name__") if type(value).__name__ == "module" else None
