"""The tables of a DuckDB database."""

import os
import re
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

from ubunye_core.model.digests import digest
from ubunye_core.model.locations import URL
from ubunye_core.sources.databases.catalog import Catalog, Name, Table, UnreadableError, quoted

_T = TypeVar("_T")

MOST_CELLS, MOST_CELLS_KEPT = 100_000_000, 20_000_000
_DATABASES = """
    SELECT database_name, path, type, database_name = current_database(), current_schema()
    FROM duckdb_databases()"""
_TABLES = """
    SELECT database_name, schema_name, table_name, NULL FROM duckdb_tables() UNION ALL
    SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal"""
# The definition of a view that `register` made.
_OF_PYTHON = re.compile(r"^$|\b(pandas|python_\w+)_scan\(|__duckdb_source_")

# For each connection that a task has used, the names under which it registered a whole frame.
REGISTERED: "weakref.WeakKeyDictionary[Any, set[str]]" = weakref.WeakKeyDictionary()
# The connections that have rows left to fetch. Before DuckDB 2, another query discards those.
PENDING: "weakref.WeakSet[Any]" = weakref.WeakSet()


def refuses_when_busy() -> bool:
    return hasattr(sys.modules["duckdb"], "ResourceInUseException")


class DuckdbCatalog(Catalog):
    engine = "duckdb"

    def __init__(self, connection: Any, is_followed: bool = True) -> None:
        """`is_followed` says that a task has just used it, so that `PENDING` can be trusted."""
        self._connection, self._is_followed = weakref.ref(connection), is_followed
        REGISTERED.setdefault(connection, set())

    @property
    def connection(self) -> Any:
        return self._connection()

    def find(self, name: Name) -> Table | None:
        return next((table for table, names in self._listed() if name in names), None)

    def tables(self) -> list[Table]:
        return [table for table, _ in self._listed()]

    def main_file(self) -> str | None:
        return next((_file(row[1]) for row in self._fetch(_DATABASES) if row[3]), None)

    def in_transaction(self) -> bool:
        # Outside one, each query is a transaction of its own.
        return self._fetch("SELECT txid_current()") == self._fetch("SELECT txid_current()")

    def rows(self, table: Table) -> Any:
        if self.cells(table) > MOST_CELLS_KEPT:
            return None
        return self._run(f"FROM {table.quoted}", lambda relation: relation.to_arrow_table())

    def content(self, table: Table) -> str | None:
        if self.cells(table) > MOST_CELLS:
            return None
        # The inner hash alone combines the columns too simply to be added up.
        (total,) = self._fetch(f"SELECT sum(hash(hash(_whole_row))) FROM {table.quoted} _whole_row")
        return digest([self._columns(table), str(total)])

    def cells(self, table: Table) -> float:
        """Return the table's size. It is endless if reading it could use up a stream."""
        # Converting a Python object can fail, and a failure ends a transaction.
        if not table.quoted or (table.is_python and self.in_transaction()):
            return float("inf")
        if table.is_python and table.name not in REGISTERED.get(self.connection, ()):
            plan = self._run(f"EXPLAIN (FORMAT json) FROM {table.quoted}", _all_rows)
            if "PANDAS_SCAN" not in str(plan):
                return float("inf")
        ((count,),) = self._fetch(f"SELECT count(*) FROM {table.quoted}")
        return int(count) * len(self._columns(table))

    def has_function(self, names: set[str]) -> bool:
        """Return whether any of these is a function or a macro."""
        listed = ", ".join(f"'{name}'" for name in names)
        query = f"SELECT 1 FROM duckdb_functions() WHERE lower(function_name) IN ({listed})"
        return bool(names and self._fetch(query))

    def _columns(self, table: Table) -> list[str]:
        return self._run(f"FROM {table.quoted}", lambda r: [*r.columns, *map(str, r.types)])

    def _listed(self) -> Iterator[tuple[Table, set[Name]]]:
        """Yield each table and the names that mean it, in the order in which DuckDB searches."""
        databases = {row[0]: row[1:] for row in self._fetch(_DATABASES)}
        rows = sorted(self._fetch(_TABLES), key=lambda row: (row[0] != "temp", row[1] == "main"))
        for *parts, view in rows:
            path, kind, is_current, current_schema = databases[parts[0]]
            database, schema, name = (part.lower() for part in parts)
            is_near = is_current or database == "temp"
            names: set[Name] = {(database, schema, name)}
            names |= {(schema, name)} if is_near else set()
            names |= {(database, name)} if schema == "main" else set()
            names |= {(name,)} if is_near and schema in ("main", current_schema.lower()) else set()
            own = name if schema == "main" else f"{schema}.{name}"
            if kind != "duckdb" or URL.match(path or ""):
                yield Table(None, f"{database}.{own}"), names
                continue
            is_python = view is not None and bool(_OF_PYTHON.search(view))
            view = None if is_python else view
            yield Table(_file(path), own, quoted(*parts), view, is_python), names

    def _fetch(self, query: str) -> list[Any]:
        return self._run(query, _all_rows)

    def _run(self, query: str, read: Callable[[Any], _T]) -> _T:
        duckdb, connection = sys.modules["duckdb"], self.connection
        if connection is None:
            raise UnreadableError
        if refuses_when_busy() or (self._is_followed and connection not in PENDING):
            with suppress(duckdb.Error):
                return read(connection.sql(query))
        # A cursor is another connection. It sees nothing that is temporary or uncommitted.
        with suppress(duckdb.Error), closing(connection.cursor()) as cursor:
            return read(cursor.sql(query))
        raise UnreadableError


def _all_rows(relation: Any) -> list[Any]:
    return list(relation.fetchall())


def _file(path: str | None) -> str | None:
    return os.path.realpath(path) if path and not path.startswith(":") else None


def default_connection() -> Any:
    found = sys.modules["duckdb"].default_connection
    return found() if callable(found) else found  # a function since DuckDB 1.2


def live_catalogs(is_followed: bool = False) -> list[Catalog]:
    """Return the connections that a task has used, and those in the notebook's variables."""
    if (duckdb := sys.modules.get("duckdb")) is None:
        return []
    variables = list(vars(sys.modules["__main__"]).values())
    named = (value for value in variables if type(value) is duckdb.DuckDBPyConnection)
    found = [*REGISTERED, *named, default_connection()]
    return [DuckdbCatalog(one, is_followed) for one in dict.fromkeys(found)]


@contextmanager
def opened(file: str) -> Iterator[Catalog]:
    try:
        connection = import_module("duckdb").connect(file, read_only=True)
    except Exception:  # it is not installed, or another process is writing
        raise UnreadableError from None
    with closing(connection):
        yield DuckdbCatalog(connection)
