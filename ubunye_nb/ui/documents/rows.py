"""Rows, and row diffs. These are the only views that show values."""

import datetime as dt
import math
from dataclasses import replace
from itertools import takewhile
from numbers import Number
from typing import Any

from ubunye_core.compare.row_diff import Diff
from ubunye_core.compare.windows import Window, as_text, differing, window
from ubunye_core.model.errors import counted
from ubunye_core.model.wording import nudged
from ubunye_nb.ui.documents.document import Document, Line, Moved, Span, Table, line

KINDS = ("changed", "removed", "added")

_LABELS = "(index)"
_LONGEST_CELL, _LONGEST_TIP = 60, 2000
# A reader of JSON may take a number for a double.
_LARGEST_EXACT = 2**53


def diff_summary(diff: Diff) -> Document:
    text, notes = diff.summary(), (line(note, "muted") for note in diff.notes)
    return [line(f"{text[0].upper()}{text[1:]}.", "ok" if diff.same else "warn"), *notes]


def paired_by(diff: Diff) -> str:
    """Return what paired the rows, which is empty if nothing did."""
    return "position" if diff.by_position else " + ".join(diff.key)


def diff_rows(diff: Diff, limit: int) -> Document:
    blocks: list[Line | Table] = []
    for kind in KINDS:
        if not (count := getattr(diff.counts, kind)) or not limit:
            continue
        rows = window(getattr(diff, kind), limit, labels=diff.labels.get(kind))
        more = f", the first {limit:,}" if count > limit else ""
        blocks.append(line(f"{counted(count, 'row')} {kind}{more}", "strong"))
        blocks.append(moves(rows, len(diff.key)) if kind == "changed" else values(rows))
    return blocks


def values(rows: Window) -> Table:
    cells = [list(map(_cell, row)) for row in rows.rows]
    numeric = [n for at, n in enumerate(rows.names) if all(_is_number(r[at]) for r in rows.rows)]
    return _labelled(Table(rows.names, cells, numeric, of_values=True), rows)


def moves(rows: Window, key_size: int) -> Table:
    """Return a table with one column for each old and new pair, highlighting changed values."""
    cells = [list(map(_cell, row[:key_size])) for row in rows.rows]
    for at in range(key_size, len(rows.names), 2):
        old, new = ([row[side] for row in rows.rows] for side in (at, at + 1))
        for row, was, now, differs in zip(cells, old, new, differing(old, new), strict=True):
            row.append(_moved(was, now) if differs else _cell(now))
    names = [name.removesuffix("_old") for name in rows.names[key_size::2]]
    return _labelled(Table([*rows.names[:key_size], *names], cells, of_values=True), rows)


def _labelled(table: Table, rows: Window) -> Table:
    if rows.labels is None:
        return table
    labels = (Span(as_text(label), "muted") for label in rows.labels)
    cells = [[label, *row] for label, row in zip(labels, table.rows, strict=True)]
    return replace(table, headers=[_LABELS, *table.headers], rows=cells)


def diff_json(diff: Diff, limit: int) -> dict[str, object]:
    document: dict[str, object] = {
        "same": diff.same,
        "counts": diff.counts._asdict(),
        "by_column": diff.by_column,
        "largest": {name: _plain(size) for name, size in diff.largest.items()},
        "key": diff.key,
        "by_position": diff.by_position,
        "suggested_key": diff.suggested_key,
        "added_columns": diff.added_columns,
        "removed_columns": diff.removed_columns,
        "retyped_columns": diff.retyped_columns,
        "notes": diff.notes,
    }
    for kind in KINDS if limit else ():
        rows = window(getattr(diff, kind), limit)
        document[kind] = [dict(zip(rows.names, map(_plain, row), strict=True)) for row in rows.rows]
    if limit and diff.labels:
        document["labels"] = {k: list(map(_plain, diff.labels[k][:limit].tolist())) for k in KINDS}
    return document


def _cell(value: Any) -> Span:
    text = as_text(value)
    if len(text) > _LONGEST_CELL:
        return Span(_part(text, 0), full=text[:_LONGEST_TIP])
    return Span(text, "muted" if value is None else "plain", _exact(value, text))


def _exact(value: Any, text: str) -> str | None:
    """Return every digit of a float whose text was rounded."""
    return str(value) if isinstance(value, float) and str(value) != text else None


def _moved(was: Any, now: Any) -> Moved:
    old, new = as_text(was), as_text(now)
    if old == new and isinstance(was, float) and isinstance(now, float):
        return Moved.between(old, nudged(new, now - was), f"{was} → {now}")
    if old == new:
        old, new = repr(was), repr(now)
    if max(len(old), len(new)) <= _LONGEST_CELL:
        return Moved.between(old, new)
    # Show both from just before their first difference.
    shared = sum(takewhile(bool, map(str.__eq__, old, new)))
    start = max(shared - _LONGEST_CELL // 3, 0)
    full = f"{old[:_LONGEST_TIP]} → {new[:_LONGEST_TIP]}"
    return Moved.between(_part(old, start), _part(new, start), full)


def _part(text: str, start: int) -> str:
    end = start + _LONGEST_CELL
    return "…" * (start > 0) + text[start:end] + "…" * (len(text) > end)


def _is_number(value: Any) -> bool:
    return isinstance(value, Number | None) and not isinstance(value, bool)


def _plain(value: Any) -> object:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | float) and math.isfinite(value):
        return str(value) if isinstance(value, int) and abs(value) > _LARGEST_EXACT else value
    return value.isoformat() if isinstance(value, dt.date | dt.time) else str(value)
