"""Spark's writes, which its JVM or its cluster would make."""

import re
from functools import partial
from typing import Any

from .bounds import Bounds
from .calls import before, first_of
from .imports import Patch

WRITING_SQL = re.compile(
    r"(?is)(^|;|\))(\s|--[^\n]*|/\*.*?\*/)*"
    r"(insert|update|delete|merge|upsert|truncate|copy|alter|vacuum|optimize|restore"
    r"|(drop|create|replace)(?!\s+(or\s+replace\s+)?(global\s+)?temp))\s+\w"
)

_QUOTED_PATH = re.compile(
    r"""(?i)`([^`]*/[^`]*)`|\b(?:location|directory|path)\s*=?\s*['"]([^'"]+)"""
)
_FILE_FORMATS = ("csv", "json", "parquet", "orc", "text", "xml", "avro", "delta")
_HARMLESS = ("noop", "console", "memory")
_SET_UP = "_ubunye_guard"


def _is_own(session: Any) -> bool:
    """Whether this process started it. Only then is a relative path in the scratch folder."""
    return hasattr(session, "_jsparkSession") and session.conf.get("spark.master").startswith(
        "local"
    )


def _check_path(bounds: Bounds, session: Any, path: str) -> None:
    if not (_is_own(session) and bounds.is_writable(path)):
        bounds.refuse(path)


def _check_table(bounds: Bounds, session: Any, name: str) -> None:
    """A local session's own catalog is in memory, and its tables under the working folder."""
    setting = session.conf.get
    if not _is_own(session) or setting("spark.sql.catalogImplementation", "in-memory") == "hive":
        bounds.refuse(name)
    catalogs = {
        key.split(".")[3] for key in session.conf.getAll if key.startswith("spark.sql.catalog.")
    }
    if catalogs - {"spark_catalog"}:
        bounds.refuse(name)
    bounds.check(setting("spark.sql.warehouse.dir"))


def _writers(module: Any, bounds: Bounds) -> None:
    def set_up(arguments: dict[str, Any]) -> None:
        given = {str(key).lower(): value for key, value in arguments.items()}
        if "key" in given:
            given[str(given["key"]).lower()] = given.get("value")
        vars(arguments["self"]).setdefault(_SET_UP, {}).update(given)

    def to_files(arguments: dict[str, Any], is_save: bool = False) -> None:
        writer = arguments["self"]
        given = vars(writer).get(_SET_UP, {}) | {
            k: v for k, v in arguments.items() if v is not None
        }
        form = str(first_of(given, "format", "source") or "parquet").lower() if is_save else "csv"
        if form in _HARMLESS:
            return
        if form not in _FILE_FORMATS or not given.get("path"):
            bounds.refuse(f"a {form} target of Spark")
        _check_path(bounds, writer._spark, str(given["path"]))

    def to_table(arguments: dict[str, Any]) -> None:
        writer = arguments["self"]
        _check_table(bounds, writer._spark, first_of(arguments, "name", "tableName") or "a table")
        if path := (vars(writer).get(_SET_UP, {}) | arguments).get("path"):
            bounds.check(path)

    first, second = module.DataFrameWriter, module.DataFrameWriterV2
    for writer in (first, second):
        before(writer, ["format", "option", "options"], set_up)
    before(first, _FILE_FORMATS, to_files)
    before(first, ["save"], partial(to_files, is_save=True))
    before(first, ["jdbc"], lambda arguments: bounds.refuse("a jdbc target of Spark"))
    before(first, ["saveAsTable", "insertInto"], to_table)
    ends = ("create", "replace", "createOrReplace", "append", "overwrite", "overwritePartitions")
    before(second, ends, to_table)


def _sql(module: Any, bounds: Bounds) -> None:
    def check(arguments: dict[str, Any]) -> None:
        session, query = arguments["self"], arguments["sqlQuery"]
        if not WRITING_SQL.search(query):
            return
        # What follows the first of these is only read.
        target = re.split(r"(?i)\b(?:select|using\s+(?:\(|\w+\.))", query)[0]
        for quoted in _QUOTED_PATH.findall(target):
            _check_path(bounds, session, "".join(quoted))
        _check_table(bounds, session, "a table, with spark.sql")

    before(module.SparkSession, ["sql"], check)


def _delta(module: Any, bounds: Bounds) -> None:
    def check(arguments: dict[str, Any]) -> None:
        table = arguments["self"]
        _check_path(bounds, table._spark, table.detail().first()["location"])

    writes = ("merge", "update", "delete", "vacuum", "optimize", "restoreToVersion")
    before(module.DeltaTable, [*writes, "restoreToTimestamp"], check)


SPARK_PATCHES: dict[str, Patch] = {
    "pyspark.sql.readwriter": _writers,
    "pyspark.sql.connect.readwriter": _writers,
    "pyspark.sql.session": _sql,
    "pyspark.sql.connect.session": _sql,
    "delta.tables": _delta,
}
