"""Spark's writes, which its JVM or its cluster would make."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ubunye_core.runtime.stand_ins import has_diverted

from .bounds import Bounds
from .calls import Arguments, before, first_of
from .sql import only_reads
from .stale import check_read, check_text, note_all

_QUOTED_PATH = re.compile(
    r"""(?i)`([^`]*/[^`]*)`|\b(?:location|directory|path)\s*=?\s*['"]([^'"]+)"""
)
_FILE_FORMATS = ("csv", "json", "parquet", "orc", "text", "xml", "avro", "delta")
_HARMLESS = ("noop", "console", "memory")
_OPTIONS = "_ubunye_guard"
_JVM_WRITES = re.compile(
    r"save(?!AsTable)\w*|delete\w*|rename|create(NewFile)?|mkdirs|append|truncate|concat"
    r"|(copy|move)(FromLocalFile)?|setCheckpointDir"
)
_JVM_READS = re.compile(r"\w*(text|Text|binary|sequence|object|adoop)Files?|forPath")
_JVM_SQL = re.compile(r"execute(Large)?(Update|Query)?|prepare(Statement|Call)|addBatch")


def _is_own(session: Any) -> bool:
    """Return whether this process started it, so that relative paths are in the scratch folder."""
    return hasattr(session, "_jsparkSession") and session.conf.get("spark.master")[:5] == "local"


def _check_path(bounds: Bounds, session: Any, path: str) -> None:
    if not (_is_own(session) and bounds.is_writable(path)):
        bounds.refuse(path)


def _has_own_catalog(session: Any) -> bool:
    """Return whether it is a local session whose only catalog is in memory."""
    conf = session.conf
    if not _is_own(session) or conf.get("spark.sql.catalogImplementation", "in-memory") == "hive":
        return False
    # `conf.getAll` came with Spark 4.
    keys = session._jsparkSession.conf().getAll().keys().mkString(" ").split()
    catalogs = {key.split(".")[3] for key in keys if key.startswith("spark.sql.catalog.")}
    return catalogs <= {"spark_catalog"}


def _check_table(bounds: Bounds, session: Any, name: str) -> None:
    if not _has_own_catalog(session):
        bounds.refuse(name)
    bounds.check(session.conf.get("spark.sql.warehouse.dir"))


def note_option(bounds: Bounds, arguments: Arguments) -> None:
    """Remember a writer's format and options, which Spark itself keeps in the JVM."""
    given = {str(key).lower(): value for key, value in arguments.items()}
    if "key" in given:
        given[str(given["key"]).lower()] = given.get("value")
    arguments["self"].__dict__.setdefault(_OPTIONS, {}).update(given)


def _session_of(owner: Any) -> Any:
    return first_of(vars(owner), "_spark", "_session", "_sparkSession")


def mode_of(arguments: Arguments) -> str:
    """Return the mode of a call to Spark's writer, and "" for a call to anything else."""
    writer = arguments.get("self")
    if type(writer).__name__ != "DataFrameWriter":
        return ""
    mode = arguments.get("mode") or vars(writer).get(_OPTIONS, {}).get("savemode") or "error"
    return str(mode).lower().replace("errorifexists", "error")


def check_source(bounds: Bounds, arguments: Arguments, is_table: bool) -> None:
    """Check a read that names no path, in case it reaches what a diverted write was to change."""
    owner = arguments["self"]
    if path := vars(owner).get(_OPTIONS, {}).get("path"):
        check_read(bounds, path, is_lazy=True)
    # The notebook has made each table of its own catalog, from paths that were checked then.
    elif has_diverted() and not (is_table and _has_own_catalog(_session_of(owner) or owner)):
        note_all(bounds, "Spark")


def _to_files(bounds: Bounds, arguments: Arguments, is_save: bool = False) -> None:
    writer = arguments["self"]
    given = vars(writer).get(_OPTIONS, {}) | {k: v for k, v in arguments.items() if v is not None}
    format = str(first_of(given, "format", "source") or "parquet").lower() if is_save else "csv"
    if checkpoint := first_of(given, "checkpointlocation", "checkpointLocation"):
        _check_path(bounds, _session_of(writer), str(checkpoint))
    # A stream's function runs in a Python process, which is guarded if it is on this machine.
    if format in _HARMLESS or ("func" in given and _is_own(_session_of(writer))):
        return
    if format not in _FILE_FORMATS or not given.get("path"):
        bounds.refuse(f"a {format} target of Spark")
    _check_path(bounds, _session_of(writer), str(given["path"]))


def _to_table(bounds: Bounds, arguments: Arguments) -> None:
    owner = arguments["self"]
    _check_table(bounds, _session_of(owner), first_of(arguments, "name", "tableName") or "a table")
    if path := (vars(owner).get(_OPTIONS, {}) | arguments).get("path"):
        bounds.check(path)


def patch_jvm(module: Any, bounds: Bounds) -> None:
    """Check py4j's one call, through which RDDs, models, Hadoop and JDBC reach the JVM."""

    def check(arguments: Arguments) -> None:
        name = arguments[0].name
        given = [value for at, value in arguments.items() if isinstance(at, int) and at]
        if _JVM_SQL.fullmatch(name) and given and isinstance(given[0], str):
            if not only_reads(given[0]):
                bounds.refuse("a database, with JDBC")
            note_all(bounds, "JDBC")
        elif _JVM_READS.fullmatch(name) and given:
            check_read(bounds, given[0], is_lazy=True)
        elif _JVM_WRITES.fullmatch(name):
            texts = (str(v) for v in given if isinstance(v, str | module.JavaObject))
            paths = [text for text in texts if text.startswith("/") or ":/" in text.split(" ")[0]]
            for path in paths[-1:] if name.startswith("copy") else paths:
                bounds.check(path)

    before(module.JavaMember, ["__call__"], check)


def patch_sql(module: Any, bounds: Bounds) -> None:
    def check(arguments: Arguments) -> None:
        session, query = arguments["self"], arguments["sqlQuery"]
        check_text(bounds, query)
        check_source(bounds, arguments, is_table=True)
        if only_reads(query):
            return
        # What follows the first of these is only read.
        target = re.split(r"(?i)\b(?:select|using\s+(?:\(|\w+\.))", query)[0]
        for quoted in _QUOTED_PATH.findall(target):
            _check_path(bounds, session, "".join(quoted))
        _check_table(bounds, session, "a table, with spark.sql")

    before(module.SparkSession, ["sql"], check)
    before(module.SparkSession, ["table"], partial(check_source, bounds, is_table=True))


def _to_delta_table(bounds: Bounds, arguments: Arguments) -> None:
    table = arguments["self"]
    _check_path(bounds, table._spark, table.detail().first()["location"])


# The check for each write that the integration declares, by class or by method.
SPARK_CHECKS: dict[str, Callable[[Bounds, Arguments], None]] = {
    "pyspark.DataFrameWriter": _to_files,
    "pyspark.DataFrameWriter.save": partial(_to_files, is_save=True),
    "pyspark.DataFrameWriter.jdbc": lambda bounds, _: bounds.refuse("a jdbc target of Spark"),
    "pyspark.DataFrameWriter.saveAsTable": _to_table,
    "pyspark.DataFrameWriter.insertInto": _to_table,
    "pyspark.DataFrameWriterV2": _to_table,
    "pyspark.DataStreamWriter": _to_table,
    "pyspark.DataStreamWriter.start": partial(_to_files, is_save=True),
    "pyspark.MergeIntoWriter": _to_table,
    "pyspark.Catalog": _to_table,
    "delta.DeltaTable": _to_delta_table,
}
