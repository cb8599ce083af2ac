"""A frame in this process as Arrow files that give it back: values, order, labels and dtypes."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ubunye_core.adapters.pandas.arrays import Layout, Packer, Unpacker
from ubunye_core.adapters.pandas.plain_values import UnkeepableError, from_json, to_json
from ubunye_core.model.errors import needs
from ubunye_core.plugins.registry import library_of

_BATCH_ROWS = 1 << 18
_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", unify_dictionaries=True)


@dataclass(frozen=True)
class Packed:
    layout: dict[str, Any]
    tables: list[pa.Table]
    # With the exact digest and the layout, this tells any two frames apart.
    residue: str

    @property
    def bytes(self) -> int:
        return sum(table.nbytes for table in self.tables)

    def write(self, folder: Path) -> None:
        for number, table in enumerate(self.tables):
            with pa.ipc.new_file(
                str(folder / f"{number}.arrow"), table.schema, options=_OPTIONS
            ) as file:
                file.write_table(table, _BATCH_ROWS)


def stored_cells(frame: Any) -> int:
    """Return the number of its cells, without those of pandas' sparse columns."""
    rows, columns = (*frame.shape, 1)[:2]
    if library_of(frame) == "pandas":
        kinds = frame.dtypes if frame.ndim == 2 else [frame.dtype]
        columns = sum(not isinstance(kind, pd.SparseDtype) for kind in kinds)
    return int(rows * columns)


def pack(frame: Any) -> Packed:
    """Raises UnkeepableError."""
    library = library_of(frame)
    if library == "pandas":
        return _pack_pandas(frame)
    layout = {"library": library, "class": type(frame).__name__}
    if library == "polars":
        table = (frame.to_frame() if layout["class"] == "Series" else frame).to_arrow()
        back = _unpack_arrow(layout, table.slice(0, 0))
        if getattr(back, "schema", None) != getattr(frame, "schema", None):
            raise UnkeepableError("its Polars types would not come back from Arrow")
    else:
        table = pa.table(frame) if isinstance(frame, pa.RecordBatch) else frame
    return Packed(layout, [table], table.schema.serialize().hex().decode())


def unpack(layout: dict[str, Any], folder: Path) -> Any:
    paths = sorted(folder.glob("*.arrow"), key=lambda path: int(path.stem))
    tables = [pa.ipc.open_file(str(path)).read_all() for path in paths]
    if layout["library"] != "pandas":
        return _unpack_arrow(layout, tables[0])
    arrays = {int(name): table[name] for table in tables for name in table.column_names}
    unpacker = Unpacker([arrays[number] for number in sorted(arrays)])
    index = unpacker.index(layout["index"])
    # With their dtypes stated, or pandas would infer others for objects.
    columns = [
        pd.Series(v, dtype=v.dtype, copy=False) for v in map(unpacker.column, layout["columns"])
    ]
    frame: Any
    if "header" in layout:
        frame = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)), copy=False)
        frame.columns = unpacker.index(layout["header"])
    else:
        frame = columns[0]
        frame.name = from_json(layout["name"])
    frame.index, frame.attrs = index, from_json(layout.get("attrs", ["dict"]))
    return frame


def _pack_pandas(frame: "pd.DataFrame | pd.Series[Any]") -> Packed:
    packer = Packer()
    layout: dict[str, Any] = {"library": "pandas"}
    layout["index"] = _blaming("its index", packer.index, frame.index)
    if isinstance(frame, pd.Series):
        layout["name"] = _blaming("its name", to_json, frame.name)
        layout["columns"] = [_blaming("it", packer.column, frame)]
    else:
        layout["header"] = _blaming("its header", packer.index, frame.columns, False)
        layout["columns"] = [
            _blaming(f"column {label}", packer.column, frame.iloc[:, number])
            for number, label in enumerate(frame.columns)
        ]
    with suppress(UnkeepableError):  # they are notes on the table, and not part of it
        layout["attrs"] = to_json(frame.attrs)

    # A file's columns are of one length, and categories and labels have others.
    by_length: dict[int, dict[str, Any]] = defaultdict(dict)
    for number, array in enumerate(packer.arrays):
        by_length[len(array)][str(number)] = array
    return Packed(layout, list(map(pa.table, by_length.values())), packer.residue.hexdigest())


def _blaming(part: str, packing: Callable[..., Layout], *arguments: Any) -> Layout:
    try:
        return packing(*arguments)
    except UnkeepableError as error:
        raise UnkeepableError(f"{part} {error}") from None


def _unpack_arrow(layout: dict[str, Any], table: pa.Table) -> Any:
    if layout["library"] == "polars":
        frame = needs("polars", "A version of a Polars frame").from_arrow(table)
        return frame.to_series() if layout["class"] == "Series" else frame
    if layout["class"] == "RecordBatch":
        return pa.record_batch([column.combine_chunks() for column in table.columns], table.schema)
    return table
