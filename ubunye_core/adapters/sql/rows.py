"""Hashes of rows that are plain Python values: those fetched, and a statement's parameters."""

from collections.abc import Iterable
from typing import Any

from xxhash import xxh3_64_intdigest


class Parameters:
    """The sets of parameters that a statement is run with, as hashes."""

    def __init__(self, first: Any = None) -> None:
        self.first = first
        self.hashes: list[int | None] = []

    def add(self, values: Any) -> Any:
        text = row_text(() if values is None else values)
        self.hashes.append((text and xxh3_64_intdigest(text)) or None)
        return values

    @classmethod
    def of(cls, sets: Iterable[Any]) -> "Parameters":
        found = cls()
        for values in sets:
            found.first = values if found.first is None else found.first
            found.add(values)
        return found

    def mixed_with(self, basis: str | None) -> int | None:
        """Return a hash of the statement's runs, which is the same however they are batched."""
        if basis is None or None in self.hashes:
            return None
        return sum(xxh3_64_intdigest(basis.encode(), seed or 0) for seed in self.hashes)


def rows_sum(rows: Iterable[Any]) -> int | None:
    """Return a sum of the rows' hashes, or None if one holds an object with no steady text."""
    texts = list(map(row_text, rows))
    return None if None in texts else sum(xxh3_64_intdigest(text or b"") for text in texts)


def row_text(row: Any) -> bytes | None:
    if isinstance(row, dict):
        row = [part for pair in row.items() for part in pair]
    elif not hasattr(row, "__len__") or isinstance(row, str | bytes):
        row = (row,)
    if " at 0x" in (text := repr(tuple(row))):
        values = tuple(bytes(v) if isinstance(v, memoryview) else v for v in row)
        if " at 0x" in repr([value for value in values if not isinstance(value, str | bytes)]):
            return None
        text = repr(values)
    return text.encode(errors="backslashreplace")
