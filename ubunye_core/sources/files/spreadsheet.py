"""A sheet of a workbook, read as a table of text, so that it is typed as its CSV would be."""

import datetime as dt
import io
import re
import warnings
import zipfile

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook

from ubunye_core.model.errors import did_you_mean, listed
from ubunye_core.sources.files.layout import LayoutError, first_table_row, named_table, sample_size
from ubunye_core.sources.files.options import Options

_NOTES = re.compile(r"(?i)\b(notes?|about|read ?me|info|cover|instructions?|help|metadata)\b")
_LONGEST_NOTES, _WORDS_IN_A_VALUE = 30, 4
# A format of digits that pads with zeros, as for postcodes: 00000, or 00000-0000.
_PADDING = re.compile(r"00+(\\?[- ]0+)*(;@)?")
_PADDING_IN_XLSX = re.compile(rb'formatCode="00')
_PADDING_IN_ODS = re.compile(rb'office:value="\d+"[^>]*>\s*<text:p>0\d+<')
# A FORMAT record: its type, length and number, and then the length, kind and start of its text.
_PADDING_IN_XLS = re.compile(rb"\x1e\x04.\x00...\x00(\x0000+|\x01(0\x00){2})", re.DOTALL)
_FORMULA = re.compile(rb"<(\w+:)?f[ />]")
_NO_RESULT = re.compile(rb"(</(\w+:)?f>|<(\w+:)?f [^>]*/>)(?!<(\w+:)?v>[^<])")
_NOT_ZERO = re.compile(rb"(</(\w+:)?f>|<(\w+:)?f [^>]*/>)<(\w+:)?v>(?!0<)[^<]")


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
        _restore_formatting(data, sheet.name, rows)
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


def _restore_formatting(data: bytes, sheet: str, rows: list[list[str]]) -> None:
    """Put the leading zeros back in `rows`, which start at A1. Refuse a formula with no result."""
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return _refuse_padding(_PADDING_IN_XLS.search(data))
    archive = zipfile.ZipFile(file)
    parts = archive.namelist()
    if "content.xml" in parts:
        return _refuse_padding(_PADDING_IN_ODS.search(archive.read("content.xml")))
    if "xl/workbook.xml" not in parts:
        return None
    sheets = b"".join(archive.read(part) for part in parts if part.startswith("xl/worksheets/s"))
    # XlsxWriter gives every formula the result 0, and asks Excel to work them all out.
    recalculates = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    all_pending = recalculates and not _NOT_ZERO.search(sheets)
    has_pending = _FORMULA.search(sheets) and (all_pending or _NO_RESULT.search(sheets))
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in parts else b""
    # Only then is the sheet read a second time, which is slow.
    if has_pending or _PADDING_IN_XLSX.search(styles):
        _read_formats(file, sheet, rows, all_pending)
    return None


def _read_formats(file: io.BytesIO, sheet: str, rows: list[list[str]], all_pending: bool) -> None:
    import openpyxl

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about parts of the workbook that are not its cells
        written, results = (
            openpyxl.load_workbook(file, read_only=True, data_only=only)[sheet]
            for only in (False, True)
        )
        for table in (written, results):
            table.reset_dimensions()  # some programs write them wrongly
        for pair in zip(written.iter_rows(), results.iter_rows(), strict=True):
            for cell, result in zip(*pair, strict=True):
                # A formula that gives empty text is marked as text.
                is_empty = result.value is None and result.data_type == "n"
                if cell.data_type == "f" and (all_pending or is_empty):
                    raise LayoutError(
                        f"the formula in cell {cell.coordinate} has no saved result. "
                        "Open the workbook in a spreadsheet program, and save it"
                    )
                if type(result.value) is int and _PADDING.fullmatch(cell.number_format):
                    rows[cell.row - 1][cell.column - 1] = _padded(result.value, cell.number_format)


def _padded(number: int, pattern: str) -> str:
    shape = pattern.removesuffix(";@").replace("\\", "")
    digits = str(number).zfill(shape.count("0"))
    extra, rest = len(digits) - shape.count("0"), iter(digits[len(digits) - shape.count("0") :])
    return digits[:extra] + "".join(next(rest) if char == "0" else char for char in shape)


def _refuse_padding(found: object) -> None:
    if found:
        raise LayoutError(
            "it shows numbers with leading zeros, which would be lost. Save it as .xlsx or .csv"
        )
