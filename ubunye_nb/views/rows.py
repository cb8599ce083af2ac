"""A row diff. This is the one view that shows values."""

import datetime as dt
import math
from typing import Any

from ubunye_core.diffing.result import Diff
from ubunye_core.errors import counted
from ubunye_core.frames import is_spark
from ubunye_nb.views.document import Document, Line, Span, Table, line

_LONGEST_CELL = 60
_KINDS = ("changed", "removed", "added")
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
    for kind in _KINDS:
        if not (count := getattr(found.counts, kind)) or not most:
            continue
        names, rows = _first_rows(getattr(found, kind), most)
        cells = [list(map(_text, row)) for row in rows]
        if kind == "changed":
            names, cells = _as_moves(found, cells)
        more = f", the first {most:,}" if count > most else ""
        blocks.append(line(f"{counted(count, 'row')} {kind}{more}", "strong"))
        blocks.append(Table(names, [list(map(_cell, row)) for row in cells]))
    return blocks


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
    for kind in _KINDS if most else ():
        names, rows = _first_rows(getattr(found, kind), most)
        document[kind] = [dict(zip(names, map(_plain, row), strict=True)) for row in rows]
    return document


def _first_rows(frame: Any, most: int) -> tuple[list[str], list[list[Any]]]:
    if is_spark(frame):
        return frame.columns, list(map(list, frame.limit(most).collect()))
    first = frame.head(most)
    return list(frame.columns), first.astype(object).where(first.notna(), None).to_numpy().tolist()


def _as_moves(found: Diff, texts: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """One column for each pair, with an arrow where the value moved."""
    start = len(found.key)
    moves = [
        row[:start]
        + [
            old if old == new else f"{old} → {new}"
            for old, new in zip(row[start::2], row[start + 1 :: 2], strict=True)
        ]
        for row in texts
    ]
    return [*found.key, *found.by_column], moves


def _text(value: Any) -> str:
    if value is None:
        return "null"
    # In quotes where that is the only way to see it.
    is_hidden = isinstance(value, str) and (value != value.strip() or value in ("", "null"))
    return repr(value) if is_hidden else str(value)


def _cell(text: str) -> Span:
    if len(text) > _LONGEST_CELL and " → " not in text:
        return Span(text[: _LONGEST_CELL - 1] + "…", full=text)
    return Span(text, "warn" if " → " in text else "muted" if text == "null" else "plain")


def _plain(value: Any) -> object:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | float) and math.isfinite(value):
        return str(value) if isinstance(value, int) and abs(value) > _LARGEST_EXACT else value
    return value.isoformat() if isinstance(value, dt.date | dt.time) else str(value)
