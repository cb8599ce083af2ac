"""Patterns for the paths that code builds. `*` stands for any part that the code does not show."""

import re
from collections.abc import Iterable
from functools import cache

Patterns = frozenset[str]
UNKNOWN: Patterns = frozenset("*")
_MOST = 64


def joined(parts: Iterable[Patterns], between: str = "") -> Patterns:
    """Return every way to put one pattern of each part in a row."""
    found: set[str] | None = None
    for part in parts:
        found = set(part) if found is None else {a + between + b for a in found for b in part}
        if len(found) > _MOST:
            return UNKNOWN
    return frozenset(re.sub(r"\*+", "*", pattern) for pattern in found or ["."])


def is_specific(pattern: str) -> bool:
    """Return whether it shows more of a path than a file's type."""
    return bool(re.search(r"\w", re.sub(r"(?<=\*)(\.\w+)+$", "", pattern)))


def is_exact(pattern: str) -> bool:
    """Return whether it shows all of a path, but perhaps the folder that it starts from."""
    return "*" not in pattern.removeprefix("*/")


def covers(patterns: Iterable[str], path: str) -> bool:
    """Return whether one of the patterns matches the path, or a folder above it."""
    return any(_regex(pattern).fullmatch(f"/{path}") for pattern in patterns)


def is_named(patterns: Iterable[str], path: str) -> bool:
    """Return whether one of the patterns matches the path itself."""
    matches = (_regex(pattern).fullmatch(f"/{path}") for pattern in patterns)
    return any(match and not match[1] for match in matches)


def shared(some: Iterable[str], others: Iterable[str]) -> list[str]:
    """Return the narrower pattern of each pair that may mean the same file."""
    some, others = ([p for p in patterns if is_specific(p)] for patterns in (some, others))
    return sorted(
        {*(p for p in some if covers(others, p)), *(p for p in others if covers(some, p))}
    )


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    start = "" if pattern.startswith("*") else "/"
    return re.compile(start + ".*".join(map(re.escape, pattern.split("*"))) + "(/.*)?", re.DOTALL)
