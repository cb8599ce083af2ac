"""The Arrow files of a table's snapshot. Large columns have files of their own, to be shared.

docs/receipts.md describes the format, which every later release must read.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128, xxh3_128_hexdigest

from ubunye_core.plugins.values import NotKeptError, Packed, SharedColumn

# The kinds of snapshot. A release that knows only the first refuses the second by its name.
WHOLE, BY_COLUMN = "arrow", "columns"

# A smaller column is not worth a file. Nor is one that is this small a part of its table.
_LEAST_BYTES, _MOST_FILES = 1 << 16, 1000
_BATCH_ROWS, _MOST_ROWS = 1 << 18, 1 << 30
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", unify_dictionaries=True)
# A shared column is read straight into the frame's memory, in half the time that LZ4 takes.
_PLAIN = pa.ipc.IpcWriteOptions(unify_dictionaries=True)


def pack_tables(layout: dict[str, Any], tables: list[pa.Table]) -> Packed:
    sizes = [[column.nbytes for column in table.columns] for table in tables]
    size = sum(map(sum, sizes))
    least = max(_LEAST_BYTES, size / _MOST_FILES)
    places, columns, rests = list[list[int]](), list[SharedColumn](), list[pa.Table]()
    for number, table in enumerate(tables):
        large = [at for at, taken in enumerate(sizes[number]) if taken >= least]
        places += [[number, at] for at in large]
        columns += [_shared(table.column(at)) for at in large]
        small = [at for at, taken in enumerate(sizes[number]) if taken < least]
        rests.append(table.select(small) if large else table)
    schemas = [table.schema.serialize() for table in tables]

    def write(folder: Path) -> None:
        for number, rest in enumerate(rests):
            with pa.OSFile(str(folder / f"{number}.arrow"), "wb") as file:
                _write(rest, file, _COMPRESSED, _BATCH_ROWS)
        for number in {number for number, _ in places}:
            (folder / f"{number}.schema").write_bytes(schemas[number])

    if places:
        layout = layout | {"shared": places}
    return Packed(
        BY_COLUMN if "shared" in layout else WHOLE,
        write,
        layout,
        size,
        residue=" ".join(map(xxh3_128_hexdigest, schemas)),
        columns=columns,
        checksums=[_passed(rest).tag for rest in rests] + [column.tag for column in columns],
    )


def read_tables(
    folder: Path, layout: dict[str, Any], shared: Sequence[memoryview]
) -> list[pa.Table]:
    """Return the tables that were packed. They take over the memory of the `shared` files."""
    paths = sorted(folder.glob("*.arrow"), key=lambda path: int(path.stem))
    tables = [_read(str(path)) for path in paths]
    large = defaultdict(list)
    for (number, at), memory in zip(layout.get("shared", ()), shared, strict=True):
        large[number].append((at, _column_in(memory)))
    for number, found in large.items():
        columns = tables[number].columns
        for at, column in found:
            columns.insert(at, column)
        schema = pa.ipc.read_schema(pa.py_buffer((folder / f"{number}.schema").read_bytes()))
        tables[number] = pa.Table.from_arrays(columns, schema=schema)
    return tables


def allocate(size: int) -> memoryview:
    # NumPy neither clears the memory nor takes it in small pages.
    return np.empty(size, np.uint8).data


class _Checksum:
    """A file for Arrow to write to, which hashes the bytes and may pass them on."""

    closed = False

    def __init__(self, file: BinaryIO | None) -> None:
        self._hash, self._file, self.size = xxh3_128(), file, 0

    def write(self, data: bytes) -> None:
        self._hash.update(data)
        self.size += len(data)
        if self._file:
            self._file.write(data)

    @property
    def tag(self) -> str:
        return self._hash.hexdigest()


def _passed(table: pa.Table, file: BinaryIO | None = None) -> _Checksum:
    _write(table, pa.PythonFile(found := _Checksum(file), "w"), _PLAIN, _MOST_ROWS)
    return found


def _shared(column: pa.ChunkedArray) -> SharedColumn:
    # It has no name, so that a renamed column is still the same file.
    found = _passed(table := pa.table([column], [""]))
    return SharedColumn(found.tag, found.size, partial(_write_shared, table, found.tag))


def _write_shared(table: pa.Table, tag: str, path: Path) -> None:
    with open(path, "xb") as file:
        if _passed(table, file).tag != tag:
            raise NotKeptError("it changed while it was being kept")


def _write(table: pa.Table, file: pa.NativeFile, options: Any, batch_rows: int) -> None:
    with pa.ipc.RecordBatchFileWriter(file, table.schema, options=options) as writer:
        writer.write_table(table, batch_rows)


def _read(source: str | pa.Buffer) -> pa.Table:
    return pa.ipc.RecordBatchFileReader(source).read_all()


def _column_in(memory: memoryview) -> pa.ChunkedArray:
    column = _read(whole := pa.py_buffer(memory)).column(0)
    if not pa.types.is_integer(column.type) or column.num_chunks != 1 or column.null_count:
        return column
    # Arrow hands its parts back as read-only, and pandas would then have to copy them.
    values = column.chunk(0).buffers()[1]
    start = values.address - whole.address
    if not 0 <= start <= whole.size - values.size:
        return column
    writable = pa.py_buffer(memory[start : start + values.size])
    return pa.chunked_array([pa.Array.from_buffers(column.type, len(column), [None, writable])])
