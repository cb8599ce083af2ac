"""Which tables a Spark SQL statement reads and writes."""

import logging
import re
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import exp

from ubunye_core.adapters.spark.addresses import Address

_DIALECT = "databricks"
_QUERY, _REWRITE = exp.Query | exp.Values, exp.Merge | exp.Update | exp.Delete
_HARMLESS = re.compile(
    r"(analyze|cache|clear|comment|desc|describe|drop|explain|grant|optimize|refresh|reset|set"
    r"|show|uncache|use|vacuum|create\s+(database|schema|namespace|catalog))\b",
    re.IGNORECASE,
)
_ONLY_READS = re.compile(r"\(*\s*(select|from|table|values)\b", re.IGNORECASE)
_COMMENTS = re.compile(r"(\s+|--[^\n]*|/\*.*?\*/)*", re.DOTALL)
_GENERATORS = re.compile(r"(range|(pos)?explode|inline|stack|sequence|json_tuple)(_outer)?\(", re.I)


@dataclass(frozen=True)
class Statement:
    reads: tuple[Address, ...] = ()
    target: Address | None = None
    # It changes rows where they are, as MERGE does, and does not only add some.
    rewrites: bool = False
    view: str | None = None
    # Whether it may also read or write something that was not identified.
    reads_unseen: bool = False
    writes_unseen: bool = False


def parse_statement(query: str) -> Statement:
    start = match.end() if (match := _COMMENTS.match(query)) else 0
    if _HARMLESS.match(query, start):
        return Statement()
    tree = _tree(query)
    if not isinstance(tree, _QUERY | _REWRITE | exp.Insert | exp.Create):
        return Statement(reads_unseen=True, writes_unseen=not _ONLY_READS.match(query, start))

    written = None
    if not isinstance(tree, _QUERY):
        written = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    named = tree.find_all(exp.Table, bfs=False)
    tables = [table for table in named if table is not written and not _is_cte(table, tree)]
    found = [_address(table) for table in tables if not _GENERATORS.match(table.this.sql(_DIALECT))]
    reads, reads_unseen = tuple(filter(None, found)), None in found
    if written is None:
        return Statement(reads, reads_unseen=reads_unseen)
    if isinstance(tree, exp.Create) and tree.kind != "TABLE":
        return Statement(reads, view=written.name if tree.kind == "VIEW" else None)
    if isinstance(tree, exp.Create) and not tree.expression:
        return Statement()  # an empty table, or one over files that exist
    target = _address(written) if isinstance(written, exp.Table) else None
    rewrites = isinstance(tree, _REWRITE)
    if rewrites and target:
        reads = (target, *reads)
    return Statement(reads, target, rewrites, None, reads_unseen, target is None)


def _tree(query: str) -> object:
    # Its warnings about what it does not know would appear in the user's cell.
    logger = logging.getLogger("sqlglot")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        return sqlglot.parse_one(query, read=_DIALECT)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    finally:
        logger.disabled = was_disabled


def _is_cte(table: exp.Table, tree: Any) -> bool:
    """Return whether it names a CTE. In `with t as (select * from t)`, the inner t does not."""
    name = table.name.lower()
    enclosing: Any = table.find_ancestor(exp.CTE)
    named: list[Any] = [cte for cte in tree.find_all(exp.CTE) if cte.alias.lower() == name]
    return not table.db and any(c is not enclosing or c.parent.recursive for c in named)


def _address(table: exp.Table) -> Address | None:
    """Return a table's address, or None for a function or a computed name or version."""
    if not all(isinstance(part, exp.Identifier) for part in table.parts):
        return None
    options = {}
    if version := table.args.get("version"):
        if not isinstance(version.expression, exp.Literal):
            return None
        options[f"{version.name.lower()}asof"] = version.expression.name
    return Address.of_table(".".join(part.sql(_DIALECT) for part in table.parts), None, options)
