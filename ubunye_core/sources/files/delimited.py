"""CSV and TSV, read as a table of text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from ubunye_core.model.errors import counted
from ubunye_core.sources.files.layout import (
    LayoutError,
    Rows,
    filled,
    first_table_row,
    named_table,
    sample_size,
)
from ubunye_core.sources.files.options import Options

_SEPARATORS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n"])"?(\r\n|\r|\n)')
# R's `write.table` puts a space between quoted names. With one name, the first row shows it.
_R_HEADER = re.compile(r'"[^"\r\n]*"(( "[^"\r\n]*")+\r?\n|\r?\n"\d+" )')
# Also the longest row that can be read.
_BLOCK = 1 << 22


def decoded(data: bytes, options: Options) -> str:
    # Despite its module, this only looks for a byte-order mark, and otherwise says UTF-8.
    encoding = options.encoding or json.detect_encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise LayoutError(
            f"it is not {encoding} text. Save it as UTF-8, or name it, as in encoding=cp1252"
        ) from None


def read_delimited(data: bytes, usual: str, options: Options) -> tuple[pa.Table, str]:
    """The table and its separator. `usual` is the one that the file's extension suggests."""
    text, hinted_lines = decoded(data, options), 0
    separator = options.sep
    if hint := _EXCEL_HINT.match(text):
        text, separator, hinted_lines = text[hint.end() :], separator or hint[1], 1
    separator = separator or (" " if _R_HEADER.match(text) else _separator(text, usual, options))
    sample, ends = _sample(text, separator, options)
    if options.header is not False and _has_row_names(sample, text, options):
        text = separator + text  # as `write.csv` would have written it
        if options.escape is None and '\\"' in text:
            options = options.model_copy(update={"escape": "\\"})
        sample, ends = _sample(text, separator, options)
    first = first_table_row(sample, options)
    if len(sample[first]) > 1 and all(cell[:1] == " " for cell in sample[first][1:]):
        # Typed with a space after each separator, which would hide a quote from Arrow.
        text = _without_padding(text, separator, options)
        sample, ends = _sample(text, separator, options)
    header = None if options.header is False else sample[first]
    skipped = first + (header is not None)
    body = text[ends[skipped - 1] if skipped else 0 :]
    cells = _cells(body, separator, len(sample[first]), options, hinted_lines + skipped)
    return named_table(header, cells, options), separator


def _has_row_names(sample: Rows, text: str, options: Options) -> bool:
    """R's `write.table` starts each row with its name, and gives that column no header."""
    header, *rows = [row for row in sample if row] or [[]]
    names = [row[0] for row in rows]
    if not rows or options.skip_rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    # Not a title over two columns, a stray separator in a text, or one that ends each row.
    is_quoted = all(line.startswith(options.quote) for line in text.splitlines()[:2])
    sep_is_tab = text.partition("\n")[0].count("\t") > 0
    is_marked = is_quoted or names == [str(n) for n in range(1, len(names) + 1)] or sep_is_tab
    is_title = len(header) == 1 and not names[0].isdigit()
    return is_marked and not is_title and len(set(names)) == len(names) and any(r[-1] for r in rows)


def _reader(
    lines: io.StringIO, separator: str, options: Options, padded: bool
) -> Iterator[list[str]]:
    escape = None if options.escape == options.quote else options.escape
    return csv.reader(
        lines,
        delimiter=separator,
        quotechar=options.quote,
        escapechar=escape,
        skipinitialspace=padded,
    )


def _sample(
    text: str, separator: str, options: Options, padded: bool = False
) -> tuple[Rows, list[int]]:
    """The first rows, and where each one ends."""
    lines = io.StringIO(text[:_BLOCK].replace("\0", "?"), newline="")
    rows, ends = [], []
    # The csv module refuses a very long field, and the rows before it are sample enough.
    with suppress(csv.Error):
        for row in islice(_reader(lines, separator, options, padded), sample_size(options)):
            rows.append(row)
            ends.append(lines.tell())
    return rows, ends


def _separator(text: str, usual: str, options: Options) -> str:
    """The one that splits the most rows into the same number of fields."""
    scores = {}
    for separator in _SEPARATORS:
        rows = _sample(text, separator, options, padded=True)[0][options.skip_rows or 0 :]
        widths = Counter(len(row) for row in rows if filled(row))
        if widths:
            width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
            scores[separator] = (count, width) if width > 1 else (0, 0)
    best = max(scores.values(), default=(0, 0))
    if best[0] == 0 or scores.get(usual) == best:
        return usual
    tied = [separator for separator, score in scores.items() if score[0] == best[0]]
    if len(tied) > 1:
        choices = " or ".join(f"sep={separator}".replace("\t", "tab") for separator in tied)
        raise LayoutError(f"it has more than one possible separator. Choose one, with {choices}")
    return tied[0]


def _without_padding(body: str, separator: str, options: Options) -> str:
    rewritten = io.StringIO()
    rows = _reader(io.StringIO(body, newline=""), separator, options, padded=True)
    csv.writer(rewritten, delimiter=separator, quotechar=options.quote).writerows(rows)
    return rewritten.getvalue()


def _cells(body: str, separator: str, width: int, options: Options, rows_above: int) -> pa.Table:
    names = [str(number) for number in range(width)]
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        # A last row that is sure to be there shows whether a quote was left open.
        pa.BufferReader(f"{body}\n{separator.join(['end'] * width)}\n".encode("utf-8", "replace")),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char=options.quote,
            escape_char=options.escape not in (None, options.quote) and options.escape,
            newlines_in_values=True,
            invalid_row_handler=on_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    if not table.num_rows or any(column[-1].as_py() != "end" for column in table.columns):
        raise LayoutError(
            f"a {options.quote} is never closed. Fix the file, or set quote or escape"
        )
    table = table[:-1]
    if ragged:
        raise LayoutError(
            f"row {rows_above + ragged[0].number} has "
            f"{counted(ragged[0].actual_columns, 'field')}, not {width}. Fix that row, or set sep"
        )
    return table
