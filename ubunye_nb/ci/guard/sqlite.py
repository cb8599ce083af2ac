"""SQLite. A database outside the scratch folder can only be read."""

import os
import re
from functools import wraps
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .bounds import Bounds

_CHANGES = re.compile(r"SQLITE_(INSERT|UPDATE|DELETE|ALTER_TABLE|(CREATE|DROP)_(?!TEMP)\w+)")
# The position of `uri` among the arguments after `database`.
_URI = 6


def patch(module: Any, bounds: Bounds) -> None:
    connect = module.connect
    changes = {code for name, code in vars(module).items() if _CHANGES.fullmatch(name)}

    @wraps(connect)
    def guarded(database: Any, *args: Any, **kwargs: Any) -> Any:
        path = _path_of(os.fsdecode(database))
        is_outside = not bounds.is_writable(path)
        if is_outside:
            if not os.path.exists(path):
                bounds.refuse(path)
            database, args, kwargs = _read_only_uri(path), args[:_URI], kwargs | {"uri": True}

        def authorise(action: int, table: str, _: str, schema: str, trigger: str) -> int:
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


def _path_of(database: str) -> str:
    if database.startswith("file:"):
        return unquote(re.sub(r"^file:(//)?|\?.*", "", database))
    return database


def _read_only_uri(path: str) -> str:
    with open(path, "rb") as file:
        uses_wal = file.read(20)[18:] == b"\2\2"
    # Even a reader would create the WAL's files. Without them, the database file has every row.
    is_whole = uses_wal and not os.path.exists(f"{path}-wal")
    return f"{Path(path).resolve().as_uri()}?mode=ro{'&immutable=1' * is_whole}"
