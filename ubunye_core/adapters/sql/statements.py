"""Which tables and files a SQL statement reads and writes."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import sqlglot
from sqlglot import exp

from ubunye_core.sources.databases.catalog import Name

# After `fills`, the table holds only what later statements put there. `defines` makes a view.
Effect = Literal["fills", "adds", "changes", "drops", "defines"]

# The path of a file is among the statement's parameters.
GIVEN = "?"
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|('(?:[^']|'')*'|"[^"]*"|`[^`]*`|\$\$.*?\$\$|\w+|\S)""", re.DOTALL
)
# These change no rows, and read at most the catalog.
_HARMLESS = re.compile(
    r"(abort|analyze|attach|begin|checkpoint|comment|commit|detach|end|explain|force|grant|install"
    r"|load|pragma|reindex|release|reset|revoke|rollback|savepoint|set|show|start|use|vacuum"
    r"|(create|drop)( or replace| unique| persistent| temporary)* (index|secret)"
    r"|create (schema|database|extension))\b"
)
_QUERY = re.compile(r"[( ]*(select|from|with|values|table|describe|summarize|(un)?pivot)\b")
_DEFINITION = re.compile(
    r"(create|drop)( or replace| temp\w*)* (macro|function|type|sequence|trigger)\b"
)
_CATALOG = re.compile(r"(sqlite|duckdb|pragma|pg)_\w+|information_schema")
_GENERATOR = re.compile(r"range|generate_?series|unnest|explode|repeat\w*|json_(each|tree)")
_READER = re.compile(r"read_?(csv|parquet|(nd)?json|text|blob|xlsx)\w*|parquet_scan|st_read")
_DIALECTS = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql"}


@dataclass(frozen=True)
class Statement:
    # Without comments, spacing or the case of words.
    text: str = ""
    reads: tuple[Name, ...] = ()
    files: tuple[str, ...] = ()
    # None if it changes something that is no table, such as a macro.
    target: Name | None = None
    effect: Effect | None = None
    file_written: str | None = None
    # It may read something that was not identified.
    reads_unseen: bool = False
    # The functions that sqlglot does not know, which may be the user's.
    functions: frozenset[str] = frozenset()
    is_one_row: bool = False

    @property
    def has_rows(self) -> bool:
        if self.effect or self.file_written:
            return " returning " in self.text
        return bool(_QUERY.match(self.text)) or self.text.startswith(("show", "pragma", "explain"))


def parse_script(script: str, engine: str) -> list[Statement]:
    # Only a short text is likely to come again.
    return (_parse_script if len(script) < 10_000 else _parse_script.__wrapped__)(script, engine)


@lru_cache(maxsize=512)
def _parse_script(script: str, engine: str) -> list[Statement]:
    return [replace(_statement(source, text, engine), text=text) for source, text in _split(script)]


def _split(script: str) -> Iterator[tuple[str, str]]:
    """Yield each statement as it is written, and in its plain form."""
    start = 0
    words: list[str] = []
    for match in _TOKEN.finditer(f"{script}\n;"):
        in_trigger = "trigger" in words[1:3] and "begin" in words and words[-1] != "end"
        if (token := match[1]) == ";" and not in_trigger:
            if words:
                yield script[start : match.start()], " ".join(words)
            words = []
        elif token:
            start = start if words else match.start()
            words.append(token if token[0] in "'\"`$" else token.lower())


def _statement(source: str, text: str, engine: str) -> Statement:
    if _HARMLESS.match(text):
        return Statement()
    if _DEFINITION.match(text):
        return Statement(effect="changes")
    source = re.sub(r"(?i)^replace\b", "INSERT OR REPLACE", source)
    if text.startswith(("insert", "replace")) and not re.search(
        r"\b(select|from|conflict)\b", text
    ):
        # The values name nothing, and in a loop they differ each time.
        source = re.sub(r"(?is)\bvalues\s*\(.*", "VALUES (0)", source, count=1)
    if engine not in ("sqlite", "duckdb"):
        source = re.sub(r"%(\(\w+\))?s\b", "?", source)
    if (found := _parsed(source, engine)) is None:
        return Statement(effect=None if _QUERY.match(text) else "changes", reads_unseen=True)
    return found


@lru_cache(maxsize=512)
def _parsed(source: str, engine: str) -> Statement | None:
    if (tree := _tree(source, engine)) is None or isinstance(tree, exp.Command):
        return None
    written, effect = _written(tree)
    written = written.this if isinstance(written, exp.Schema) else written
    target = _name(written) if isinstance(written, exp.Table) else None
    reads: list[Name] = []
    files: list[str] = []
    unseen = bool(effect and not target)
    for table in tree.find_all(exp.Table, bfs=False):
        if table is written or table.find_ancestor(exp.Reference) or _is_cte(table, tree):
            continue
        if name := _name(table):
            reads += [] if any(map(_CATALOG.fullmatch, name)) else [_as_written(table)]
        elif _READER.fullmatch(function := _function_name(table.this)):
            paths = _paths(table.this)
            files, unseen = [*files, *paths], unseen or not paths
        else:
            unseen |= not (_GENERATOR.fullmatch(function) or _CATALOG.fullmatch(function))
    file_written = None
    if isinstance(tree, exp.Copy):
        paths = [path for file in tree.args["files"] for path in _texts(file)]
        files += paths if effect else []
        file_written = None if effect else next(iter(paths), None)
        unseen |= not paths
    unknown = frozenset(call.name.lower() for call in tree.find_all(exp.Anonymous))
    names = tuple(dict.fromkeys(reads))
    found = Statement("", names, tuple(files), target, effect, file_written, unseen, unknown)
    return replace(found, is_one_row=_is_one_row(tree))


def _is_one_row(tree: Any) -> bool:
    if not isinstance(tree, exp.Select):
        return False
    if (limit := tree.args.get("limit")) and limit.expression == exp.Literal.number(1):
        return True
    totals = (call for column in tree.expressions for call in column.find_all(exp.AggFunc))
    is_total = any(call.find_ancestor(exp.Window, exp.Select) is tree for call in totals)
    return (is_total and not tree.args.get("group")) or not tree.find(exp.From, exp.Explode)


def _written(tree: Any) -> tuple[Any, Effect | None]:
    """Return the node that names what the statement changes, and how it does."""
    options = tree.args
    if isinstance(tree, exp.Create):
        if tree.kind == "VIEW":
            return tree.this, "defines"
        return tree.this, "changes" if options.get("exists") else "fills"
    if isinstance(tree, exp.Insert):
        is_upsert = options.get("alternative") or options.get("conflict") or options.get("ignore")
        return tree.this, "changes" if is_upsert else "adds"
    if isinstance(tree, exp.Copy):
        return (tree.this, "adds") if options.get("kind") else (None, None)
    if isinstance(tree, exp.Drop | exp.TruncateTable):
        return tree.find(exp.Table), "drops" if isinstance(tree, exp.Drop) else "fills"
    if isinstance(tree, exp.Delete) and not (options.get("where") or options.get("using")):
        return tree.this, "fills"
    # The sqlglot that Colab pins has the older name.
    renaming = getattr(exp, "AlterRename", None) or vars(exp)["RenameTable"]
    if isinstance(tree, exp.Alter) and (rename := tree.find(renaming)):
        return rename.this, "fills"
    if isinstance(tree, exp.Update | exp.Delete | exp.Merge | exp.Alter):
        return tree.this, "changes"
    if inner := tree.find(exp.Insert, exp.Update, exp.Delete):  # in a WITH
        return inner.this, "changes"
    return (into.this, "fills") if (into := options.get("into")) else (None, None)


def _tree(source: str, engine: str) -> Any:
    # Its warnings about what it does not know would appear in the user's cell.
    logger = logging.getLogger("sqlglot")
    was_disabled, logger.disabled = logger.disabled, True
    dialect = _DIALECTS.get(engine, engine)
    try:
        return sqlglot.parse_one(source, read=dialect if sqlglot.Dialect.get(dialect) else None)
    except Exception:  # on odd input it raises more than its own errors
        return None
    finally:
        logger.disabled = was_disabled


def _is_cte(table: exp.Table, tree: Any) -> bool:
    """Return whether it names a CTE. In `with t as (select * from t)`, the inner t does not."""
    enclosing: Any = table.find_ancestor(exp.CTE)
    named = [cte for cte in tree.find_all(exp.CTE) if cte.alias.lower() == table.name.lower()]
    return not table.db and any(c is not enclosing or c.parent.recursive for c in named)


def _name(table: exp.Table) -> Name | None:
    is_named = table.parts and all(isinstance(part, exp.Identifier) for part in table.parts)
    return lowered(_as_written(table)) if is_named else None


def _as_written(table: exp.Table) -> Name:
    return tuple(part.name for part in table.parts)


def lowered(name: Name) -> Name:
    return tuple(part.lower() for part in name)


def _function_name(call: Any) -> str:
    return (call.name if isinstance(call, exp.Anonymous) else getattr(call, "key", "")).lower()


def _paths(call: Any) -> list[str]:
    first = call.this if isinstance(call.this, exp.Expression) else None
    return _texts(first or next(iter(call.expressions), None))


def _texts(node: Any) -> list[str]:
    """Return the paths that a node gives, or none if any is computed."""
    items = node.expressions if isinstance(node, exp.Array) else [node]
    if not all(isinstance(item, exp.Literal | exp.Identifier | exp.Placeholder) for item in items):
        return []
    return [GIVEN if isinstance(item, exp.Placeholder) else item.name for item in items]
