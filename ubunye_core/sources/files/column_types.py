"""Giving a column of text its type, without changing what any value says."""

import pyarrow as pa
import pyarrow.compute as pc

from ubunye_core.model.errors import did_you_mean
from ubunye_core.sources.files.dates import as_times
from ubunye_core.sources.files.layout import NA_VALUES, LayoutError
from ubunye_core.sources.files.numbers import as_numbers, decimal_marks
from ubunye_core.sources.files.options import Options

_MISSING = pa.array(NA_VALUES)
_BOOLEANS = pa.array(["true", "false"])


def typed_table(table: pa.Table, options: Options, separator: str | None) -> pa.Table:
    """Infer each column's type, or raise LayoutError. `separator` is None for a spreadsheet."""
    for name in options.text:
        if name not in table.column_names:
            raise LayoutError(f"it has no column {name}.{did_you_mean(name, table.column_names)}")
    empty = pa.array(["", options.null_value or ""])
    texts = {
        name: pc.if_else(pc.is_in(column, empty), None, column).combine_chunks()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    # Only a column's distinct values are examined, and then spread over its rows again.
    inferred = (name for name in texts if options.infer and name not in options.text)
    encoded = {name: texts[name].dictionary_encode() for name in inferred}
    cleaned = {name: _cleaned(column.dictionary) for name, column in encoded.items()}
    candidates = {name: text for name, text in cleaned.items() if text.null_count < len(text)}

    # One file has one decimal mark, so a column that shows it settles those that could be either.
    marks = {name: decimal_marks(text) for name, text in candidates.items()}
    shown = {next(iter(fitting)) for fitting in marks.values() if len(fitting) == 1}
    mark = options.decimal or (shown.pop() if len(shown) == 1 else None)
    for name, text in candidates.items():
        values = _booleans(text)
        if values is None:
            values = as_times(name, text, options.date_format)
        if values is None and marks[name]:
            values = as_numbers(name, text, marks[name], mark, options.decimal, separator)
        if values is not None:
            texts[name] = values.take(encoded[name].indices)
    return pa.table(texts)


def _cleaned(text: pa.Array) -> pa.Array:
    """Return the values trimmed, with ASCII for full-width digits and null for a missing value."""
    values = pc.utf8_trim_whitespace(text.cast(pa.large_string()))
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        full_width = pc.match_substring_regex(values, "^[\uff0b-\uff19]+$")
        values = pc.if_else(full_width, pc.utf8_normalize(values, "NFKC"), values)
    return pc.if_else(pc.is_in(pc.utf8_lower(values), _MISSING), None, values)


def _booleans(values: pa.Array) -> pa.Array | None:
    lowered = pc.utf8_lower(values)
    is_boolean = pc.all(pc.is_in(lowered.drop_null(), _BOOLEANS)).as_py()
    return pc.equal(lowered, "true") if is_boolean else None
