"""The Spark methods that read and write, and what a chain of calls to them means."""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

from ubunye_core.adapters.spark.addresses import Address, spark_options
from ubunye_core.runtime.patching import Call, Watched

SESSION, FRAME, READER = "SparkSession", "DataFrame", "DataFrameReader"
DELTA_TABLE, DELTA_MERGE = "DeltaTable", "DeltaMergeBuilder"

# These return their reader or writer, to be called further.
BUILDERS = (
    *("format", "using", "option", "options", "mode", "tableProperty"),
    *("partitionBy", "partitionedBy", "bucketBy", "sortBy", "clusterBy"),
)
WRITER_MAKERS = ("write", "writeTo")

_FORMATS = ("csv", "json", "parquet", "orc", "text", "xml", "jdbc")
_METHODS = {
    DELTA_TABLE: ("toDF", "merge", "update", "delete", "restoreToVersion", "restoreToTimestamp"),
    DELTA_MERGE: ("execute",),
    SESSION: ("sql", "table"),
    FRAME: (
        *WRITER_MAKERS,
        *("createTempView", "createOrReplaceTempView", "registerTempTable"),
        *("createGlobalTempView", "createOrReplaceGlobalTempView"),
    ),
    READER: (*BUILDERS, *_FORMATS, "load", "table"),
    "DataFrameWriter": (*BUILDERS, *_FORMATS, "save", "saveAsTable", "insertInto"),
    "DataFrameWriterV2": (
        *BUILDERS,
        *("create", "replace", "createOrReplace", "append", "overwrite", "overwritePartitions"),
    ),
}
_READ_WRITE = (READER, "DataFrameWriter", "DataFrameWriterV2")
MODULES = {
    "delta.tables": (DELTA_TABLE, DELTA_MERGE),
    "pyspark.sql.session": (SESSION,),
    "pyspark.sql.classic.dataframe": (FRAME,),
    "pyspark.sql.readwriter": _READ_WRITE,
    "pyspark.sql.connect.session": (SESSION,),
    "pyspark.sql.connect.dataframe": (FRAME,),
    "pyspark.sql.connect.readwriter": _READ_WRITE,
}
# Arguments that are not options of the source.
_NOT_OPTIONS = ("schema", "partitionBy", "overwrite", "condition", "predicates", "column")


@cache
def functions(module: str) -> list[Watched]:
    found = []
    for owner in MODULES[module]:
        members = vars(getattr(sys.modules[module], owner))
        named = {name: members[name] for name in _METHODS[owner] if name in members}
        found += Watched.all(owner, {n: getattr(m, "fget", m) for n, m in named.items()})
    return found


def address_of(calls: Sequence[Call]) -> Address:
    """Where a chain of calls on one reader or writer leads."""
    format, table, paths = None, None, ()
    options: dict[str, Any] = {}
    for call in calls:
        name, given = call.watched.name, dict(call.arguments)
        if name in ("format", "using"):
            (format,) = given.values()
        elif name == "option":
            options[given["key"]] = given["value"]
        elif name == "options":
            options |= given
        elif name not in BUILDERS:
            format = name if name in _FORMATS else given.pop("format", format)
            if name == "jdbc":
                given |= {"dbtable": given.pop("table"), **given.pop("properties", {})}
            for key in ("table", "tableName", "name"):
                table = given.pop(key, table)
            for key in ("path", "paths"):
                paths = _paths(given.pop(key, paths))
            if call.watched.owner != READER:
                given.pop("mode", None)
            options |= {key: value for key, value in given.items() if key not in _NOT_OPTIONS}
    texts, format = spark_options(options), format and format.lower()
    paths = paths or _paths(texts.get("path", ()))
    texts.pop("path", None)
    return Address.of_table(table, format, texts) if table else Address(format, paths, None, texts)


def _paths(given: Any) -> Any:
    """No paths for an RDD of text, which a reader also takes."""
    if isinstance(given, list | tuple):
        return tuple(path for item in given for path in _paths(item))
    return (given,) if isinstance(given, str) else ()


def mode_of(calls: Sequence[Call]) -> str:
    """The save mode that a chain of calls on a writer ends up with."""
    given = (call.arguments.get(key) for call in reversed(calls) for key in ("mode", "saveMode"))
    return str(next(filter(None, given), "error")).lower()
