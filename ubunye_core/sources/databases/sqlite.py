"""The tables of a SQLite database."""

import gc
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_intdigest

from ubunye_core.model.digests import digest
from ubunye_core.sources.databases.catalog import (
    Catalog,
    Name,
    Table,
    UnreadableError,
    quoted,
)

MOST_CELLS = 5_000_000
# SQLite limits how deep an expression is.
_COLUMNS_AT_ONCE = 200


class SqliteCatalog(Catalog):
    engine = "sqlite"

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @property
    def connection(self) -> Any:
        # It allows no weak reference, and holding one that is abandoned would keep its locks.
        if sys.getrefcount(self._connection) <= 2:
            self._connection = None
        return self._connection

    def find(self, name: Name) -> Table | None:
        files = self._files()
        schemas = [s for s in files if name[:-1] in ((), (s.lower(),))]
        found = (table for schema in schemas for table in self._tables(schema, files[schema]))
        return next((table for table in found if table.name == name[-1]), None)

    def tables(self) -> list[Table]:
        return [table for place in self._files().items() for table in self._tables(*place)]

    def main_file(self) -> str | None:
        return self._files()["main"]

    def rows(self, table: Table) -> Any:
        import pandas as pd

        names = [name for name, _ in self._columns(table)]
        if self._is_large(table, len(names)):
            return None
        # An expression has no declared type, so none of the user's converters is called.
        values = ", ".join(f"+{quoted(name)}" for name in names)
        with self._run(f"SELECT {values} FROM {table.quoted}") as cursor:
            return pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)

    def in_transaction(self) -> bool:
        with self._run("SELECT 1") as cursor:
            return cursor.connection.in_transaction

    def content(self, table: Table) -> str | None:
        if self._is_large(table, len(columns := self._columns(table))):
            return None
        texts, step = [f"quote({quoted(name)})" for name, _ in columns], _COLUMNS_AT_ONCE
        groups = ("||','||".join(texts[at : at + step]) for at in range(0, len(texts), step))
        row = "||','||".join(f"({group})" for group in groups)
        with self._run(f"SELECT CAST({row} AS BLOB) FROM {table.quoted}") as cursor:
            return digest([columns, str(sum(xxh3_64_intdigest(text) for (text,) in cursor))])

    def _is_large(self, table: Table, width: int) -> bool:
        most = MOST_CELLS // max(width, 1)
        return bool(self._texts(f"SELECT 'x' FROM {table.quoted} LIMIT 1 OFFSET {most}"))

    def _columns(self, table: Table) -> list[list[str]]:
        schema, _, name = table.quoted.partition('"."')
        return [row[1:3] for row in self._texts(f'PRAGMA {schema}".table_info("{name})')]

    def _files(self) -> dict[str, str | None]:
        """Return the file of each schema, in the order in which SQLite searches them."""
        listed = sorted(self._texts("PRAGMA database_list"), key=lambda row: row[1] != "temp")
        return {schema: os.path.realpath(file) if file else None for _, schema, file in listed}

    def _tables(self, schema: str, file: str | None) -> list[Table]:
        listing = f"SELECT type, name, sql FROM {quoted(schema)}.sqlite_master"
        return [
            Table(file, name.lower(), quoted(schema, name), sql if kind == "view" else None)
            for kind, name, sql in self._texts(f"{listing} WHERE type IN ('table', 'view')")
        ]

    def _texts(self, query: str) -> list[list[str]]:
        with self._run(query) as cursor:
            # The user's `text_factory` may give bytes.
            return [[v.decode() if type(v) is bytes else str(v) for v in row] for row in cursor]

    @contextmanager
    def _run(self, query: str) -> Iterator[sqlite3.Cursor]:
        if self._connection is None:
            raise UnreadableError
        try:
            with closing(sqlite3.Cursor(self._connection)) as cursor:
                yield cursor.execute(query)
        except (sqlite3.Error, UnicodeError):
            raise UnreadableError from None


def may_be_written(file: str) -> bool:
    return os.path.exists(f"{file}-journal") or os.path.exists(f"{file}-wal")


def live_catalogs() -> list[Catalog]:
    # Nothing lists the connections of a process, but each refers to its class.
    classes = [sqlite3.Connection, *sqlite3.Connection.__subclasses__()]
    found = gc.get_referrers(*classes)
    return [SqliteCatalog(one) for one in found if issubclass(type(one), sqlite3.Connection)]


@contextmanager
def opened(file: str) -> Iterator[Catalog]:
    try:
        connection = sqlite3.connect(f"{Path(file).as_uri()}?mode=ro", uri=True, timeout=0.1)
    except sqlite3.Error:
        raise UnreadableError from None
    with closing(connection):
        yield SqliteCatalog(connection)
