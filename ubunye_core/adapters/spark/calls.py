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

_TABLE = f"delta.tables:{DELTA_TABLE}"
_TABLE_WRITES = "merge|update|delete|restoreTo(Version|Timestamp)"
_CATALOG_WRITES = "(create|drop)(Table|Database)|truncateTable"
_LISTENER = "ubunye_core.adapters.spark.listener:SparkListener"
_WRAPPERS = ("pyspark.instrumentation_utils.", "pyspark.errors.utils.", "pyspark.sql.utils.")


def _calls(package: str, frames: str) -> list[Calls]:
    """Return the calls of classic Spark or of Connect, whose packages are built alike."""
    builders, formats = "|".join(BUILDERS), "|".join(FORMATS)
    reader, writer = f"{package}.readwriter:{READER}", f"{package}.readwriter:DataFrameWriter"
    stream = f"{package}.streaming.readwriter:DataStreamWriter"
    v2_writes = "create|replace|createOrReplace|append|overwrite|overwritePartitions"
    views = "create(OrReplace)?(Global)?TempView|registerTempTable"
    return [
        Calls("read", f"{package}.session:{SESSION}", "sql|table"),
        Calls("configure", f"{frames}.dataframe:{FRAME}", "|".join([*WRITER_MAKERS, views])),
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


INTEGRATIONS = [
    Integration(
        "pyspark",
        _calls("pyspark.sql", "pyspark.sql.classic") + _calls(*["pyspark.sql.connect"] * 2),
        _LISTENER,
        wrappers=_WRAPPERS,
        pure=r"pyspark\.sql\.((connect\.)?(functions|window)|types|Row|Window)",
        session_classes=SESSION_CLASSES,
        session_attributes=("read", "table", "sql", "createDataFrame", "range"),
    ),
    Integration(
        "delta",
        [
            Calls("read", _TABLE, "toDF"),
            Calls("modify", _TABLE, _TABLE_WRITES, is_native=True),
            Calls("modify", f"delta.tables:{DELTA_MERGE}", "execute"),
            unrecorded("modify", _TABLE, "vacuum|optimize"),
        ],
        _LISTENER,
        wrappers=_WRAPPERS,
    ),
]
