"""What a live kernel knows: its variables, and the plain cells that it has run."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ubunye_core.errors import UbunyeError
from ubunye_core.inference.block import Block
from ubunye_core.inference.paths import root_of
from ubunye_core.inference.usage import block_usage
from ubunye_core.names import TaskName
from ubunye_core.redaction import redacted
from ubunye_core.store.versions import Tables, TableVersion

# From a cell's text to its statements. Raises SyntaxError or UbunyeError.
Parser = Callable[[str], list[ast.stmt]]


@dataclass(frozen=True)
class PlainCell:
    text: str
    count: int | None
    began: datetime

    def __str__(self) -> str:
        first = self.text.strip().partition("\n")[0]
        shown = redacted(first)[:40]
        return f"cell [{self.count or ' '}] ({shown})"


@dataclass(frozen=True)
class Detour:
    """A version that reached a variable through plain cells, which no receipt covers."""

    version: TableVersion
    # In the order to run them. Empty if no cell's code shows the change, as through an alias.
    cells: tuple[PlainCell, ...]


@dataclass
class Kernel:
    namespace: dict[str, Any]
    parse: Parser
    # The tasks that have run here.
    tasks: Sequence[TaskName]
    cells: Sequence[PlainCell]
    _names: dict[str, tuple[set[str], set[str]]] = field(default_factory=dict)

    def block(self, text: str) -> Block | None:
        """What this code would read and reach if it ran now."""
        with suppress(SyntaxError, UbunyeError, RecursionError):
            return Block(self.parse(text), self.namespace)
        return None

    def detours(self, variable: str, moment: datetime, tables: Tables) -> list[Detour]:
        """The versions that `variable` had been made from, at that moment."""
        found: dict[str, Detour] = {}
        pending: list[tuple[str, datetime, tuple[PlainCell, ...]]] = [(variable, moment, ())]
        seen = set()
        for name, before, after in pending:
            if (name, before) in seen:
                continue
            seen.add((name, before))
            version = self._last_made(name, before, tables)
            writers = (
                c for c in reversed(self.cells) if c.began < before and name in self._of(c)[0]
            )
            cell = next(writers, None)
            if cell and (version is None or version.run.ended < cell.began):
                pending += [
                    (read, cell.began, (cell, *after)) for read in sorted(self._of(cell)[1])
                ]
            elif version:
                found.setdefault(version.permanent, Detour(version, after))
        return list(found.values())

    def last_maker(self, variable: str) -> PlainCell | None:
        """The last plain cell that made this variable, and did not only change it."""
        makers = (
            cell for cell in reversed(self.cells) if variable in set.difference(*self._of(cell))
        )
        return next(makers, None)

    def _last_made(self, name: str, before: datetime, tables: Tables) -> TableVersion | None:
        versions = (
            version
            for table in tables.all
            if table.task in self.tasks and root_of(table.output) == name
            for version in table.versions
            if version.run.ended < before
        )
        return max(versions, key=lambda version: version.run.ended, default=None)

    def _of(self, cell: PlainCell) -> tuple[set[str], set[str]]:
        """The variables that a cell may write, and those that it reads."""
        if cell.text not in self._names:
            self._names[cell.text] = (set(), set())
            with suppress(SyntaxError, UbunyeError, RecursionError):
                usage = block_usage(statements := self.parse(cell.text))
                reads = {read.path.name for read in usage.reads if not read.imported}
                if any(callable(self.namespace.get(name)) for name in reads):
                    reads |= set(map(root_of, Block(statements, self.namespace).inputs()))
                self._names[cell.text] = (
                    usage.maybe_bound | {p.name for p in usage.mutated},
                    reads,
                )
        return self._names[cell.text]
