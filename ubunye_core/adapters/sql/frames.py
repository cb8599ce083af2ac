"""Recording the SQL calls of pandas, Polars and jupysql, which go on to call a driver."""

import sqlite3
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ubunye_core.adapters.sql.database import Database, database_at, server_options
from ubunye_core.adapters.sql.drivers import alchemy_database
from ubunye_core.adapters.sql.ledger import Ledger
from ubunye_core.adapters.sql.reads import Query
from ubunye_core.adapters.sql.result_sets import note_basis
from ubunye_core.adapters.sql.rows import Parameters
from ubunye_core.adapters.sql.statements import Effect, lowered
from ubunye_core.model.digests import digest
from ubunye_core.plugins.registry import fingerprint, has_adapter
from ubunye_core.plugins.values import is_any_of
from ubunye_core.runtime import stand_ins
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import Listener
from ubunye_core.sources.databases.catalog import Name
from ubunye_core.sources.databases.duckdb import DuckdbCatalog
from ubunye_core.sources.databases.sqlite import SqliteCatalog


class _FrameWrite(NamedTuple):
    """One call that writes a frame to a table."""

    name: Name
    # What it does if the table exists.
    mode: str
    # Gives the frame as the table gets it.
    rows: Callable[[], Any]

    @property
    def effect(self) -> Effect:
        return "adds" if self.mode == "append" else "fills"


class FrameListener(Listener):
    def before(self, call: LibraryCall) -> OnResult | None:
        ledger, given = self.run.listener(Ledger), call.arguments
        first, connection = (given.get(name) for name in call.parameters[:2])
        if call.access == "modify":
            self.run.checks.before_write(call.receiver)
            write = _frame_write(call, str(first))
            if self._divert(ledger, call, write, connection):
                return None
            return lambda _: ledger.wrote_frame(
                _database(ledger, connection), write.name, write.effect, write.rows()
            )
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

    def _divert(self, ledger: Ledger, call: LibraryCall, write: _FrameWrite, to: Any) -> bool:
        """Record the write and leave it out, if the notebook gate diverts it."""
        if not (stand_ins.FOLDER and self.run.files.records_outputs):
            return False
        database = _database(ledger, to)
        place = database.place(write.name)
        # Without its address, a write to another database would look the same.
        if not place.address or place.address.endswith(("://", ":///")):
            return False
        address = stand_ins.target_of(place.address) or place.address
        if not stand_ins.ask(stand_ins.TABLE_EVENT, address, place.table):
            return False
        place, how = place._replace(address=address), _how(call, write, to)
        ledger.diverted_frame(place, write.effect, write.rows(), how)
        call.raw.answer(len(call.receiver))
        return True


def _frame_write(call: LibraryCall, table: str) -> _FrameWrite:
    given, frame = call.arguments, call.receiver
    name = tuple(table.replace('"', "").split("."))
    mode = str(given.get("if_exists", given.get("if_table_exists", "fail")))
    if call.name != "to_sql":
        return _FrameWrite(name, mode, lambda: frame)
    name = (given["schema"], table) if given.get("schema") else (table,)
    as_table = partial(_as_table, frame, given.get("index", True), given.get("index_label"))
    return _FrameWrite(name, mode, as_table)


def _how(call: LibraryCall, write: _FrameWrite, connection: Any) -> list[str]:
    """Return what else decides the effect of a write, besides the rows and the table."""
    given, found = call.arguments, [write.mode]
    url = connection if isinstance(connection, str) else getattr(connection, "engine", None)
    found += server_options(getattr(url, "url", url)) if url else []
    if write.name != lowered(write.name):  # to PostgreSQL, "Orders" is another table
        found.append(f"as {'.'.join(write.name)}")
    if types := given.get("dtype", (given.get("engine_options") or {}).get("dtype")):
        pairs = sorted(types.items(), key=str) if isinstance(types, dict) else types
        found.append(f"types {digest(repr(pairs))[-8:]}")
    if callable(method := given.get("method")):  # it may do anything, such as an upsert
        found.append(f"method {str(fingerprint(method).data_hash)[-8:]}")
    return found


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
