"""Looking at a local database through a connection, which is left as it was."""

import os
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, NamedTuple

from ubunye_core.model.digests import digest

# The parts of a table's name, in lower case.
Name = tuple[str, ...]

# The kinds of `SourceVersion` of a table in a file, and of one that lasts as long as a connection.
IN_FILE, IN_MEMORY = "table", "memory table"

# The last digest of each table in a file, and the state of the file then.
_digests: dict[tuple[str, str], tuple[object, str | None]] = {}


class UnreadableError(Exception):
    """The database would not answer, as when the connection is closed or busy."""


class Table(NamedTuple):
    # None if it is in memory, or temporary.
    file: str | None
    # With its schema, unless that is the default one.
    name: str
    # How a query on this connection names it. Empty if it is not local, and so never read by us.
    quoted: str = ""
    # The statement that made it, if it is a view.
    view: str | None = None
    # It is a Python object that was registered under this name.
    is_python: bool = False


class Catalog(ABC):
    """Each method raises UnreadableError."""

    engine: str

    @property
    @abstractmethod
    def connection(self) -> Any:
        """None once its owner has let go of it."""

    @abstractmethod
    def find(self, name: Name) -> Table | None:
        """Return what this name means in a query."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """Return the tables and views of every attached database."""

    @abstractmethod
    def main_file(self) -> str | None: ...

    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def rows(self, table: Table) -> Any:
        """Return the table as a frame, or None if it is too large."""

    @abstractmethod
    def content(self, table: Table) -> str | None:
        """Return a digest of the columns and rows, in any order, or None if it is too large."""

    def version(self, table: Table) -> str | None:
        """Return a digest that changes with the table. A view's covers only its definition."""
        if table.view:
            return digest(table.view.lower().split())
        with suppress(UnreadableError):
            if table.quoted and table.file and not self.in_transaction():
                return self._remembered(table, table.file)
            return self.content(table) if table.quoted else None
        return None

    def _remembered(self, table: Table, file: str) -> str | None:
        key, state = (file, table.name), file_state(file)
        if key not in _digests or _digests[key][0] != state:
            # A file that has just been written may be written again, and keep its time.
            now = time.time_ns()
            is_settled = all(now - at > (10**8 if at % 10**9 else 2 * 10**9) for at, _ in state)
            _digests[key] = (state if is_settled else None, self.content(table))
        return _digests[key][1]


def quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def file_state(file: str) -> list[tuple[int, int]]:
    """Return the times and sizes of a database and its log.

    The file is never opened: closing it would drop the locks that this process has on it.
    """
    stats = map(os.stat, filter(os.path.exists, (file, f"{file}-wal", f"{file}.wal")))
    return [(stat.st_mtime_ns, stat.st_size) for stat in stats if stat.st_size]
