"""DuckDB."""

from ubunye_core.plugins.integrations import Integration, unrecorded
from ubunye_core.plugins.values import ValueAdapter

ADAPTERS: tuple[ValueAdapter, ...] = ()
INTEGRATIONS = (
    Integration(
        "duckdb",
        [
            unrecorded("write", "duckdb", "write_csv"),
            unrecorded("write", "duckdb:DuckDBPyRelation", "(to|write)_(csv|parquet)"),
        ],
    ),
)
