"""JSON Lines, or one JSON array of objects."""

import io
import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ubunye_core.sources.files.layout import EMPTY, LayoutError


def read_records(text: str) -> list[dict[str, Any]]:
    # Not Arrow's reader, nor pandas': each turns text that looks like a date or a number into one.
    whole = text.lstrip().startswith("[")
    lines = [text] if whole else io.StringIO(text, newline=None)
    records: list[dict[str, Any]] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            found = json.loads(line) if whole else [json.loads(line)]
        except json.JSONDecodeError as error:
            where = error.lineno if whole else number
            raise LayoutError(f"line {where} is not JSON. Write one object on each line") from None
        if not all(isinstance(record, dict) for record in found):
            raise LayoutError(f"line {number} is not an object. Write one object on each line")
        records += found
    if not records and not whole:
        raise LayoutError(EMPTY)
    if len(records) == 1 and not whole and _is_a_whole_table(records[0]):
        raise LayoutError(
            "it is one object that holds a whole table. "
            "Save it with one object for each row, or use pd.read_json in the cell"
        )
    return records


def _is_a_whole_table(record: dict[str, Any]) -> bool:
    """Detect what `to_json` writes by default, or with the orients index, split and table."""
    inner = {tuple(value) if isinstance(value, dict) else None for value in record.values()}
    is_grid = len(inner) == 1 and None not in inner
    return is_grid or ("data" in record and not {"columns", "schema"}.isdisjoint(record))


def as_column(values: list[Any]) -> pa.Array | None:
    """Return an Arrow array, or None if that would change mixed, nested or very large values."""
    classes = set(map(type, values)) - {type(None)}
    if classes <= {int, float} or classes in ({str}, {bool}):
        with suppress(ValueError, OverflowError):
            return pa.array(values)
    return None
