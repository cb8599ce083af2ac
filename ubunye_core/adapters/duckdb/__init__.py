"""DuckDB: its relations, and what its connections read and write."""

from typing import Any

from ubunye_core.adapters.deferred import DeferredAdapter, Refusal
from ubunye_core.adapters.sql import MAGIC_WRAPPERS
from ubunye_core.adapters.sql.result_sets import ADAPTER as RESULT_SETS
from ubunye_core.plugins.integrations import Calls, Integration

_RELATION = "duckdb:DuckDBPyRelation"
# The module's functions use a default connection.
_CONNECTIONS = ("duckdb", "duckdb:DuckDBPyConnection")
_FETCH = r"fetch\w*|df|to_df|pl|arrow|to_arrow_\w+|torch|tf"
_OPEN = r"table|view|table_function|read_(csv|json|parquet)|from_(csv_auto|parquet)"
_CHANGE = r"execute(many)?|sql|query|from_query|register|append|(query_)?appender"


class RelationAdapter(DeferredAdapter):
    def refusal(self, value: Any) -> Refusal | None:
        from ubunye_core.adapters.duckdb.relations import refusal

        return refusal(value)

    def collect(self, value: Any, most_rows: int | None) -> Any:
        return (value if most_rows is None else value.limit(most_rows)).to_arrow_table()


ADAPTERS = (
    RelationAdapter("duckdb", ("duckdb.DuckDBPyRelation", "_duckdb.DuckDBPyRelation")),
    RESULT_SETS,
)
INTEGRATIONS = (
    Integration(
        "duckdb",
        [
            *(Calls("read", owner, f"{_FETCH}|{_OPEN}") for owner in _CONNECTIONS),
            *(Calls("modify", owner, _CHANGE) for owner in _CONNECTIONS),
            Calls("read", _RELATION, f"{_FETCH}|show|to_dicts|iter_rows"),
            Calls("modify", _RELATION, "create(_view)?|insert(_into)?|to_(table|view)|update"),
            Calls("write", "duckdb", "write_csv", is_native=True),
            Calls("write", _RELATION, "(to|write)_(csv|parquet)", is_native=True),
        ],
        listener=f"{__name__}.listener:DuckdbListener",
        wrappers=("duckdb.", *MAGIC_WRAPPERS),
        pure=r"duckdb(?!\.query_df)",
        watched_classes=("duckdb.DuckDBPyConnection", "_duckdb.DuckDBPyConnection"),
    ),
    Integration("_duckdb", pure=r"_duckdb\.connect"),
)
