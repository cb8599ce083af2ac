"""What a live kernel knows: its variables, and the cells that it has run, in that order."""

import ast
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, NamedTuple

from ubunye_core.inference.block import Block
from ubunye_core.inference.usage import block_usage
from ubunye_core.inference.writes import files_written
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.names import TaskName, root_of
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.redaction import redacted
from ubunye_core.store.index_entries import to_micros
from ubunye_core.store.versions import Tables, TableVersion

# Parses a cell's text into statements. Raises SyntaxError or UbunyeError.
Parser = Callable[[str], list[ast.stmt]]


@dataclass(frozen=True)
class Cell:
    # The source, without any task line.
    text: str
    began: datetime
    count: int | None = None
    # The front end's id for the cell, if it sends one.
    id: str | None = None
    task: TaskName | None = None
    # Not a cell: a refresh gave this variable its value back.
    put_back: str | None = None
    # Not a cell: a refresh read this input back from its producer.
    restored: str | None = None

    def __str__(self) -> str:
        if self.task:
            return f"the cell of {self.task.short}"
        first = self.text.strip().partition("\n")[0]
        return f"cell [{self.count or ' '}] ({redacted(first)[:40]})"


class Names(NamedTuple):
    # Variables, and files as `name_of` names them.
    writes: set[str]
    reads: set[str]


@dataclass(frozen=True)
class IndirectSource:
    """A version that reached a variable or a file through plain cells, which no receipt covers."""

    version: TableVersion
    # The cells in between, in the order to run them. Empty if there were none.
    cells: tuple[Cell, ...]


@dataclass
class KernelState:
    namespace: dict[str, Any]
    parse: Parser
    # The tasks that have run here, in the order in which they first did.
    tasks: Sequence[TaskName]
    cells: list[Cell]
    _names: dict[str, Names] = field(default_factory=dict)

    def block(self, text: str) -> Block | None:
        """Return what this code would read if it ran now, or None if it cannot be analysed."""
        with suppress(SyntaxError, UbunyeError, RecursionError):
            return Block(self.parse(text), self.namespace)
        return None

    def names(self, text: str) -> Names:
        """Return the names that this code may write, and those that it reads."""
        if text not in self._names:
            self._names[text] = Names(set(), set())
            with suppress(SyntaxError, UbunyeError, RecursionError):
                usage = block_usage(statements := self.parse(text))
                reads = {read.path.name for read in usage.reads if not read.imported}
                if any(callable(self.namespace.get(name)) for name in reads):
                    reads |= set(map(root_of, Block(statements, self.namespace).inputs()))
                writes = usage.maybe_bound | {path.name for path in usage.mutated}
                writes |= set(map(_file_name, files_written(statements)))
                self._names[text] = Names(writes, reads)
        return self._names[text]

    def last_writer(self, name: str, before: datetime | None = None) -> Cell | None:
        earlier = self._newest_first(before)
        return next((c for c in earlier if name in (c.put_back, *self.names(c.text).writes)), None)

    def last_user(self, name: str) -> Cell | None:
        users = (c for c in reversed(self.cells) if name in set.union(*self.names(c.text)))
        return next(users, None)

    def loops_over(self, cell: Cell, variable: str) -> bool:
        """Return whether the variable is the target of a loop in this cell."""
        with suppress(SyntaxError, UbunyeError, RecursionError):
            return variable in block_usage(self.parse(cell.text)).loop_targets
        return False

    def last_creator(self, variable: str, before: datetime | None = None) -> Cell | None:
        """Return the last plain cell that created this variable, and did not only change it."""
        plain = (c for c in self._newest_first(before) if not c.task)
        return next((c for c in plain if variable in set.difference(*self.names(c.text))), None)

    def defining_cell(self, variable: str, reader: Receipt) -> Cell | None:
        """Return the cell that gave a run this variable; None if a refresh did, or unknown."""
        for cell in self._newest_first(reader.started):
            if variable in (cell.put_back, cell.restored):
                break
            if cell.task != reader.task and variable in self.names(cell.text).writes:
                return cell
        return None

    def restore(self, values: Mapping[str, object]) -> None:
        self.namespace |= values
        self.cells += [Cell("", datetime.now(timezone.utc), restored=name) for name in values]

    def put_back(self, variable: str, value: object) -> None:
        self.namespace[variable] = value
        self.cells.append(Cell("", datetime.now(timezone.utc), put_back=variable))

    def indirect_sources(
        self, name: str, moment: datetime, tables: Tables, edited: bool = False
    ) -> list[IndirectSource]:
        """Return the versions that a variable or a file had been made from, at `moment`.

        `edited` says that it differed from what any task made, even if no cell's code shows how.
        """
        found: dict[str, IndirectSource] = {}
        pending: list[tuple[str, datetime, tuple[Cell, ...]]] = [(name, moment, ())]
        seen = set()
        for name, before, after in pending:
            if (name, before) in seen:
                continue
            seen.add((name, before))
            version = self._last_made(name, before, tables)
            since = [
                cell
                for cell in self.cells
                if not cell.task and cell.began < before
                if version is None or version.run.ended < cell.began
            ]
            if writers := [cell for cell in since if name in self.names(cell.text).writes]:
                cell = writers[-1]
                reads = sorted(self.names(cell.text).reads)
                pending += [(read, cell.began, (cell, *after)) for read in reads]
            elif version:
                # A helper or an alias can change a frame in a cell that only seems to read it.
                readers = (cell for cell in since if edited and name in self.names(cell.text).reads)
                cells = after or tuple(readers)
                found.setdefault(version.permanent, IndirectSource(version, cells))
        return list(found.values())

    def _newest_first(self, before: datetime | None) -> Iterator[Cell]:
        return (cell for cell in reversed(self.cells) if before is None or cell.began < before)

    def _last_made(self, name: str, before: datetime, tables: Tables) -> TableVersion | None:
        versions = (
            version
            for table in tables.all
            # A variable's table is named after it. Only a receipt tells a file's name.
            if table.task in self.tasks and (name.startswith("/") or root_of(table.output) == name)
            for version in table.versions
            if version.entry.ended < to_micros(before)
        )
        newest_first = sorted(versions, key=lambda version: -version.entry.ended)
        made = (version for version in newest_first if version.dataset.location != DISPLAY)
        return next((version for version in made if name_of(version.dataset) == name), None)


def name_of(dataset: Dataset) -> str:
    """Return the name that a cell's code would use for a dataset."""
    return root_of(dataset.name) if dataset.location == MEMORY else _file_name(dataset.location)


def _file_name(path: str) -> str:
    """Return the base name after a slash, so that it cannot be taken for a variable."""
    return "/" + posixpath.basename(path.rstrip("/"))
