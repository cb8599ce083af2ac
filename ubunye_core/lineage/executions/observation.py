"""Watching one cell run, and writing down what it read and wrote. Nothing is hashed."""

import ast
import os
from collections import Counter
from contextlib import ExitStack
from typing import Any

from ubunye_core.lineage.executions.execution import Execution
from ubunye_core.lineage.executions.files import FileUse
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.executions.reach import Reach, reach
from ubunye_core.lineage.executions.settings import settings_in
from ubunye_core.lineage.executions.texts import called, handed_texts
from ubunye_core.lineage.executions.variables import VariableUse, identities
from ubunye_core.model.dependencies import reachable
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import URL
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.runtime.ambient import Watch, ambient_value, watching_process
from ubunye_core.sources.disk import stamp_of


class Observation:
    """Make it just before the cell runs, and `close` it after."""

    def __init__(self, log: ExecutionLog, execution: Execution, namespace: dict[str, Any]) -> None:
        self.execution, self._log, self._namespace = execution, log, namespace
        code = execution.code
        self.reached = reach(code.usage, namespace)
        self.variables = VariableUse(execution, self.reached, namespace)
        self._texts = handed_texts(code.assignments_and_calls, namespace)
        # A writer that an earlier cell has opened may write in this one.
        openers = filter(None, map(log.binder, self.variables.used))
        left_open = [path for opener in openers for path in opener.stamps]
        self._files, self._undo = FileUse([*self._texts, *left_open]), ExitStack()
        self._undo.enter_context(self._files.watching())
        self._process = Watch()
        self._undo.enter_context(watching_process(self._process))
        # Set by its run: the files that its receipt has as read, and as written.
        self.recorded_files: tuple[set[str], set[str]] | None = None

    def close(self) -> dict[str, int]:
        """Add the execution to the log, and return the identities of the variables now."""
        self._undo.close()
        execution, after = self.execution, identities(self._namespace)
        self._log.helpers.look()
        # Again, for what it has itself imported.
        reached = reach(execution.code.usage, self._namespace) if self._imports else self.reached
        self.variables.note(after, self._log)
        self._note_files()
        self._note_process()
        self._note_reached(reached)
        self._log.add(execution)
        return after

    @property
    def _imports(self) -> bool:
        return any(read.imported for read in self.execution.code.usage.reads)

    def _note_files(self) -> None:
        execution, written = self.execution, self._files.written()
        read = self._files.read(written)
        if self.recorded_files:
            missing = {path for path in read if not self._files.before[path]}
            read, recorded = missing | self.recorded_files[0], self.recorded_files[1]
            written |= {path: stamp for path in recorded if (stamp := stamp_of(path))}
        execution.appends |= {os.path.basename(path) for path in self._files.appended}
        execution.found = {path: self._files.before.get(path, stamp_of(path)) for path in read}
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
        execution.settings = settings_in(execution.code, reached, self._namespace)
        execution.appends |= usage.appends | reached.appends
        has_magic = "get_ipython" in execution.reads
        execution.may_send = bool(reached.outside or usage.unseen_writes or has_magic)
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
        names = Counter(map(called, calls))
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
        is_remote = any(map(URL.match, self._texts))
        if is_remote or reached.looks_at_files:
            made = execution.writes - execution.code.constants.keys() - usage.imported
            found |= dict.fromkeys(made, "a URL" if is_remote else "a look at a folder")
        # A connection is no data yet.
        data = (n for n in found if adapter_of(self._namespace.get(n)).kind != "handle")
        return {name: found[name] for name in data if execution.has_written(name)}
