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
from ubunye_core.sources.files import layout
from ubunye_core.sources.files.layout import LayoutError, Rows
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


def read_delimited(data: bytes, default: str, options: Options) -> tuple[pa.Table, str]:
    """Return the table and its separator. `default` is the one that the extension suggests."""
    text, hinted_lines = decoded(data, options), 0
    sep = options.sep
    if hint := _EXCEL_HINT.match(text):
        text, sep, hinted_lines = text[hint.end() :], sep or hint[1], 1
    sep = sep or (" " if _R_HEADER.match(text) else _detect_sep(text, default, options))
    sample, ends = _sample(text, sep, options)
    if options.header is not False and _has_row_names(sample, text, options):
        text = sep + text  # as `write.csv` would have written it
        if options.escape is None and '\\"' in text:
            options = options.model_copy(update={"escape": "\\"})
        sample, ends = _sample(text, sep, options)
    first = layout.first_table_row(sample, options)
    if len(sample[first]) > 1 and all(cell[:1] == " " for cell in sample[first][1:]):
        # Typed with a space after each separator, which would hide a quote from Arrow.
        text = _without_padding(text, sep, options)
        sample, ends = _sample(text, sep, options)
    header = None if options.header is False else sample[first]
    skipped = first + (header is not None)
    body = text[ends[skipped - 1] if skipped else 0 :]
    cells = _cells(body, sep, len(sample[first]), options, hinted_lines + skipped)
    return layout.named_table(header, cells, options), sep


def _has_row_names(sample: Rows, text: str, options: Options) -> bool:
    """Detect R's `write.table`, which starts each row with a name that has no header."""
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


def _reader(lines: io.StringIO, sep: str, options: Options, padded: bool) -> Iterator[list[str]]:
    escape = None if options.escape == options.quote else options.escape
    return csv.reader(
        lines, delimiter=sep, quotechar=options.quote, escapechar=escape, skipinitialspace=padded
    )


def _sample(text: str, sep: str, options: Options, padded: bool = False) -> tuple[Rows, list[int]]:
    """Return the first rows, and the offset at which each ends."""
    lines = io.StringIO(text[:_BLOCK].replace("\0", "?"), newline="")
    rows, ends = [], []
    # The csv module refuses a very long field, and the rows before it are sample enough.
    with suppress(csv.Error):
        for row in islice(_reader(lines, sep, options, padded), layout.sample_size(options)):
            rows.append(row)
            ends.append(lines.tell())
    return rows, ends


def _detect_sep(text: str, default: str, options: Options) -> str:
    """Return the separator that splits the most rows into the same number of fields."""
    scores = {}
    for sep in _SEPARATORS:
        rows = _sample(text, sep, options, padded=True)[0][options.skip_rows or 0 :]
        widths = Counter(len(row) for row in rows if layout.filled(row))
        if widths:
            width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
            scores[sep] = (count, width) if width > 1 else (0, 0)
    best = max(scores.values(), default=(0, 0))
    if best[0] == 0 or scores.get(default) == best:
        return default
    tied = [sep for sep, score in scores.items() if score[0] == best[0]]
    if len(tied) > 1:
        choices = " or ".join(f"sep={sep}".replace("\t", "tab") for sep in tied)
        raise LayoutError(f"it has more than one possible separator. Choose one, with {choices}")
    return tied[0]


def _without_padding(body: str, sep: str, options: Options) -> str:
    rewritten = io.StringIO()
    rows = _reader(io.StringIO(body, newline=""), sep, options, padded=True)
    csv.writer(rewritten, delimiter=sep, quotechar=options.quote).writerows(rows)
    return rewritten.getvalue()


def _cells(body: str, sep: str, width: int, options: Options, rows_above: int) -> pa.Table:
    names = [str(number) for number in range(width)]
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(sep, "").strip():
            ragged.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        # A last row that is sure to be there shows whether a quote was left open.
        pa.BufferReader(f"{body}\n{sep.join(['end'] * width)}\n".encode("utf-8", "replace")),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
        pyarrow.csv.ParseOptions(
            delimiter=sep,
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
