"""Database drivers, which may only read. Any package that follows the DB-API is recognised.

Each statement's text is checked before it is sent. PostgreSQL and MySQL are also told that the
transaction is read-only, so they refuse a function that writes.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from .bounds import Bounds, is_remote
from .calls import Arguments, around, before, first_of, is_within
from .queries import READS_TABLES, check_query, is_indirect_on_postgres, tables_in
from .sockets import checked_call
from .sql import has_query, only_reads
from .stale import note_all

# Drivers that have the same methods, and have no `apilevel`.
_OTHER_DRIVERS = ("asyncpg", "aiomysql", "asyncmy", "aiopg", "connectorx")
# These work on files in this process, and have guards of their own.
_EMBEDDED = re.compile("sqlite|duckdb")
_TAKES_SQL = re.compile(
    r"execute(many|script|_string|_stream|_async|_iter)?|copy(_expert|_from_query)?|stream|run"
    r"|query|prepare|fetch(row|val|many)?"
)
_WRITES = re.compile(r"callproc|lobject|copy_from|copy(_records)?_to_table|adbc_ingest|bulk_?copy")
_SQL_NAMES = ("query", "operation", "sql", "statement", "command", "stmt")
_MYSQL = re.compile("(?i)mysql|mariadb")
_SERVER_REFUSAL = re.compile(r"(?i)read.only (sql )?transaction")
_IDLE, _IN_TRANSACTION, _FAILED = 0, 2, 3
_ENDINGS: dict[int | None, str] = {_IN_TRANSACTION: "COMMIT", _FAILED: "ROLLBACK"}

_in_statement: ContextVar[bool] = ContextVar("ubunye_in_statement", default=False)
_guarded: set[type] = set()


@contextmanager
def checked_statement(bounds: Bounds, sql: str, target: str) -> Iterator[None]:
    """Refuse SQL that writes, and note a write that the server refuses."""
    if not only_reads(sql):
        bounds.refuse(target)
    try:
        with checked_call(bounds):
            yield
    except Exception as error:
        if _SERVER_REFUSAL.search(str(error)):
            bounds.journal.note("write", target)
        raise


def check_unseen_query(bounds: Bounds, driver: str, sql: str) -> None:
    """Check a query to a server that cannot be asked what the query would read."""
    reads_tables = bool(READS_TABLES.search(sql))
    check_query(bounds, sql, tables_in(is_remote), lambda: reads_tables)
    # A warehouse may have tables that are files in a bucket.
    if reads_tables and not _MYSQL.search(driver):
        note_all(bounds, driver, only_buckets=True)


def patch_drivers(module: Any, bounds: Bounds) -> None:
    """Guard the module if it belongs to a database driver."""
    name, members = str(module.__name__), getattr(module, "__dict__", {})
    is_new = name in _OTHER_DRIVERS or ("apilevel" in members and "connect" in members)
    if is_new and not _EMBEDDED.search(name):
        bounds.drivers.add(name)
        around(module, ["connect"], lambda arguments: checked_call(bounds))
        around(module, ["read_sql"], partial(_statement, bounds, name))
        # Its classes may be anywhere in its package, and were imported before it.
        top = name if name.startswith("google.") else name.partition(".")[0]
        for loaded_name, loaded in list(sys.modules.items()):
            if is_within(loaded_name, [top]):
                _guard_classes(loaded, name, bounds)
    elif driver := next((d for d in bounds.drivers if name.startswith(f"{d}.")), None):
        _guard_classes(module, driver, bounds)


def _guard_classes(module: Any, driver: str, bounds: Bounds) -> None:
    for member in list(getattr(module, "__dict__", {}).values()):
        if isinstance(member, type) and _is_cursor_or_connection(member):
            for cls in set(member.__mro__[:-1]) - _guarded:
                if str(cls.__module__).partition(".")[0] not in sys.stdlib_module_names:
                    _guarded.add(cls)
                    _guard_class(cls, driver, bounds)


def _is_cursor_or_connection(cls: type) -> bool:
    names = {name for base in cls.__mro__ for name in vars(base)}
    return "cursor" in names or {"execute", "fetchone"} <= names or {"run", "prepare"} <= names


def _guard_class(cls: type, driver: str, bounds: Bounds) -> None:
    names = list(vars(cls))
    around(cls, filter(_TAKES_SQL.fullmatch, names), partial(_statement, bounds, driver))
    before(cls, filter(_WRITES.fullmatch, names), lambda arguments: bounds.refuse(_target(driver)))
    if driver == "asyncpg":  # to the others, the argument of `cursor` is a name
        around(cls, {"cursor"}.intersection(names), partial(_statement, bounds, driver))
    if "connect" in names:
        around(cls, ["connect"], lambda arguments: checked_call(bounds))


def _target(driver: str) -> str:
    return f"a database, with {driver}"


@contextmanager
def _statement(bounds: Bounds, driver: str, arguments: Arguments) -> Iterator[None]:
    owner, query = arguments.get(0), first_of(arguments, *_SQL_NAMES, 1)
    sql = None if _in_statement.get() else _as_text(query, owner)
    if sql is None:
        yield
        return
    token = _in_statement.set(True)
    try:
        with checked_statement(bounds, sql, _target(driver)), ExitStack() as stack:
            # pg8000 warns when `cursor.connection` is read.
            connection = getattr(owner, "_c", None) or getattr(owner, "connection", owner)
            if has_query(sql):
                stack.enter_context(_read_only_on_server(driver, connection))
            if _transaction_status(connection) is None:
                check_unseen_query(bounds, driver, sql)
            elif has_query(sql) and (tables := tables_in(is_remote)):
                is_indirect = partial(is_indirect_on_postgres, connection, sql, tables)
                # A question to the catalog has the table's name as a parameter.
                given = first_of(arguments, "params", "vars", "args") if "pg_" in sql else None
                values = given.values() if isinstance(given, dict) else given or ()
                check_query(bounds, " ".join([sql, *map(str, values)]), tables, is_indirect)
            yield
    finally:
        _in_statement.reset(token)


def _as_text(query: Any, owner: Any) -> str | None:
    """Return the SQL, or None for another argument, such as the number of rows to fetch."""
    if hasattr(query, "as_string"):  # psycopg's composed SQL
        return str(query.as_string(owner))
    if isinstance(query, bytes):
        return query.decode(errors="replace")
    if isinstance(query, list) and all(isinstance(part, str) for part in query):
        return ";".join(query)
    return query if isinstance(query, str) else None


@contextmanager
def _read_only_on_server(driver: str, connection: Any) -> Iterator[None]:
    """Make one transaction read-only. A pooler would pass a session's setting to other clients."""
    if _MYSQL.search(driver) and "aio" not in driver:
        if not getattr(connection, "_ubunye_is_read_only", False) and hasattr(connection, "cursor"):
            # MySQL cannot change a transaction that has begun, and its poolers track this one.
            connection.cursor().execute("SET SESSION TRANSACTION READ ONLY")
            connection._ubunye_is_read_only = True
        yield
        return
    status = _transaction_status(connection)
    is_alone = status == _IDLE and connection.autocommit
    # psycopg 3 is sent these below its own bookkeeping, which would not begin a transaction.
    if is_alone or (status == _IDLE and hasattr(connection, "pgconn")):
        _send(connection, "BEGIN READ ONLY")
    elif status in (_IDLE, _IN_TRANSACTION):
        _send(connection, "SET TRANSACTION READ ONLY")
    try:
        yield
    finally:
        if is_alone and (ending := _ENDINGS.get(_transaction_status(connection))):
            _send(connection, ending)


def _transaction_status(connection: Any) -> int | None:
    """Return libpq's status, or None unless it is a PostgreSQL connection that can take SQL."""
    if getattr(connection, "async_", False) or getattr(connection, "_pipeline", None):
        return None
    if hasattr(connection, "_transaction_status"):  # pg8000
        return {b"T": _IN_TRANSACTION, b"E": _FAILED}.get(connection._transaction_status, _IDLE)
    status = getattr(getattr(connection, "info", None), "transaction_status", None)
    return status if isinstance(status, int) else None


def _send(connection: Any, sql: str) -> None:
    if hasattr(connection, "pgconn"):
        connection.pgconn.exec_(sql.encode())
    elif hasattr(connection, "cursor"):
        connection.cursor().execute(sql)
    else:
        connection.run(sql)
