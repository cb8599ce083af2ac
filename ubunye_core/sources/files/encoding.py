"""Encoding a frame as the bytes of a file."""

import datetime as dt
import io
import json
import math
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from ubunye_core.sources.files.layout import LayoutError
from ubunye_core.sources.files.locations import Format
from ubunye_core.sources.files.options import Options

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# A spreadsheet keeps 15 digits of a number.
_LARGEST_EXACT = 10**15
_CANNOT_HOLD = (ValueError, TypeError, NotImplementedError, OverflowError)


def encoded(frame: pd.DataFrame, format: Format, options: Options) -> bytes:
    """Encode a flat frame, whose labels are text and whose index is not data."""
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise LayoutError(f"several columns are named {name}. Rename one.")
    try:
        return _encoded(frame, format, options)
    except _CANNOT_HOLD:
        # The library's own message quotes a value, so find the column by trying each alone.
        for name in frame.columns:
            try:
                _encoded(frame[[name]], format, options)
            except _CANNOT_HOLD:
                target = options.encoding or format
                raise LayoutError(
                    f"column {name} has values that {target} cannot hold, such as mixed types. "
                    "Convert it, or choose another format."
                ) from None
        raise


def _encoded(frame: pd.DataFrame, format: Format, options: Options) -> bytes:
    match format:
        case "parquet":
            return frame.to_parquet(index=False)
        case "json":
            names, rows = list(frame.columns), _objects(frame).itertuples(index=False, name=None)
            records = (dict(zip(names, map(_finite, row), strict=True)) for row in rows)
            # Not to_json, which rounds floats and writes dates as numbers.
            lines = (json.dumps(record, default=_plain) for record in records)
            return "".join(f"{line}\n" for line in lines).encode()
        case "excel":
            return _workbook(frame, options)
    text = frame.to_csv(
        index=False,
        header=options.header is not False,
        sep=options.sep or ("\t" if format == "tsv" else ","),
        decimal=options.decimal or ".",
        na_rep=options.null_value or "",
        quotechar=options.quote,
        lineterminator="\n",
    )
    return text.encode(options.encoding or "utf-8")


def _objects(values: pd.DataFrame | pd.Series) -> Any:
    return values.astype(object).where(values.notna(), None)  # type: ignore[arg-type]


def _finite(value: object) -> object:
    # JSON has no infinity, and Spark writes it as text.
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _plain(value: Any) -> object:
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _workbook(frame: pd.DataFrame, options: Options) -> bytes:
    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise LayoutError(
            f"a sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns. Write Parquet."
        )
    file = io.BytesIO()
    settings = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(file, settings) as workbook:
        sheet = workbook.add_worksheet(options.sheet)
        for column, (name, values) in enumerate(frame.items()):
            header = [] if options.header is False else [name]
            for row, cell in enumerate(map(_cell, [*header, *_objects(values)])):
                if isinstance(cell, str) and len(cell) > _CELL_CHARACTERS:
                    problem = f"column {name} has text too long for a sheet"
                    raise LayoutError(f"{problem}. Write Parquet.")
                # write() would take text for a formula or a link if it looked like one.
                (sheet.write_string if isinstance(cell, str) else sheet.write)(row, column, cell)
    return file.getvalue()


def _cell(value: Any) -> object:
    """Return the value if a sheet can hold it whole, and otherwise its text."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, int | Decimal) and -_LARGEST_EXACT < value < _LARGEST_EXACT:
        return value
    if isinstance(value, dt.date) and value.year >= 1901 and not getattr(value, "tzinfo", None):
        return value
    return str(_plain(value))
