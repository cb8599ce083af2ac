"""Packing a pandas frame as Arrow tables that keep its values, order, labels and dtypes."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from ubunye_core.adapters.pandas.arrays import Layout, Packer, Unpacker
from ubunye_core.adapters.pandas.plain_values import UnkeepableError, from_json, to_json


def unpack(layout: dict[str, Any], tables: list[pa.Table]) -> Any:
    arrays = {int(name): table[name] for table in tables for name in table.column_names}
    unpacker = Unpacker([arrays[number] for number in sorted(arrays)])
    index = unpacker.index(layout["index"])
    values = map(unpacker.column, layout["columns"])
    # Without a stated dtype, pandas would infer another for objects.
    columns = [pd.Series(v, dtype=v.dtype, copy=False) for v in values]
    frame: Any
    if "header" in layout:
        frame = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)), copy=False)
        frame.columns = unpacker.index(layout["header"])
    else:
        frame = columns[0]
        frame.name = from_json(layout["name"])
    frame.index, frame.attrs = index, from_json(layout.get("attrs", ["dict"]))
    return frame


def pack(frame: "pd.DataFrame | pd.Series[Any]") -> tuple[dict[str, Any], list[pa.Table], str]:
    packer = Packer()
    layout: dict[str, Any] = {"library": "pandas"}
    layout["index"] = _packed("its index", packer.index, frame.index)
    if isinstance(frame, pd.Series):
        layout["name"] = _packed("its name", to_json, frame.name)
        layout["columns"] = [_packed("it", packer.column, frame)]
    else:
        layout["header"] = _packed("its header", packer.index, frame.columns, False)
        layout["columns"] = [
            _packed(f"column {label}", packer.column, frame.iloc[:, number])
            for number, label in enumerate(frame.columns)
        ]
    with suppress(UnkeepableError):  # they are notes on the table, and not part of it
        layout["attrs"] = to_json(frame.attrs)

    # A file's columns are of one length, and categories and labels have others.
    by_length: dict[int, dict[str, Any]] = defaultdict(dict)
    for number, array in enumerate(packer.arrays):
        by_length[len(array)][str(number)] = array
    return layout, list(map(pa.table, by_length.values())), packer.residue.hexdigest()


def _packed(part: str, convert: Callable[..., Layout], *arguments: Any) -> Layout:
    """Return `convert(*arguments)`, naming this part of the frame in any error."""
    try:
        return convert(*arguments)
    except UnkeepableError as error:
        raise UnkeepableError(f"{part} {error}") from None
