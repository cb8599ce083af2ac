"""SQLite. A database outside the scratch folder can only be read."""

import os
import re
from functools import wraps
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ubunye_core.model.locations import local_path
from ubunye_core.runtime.stand_ins import target_of

from .bounds import Bounds, is_remote
from .diverting import divert_empty
from .queries import check_query, tables_in, words_in
from .stale import check_read, is_own_read, looked_at, unwatched

_CHANGES = re.compile(r"SQLITE_(INSERT|UPDATE|DELETE|ALTER_TABLE|(CREATE|DROP)_(?!TEMP)\w+)")
# The positions of `factory` and `uri` among the arguments after `database`.
_FACTORY, _URI = 4, 6
_INDIRECT = "select type, tbl_name from sqlite_master where type in ('view', 'trigger')"


def patch(module: Any, bounds: Bounds) -> None:
    connect = module.connect
    changes = {code for name, code in vars(module).items() if _CHANGES.fullmatch(name)}

    @wraps(connect)
    def guarded(database: Any, *args: Any, **kwargs: Any) -> Any:
        path = _path_of(os.fsdecode(database))
        is_outside = bool(target_of(path)) or not bounds.is_writable(path)
        if is_outside:
            # A frame's write to a new database can be diverted, so that is opened as an empty one.
            if not (os.path.exists(path) or divert_empty(bounds, path, is_folder=False)):
                bounds.refuse(path)
            file = os.path.realpath(looked_at(bounds, path) or path)
            database, args, kwargs = _read_only_uri(file), args[:_URI], kwargs | {"uri": True}
            base = args[_FACTORY] if args[_FACTORY:] else kwargs.pop("factory", module.Connection)
            factory = _checking(module, bounds, base, target_of(file) or file)
            if args[_FACTORY:]:
                args = (*args[:_FACTORY], factory, *args[_FACTORY + 1 :])
            else:
                kwargs["factory"] = factory

        def authorise(action: int, table: str, _: str, schema: str, trigger: str) -> int:
            if action == module.SQLITE_ATTACH and not bounds.is_writable(_path_of(table or ".")):
                # Queries of an attached database are not checked, so no table is diverted now.
                bounds.has_lazy_queries = True
                check_read(bounds, _path_of(table), is_lazy=True)
                check_query(bounds, "", tables_in(lambda at: not is_remote(at)), lambda: True)
            # VACUUM INTO is an ATTACH too.
            if action == module.SQLITE_ATTACH and table and "mode=ro" not in table:
                target, is_refused = _path_of(table), not bounds.is_writable(_path_of(table))
            else:
                # Reading the list of tables asks to update sqlite_master.
                is_change = action in changes and not (table or "").startswith("sqlite_")
                target, is_refused = path, is_outside and is_change and schema != "temp"
            if is_refused:
                bounds.journal.note("write", target)
            return int(module.SQLITE_DENY if is_refused else module.SQLITE_OK)

        connection = connect(database, *args, **kwargs)
        connection.set_authorizer(authorise)
        return connection

    module.connect = guarded


def _checking(module: Any, bounds: Bounds, base: Any, file: str) -> Any:
    """Return a class of connection that checks each query against the file's diverted tables."""

    def check(connection: Any, sql: object) -> None:
        if not (tables := tables_in(file.__eq__)) or is_own_read():
            return

        def is_indirect() -> bool:
            words = {"view": words_in(str(sql)), "trigger": words_in(*tables)}
            rows = [
                [*map(os.fsdecode, row)] for row in module.Cursor(connection).execute(_INDIRECT)
            ]
            return any(words_in(name) <= words[kind] for kind, name in rows)

        check_query(bounds, str(sql), tables, is_indirect)

    def checked(parent: Any) -> Any:
        def execute(self: Any, sql: Any, *parameters: Any) -> Any:
            check(getattr(self, "connection", self), sql)
            return parent.execute(self, sql, *parameters)

        return type(parent.__name__, (parent,), {"execute": execute, "__module__": "sqlite3"})

    connection, plain_cursor = checked(base), checked(module.Cursor)

    def backup(self: Any, *args: Any, **kwargs: Any) -> Any:
        check(self, "select * from sqlite_master")
        return base.backup(self, *args, **kwargs)

    connection.backup = backup
    connection.cursor = lambda self, factory=None: base.cursor(
        self, checked(factory) if isinstance(factory, type) else factory or plain_cursor
    )
    return connection


def _path_of(database: str) -> str:
    if database.startswith("file:"):
        return unquote(local_path(database).partition("?")[0])
    return database


def _read_only_uri(path: str) -> str:
    with unwatched(), open(path, "rb") as file:
        uses_wal = file.read(20)[18:] == b"\2\2"
    # Even a reader would create the WAL's files. Without them, the database file has every row.
    is_whole = uses_wal and not os.path.exists(f"{path}-wal")
    return f"{Path(path).resolve().as_uri()}?mode=ro{'&immutable=1' * is_whole}"
