"""What a sheet shows and its values alone do not: leading zeros, and formulas with no result."""

import io
import re
import warnings
import zipfile

from ubunye_core.sources.files.layout import LayoutError

# A format of digits that pads with zeros, as for postcodes: 00000, or 00000-0000.
_PADDING = re.compile(r"00+(\\?[- ]0+)*(;@)?")
_PADDING_IN_XLSX = re.compile(rb'formatCode="00')
_PADDING_IN_ODS = re.compile(rb'office:value="\d+"[^>]*>\s*<text:p>0\d+<')
# A FORMAT record: its type, length and number, and then the length, kind and start of its text.
_PADDING_IN_XLS = re.compile(rb"\x1e\x04.\x00...\x00(\x0000+|\x01(0\x00){2})", re.DOTALL)
_FORMULA = re.compile(rb"<(\w+:)?f[ />]")
_NO_RESULT = re.compile(rb"(</(\w+:)?f>|<(\w+:)?f [^>]*/>)(?!<(\w+:)?v>[^<])")
_NOT_ZERO = re.compile(rb"(</(\w+:)?f>|<(\w+:)?f [^>]*/>)<(\w+:)?v>(?!0<)[^<]")


def restore_formatting(data: bytes, sheet: str, rows: list[list[str]]) -> None:
    """Put the zeros back in `rows`, which start at A1. Raises LayoutError."""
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
