"""Watching one cell run, and writing down what it read and wrote. Nothing is hashed."""

import ast
import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ubunye_core.inference.paths import holds_figure
from ubunye_core.inference.volatile import may_be_volatile, volatile_names
from ubunye_core.lineage.executions.execution import ABSENT, VOLATILE, Execution
from ubunye_core.lineage.executions.files import FileUse
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.executions.marks import mark_of
from ubunye_core.lineage.executions.reach import Reach, reach
from ubunye_core.lineage.executions.state import can_change, layout, may_change_unseen
from ubunye_core.lineage.executions.texts import handed_texts
from ubunye_core.lineage.executions.ties import sharing
from ubunye_core.model.dependencies import reachable
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import URL
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.runtime.ambient import Watch, ambient_value, watching_process
from ubunye_core.sources.disk import stamp_of

# What IPython binds for itself.
_HISTORY = re.compile(r"_+|_i+\d*|_\d+|_[dio]h|_exit_code|__\w+__|In|Out")


def identities(namespace: Mapping[str, Any]) -> dict[str, int]:
    """Return the id of each variable's value. Holding the values would keep `del` from freeing."""
    found = {name: id(value) for name, value in list(namespace.items()) if type(name) is str}
    return {n: i for n, i in found.items() if n[0] not in "_IO" or not _HISTORY.fullmatch(n)}


def rebound(before: Mapping[str, int], after: Mapping[str, int]) -> set[str]:
    return {name for name, _ in before.items() ^ after.items()}


def note_values(execution: Execution, namespace: Mapping[str, Any]) -> None:
    for name in filter(str.isidentifier, execution.writes):
        value = namespace.get(name, ABSENT)
        is_changed_module = name not in execution.bound and adapter_of(value).kind == "handle"
        if mark := "absent" if value is ABSENT else not is_changed_module and mark_of(value):
            execution.marks[name], execution.values[name] = mark, value


class Observation:
    """Make it just before the cell runs, and `close` it after."""

    def __init__(self, log: ExecutionLog, execution: Execution, namespace: dict[str, Any]) -> None:
        self.execution, self._log, self._namespace = execution, log, namespace
        code = execution.code
        self.before = identities(namespace)
        self._reach = reach(code.usage, namespace)
        execution.reads = (code.reads | self._reach.names) & self.before.keys()
        # Only ids are kept: pandas notices another reference to a frame.
        values = {name: namespace[name] for name in execution.reads if can_change(namespace[name])}
        self._layouts = {name: layout(value) for name, value in values.items()}
        is_handed_on = self._reach.calls_own_code or bool(self._reach.outside)
        self._used = {
            name
            for name, value in values.items()
            if may_change_unseen(value, code.methods.get(name, ()), is_handed_on)
        }
        self._texts = handed_texts(code.assignments_and_calls, namespace)
        self._files, self._undo = FileUse(self._texts), ExitStack()
        self._undo.enter_context(self._files.watching())
        self._process = Watch()
        self._undo.enter_context(watching_process(self._process))
        # Set by its run: the files in its receipt, and the variables that it has measured again.
        self.recorded_files: tuple[set[str], set[str]] | None = None
        self.rechecked: set[str] = set()

    def close(self) -> dict[str, int]:
        """Add the execution to the log, and return the identities of the variables now."""
        self._undo.close()
        execution, after = self.execution, identities(self._namespace)
        self._log.helpers.look()
        # Again, for what it has itself imported.
        reached = reach(execution.code.usage, self._namespace) if self._imports else self._reach
        self._note_variables(after)
        self._note_files()
        self._note_process()
        self._note_reached(reached)
        self._log.add(execution)
        return after

    @property
    def _imports(self) -> bool:
        return any(read.imported for read in self.execution.code.usage.reads)

    def _note_variables(self, after: dict[str, int]) -> None:
        execution, code, namespace = self.execution, self.execution.code, self._namespace
        changeable = self._layouts.keys()
        execution.bound = rebound(self.before, after)
        execution.bound |= set() if execution.failed else code.binds & after.keys()
        # It did not need what it has replaced, and may have left the rest as it was.
        unsure = code.uncertain_reads & self.before.keys()
        execution.reads = (execution.reads | unsure) - (unsure & execution.bound)

        modules = {name for name, _ in self._reach.helpers}
        changes = (code.changes | self._reach.changed) & self.before.keys()
        changed = {n for n in changes if n in changeable or self._module_name(n) in modules}
        doubtful = (
            set(changeable) if self._reach.changes_arguments else code.may_change & changeable
        )
        doubtful |= (unsure | self._reach.changed) & self.before.keys()
        same = {name for name in self.before if self.before[name] == after.get(name)}
        used = self._used | {
            n for n in same & changeable if layout(namespace[n]) != self._layouts[n]
        }
        changed |= (execution.made.keys() & same) - execution.bound
        # `x += 1` binds x, and may have changed its object as well.
        execution.changed = changed & same
        execution.suspected = (doubtful | used) - execution.bound - changed - self.rechecked
        execution.spared = (doubtful & self.rechecked) - execution.writes

        touched = (
            execution.changed
            | execution.suspected
            | (changeable & (changed | doubtful - self.rechecked))
        )
        execution.indirect = (self._log.ties.of(touched) & same) - execution.writes
        execution.suspected |= execution.indirect
        execution.reads |= execution.changed | execution.suspected
        present = (execution.reads | execution.bound) & after.keys()
        for name in (execution.bound | execution.changed) & after.keys():
            if others := sharing(name, present, namespace):
                execution.shared[name] = others

        note_values(execution, namespace)
        earlier = ((n, self._log.writer(n)) for n in execution.reads)
        timers = [name for name, writer in earlier if writer and writer.marks.get(name) == VOLATILE]
        if timers or may_be_volatile(code.source):
            timed = volatile_names(code.statements, timers) & execution.bound
            execution.marks |= dict.fromkeys(timed, VOLATILE)
            execution.incidental |= timed
        execution.incidental |= {n for n in execution.writes if holds_figure(namespace.get(n))}

    def _note_files(self) -> None:
        execution, written = self.execution, self._files.written()
        read = self._files.read(written)
        if self.recorded_files:
            read, recorded = self.recorded_files
            written |= {path: stamp for path in recorded if (stamp := stamp_of(path))}
        execution.appends |= {os.path.basename(path) for path in self._files.appended}
        execution.found = {path: self._files.before.get(path) or stamp_of(path) for path in read}
        execution.stamps = written
        execution.reads |= read
        execution.bound |= written.keys()

    def _note_process(self) -> None:
        execution, used = self.execution, self._process.used()
        # An unseeded generator gives other numbers in every Run All, so there is nothing to follow.
        drawn = {label for label in used.drawn_from if self._log.writer(label)}
        execution.reads |= used.read | drawn
        execution.bound |= used.set
        execution.changed |= drawn - used.set
        for label in used.set | drawn:
            execution.marks[label], execution.values[label] = ambient_value(label)

    def _note_reached(self, reached: Reach) -> None:
        execution, usage, helpers = self.execution, self.execution.code.usage, self._log.helpers
        loaded = ((key, helpers.loaded(*key)) for key in sorted(reached.helpers))
        execution.helpers = {key: found for key, found in loaded if found}
        execution.appends |= usage.appends | reached.appends
        if not execution.run:
            execution.outside = self._made_from_outside(reached)
        # Such a cell may give other values each time.
        once = len(self._log.executions) if execution.outside else None
        execution.salt = digest([execution.salt, list(execution.helpers.values()), once])

    def _made_from_outside(self, reached: Reach) -> dict[str, str]:
        execution, usage = self.execution, self.execution.code.usage
        roots = dict(reached.outside)
        # A reader may have been given a folder, a pattern, or a path that could not be worked out.
        calls = (c for c in execution.code.assignments_and_calls if isinstance(c, ast.Call))
        names = Counter(getattr(call.func, "attr", getattr(call.func, "id", "")) for call in calls)
        reads = sum(names[dotted.rpartition(".")[2]] or 1 for dotted in reached.readers)
        if reads > max(len(execution.found), self._files.times_read):
            roots |= {root: dotted for dotted, root in reached.readers.items()}
        roots |= {"get_ipython": "a magic or a shell command"}
        found: dict[str, str] = {}
        for root, why in roots.items():
            aliases = (
                n for n, full in execution.code.imports.items() if f"{full}.".startswith(f"{root}.")
            )
            fed = reachable([root, *aliases], lambda name: usage.feeds.get(name, set()))
            found |= dict.fromkeys(fed - {root} - usage.imported, why)
        if any(map(URL.match, self._texts)):
            found |= dict.fromkeys(usage.maybe_bound - execution.code.constants.keys(), "a URL")
        # A connection is no data yet.
        data = (n for n in found if adapter_of(self._namespace.get(n)).kind != "handle")
        return {name: found[name] for name in data if execution.has_written(name)}

    def _module_name(self, name: str) -> object:
        value = self._namespace.get(name)
        return vars(value).get("__name__") if type(value).__name__ == "module" else None
