"""Whether computing a DuckDB relation is cheap, and would go unnoticed."""

import re
from contextlib import suppress
from typing import Any

from ubunye_core.adapters.deferred import Refusal, files_refusal
from ubunye_core.adapters.duckdb.plans import function_effects, sql_of
from ubunye_core.adapters.sql.database import Database
from ubunye_core.adapters.sql.sources import find_sources
from ubunye_core.adapters.sql.statements import parse_script
from ubunye_core.plugins.registry import is_held
from ubunye_core.sources.databases.catalog import Catalog, UnreadableError
from ubunye_core.sources.databases.duckdb import (
    MOST_CELLS_KEPT,
    PENDING,
    DuckdbCatalog,
    live_catalogs,
    refuses_when_busy,
)

_PYTHON = Refusal("it is lazy, and may run Python code or use up a stream")
# These often come before a bracket. Asking whether they are functions would take time.
_KEYWORDS = {"and", "as", "cast", "coalesce", "from", "in", "join", "materialized", "on", "or"}
_KEYWORDS |= {"over", "select", "using", "values", "where"}


def connections_of(relation: Any) -> list[Any]:
    """Return the connections that it may belong to. Its tables are the same in all of them."""
    if hasattr(type(relation), "_con"):
        return [relation._con]
    # Before DuckDB 2 it does not say. It is one of those that have its tables.
    names = [name for s in parse_script(sql_of(relation), "duckdb") for name in s.reads]
    found: dict[Catalog, list[Any]] = {}
    for catalog in live_catalogs(is_followed=True):
        with suppress(UnreadableError):
            catalog.main_file()  # it raises if the connection is closed
            found[catalog] = [*filter(None, map(Database("duckdb", catalog=catalog).find, names))]
    most = max(map(len, found.values()), default=0)
    best = [catalog for catalog, tables in found.items() if len(tables) == most]
    if len(best) > 1 and len({tuple(map(c.version, found[c])) for c in best}) > 1:
        return []
    return [catalog.connection for catalog in best]


def refusal(relation: Any) -> Refusal | None:
    if relation.type == "MATERIALIZED_RELATION":
        return None
    connections = connections_of(relation)
    if not refuses_when_busy() and any(one in PENDING for one in connections or PENDING):
        return Refusal("computing it could discard rows that are yet to be fetched", is_final=True)
    catalog = DuckdbCatalog(connections[0]) if connections else None
    if catalog and catalog.in_transaction():
        return Refusal("it is lazy, and a failure to compute it would end the open transaction")
    (statement,) = parse_script(sql_of(relation), "duckdb")
    sources = find_sources(statement, Database("duckdb", catalog=catalog), None, {})
    calls = {name for text in sources.texts for name in re.findall(r"(\w+)\"? \(", text)}
    if "nextval" in calls:
        return Refusal("computing it would advance a sequence", is_final=True)
    if any(map(function_effects().get, calls)) or any(" sample " in t for t in sources.texts):
        return Refusal("it is lazy, and draws random numbers")
    if sources.has_unseen or None in sources.tables.values():
        return Refusal("it is lazy, and not all that it reads is known")
    # sqlglot knows functions of other engines, whose names the user's may have.
    others = calls - function_effects().keys() - _KEYWORDS
    if sources.users_functions or (catalog and catalog.has_function(others)):
        return _PYTHON
    if not all(map(is_held, sources.variables.values())):
        return _PYTHON
    if sources.has_nameless and not _has_only_frames(relation):
        return _PYTHON
    tables = [table for table in sources.tables.values() if table and not table.view]
    if catalog and sum(map(catalog.cells, tables)) > MOST_CELLS_KEPT:
        return Refusal("it is lazy, and reads a large table, a stream or a server")
    return files_refusal(sources.files)


def _has_only_frames(relation: Any) -> bool:
    # With no format, a notebook would be shown the plan.
    text = relation.explain(format="json") if refuses_when_busy() else relation.sql_query()
    return not re.search(r"(?i)arrow_scan|python_", text)
