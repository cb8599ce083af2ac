"""Querying a database after a write to one of its tables was diverted, and so was not made."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from ubunye_core.runtime.stand_ins import diverted

from .bounds import Bounds
from .calls import is_called_from

READS_TABLES = re.compile(r"(?i)\b(from|tables?|desc|describe|copy|summarize)\b")
_CATALOG = re.compile(
    r"(?i)\b(information_schema|pg_(class|tables|attribute|stat\w*)|sqlite_(master|schema)"
    r"|(pragma_)?table_list)\b"
)
# It has a row if one of the words is a view or the like, or if a table's trigger would have run.
_POSTGRES_INDIRECT = r"""
select 1 from (
    select relname as name, relnamespace as space from pg_class
    where relkind in ('v', 'f', 'p') or relhassubclass or oid in (select inhrelid from pg_inherits)
    union all
    select proname, pronamespace from pg_proc p join pg_language l on l.oid = prolang
    where lanname not in ('c', 'internal')
) named join pg_namespace n on n.oid = space
where nspname not in ('pg_catalog', 'information_schema')
and substring(lower(name) from '\w+') = any('{{{words}}}')
union all
select 1 from pg_trigger join pg_class c on c.oid = tgrelid
where not tgisinternal and substring(lower(relname) from '\w+') = any('{{{tables}}}')
"""


def tables_in(is_wanted: Callable[[str], bool]) -> list[str]:
    """Return the diverted tables of the wanted databases."""
    return [w.table for w in diverted() if w.kind == "table" and is_wanted(w.target)]


def words_in(*texts: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts).lower()))


def check_query(
    bounds: Bounds, sql: str, tables: list[str], is_indirect: Callable[[], bool]
) -> None:
    """Note a query that names one of the tables, lists them, or may reach them another way."""
    if not tables:
        return
    words = words_in(sql)
    named = [table for table in tables if words_in(table.rpartition(".")[2]) <= words]
    # Before a query, pandas has SQLAlchemy ask whether its text is the name of a table.
    is_asking = is_called_from(["pandas.io.sql"]) and is_called_from(["sqlalchemy.dialects"])
    if not (named or is_asking) and (_CATALOG.search(sql) or is_indirect()):
        named = tables
    for table in named:
        bounds.journal.note("stale", table)


def is_indirect_on_postgres(connection: Any, sql: str, tables: list[str]) -> bool:
    def listed(words: Iterable[str]) -> str:
        return ",".join(f'"{word}"' for word in words)

    query = _POSTGRES_INDIRECT.format(words=listed(words_in(sql)), tables=listed(words_in(*tables)))
    if "Async" in type(connection).__name__:
        return True
    try:
        (cursor := connection.cursor()).execute(query)
        return bool(cursor.fetchall())
    except Exception:  # it only resembles PostgreSQL, or has no cursors
        return True
