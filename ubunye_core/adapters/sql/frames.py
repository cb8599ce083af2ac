"""Recording the SQL calls of pandas, Polars and jupysql, which go on to call a driver."""

import sqlite3
import threading
from functools import partial
from typing import Any

from ubunye_core.adapters.sql.database import Database, database_at
from ubunye_core.adapters.sql.drivers import alchemy_database
from ubunye_core.adapters.sql.ledger import Ledger
from ubunye_core.adapters.sql.reads import Query
from ubunye_core.adapters.sql.result_sets import note_basis
from ubunye_core.adapters.sql.rows import Parameters
from ubunye_core.plugins.registry import has_adapter
from ubunye_core.plugins.values import is_any_of
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import Listener
from ubunye_core.sources.databases.duckdb import DuckdbCatalog
from ubunye_core.sources.databases.sqlite import SqliteCatalog


class FrameListener(Listener):
    def before(self, call: LibraryCall) -> OnResult | None:
        ledger, given = self.run.listener(Ledger), call.arguments
        first, connection = (given.get(name) for name in call.parameters[:2])
        if call.access == "modify":
            self.run.checks.before_write(call.receiver)
            return partial(self._after_write, ledger, call, str(first), connection)
        if call.name == "run_statements":
            first, connection = connection, getattr(first, "_connection", first)
        # The driver's own call has the final text and the connection, if it is one that we watch.
        ledger.latest.pop(threading.get_ident(), None)
        call.look_inside()
        return partial(self._after_read, ledger, call, first, connection)

    def _after_read(
        self, ledger: Ledger, call: LibraryCall, sql: Any, connection: Any, got: Any
    ) -> None:
        query: Query | None = ledger.latest.get(threading.get_ident())
        if query is None:
            texts = map(str, sql if isinstance(sql, list) else [sql])
            script = ";".join(t if len(t.split()) > 1 else f"SELECT * FROM {t}" for t in texts)
            given = call.arguments.get("params", call.arguments.get("execute_options"))
            database = _database(ledger, connection)
            query = ledger.before_script(database, script, Parameters.of([given]))()
        if is_any_of(type(got), ["sql.ResultSet"]):
            note_basis(got, query.basis)
            query.held = got._results
        elif has_adapter(got):
            query.made(got, self.run.recorder)

    def _after_write(
        self, ledger: Ledger, call: LibraryCall, table: str, connection: Any, result: object
    ) -> None:
        given, frame = call.arguments, call.receiver
        name = tuple(table.replace('"', "").split("."))
        if call.name == "to_sql":
            name = (given["schema"], table) if given.get("schema") else (table,)
            frame = _as_table(frame, given.get("index", True), given.get("index_label"))
        adds = given.get("if_exists", given.get("if_table_exists")) == "append"
        ledger.wrote_frame(_database(ledger, connection), name, "adds" if adds else "fills", frame)


def _as_table(frame: Any, has_index: bool, labels: Any) -> Any:
    frame = frame.to_frame() if frame.ndim == 1 else frame
    if not has_index:
        return frame.reset_index(drop=True)
    return frame.reset_index(names=labels, allow_duplicates=True)


def _database(ledger: Ledger, connection: Any) -> Database:
    cls = type(connection)
    if isinstance(connection, str):
        return database_at(connection)
    if isinstance(connection, sqlite3.Connection):
        return ledger.database(connection, SqliteCatalog)
    if is_any_of(cls, ["_duckdb.DuckDBPyConnection", "duckdb.DuckDBPyConnection"]):
        return ledger.database(connection, DuckdbCatalog)
    if is_any_of(cls, ["sqlalchemy.Connection"]):
        return alchemy_database(ledger, connection)
    if is_any_of(cls, ["sqlalchemy.Engine", "sqlalchemy.Session"]):
        return database_at(getattr(connection, "bind", connection).engine.url)
    driver = cls.__module__.partition(".")[0]
    return Database(driver, f"{driver}://")
