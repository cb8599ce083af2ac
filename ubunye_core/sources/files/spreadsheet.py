"""A sheet of a workbook, read as a table of text, so that it is typed as its CSV would be."""

import datetime as dt
import io
import re

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook

from ubunye_core.model.errors import did_you_mean, listed
from ubunye_core.sources.files.cell_formats import restore_formatting
from ubunye_core.sources.files.layout import LayoutError, first_table_row, named_table, sample_size
from ubunye_core.sources.files.options import Options

_NOTES = re.compile(r"(?i)\b(notes?|about|read ?me|info|cover|instructions?|help|metadata)\b")
_LONGEST_NOTES, _WORDS_IN_A_VALUE = 30, 4


def sheet_names(data: bytes) -> list[str]:
    return CalamineWorkbook.from_filelike(io.BytesIO(data)).sheet_names


def read_sheet(data: bytes, options: Options) -> pa.Table:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = workbook.sheet_names
    if options.sheet is not None and options.sheet not in names:
        hint = did_you_mean(options.sheet, names) or f" It has {listed(names)}."
        raise LayoutError(f"it has no sheet {options.sheet}.{hint}")
    sheets = map(workbook.get_sheet_by_name, names if options.sheet is None else [options.sheet])
    used = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in used if not _is_notes(sheet)]
    used = tables if any(not _NOTES.search(sheet.name) for sheet in tables) else used
    if len(used) > 1:
        choices = listed([f"sheet={sheet.name}" for sheet in used])
        raise LayoutError(f"it has several sheets. Choose one of {choices}")

    rows: list[list[str]] = []
    for sheet in used:
        rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        restore_formatting(data, sheet.name, rows)
    # Columns left empty as a margin would hide that a row starts with its first value.
    margin = used[0].start[1] if used and used[0].start else 0
    rows = [row[margin:] for row in rows]
    first = first_table_row(rows[: sample_size(options)], options)
    header = None if options.header is False else rows[first]
    body = rows[first + (header is not None) :]
    columns = [pa.array([row[n] for row in body], pa.large_string()) for n in range(len(rows[0]))]
    return named_table(header, pa.table({str(n): c for n, c in enumerate(columns)}), options)


def _is_notes(sheet: CalamineSheet) -> bool:
    """Return whether a sheet is one short column that is prose, one cell, or named like notes."""
    if sheet.width > 1 or sheet.height > _LONGEST_NOTES:
        return False
    cells = [row[0] for row in sheet.to_python() if row[0] != ""]
    is_prose = any(isinstance(c, str) and len(c.split()) > _WORDS_IN_A_VALUE for c in cells)
    return bool(_NOTES.search(sheet.name)) or is_prose or len(cells) == 1


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)
