"""Rows, and row diffs. These are the only views that show values."""

import datetime as dt
import math
from collections.abc import Iterable
from itertools import takewhile
from numbers import Number
from typing import Any

from ubunye_core.compare.row_diff import Diff
from ubunye_core.compare.windows import Window, as_text, differing, window
from ubunye_core.model.errors import counted
from ubunye_nb.ui.documents.document import Document, Line, Moved, Span, Table, line

KINDS = ("changed", "removed", "added")

_LONGEST_CELL, _LONGEST_TIP = 60, 2000
# A reader of JSON may take a number for a double.
_LARGEST_EXACT = 2**53


def diff_summary(found: Diff) -> Document:
    text = found.summary()
    return [
        line(f"{text[0].upper()}{text[1:]}.", "ok" if found.same else "warn"),
        *(line(n, "muted") for n in found.notes),
    ]


def diff_rows(found: Diff, most: int) -> Document:
    blocks: list[Line | Table] = []
    for kind in KINDS:
        if not (count := getattr(found.counts, kind)) or not most:
            continue
        rows = window(getattr(found, kind), most)
        more = f", the first {most:,}" if count > most else ""
        blocks.append(line(f"{counted(count, 'row')} {kind}{more}", "strong"))
        blocks.append(moves(rows, len(found.key)) if kind == "changed" else values(rows))
    return blocks


def values(rows: Window) -> Table:
    cells = [list(map(_cell, row)) for row in rows.rows]
    numeric = [n for at, n in enumerate(rows.names) if _are_numbers(row[at] for row in rows.rows)]
    return Table(rows.names, cells, numeric, of_values=True)


def moves(rows: Window, key_size: int) -> Table:
    """One column for each pair of old and new, marked where the value moved."""
    cells = [list(map(_cell, row[:key_size])) for row in rows.rows]
    for at in range(key_size, len(rows.names), 2):
        old, new = ([row[side] for row in rows.rows] for side in (at, at + 1))
        for row, was, now, differs in zip(cells, old, new, differing(old, new), strict=True):
            row.append(_moved(was, now) if differs else _cell(now))
    names = [name.removesuffix("_old") for name in rows.names[key_size::2]]
    return Table([*rows.names[:key_size], *names], cells, of_values=True)


def diff_json(found: Diff, most: int) -> dict[str, object]:
    document: dict[str, object] = {
        "same": found.same,
        "counts": found.counts._asdict(),
        "by_column": found.by_column,
        "largest": {name: _plain(size) for name, size in found.largest.items()},
        "key": found.key,
        "suggested_key": found.suggested_key,
        "added_columns": found.added_columns,
        "removed_columns": found.removed_columns,
        "retyped_columns": found.retyped_columns,
        "notes": found.notes,
    }
    for kind in KINDS if most else ():
        rows = window(getattr(found, kind), most)
        document[kind] = [dict(zip(rows.names, map(_plain, row), strict=True)) for row in rows.rows]
    return document


def _cell(value: Any) -> Span:
    text = as_text(value)
    if len(text) > _LONGEST_CELL:
        return Span(_part(text, 0), full=text[:_LONGEST_TIP])
    return Span(text, "muted" if value is None else "plain")


def _moved(was: Any, now: Any) -> Moved:
    old, new = as_text(was), as_text(now)
    if old == new:
        old, new = repr(was), repr(now)
    if max(len(old), len(new)) <= _LONGEST_CELL:
        return Moved.between(old, new)
    # From just before where they part.
    shared = sum(takewhile(bool, map(str.__eq__, old, new)))
    start = max(shared - _LONGEST_CELL // 3, 0)
    full = f"{old[:_LONGEST_TIP]} → {new[:_LONGEST_TIP]}"
    return Moved.between(_part(old, start), _part(new, start), full)


def _part(text: str, start: int) -> str:
    end = start + _LONGEST_CELL
    return "…" * (start > 0) + text[start:end] + "…" * (len(text) > end)


def _are_numbers(column: Iterable[Any]) -> bool:
    return all(isinstance(value, Number | None) and not isinstance(value, bool) for value in column)


def _plain(value: Any) -> object:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | float) and math.isfinite(value):
        return str(value) if isinstance(value, int) and abs(value) > _LARGEST_EXACT else value
    return value.isoformat() if isinstance(value, dt.date | dt.time) else str(value)
