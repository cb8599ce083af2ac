"""DuckDB. A database outside the scratch folder is opened read-only, and COPY stays inside."""

import os
import re
import sys
import tempfile
from functools import partial, wraps
from typing import Any

from ubunye_core.runtime.patching import find_members, set_attribute

from .bounds import Bounds
from .queries import READS_TABLES, check_query, tables_in
from .stale import as_text, check_read, check_text, is_own_read

_TEXT = r"""'((?:[^']|'')*)'|"([^"]*)"|(\?|\$\w+)"""
_ATTACH = re.compile(
    r"""(?is)\battach\s+(?:or\s+replace\s+)?(?:database\s+)?(?:if\s+not\s+exists\s+)?"""
    r"""'(?P<path>(?:[^']|'')*)'(?:\s+as\s+(?:"[^"]*"|\w+))?(?:\s*\((?P<options>[^()]*)\))?"""
)
_TARGET = re.compile(rf"(?is)(?:\bto|\bexport\s+database(?:\s+\w+\s+to)?)\s*(?:{_TEXT})")
_ON_A_SERVER = re.compile(
    r"(?i)^(md|motherduck|postgres(ql)?|mysql|ducklake):|\btype\s+'?(?!sqlite|duckdb)"
)
_PASSED_THROUGH = re.compile(r"(?i)\b(postgres|mysql)_execute\s*\(")
_REFUSED = re.compile(r'database "([^"]*)" which is attached in read-only mode')
_RUN_SQL = ("execute", "executemany", "sql", "query", "from_query")
_OPEN = r"read_\w+|from_(csv_auto|parquet)|table(_function)?|view"
_SCANS_DATABASE = re.compile(r"(?i)\b(postgres|mysql|sqlite)_(scan|query|attach)")
_CHANGE_TABLES = "append(er)?|create(_view)?|insert(_into)?|to_(table|view)|update"


def patch(module: Any, bounds: Bounds) -> None:
    connect, parse = module.connect, module.extract_statements

    @wraps(connect)
    def connected(
        database: Any = ":memory:", read_only: bool = False, config: Any = None, **others: Any
    ) -> Any:
        if _is_outside(bounds, os.fsdecode(database)):
            bounds.has_outside_database = True
            bounds.note_read(database)
            check_read(bounds, database, is_lazy=True)
            # It would spill beside the database.
            read_only, config = True, {"temp_directory": tempfile.gettempdir(), **(config or {})}
        return connect(database, read_only, config or {}, **others)

    def checked(sql: Any, parameters: object) -> Any:
        """Check the SQL, and return it with any outside database attached read-only."""
        text = getattr(sql, "query", sql)
        if not isinstance(text, str) or not re.search(r"(?i)copy|export|attach|_execute", text):
            return sql
        if _PASSED_THROUGH.search(text):
            bounds.refuse("a database, with duckdb")
        for statement in parse(text):
            if statement.type.name in ("COPY", "EXPORT"):
                _check_target(bounds, statement.query, parameters)
        return _ATTACH.sub(partial(_attached, bounds), sql) if isinstance(sql, str) else sql

    def guarded(function: Any, name: str, sql_at: int | None) -> Any:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not (re.fullmatch(_CHANGE_TABLES, name) or is_own_read()):
                # The parameters of `executemany` are rows, and too many to look at.
                given = args[: (sql_at or 0) + 1] if name == "executemany" else [args, kwargs]
                _check_reads(bounds, name, _texts(given))
            if sql_at is not None and len(args) > sql_at:
                rest = args[sql_at + 1 :]
                parameters = [*rest, kwargs.get("parameters"), kwargs.get("params")]
                args = (*args[:sql_at], checked(args[sql_at], parameters), *rest)
            elif sql_at is not None and "query" in kwargs:
                kwargs["query"] = checked(kwargs["query"], list(kwargs.values()))
            # DuckDB finds a frame by its name among the variables of whoever calls it.
            caller = sys._getframe(1)
            names = {**caller.f_locals, "_ubunye_call": partial(function, *args, **kwargs)}
            try:
                return eval("_ubunye_call()", caller.f_globals, names)
            except module.Error as error:
                if refused := _REFUSED.search(str(error)):
                    bounds.journal.note("write", f"the DuckDB database {refused[1]}")
                raise

        return call

    module.connect = connected
    pattern = "|".join([*_RUN_SQL, _OPEN, _CHANGE_TABLES])
    for cls, sql_at in (("", 0), ("DuckDBPyConnection", 1), ("DuckDBPyRelation", 2)):
        owner, names = find_members(module, f"duckdb:{cls}", pattern)
        for name in names:
            wrapper = guarded(getattr(owner, name), name, sql_at if name in _RUN_SQL else None)
            set_attribute(owner, name, wrapper)


def _check_reads(bounds: Bounds, name: str, texts: list[str]) -> None:
    """Check what a call may read, now or as a relation, against the writes that are diverted."""
    is_sql = name in _RUN_SQL
    sql = texts[0] if is_sql and texts else ""
    check_text(bounds, sql)
    for text in texts[is_sql:]:
        check_text(bounds, f"`{text}`")
    bounds.has_outside_database |= bool(_SCANS_DATABASE.search(sql))
    if bounds.has_outside_database and (name in ("table", "view") or READS_TABLES.search(sql)):
        bounds.has_lazy_queries |= not name.startswith("execute")
        check_query(bounds, sql, tables_in(lambda database: True), lambda: True)


def _is_outside(bounds: Bounds, database: str) -> bool:
    """Return whether it must be opened read-only. Refuse one that would be created outside."""
    if _ON_A_SERVER.match(database):
        return True
    path = database.removeprefix("sqlite:")
    if path.startswith(":") or bounds.is_writable(path):
        return False
    if "://" not in path and not os.path.exists(os.path.expanduser(path)):
        bounds.refuse(path)
    return True


def _attached(bounds: Bounds, attach: re.Match[str]) -> str:
    options = attach["options"] or ""
    if not (_ON_A_SERVER.search(options) or _is_outside(bounds, attach["path"].replace("''", "'"))):
        return attach[0]
    bounds.has_outside_database = True
    head = attach[0][: attach.start("options") - attach.start() - 1] if options else attach[0]
    kept = [part for part in options.split(",") if not re.match(r"(?i)\s*(read_|$)", part)]
    return f"{head} ({','.join([*kept, 'READ_ONLY'])})"


def _check_target(bounds: Bounds, statement: str, parameters: object) -> None:
    """Check the path after a COPY's last TO. Any earlier TO is inside its query."""
    for text, name, placeholder in _TARGET.findall(statement)[-1:]:
        for path in _texts(parameters) if placeholder else [text.replace("''", "'") or name]:
            bounds.check(path)


def _texts(value: object) -> list[str]:
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts(part)]
    return [text] if (text := as_text(value)) else []
