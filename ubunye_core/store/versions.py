"""Versions: each output of each successful run, found in the receipts alone.

An output of any kind is called a table here, as it is in `read_table`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from ubunye_core.model.errors import UbunyeError, counted, did_you_mean, listed
from ubunye_core.model.names import UNMARKED_USECASE, TaskName, TaskPattern, shortened
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.store import Store
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index_entries import IndexEntry
from ubunye_core.store.namesakes import NOWHERE, Here, history_in, history_of
from ubunye_core.store.references import Point, Reference


@dataclass(frozen=True, eq=False)
class TableVersion:
    """One version of an output. Its receipt is read only when `run` or `dataset` is needed."""

    history: History
    entry: IndexEntry
    output: str
    # Counted from 1, and local to one store.
    number: int
    link_keys: Sequence[str]

    @property
    def task(self) -> TaskName:
        return self.history.task

    @cached_property
    def run(self) -> Receipt:
        return self.history.runs.load(self.entry.run_id)

    @cached_property
    def dataset(self) -> Dataset:
        for output in self.run.outputs:
            if output.name == self.output:
                return output
        raise UbunyeError(f"The receipt of {self} has just been changed. Try again.")

    @property
    def table(self) -> str:
        task = self.task.short
        name = self.output if task == self.output else f"{task}.{self.output}"
        return self.history.qualifier + name

    @property
    def permanent(self) -> str:
        return f"{self.task.short}.{self.output}@{self.entry.run_id}"

    def __str__(self) -> str:
        if self.task.usecase == UNMARKED_USECASE and not self.run.is_marked:
            return f"{self.output}@{self.number} of {self.run.title}"
        return f"{self.table}@{self.number}"


@dataclass(frozen=True)
class TableHistory:
    task: TaskName
    output: str
    # Oldest first, and never empty.
    versions: Sequence[TableVersion]
    damaged: Sequence[Damaged] = ()

    @property
    def head(self) -> TableVersion:
        return self.versions[-1]

    @property
    def history(self) -> History:
        return self.head.history

    def at(self, point: Point) -> TableVersion:
        """Return the version at a point. Raises UbunyeError, also if damage may shift the count."""
        count, back, number = len(self.versions), point.steps_back, point.number
        if point.date:
            return self.on_dates(point.date, point.date)[0]
        if back is None and number is None:
            return self._of_run(point)
        position = count - back if back is not None else number or 0
        found = self.versions[position - 1] if 1 <= position <= count else None
        for file in self.damaged:
            run = found and found.run
            # A number counts the runs before its version, and HEAD~n those after it.
            if not run or (file.may_start_by(run.ended) if number else file.when >= run.started):
                raise UbunyeError(f"{self.head.table}@{point.text} cannot be counted. {file}")
        if found is None:
            raise self._missing(point)
        return found

    def on_dates(self, first: str, last: str) -> list[TableVersion]:
        """Return the last version of each date that has one, by date. Raises UbunyeError."""
        by_date = {version.entry.date: version for version in self.versions}
        found = [by_date[day] for day in sorted(by_date) if first <= day <= last]
        asked = f"{self.head.table}@{first}" + (f"..{last}" if first != last else "")
        for file in self.damaged:
            # It may be a later run of a date that was found, or the only run of another.
            if first != last or not found or file.when >= found[0].run.started:
                raise UbunyeError(f"{asked} cannot be told. {file}")
        if not found:
            near = [max((d for d in by_date if d < first), default=None)]
            near += [min((d for d in by_date if d > last), default=None)]
            choices = " or ".join(f"@{day}" for day in near if day)
            raise UbunyeError(f"{asked} does not exist. The nearest is {choices}.")
        return found

    def _of_run(self, point: Point) -> TableVersion:
        found = [v for v in self.versions if v.entry.run_id.startswith(point.text.lower())]
        if len(found) > 1:
            ids = listed([version.entry.run_id for version in found])
            raise UbunyeError(f"{point.text} starts several run ids: {ids}. Give more characters.")
        if found:
            return found[0]
        for file in self.damaged:
            if file.name.startswith(point.text.lower()):
                raise UbunyeError(str(file))
        raise self._missing(point)

    def _missing(self, point: Point) -> UbunyeError:
        newest = [f"@{v.number} (run {shortened(v.entry.run_id)})" for v in reversed(self.versions)]
        return UbunyeError(
            f"{self.head.table}@{point.text} does not exist. It has "
            f"{counted(len(newest), 'version')}: {listed(newest)}."
        )


class Tables:
    """Every table that these histories know. `until` leaves out the runs that ended later."""

    def __init__(
        self, histories: Iterable[History], until: datetime | None = None, here: Here = NOWHERE
    ) -> None:
        self.histories, self._here = list(histories), here
        self.all = [table for history in self.histories for table in _tables(history, until)]
        self._by_name = {(table.history, name_key(table.output)): table for table in self.all}
        self._namesakes: dict[TaskName, list[History]] = defaultdict(list)
        for history in self.histories:
            self._namesakes[history.task].append(history)

    @classmethod
    def in_store(
        cls, store: Store, until: datetime | None = None, here: Here = NOWHERE
    ) -> "Tables":
        return cls(store.histories(TaskPattern()), until, here)

    def history(self, task: TaskName, notebook: str | None) -> History:
        """Return the history that a run of the task in this notebook would join, even if empty."""
        return history_in(self._namesakes.get(task, ()), task, notebook)

    def history_of(self, run: Receipt) -> History:
        return history_of(self._namesakes.get(run.task, ()), run)

    def of(self, version: TableVersion) -> TableHistory:
        return self._by_name[version.history, name_key(version.output)]

    def made_by(self, run: Receipt, output: str) -> TableVersion | None:
        table = self._by_name.get((self.history_of(run), name_key(output)))
        versions = reversed(table.versions) if table else ()
        return next((version for version in versions if version.entry.run_id == run.run_id), None)

    def named(self, text: str) -> TableHistory:
        """Return the table `[NOTEBOOK:][TASK.]OUTPUT`. Raises UbunyeError, listing what exists."""
        exact = [t for t in self.all if _is_called(t, text, _qualified(t, [f"{t.task.short}."]))]
        called = exact or [t for t in self.all if _is_called(t, text, _prefixes(t))]
        found = [table for table in called if self._is_meant(table, called, text)]
        if len(found) > 1:
            found = self._among_cells(found)
            # Another task's number or loop variable must not make a table's name ambiguous.
            with_tables = {t.task for t in found if t.head.dataset.kind is None}
            found = [t for t in found if t.task in with_tables] or found
        if len(found) == 1:
            return found[0]
        if found:
            choices = listed([f"{table.history.name}.{table.output}" for table in found], 10)
            raise UbunyeError(f"Several tasks make {text}. Choose one: {choices}.")
        if called:
            raise UbunyeError(
                f"This notebook's task {called[0].task.short} has not made {text} yet. Run it, or "
                f"name another notebook's: {listed([table.head.table for table in called], 10)}."
            )
        for history in self.histories:
            if history.damaged and not history.runs:
                damage = history.damaged[0]
                raise UbunyeError(f"There is no output {text} that can be read. {damage}")
        if not self.all:
            raise UbunyeError(f"There is no output {text}: no task has made one yet. Run its cell.")
        # Loop variables and the like would fill the list.
        heads = sorted((t.head for t in self.all), key=lambda head: head.dataset.intermediate)
        known = list(dict.fromkeys(h.table if h.run.is_marked else h.output for h in heads))
        hint = did_you_mean(text, [*known, *(table.output for table in self.all)])
        raise UbunyeError(f"There is no output {text}.{hint} The outputs are {listed(known, 10)}.")

    def resolve(self, reference: Reference) -> list[TableVersion]:
        """Return one version, or those of a range with both its ends. Raises UbunyeError."""
        table = self._table_of(reference)
        if (start := reference.first.date) and (end := reference.last and reference.last.date):
            if start > end:
                raise UbunyeError(f"{reference} runs backwards. Put the earlier date first.")
            return table.on_dates(start, end)
        first = table.at(reference.first)
        last = table.at(reference.last) if reference.last else first
        if first.number > last.number:
            raise UbunyeError(f"{reference} runs backwards. Put the older version first.")
        for file in table.damaged if reference.last else ():
            if file.when >= first.run.started and file.may_start_by(last.run.ended):
                raise UbunyeError(f"{reference} may have a gap. {file}")
        return list(table.versions[first.number - 1 : last.number])

    def one(self, text: str) -> TableVersion:
        """Return the single version that a reference names. Raises UbunyeError."""
        reference = Reference.parse(text)
        if reference.last:
            raise UbunyeError(f"{reference} is a range. Name one version, such as @HEAD^.")
        return self.resolve(reference)[0]

    def candidates(self, reference: Reference) -> list[TableHistory]:
        """Return the tables of that name. If the reference has a run id, they have that run too."""
        point = reference.first
        found = [
            table for table in self.all if _is_called(table, reference.table, _prefixes(table))
        ]
        if not point.is_run_id:
            return found
        start = point.text.lower()
        return [t for t in found if any(v.entry.run_id.startswith(start) for v in t.versions)]

    def _is_meant(self, table: TableHistory, called: Sequence[TableHistory], text: str) -> bool:
        """Return whether the text means this notebook's table, among those of its namesakes."""
        if text.startswith(table.history.qualifier):
            return True
        meant = self._here.meant(self._namesakes[table.task])
        # A namesake's other outputs need no notebook, once it is known what this one makes.
        is_free = all(h.successes() and not any(t.history is h for t in called) for h in meant)
        return table.history in meant or is_free

    def _among_cells(self, found: list[TableHistory]) -> list[TableHistory]:
        """Narrow tables of one name to the marked tasks', or else to each notebook's latest."""
        cells = [table for table in found if not table.head.run.is_marked]
        # Recording more cells must not change what a task's reference means.
        if not cells or any(not (t in cells or t.history.has_left()) for t in found):
            return [table for table in found if table not in cells]
        # Or `df = read_table("df@HEAD^")` would read its own history the second time.
        cells = [table for table in cells if not _is_restored(table.head)] or cells
        cells = [table for table in cells if self._here.owns(table.history)] or cells
        cells.sort(key=lambda table: table.head.entry.ended)
        return list({table.history.notebook: table for table in cells}.values())

    def _table_of(self, reference: Reference) -> TableHistory:
        """Find the table by run id if possible, which works after another task takes its name."""
        found = self.candidates(reference) if reference.first.is_run_id else []
        return found[0] if len(found) == 1 else self.named(reference.table)


def _tables(history: History, until: datetime | None) -> list[TableHistory]:
    versions: dict[str, list[TableVersion]] = defaultdict(list)
    for entry in history.successes(until):
        for name, *link_keys in entry.outputs:
            so_far = versions[name_key(name)]
            so_far.append(TableVersion(history, entry, name, len(so_far) + 1, link_keys))
    return [TableHistory(history.task, v[-1].output, v, history.damaged) for v in versions.values()]


def _is_restored(version: TableVersion) -> bool:
    return any(f".{version.output}@" in (read.version_of or "") for read in version.run.inputs)


def _prefixes(table: TableHistory) -> list[str]:
    return _qualified(table, ["", *("/".join(table.task[start:]) + "." for start in range(3))])


def _qualified(table: TableHistory, prefixes: list[str]) -> list[str]:
    # Also with no namesake here, so that a reference works in a clone that has run less.
    return [*prefixes, *(f"{table.history.notebook or ''}:{prefix}" for prefix in prefixes)]


def _is_called(table: TableHistory, text: str, prefixes: list[str]) -> bool:
    """Return whether the text names the table, by its pseudonym or by its real name."""
    names = (text.removeprefix(prefix) for prefix in prefixes if text.startswith(prefix))
    return name_key(table.output) in map(name_key, names)
