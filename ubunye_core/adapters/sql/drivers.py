"""Recording the statements that go through sqlite3 and SQLAlchemy, and the rows fetched."""

import sqlite3
from collections.abc import Iterable, Sized
from functools import partial
from typing import Any

from ubunye_core.adapters.sql.database import Database, database_at
from ubunye_core.adapters.sql.ledger import Ledger
from ubunye_core.adapters.sql.reads import Query
from ubunye_core.adapters.sql.result_sets import is_behind_result_set
from ubunye_core.adapters.sql.rows import Parameters
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import Listener
from ubunye_core.sources.databases.duckdb import PENDING, DuckdbCatalog
from ubunye_core.sources.databases.sqlite import SqliteCatalog


class _Noted(map):  # type: ignore[type-arg]
    """An iterator of parameters that are hashed as they pass."""


def parameters_of(call: LibraryCall, at: int, keyword: str) -> Parameters:
    """Return the parameters of `execute` or `executemany`. An iterator is read as it is used."""
    args, kwargs = call.raw.args, call.raw.kwargs
    given = args[at] if len(args) > at else kwargs.get(keyword)
    if call.name != "executemany":
        return Parameters.of([given if isinstance(given, Sized) else None])
    if isinstance(given, Sized) and isinstance(given, Iterable) and not hasattr(given, "__next__"):
        return Parameters.of(given)
    found = Parameters()
    if len(args) > at and isinstance(given, Iterable):
        args[at] = _Noted(found.add, given)
        call.look_inside()  # a generator is the user's code
    else:
        found.hashes.append(None)
    return found


def note_fetch(query: Query, name: str, rows: Any, sees_all: bool = False) -> None:
    """Note the result of a DB-API fetch. Unless `sees_all`, a cursor may also be iterated."""
    rows = ([] if rows is None else [rows]) if name == "fetchone" else rows or []
    query.fetched(rows, sees_all or name == "fetchall" or not rows)


class SqliteListener(Listener):
    def before(self, call: LibraryCall) -> OnResult | None:
        ledger, (receiver, *given) = self.run.listener(Ledger), call.raw.args
        if call.name.startswith("fetch"):
            query = ledger.query_of(receiver)
            return partial(note_fetch, query, call.name) if query else None
        if call.name == "backup":
            self.run.recorder.dependencies.unseen_writes.add("sqlite3.backup")
        # Before Python 3.11, a connection passes its call on to a cursor.
        if not (given and isinstance(given[0], str)) or isinstance(given[-1], _Noted):
            return None
        connection = receiver.connection if isinstance(receiver, sqlite3.Cursor) else receiver
        database = ledger.database(connection, SqliteCatalog)
        succeeded = ledger.before_script(database, given[0], parameters_of(call, 2, ""))
        return lambda cursor: ledger.queries.update({id(cursor): succeeded()})


class SqlalchemyListener(Listener):
    def before(self, call: LibraryCall) -> OnResult | None:
        ledger = self.run.listener(Ledger)
        if call.name.startswith("fetch"):
            result = call.raw.args[1]
            query = None if is_behind_result_set(result) else ledger.query_of(result.context)
            return partial(note_fetch, query, call.name, sees_all=True) if query else None
        context, database = call.arguments["context"], alchemy_database(ledger, call.receiver)
        succeeded = ledger.before_script(
            database, context.statement, Parameters.of(context.parameters)
        )

        def note(result: Any) -> None:
            ledger.queries[id(context)] = query = succeeded()
            if database.engine == "duckdb" and database.catalog:
                # duckdb-engine's cursor is the connection itself, which can be fetched from too.
                ledger.queries[id(database.catalog.connection)] = query
                if query.has_rows:
                    PENDING.add(database.catalog.connection)

        return note


class RawConnectionListener(Listener):
    def before(self, call: LibraryCall) -> None:
        if not database_at(call.receiver.url).is_local:
            why = "what goes through a server's own driver is not recorded"
            self.run.recorder.dependencies.untracked["raw_connection()"] = why


def alchemy_database(ledger: Ledger, connection: Any) -> Database:
    native = connection.connection.driver_connection
    if isinstance(native, sqlite3.Connection):
        return ledger.database(native, SqliteCatalog)
    if (inner := getattr(native, "__dict__", {}).get("_ConnectionWrapper__c")) is not None:
        PENDING.discard(inner)
        return ledger.database(inner, DuckdbCatalog)
    return database_at(connection.engine.url)
