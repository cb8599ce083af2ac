"""Giving a column of text its type, without changing what any value says."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ubunye_core.model.errors import did_you_mean
from ubunye_core.sources.files.dates import as_times
from ubunye_core.sources.files.layout import MISSING_MARKS, LayoutError
from ubunye_core.sources.files.numbers import as_numbers, decimal_marks
from ubunye_core.sources.files.options import Options

_MISSING = pa.array(MISSING_MARKS)
_BOOLEANS = pa.array(["true", "false"])


@dataclass(frozen=True)
class _Distinct:
    """A column as its distinct values, so that each is examined once."""

    # Trimmed, and null where missing.
    values: pa.Array
    positions: pa.Array


def typed_table(table: pa.Table, options: Options, separator: str | None) -> pa.Table:
    """`separator` is None for a spreadsheet. Raises LayoutError where a column is ambiguous."""
    for name in options.text:
        if name not in table.column_names:
            raise LayoutError(f"it has no column {name}.{did_you_mean(name, table.column_names)}")
    empty = pa.array(["", options.null_value or ""])
    texts = {
        name: pc.if_else(pc.is_in(column, empty), None, column).combine_chunks()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    distinct = {
        n: _distinct(c) for n, c in texts.items() if options.infer and n not in options.text
    }
    candidates = {
        name: column
        for name, column in distinct.items()
        if column.values.null_count < len(column.values)
    }

    # One file has one decimal mark, so a column that shows it settles those that could be either.
    marks = {name: decimal_marks(column.values) for name, column in candidates.items()}
    shown = {next(iter(fitting)) for fitting in marks.values() if len(fitting) == 1}
    mark = options.decimal or (shown.pop() if len(shown) == 1 else None)
    for name, column in candidates.items():
        values = _booleans(column.values)
        if values is None:
            values = as_times(name, column.values, options.date_format)
        if values is None and marks[name]:
            values = as_numbers(name, column.values, marks[name], mark, options.decimal, separator)
        if values is not None:
            texts[name] = values.take(column.positions)
    return pa.table(texts)


def _distinct(column: pa.Array) -> _Distinct:
    encoded = column.dictionary_encode()
    values = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.large_string()))
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        full_width = pc.match_substring_regex(values, "^[\uff0b-\uff19]+$")
        values = pc.if_else(full_width, pc.utf8_normalize(values, "NFKC"), values)
    return _Distinct(
        pc.if_else(pc.is_in(pc.utf8_lower(values), _MISSING), None, values), encoded.indices
    )


def _booleans(values: pa.Array) -> pa.Array | None:
    lowered = pc.utf8_lower(values)
    return (
        pc.equal(lowered, "true")
        if pc.all(pc.is_in(lowered.drop_null(), _BOOLEANS)).as_py()
        else None
    )
