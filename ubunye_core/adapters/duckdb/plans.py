"""What a DuckDB relation reads, as SQL in which Python's objects have their variables' names."""

import re
import sys
from contextlib import closing
from functools import cache
from typing import Any

from ubunye_core.runtime.sites import users_frame

# Stands for a Python object that no variable names, and for rows that are held already.
NAMELESS = "_ubunye_nameless"

_PYTHON_OBJECT = r'"__duckdb_source_\w+"|(?:pandas|arrow)_scan\w*\(0x[\w, ]+\)'
_CAPTURED = re.compile(
    rf'(\w+|"[^"]+")( AS (?:NOT MATERIALIZED )?\(\s*SELECT \* FROM )(?:{_PYTHON_OBJECT})'
)
_RANDOM_ALIAS = re.compile(r"(?<=[a-zA-Z])_[0-9a-f]{16}\b")


def is_relation(value: object) -> bool:
    return type(value) is getattr(sys.modules.get("duckdb"), "DuckDBPyRelation", None)


def sql_of(relation: Any) -> str:
    if relation.type == "MATERIALIZED_RELATION":  # before DuckDB 2, its text is its rows
        return f"FROM {NAMELESS}"
    text = _CAPTURED.sub(r"\1\2\1", relation.sql_query())
    text = re.sub(_PYTHON_OBJECT, NAMELESS, _RANDOM_ALIAS.sub("", text))
    # The options that it has sniffed are written in a way that sqlglot may not read.
    return re.sub(r"(?<=[,(] )(\w+) := ", r"\1 = ", text)


def variable_named(name: str) -> Any:
    """Return the variable that DuckDB would take for a table of this name, or None."""
    frame = users_frame(sys._getframe(1))
    while frame:
        for names in (frame.f_locals, frame.f_globals):
            if name in names:
                return names[name]
        frame = users_frame(frame.f_back)
    return vars(sys.modules["__main__"]).get(name)


@cache
def function_effects() -> dict[str, bool]:
    """Return each of DuckDB's own functions, and whether it has side effects, as `random` has."""
    query = "FROM duckdb_functions() SELECT lower(function_name), bool_or(has_side_effects)"
    with closing(sys.modules["duckdb"].connect()) as connection:
        return dict(connection.execute(f"{query} GROUP BY 1").fetchall())
