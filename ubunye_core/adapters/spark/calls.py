"""The calls with which Spark and Delta read and write."""

from ubunye_core.adapters.spark.sessions import SESSION_CLASSES
from ubunye_core.plugins.integrations import ANY_METHOD, Calls, Integration, unrecorded

SESSION, FRAME, READER = "SparkSession", "DataFrame", "DataFrameReader"
DELTA_TABLE, DELTA_MERGE = "DeltaTable", "DeltaMergeBuilder"
# These return their reader or writer, to be called further.
BUILDERS = (
    *("format", "using", "option", "options", "mode", "tableProperty"),
    *("partitionBy", "partitionedBy", "bucketBy", "sortBy", "clusterBy"),
)
WRITER_MAKERS = ("write", "writeTo")
FORMATS = ("csv", "json", "parquet", "orc", "text", "xml", "jdbc")

_TABLE_WRITES = "merge|update|delete|restoreTo(Version|Timestamp)"
_CATALOG_WRITES = "(create|drop)(Table|Database)|truncateTable"
_LISTENER = "ubunye_core.adapters.spark.listener:SparkListener"
_WRAPPERS = ("pyspark.instrumentation_utils.", "pyspark.errors.utils.", "pyspark.sql.utils.")


def _calls(package: str, *frames: str) -> list[Calls]:
    """Return the calls of classic Spark or of Connect, whose packages are built alike."""
    builders, formats = "|".join(BUILDERS), "|".join(FORMATS)
    reader, writer = f"{package}.readwriter:{READER}", f"{package}.readwriter:DataFrameWriter"
    stream = f"{package}.streaming.readwriter:DataStreamWriter"
    v2_writes = "create|replace|createOrReplace|append|overwrite|overwritePartitions"
    views = "create(OrReplace)?(Global)?TempView|registerTempTable"
    of_frames = "|".join([*WRITER_MAKERS, views])
    return [
        Calls("read", f"{package}.session:{SESSION}", "sql|table"),
        *(
            Calls("configure", f"{home}.dataframe:{FRAME}", of_frames)
            for home in (package, *frames)
        ),
        Calls("configure", reader, builders, is_native=True),
        Calls("read", reader, f"{formats}|load|table", is_native=True),
        Calls("configure", writer, builders, is_native=True),
        Calls("write", writer, f"{formats}|save|saveAsTable|insertInto", is_native=True),
        Calls("configure", f"{writer}V2", builders, is_native=True),
        Calls("modify", f"{writer}V2", v2_writes, is_native=True),
        unrecorded("configure", stream, "format|option|options|foreachBatch"),
        unrecorded("modify", stream, "start", r"\.(writeStream)\b.*\.start$"),
        unrecorded("modify", stream, "toTable", ANY_METHOD),
        unrecorded("modify", f"{package}.merge:MergeIntoWriter", "merge", r"\.(mergeInto)$"),
        unrecorded("modify", f"{package}.catalog:Catalog", _CATALOG_WRITES),
    ]


def _delta_calls(module: str) -> list[Calls]:
    table = f"{module}:{DELTA_TABLE}"
    return [
        Calls("read", table, "toDF"),
        Calls("modify", table, _TABLE_WRITES, is_native=True),
        Calls("modify", f"{module}:{DELTA_MERGE}", "execute"),
        unrecorded("modify", table, "vacuum|optimize"),
    ]


INTEGRATIONS = [
    Integration(
        "pyspark",
        # Spark 4 moved the classic frame to a package of its own.
        _calls("pyspark.sql", "pyspark.sql.classic") + _calls("pyspark.sql.connect"),
        _LISTENER,
        wrappers=_WRAPPERS,
        # Databricks' `dbutils` and `display` are in dbruntime.
        known_by=("pyspark.sql.session", "py4j.java_gateway", "dbruntime.dbutils"),
        pure=r"pyspark\.sql\.((connect\.)?(functions|window)|types|Row|Window)",
        session_classes=SESSION_CLASSES,
        session_attributes=("read", "table", "sql", "createDataFrame", "range"),
    ),
    Integration(
        "delta",
        _delta_calls("delta.tables") + _delta_calls("delta.connect.tables"),
        _LISTENER,
        wrappers=_WRAPPERS,
        known_by=("delta.tables", "delta.pip_utils"),
    ),
]
