"""A Delta table's versions, as Spark sees them."""

import posixpath
from typing import TYPE_CHECKING, Any

from ubunye_core.adapters.spark.addresses import Address, literal_path, quoted_name
from ubunye_core.adapters.spark.sessions import functions_for
from ubunye_core.model.locations import local_path

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

CONCURRENT_WRITE = "another job wrote there at the same time"
# These commit without changing a row.
_MAINTENANCE = ("OPTIMIZE", "VACUUM START", "VACUUM END", "COMPUTE STATS")
_RECENT_COMMITS = 5
_PLAIN_LAYOUT = {"delta.columnMapping.mode": "none", "delta.randomizeFilePrefixes": "false"}


def latest_version(session: "SparkSession", address: Address) -> int:
    history = session.sql(f"describe history {_sql_name(address)} limit 1")
    return int(history.collect()[0]["version"])


def table_id(session: "SparkSession", address: Address) -> str:
    return str(_detail(session, address)["id"])


def requested_version(session: "SparkSession", address: Address) -> int | None:
    """Return the version that the address's own options choose, if any."""
    if "versionasof" in address.options:
        return int(address.options["versionasof"])
    if "timestampasof" not in address.options:
        return None
    sql = functions_for(session)
    until = sql.lit(address.options["timestampasof"]).cast("timestamp")
    history = session.sql(f"describe history {_sql_name(address)}")
    return int(history.where(sql.col("timestamp") <= until).agg(sql.max("version")).collect()[0][0])


def version_after_write(session: "SparkSession", address: Address, before: int) -> int | None:
    """Return the write's version: `before` if it made none, None if several changed rows."""
    rows = session.sql(f"describe history {_sql_name(address)} limit {_RECENT_COMMITS}").collect()
    ignored = {row["version"] for row in rows if row["operation"] in _MAINTENANCE}
    commits = [later for later in range(before + 1, rows[0]["version"] + 1) if later not in ignored]
    return None if len(commits) > 1 else max([before, *commits])


def at_version(session: "SparkSession", address: Address, version: int) -> "DataFrame":
    options = {"versionasof": str(version)}
    return Address("delta", address.paths, address.table, options).read(session)


def added_by(session: "SparkSession", address: Address, version: int) -> "tuple[DataFrame, bool]":
    """Return the rows in the files that a version added, and whether they are all that it has."""
    table = at_version(session, address, version)
    now = table.inputFiles()
    old = set(at_version(session, address, version - 1).inputFiles()) if now else set()
    new = [uri for uri in now if uri not in old]
    if len(new) == len(now):
        return table, True
    return _rows_of_files(session, address, table, new) if new else table.limit(0), False


def _rows_of_files(
    session: "SparkSession", address: Address, table: "DataFrame", uris: list[str]
) -> "DataFrame":
    """Return the rows of `table` that are in these files."""
    detail = _detail(session, address)
    location = detail["location"]
    is_plain = all(detail["properties"].get(key, off) == off for key, off in _PLAIN_LAYOUT.items())
    # A catalog may forbid going round it to the files in its buckets.
    if not is_plain or (address.table and not location.startswith("file:")):
        return in_files(table, uris)
    # As plain Parquet, because Delta would scan the whole table to find them.
    files = tuple(map(literal_path, uris))
    return Address("parquet", files, None, {"basepath": location}).read(session, table.schema)


def in_files(frame: "DataFrame", uris: list[str]) -> "DataFrame":
    """Keep the rows from these files. Names suffice, as Spark puts the job's id in each."""
    names = sorted({posixpath.basename(uri) for uri in uris})
    return frame.where(functions_for(frame).col("_metadata.file_name").isin(names))


def _detail(session: "SparkSession", address: Address) -> Any:
    return session.sql(f"describe detail {_sql_name(address)}").collect()[0]


def _sql_name(address: Address) -> str:
    if address.table:
        return quoted_name(address.table)
    return "'" + address.paths[0].replace("\\", "\\\\").replace("'", "\\'") + "'"


def address_of(table: Any) -> Address:
    """Return the address of a DeltaTable."""
    detail = table.detail().collect()[0]
    if name := detail["name"]:
        name = name.removeprefix("spark_catalog.").removeprefix("default.")
        return Address.of_table(name, "delta")
    return Address("delta", (local_path(detail["location"]),))
