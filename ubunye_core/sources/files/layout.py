"""Finding the table in rows as people save them: under a title, above a total, among blanks."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ubunye_core.model.errors import UbunyeError
from ubunye_core.sources.files.options import Options

Rows = Sequence[Sequence[str]]

# These mean "missing" only among numbers, dates or booleans. Among text, NA is Namibia.
NA_VALUES = ("", "na", "n/a", "#n/a", "null", "none", "nan", "-", "#div/0!", "#value!")

EMPTY = "it is empty. Check that its export finished"

_SAMPLE_ROWS = 200
_PEEK = 20
_LONGEST_FOOTER = 4
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d){0,2}")
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?", re.IGNORECASE)


class LayoutError(UbunyeError):
    """A file cannot be read or written as it is laid out. The caller adds the file's name."""


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def sample_size(options: Options) -> int:
    """Return how many rows from the top `first_table_row` needs."""
    return (options.skip_rows or 0) + _SAMPLE_ROWS


def first_table_row(sample: Rows, options: Options) -> int:
    """Return the position of the header, or of the first data row where there is no header."""
    start = options.skip_rows or 0
    used = [number for number in range(start, len(sample)) if filled(sample[number])]
    if not used:
        raise LayoutError(EMPTY)
    if options.skip_rows is not None or options.header is False:
        return used[0]
    widest = max(filled(sample[number]) for number in used)
    header = next(n for n in used if filled(sample[n]) + _unnamed(sample[n], widest) >= widest)
    if header == used[0]:
        return header
    set_apart = not filled(sample[header - 1])
    above = [sample[number] for number in used if number < header]
    like_titles = all(filled(row) <= max(1, widest // 2) for row in above)
    numbers_below = any(map(_numbers, sample[header + 1 :]))
    if not _numbers(sample[header]) and (set_apart or (like_titles and numbers_below)):
        return header
    raise LayoutError(
        f"row {used[0] + 1} has fewer values than row {header + 1}, so it is unclear which is the "
        f"header. Say which, with skipRows={used[0]} or skipRows={header}"
    )


def _unnamed(row: Sequence[str], width: int) -> int:
    """Count the leading cells that a header may leave empty, as pandas does for its index."""
    leading = next((n for n, cell in enumerate(row) if cell.strip()), 0)
    # A title that is centred over the table is followed by empty cells.
    reaches_the_end = all(cell.strip() for cell in row[leading:width]) and len(row) >= width
    return leading if reaches_the_end else min(leading, width > 1)


def named_table(header: Sequence[str] | None, cells: pa.Table, options: Options) -> pa.Table:
    """Name the columns of the text below the header. Drop empty rows and empty unnamed columns."""
    present = [pc.not_equal(pc.utf8_trim_whitespace(column), "") for column in cells.columns]
    if header is None:
        names = [f"_c{number}" for number in range(cells.num_columns)]
    else:
        names = [name.strip() for name in header]
    kept = [n for n, name in enumerate(names) if name or pc.any(present[n]).as_py()]
    names = [names[number] or f"_c{number}" for number in kept]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        number = names.index(repeated[0]) + 1
        raise LayoutError(f"the name of column {number} is used twice. Rename one, or set skipRows")
    if options.header is None and _looks_like_data(names):
        raise LayoutError(
            "its first row looks like data. Say which it is, with header=true or header=false"
        )

    any_value = reduce(pc.or_, present)
    table = cells.select(kept).rename_columns(names)
    if not pc.all(any_value).as_py():
        table = table.filter(any_value)
    if header and options.units_row is None and options.infer and _starts_with_units(table):
        raise LayoutError(
            "the row under its header looks like units. "
            "Say which it is, with unitsRow=true or unitsRow=false"
        )
    if options.units_row and table.num_rows:
        # Not a slice: Arrow 21's if_else misreads text that starts at an offset.
        table = table.take(pa.array(range(1, table.num_rows), pa.int64()))
    if options.skip_footer is None and (footer := _footer_rows(table)):
        raise LayoutError(
            "a row near its end looks like a total. "
            f"Say which it is, with skipFooter={footer} or skipFooter=0"
        )
    return table[: max(table.num_rows - (options.skip_footer or 0), 0)]


def _numbers(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if _NUMBER.fullmatch(cell.strip())]


def _looks_like_data(names: Sequence[str]) -> bool:
    """Return whether a header has numbers, other than the rising dates that end a pivot's."""
    numbers = _numbers(names)
    is_pivot = (
        len(numbers) > 1
        and all(map(_PERIOD.fullmatch, numbers))
        and sorted(numbers) == list(names[-len(numbers) :])
    )
    return bool(numbers) and not is_pivot


def _starts_with_units(table: pa.Table) -> bool:
    """Return whether the first row has no number, but words above columns of numbers."""
    columns = [column[:_PEEK].to_pylist() for column in table.columns] if table.num_rows > 2 else []
    row = [first for first, *_ in columns]
    if _numbers(row):
        return False
    worded = [rest for first, *rest in columns if first.strip().lower() not in NA_VALUES]
    units = sum(len(_numbers(rest)) == filled(rest) > 0 for rest in worded)
    # In a full row, one such word is as likely a value that someone typed.
    return units >= (1 if filled(row) < len(row) else 2)


def _footer_rows(table: pa.Table) -> int:
    """Count the rows from a totals row to the end, or return 0 if there is none near the end."""
    for number in range(max(table.num_rows - _LONGEST_FOOTER, 1), table.num_rows):
        row = [column[number].as_py().strip() for column in table.columns]
        label = next(position for position, cell in enumerate(row) if cell)
        if _TOTAL.fullmatch(row[label]) and _numbers(row):
            is_total = pc.sum(pc.equal(table[label], table[label][number])).as_py() == 1
        else:
            cells = zip(row, table.columns, strict=True)
            sums = (_is_sum(cell, column[:number]) for cell, column in cells if cell)
            is_total = label > 0 and number > 1 and all(sums)
        if is_total:
            return int(table.num_rows) - number
    return 0


def _is_sum(cell: str, above: pa.ChunkedArray) -> bool:
    try:
        total = float(cell)
        values = above.filter(pc.not_equal(above, "")).cast(pa.float64())
    except ValueError:
        return False
    return total != 0 and len(values) > 1 and math.isclose(pc.sum(values).as_py(), total)
