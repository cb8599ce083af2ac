"""Recording what a task does with DuckDB's connections and relations."""

from functools import partial
from typing import Any

from ubunye_core.adapters.duckdb.plans import NAMELESS, is_relation, sql_of
from ubunye_core.adapters.duckdb.relations import connections_of
from ubunye_core.adapters.sql.database import Database
from ubunye_core.adapters.sql.drivers import note_fetch, parameters_of
from ubunye_core.adapters.sql.ledger import Ledger
from ubunye_core.adapters.sql.reads import Query
from ubunye_core.adapters.sql.rows import Parameters
from ubunye_core.plugins.registry import is_held
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import Listener
from ubunye_core.sources.databases.duckdb import (
    PENDING,
    REGISTERED,
    DuckdbCatalog,
    default_connection,
)

_RUNS_SQL = ("execute", "executemany", "sql", "query", "from_query")
# The statement that each writing method of a relation amounts to.
_WRITES = {
    **dict.fromkeys(("create", "to_table"), "CREATE TABLE {target} AS {query}"),
    **dict.fromkeys(("create_view", "to_view"), "CREATE VIEW {target} AS {query}"),
    "insert_into": "INSERT INTO {target} {query}",
}


class DuckdbListener(Listener):
    def before(self, call: LibraryCall) -> OnResult | None:
        ledger, args, kwargs = self.run.listener(Ledger), call.raw.args, call.raw.kwargs
        given = [*args[bool(call.owner) :], *(v for k, v in kwargs.items() if k != "connection")]
        if call.name == "write_csv" and not call.owner:
            self._write_file(kwargs.get("filename", args[1:2] and args[1]))
            return None
        if call.owner == "DuckDBPyRelation":
            return self._of_relation(ledger, call, args[0], given)
        connection = args[0] if call.owner else kwargs.get("connection")
        connection = connection or default_connection()
        database = ledger.database(connection, DuckdbCatalog)
        if call.name in _RUNS_SQL:
            return self._run_sql(ledger, database, call)
        if call.name == "append" and len(given) > 1:
            name = tuple(str(given[0]).split("."))
            return lambda _: ledger.wrote_frame(database, name, "adds", given[1])
        if call.name == "register" and len(given) > 1:
            names, is_whole = REGISTERED[connection], is_held(given[1])
            (names.add if is_whole else names.discard)(str(given[0]).lower())
            return lambda _: database.forget()
        if call.access == "modify":
            self.run.recorder.dependencies.unseen_writes.add(f"duckdb.{call.name}")
            return None
        return partial(self._got, ledger, database, call.name)

    def _run_sql(self, ledger: Ledger, database: Database, call: LibraryCall) -> OnResult | None:
        assert database.catalog
        at, runs_now = int(bool(call.owner)), call.name.startswith("execute")
        script = call.raw.args[at] if len(call.raw.args) > at else call.raw.kwargs.get("query")
        if not isinstance(script := getattr(script, "query", script), str):
            return None
        connection = database.catalog.connection
        if runs_now:
            PENDING.discard(connection)  # this call is about to discard them
        given = parameters_of(call, at + 1, "parameters" if runs_now else "params")
        succeeded = ledger.before_script(database, script, given)

        def note(result: Any) -> None:
            query = succeeded()
            query.is_lazy = is_relation(result)
            if runs_now:
                ledger.queries[id(connection)] = query
            if runs_now and query.has_rows:
                PENDING.add(connection)

        return note

    def _got(self, ledger: Ledger, database: Database, name: str, result: Any) -> None:
        """Note a new relation, or rows that were fetched from a connection."""
        assert database.catalog
        if is_relation(result):
            ledger.before_script(database, sql_of(result), Parameters.of([None]))().is_lazy = True
            return
        query = ledger.query_of(connection := database.catalog.connection)
        if self._returned(query or Query("", None), name, result):
            PENDING.discard(connection)

    def _of_relation(
        self, ledger: Ledger, call: LibraryCall, relation: Any, given: list[Any]
    ) -> OnResult | None:
        script, connections = sql_of(relation), connections_of(relation)
        database = Database("duckdb")
        if connections:
            database = ledger.database(connections[0], DuckdbCatalog)
        if len(connections) == 1:
            PENDING.discard(connections[0])  # this call is about to discard them
        values = [getattr(relation, "_params", None) if hasattr(type(relation), "_con") else None]
        if call.name in _WRITES and given:
            script = _WRITES[call.name].format(target=given[0], query=script)
        elif call.name in ("insert", "update"):
            table = script.partition("FROM ")[2]
            script, values = f"INSERT INTO {table} VALUES (0)", [given]
            if call.name == "update":
                script = f"UPDATE {table} SET _ = (FROM {NAMELESS})"
        elif call.access == "write" and given:
            self._write_file(call.raw.kwargs.get("file_name", given[0]))
        succeeded = ledger.before_script(database, script, Parameters.of(values))

        def note(result: Any) -> None:
            query = succeeded()
            has_more = call.access == "read" and not self._returned(query, call.name, result)
            if has_more and result is not None:
                PENDING.update(connections)

        return note

    def _returned(self, query: Query, name: str, result: Any) -> bool:
        """Note the rows, and return whether there are no more."""
        if name in ("fetchone", "fetchmany", "fetchall"):
            note_fetch(query, name, result)
            # One row is what `SELECT count(*)` has, and nobody asks for the second.
            return name == "fetchall" or not result or (name == "fetchone" and query.is_one_row)
        if is_whole := is_held(result) and name != "fetch_df_chunk":
            query.made(result, self.run.recorder)
        return is_whole or isinstance(result, dict)

    def _write_file(self, path: Any) -> None:
        if isinstance(path, str):
            self.run.files.note_write(path)
