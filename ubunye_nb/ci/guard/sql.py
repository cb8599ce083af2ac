"""Recognising SQL that only reads, in any dialect. Anything unknown counts as a write."""

import re

# Comments, text and quoted names. Dialects disagree on whether a backslash escapes a quote.
_SKIPPED = (
    r"--[^\n]*|(?:^|\s)#\s[^\n]*|/\*(?!!).*?\*/|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"
    r"""|`[^`]*`|"[^"]*"|'{}'"""
)
_DIALECTS = [re.compile(_SKIPPED.format(text), re.S) for text in ("[^']*", r"(?:[^'\\]|\\.)*")]
_QUERY = r"select|with|from|values|table|declare|fetch|explain|pivot|unpivot|summarize|prepare"
_QUERY_START = re.compile(rf"[\s(]*({_QUERY})\b", re.I)
_SESSION_ONLY = re.compile(
    r"\s*(show|desc|describe|exists|list|use|begin|start|commit|end|rollback|abort|savepoint"
    r"|release|move|close|deallocate|discard|listen|unlisten|reset|cache|uncache|clear|refresh"
    r"(?!\s+materialized)|alter\s+session|set(?!\s+(global|persist|password|default\s+role|@@global))"
    r")\b",
    re.I,
)
# These read too, unless a write follows inside them.
_PREFIX = re.compile(
    r"\s*(copy\b(?=.*\bto\s+stdout\b)"
    r"|create\s+(or\s+replace\s+)?((global|local)\s+)?(temp|temporary|volatile)\b)",
    re.I | re.S,
)
_WRITE = re.compile(
    r"(?<![.\w])(into\s+(?![@#\s])|insert\s+\w|delete\s+from\b|update(\s+\S+){1,3}\s+set\b"
    r"|exec(ute)?\s+(?!from\b|as\b)\w|(drop|truncate|alter|create)\s+(table|view|schema)\b)",
    re.I,
)
_LIFTS_READ_ONLY = re.compile(r"read\s+write|read_only\s*(=|to)\s*(?!\s|on|true|1)", re.I)


def only_reads(sql: str) -> bool:
    return all(map(_is_reading, _statements(sql)))


def has_query(sql: str) -> bool:
    """Return whether the SQL can call a function, which is how a SELECT can still write."""
    return any(_QUERY_START.match(part) or _PREFIX.match(part) for part in _statements(sql))


def _statements(sql: str) -> list[str]:
    def blank(skipped: re.Match[str]) -> str:
        return " x " if skipped[0][0] in "$`\"'" else " "

    bare = {dialect.sub(blank, sql) for dialect in _DIALECTS}
    return [statement for text in bare for statement in text.split(";") if statement.strip()]


def _is_reading(statement: str) -> bool:
    if start := _SESSION_ONLY.match(statement):
        # `SHOW CREATE TABLE` creates nothing.
        is_shown = start[1].lower() == "show"
        return is_shown or not (_WRITE.search(statement) or _LIFTS_READ_ONLY.search(statement))
    start = _QUERY_START.match(statement) or _PREFIX.match(statement)
    return bool(start and not _WRITE.search(statement, start.end()))
