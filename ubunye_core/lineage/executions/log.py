"""The executions of a kernel in order, and what the digests of tasks say of the plain ones."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import islice
from operator import attrgetter

from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.execution import Execution, is_file
from ubunye_core.lineage.executions.helpers import Helpers
from ubunye_core.lineage.executions.measures import Measures, differing
from ubunye_core.lineage.executions.ties import Ties
from ubunye_core.lineage.page import Page
from ubunye_core.model.receipt import Origin


@dataclass
class _Known:
    """What a variable held just before the execution with this number."""

    number: int
    measures: Measures
    is_doubted: bool = False


class ExecutionLog:
    def __init__(self) -> None:
        self.executions: list[Execution] = []
        # What cells had set up before there was a log. Settings outlive `%reset`.
        self.recalled_settings: list[str] = []
        self.helpers = Helpers()
        self.ties = Ties()
        # The notebook as the front end last said that it reads.
        self.page: Page | None = None
        self._users: defaultdict[str, list[Execution]] = defaultdict(list)
        self._known: dict[str, _Known] = {}

    @property
    def names(self) -> list[str]:
        return list(self._users)

    def add(self, execution: Execution) -> None:
        execution.number = len(self.executions)
        self.executions.append(execution)
        for name in execution.reads | execution.writes:
            self._users[name].append(execution)
        self.ties.update(execution.bound - execution.changed, execution.shared)
        for name in execution.bound:
            self._known.pop(name, None)
        for name, measures in execution.made.items():
            self._known[name] = _Known(len(self.executions), dict(measures))

    def outside(self) -> Execution:
        """Return an execution for what no cell did, such as a widget or a thread. Then `add` it."""
        return Execution(CellCode(""), datetime.now(timezone.utc))

    def writer(self, name: str, before: int | None = None) -> Execution | None:
        """Return the execution that made the name's value, now or before this number."""
        users = self._users.get(name, [])
        end = len(users) if before is None else bisect_left(users, before, key=attrgetter("number"))
        writers = (users[at] for at in reversed(range(end)) if users[at].has_written(name))
        found = next(writers, None)
        return found.restored.get(name, found) if found else None

    def settings(self) -> list[str]:
        """Return the settings that cells have made, in the order in which each last was."""
        made = [setting for execution in self.executions for setting in execution.settings]
        return list(dict.fromkeys(reversed([*self.recalled_settings, *made])))

    def binder(self, name: str) -> Execution | None:
        return next((e for e in reversed(self._users.get(name, [])) if name in e.bound), None)

    def was_used(self, name: str, before: int) -> bool:
        return any(user.number < before for user in self._users.get(name, [])[:1])

    def unchanged(self, name: str, has_parts: bool) -> Measures:
        """Return the measures of a variable that nothing can have changed since they were taken.

        A value that `has_parts` may share one with a value that another cell has changed.
        """
        if not (known := self._known.get(name)) or known.is_doubted:
            return {}
        suspects = islice(self._suspects(name, known.number), 1 + has_parts)
        return {} if any(suspects) else known.measures

    def doubt_all(self) -> None:
        """Have the next look measure again, as a thread or a widget may have changed any value."""
        for known in self._known.values():
            known.is_doubted = True

    def measured(self, name: str, measures: Measures) -> None:
        """Take in what a variable holds now. That may settle whether plain cells changed it."""
        known, users = self._known.get(name), self._users.get(name, [])
        since = known.number if known else len(self.executions)
        writers = [e for e in users[_first(users, since) :] if e.has_written(name)]
        sure = [e for e in writers if name in e.changed]
        if known and differing(known.measures, measures):
            if not sure:
                self._blame(name, writers or next(filter(None, self._suspects(name, since)), []))
        elif known and not writers:
            measures = known.measures | measures
        # Two changes may have cancelled out.
        elif known and _is_whole(name, known.measures, measures) and not (sure and writers[1:]):
            for execution in writers:
                execution.changed.discard(name)
                execution.suspected.discard(name)
                execution.spared.add(name)
            measures = known.measures | measures
        self._known[name] = _Known(len(self.executions), dict(measures))
        if self.executions:
            self.executions[-1].seen.setdefault(name, {}).update(measures)

    def origin(self, name: str) -> Origin:
        """Return where the variable's value has come from."""
        if (maker := self.writer(name)) is None:
            return Origin()
        origin = Origin(execution=maker.count, cell_id=maker.cell_id)
        if maker.run:
            return origin.replace(run_id=maker.run.run_id)
        through: dict[str, set[str]] = defaultdict(set)
        seen, from_files = set(pending := [(maker, name)]), False
        for execution, made in pending:
            for read in execution.code.sources_of(made, execution.reads):
                from_files |= is_file(read)
                if (source := self.writer(read, execution.number)) and source.run:
                    through[source.run.run_id] |= {read} if read.isidentifier() else set()
                elif source and (source, read) not in seen:
                    seen.add((source, read))
                    pending.append((source, read))
        return origin.replace(
            through={run_id: sorted(names) for run_id, names in through.items() if names} or None,
            by_content=from_files or any(e.inner_runs for e, _ in seen) or None,
        )

    def _suspects(self, name: str, since: int) -> Iterator[list[Execution]]:
        """Yield groups of executions that may have changed the variable, the likeliest first."""
        users = self._users.get(name, [])
        # A task that reads a value measures it again, unless it names its outputs.
        yield [e for e in users[_first(users, since) :] if not e.run or e.has_written(name)]
        yield [e for e in self.executions[since:] if e.may_act][-1:]

    def _blame(self, name: str, executions: list[Execution]) -> None:
        if not executions:
            self.add(outside := self.outside())
            executions = [outside]
        users = self._users[name]
        for execution in executions:
            if name not in execution.reads:
                users.insert(_first(users, execution.number), execution)
            execution.reads.add(name)
            execution.suspected.discard(name)
            execution.changed.add(name)


def _is_whole(name: str, before: Measures, after: Measures) -> bool:
    return any(part.label == name and after[part] and before.get(part) for part in after)


def _first(executions: list[Execution], number: int) -> int:
    return bisect_left(executions, number, key=attrgetter("number"))
