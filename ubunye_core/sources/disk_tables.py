"""Reading back the table or the array that is in a written file, without running its contents."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ubunye_core.model.logs import log
from ubunye_core.sources.disk import DiskFile, format_of

LARGEST_TABLE_MB = 256

# A column is given a type only if that loses nothing, as it would of 007 or of a long id.
_TYPES = [
    (r"0|-?[1-9]\d{0,17}", pa.int64()),
    (r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?|-?inf|NaN|nan", pa.float64()),
    (r"[Tt]rue|[Ff]alse", pa.bool_()),
]
_NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?")
_SAMPLE_ROWS = 100


def value_in(file: DiskFile) -> Any:
    """Return the file's table or array, or None if it is to be judged by its bytes."""
    reader = _READERS.get(format_of(file.path))
    if reader is None or file.size > LARGEST_TABLE_MB << 20:
        return None
    try:
        with file.open() as raw:
            stream = gzip.GzipFile(fileobj=raw) if file.path.endswith(".gz") else raw
            data = stream.read((LARGEST_TABLE_MB << 20) + 1)
        return reader(data) if len(data) <= LARGEST_TABLE_MB << 20 else None
    except (pa.ArrowException, ValueError, OSError, EOFError, ImportError, csv.Error) as error:
        log.debug("a written file is not what its name says: %s", type(error).__name__)
        return None


def table_in_folder(folder: str, files: Sequence[DiskFile]) -> Any:
    """Return the rows of partitioned Parquet files, whose names are often random, or else None."""
    import pyarrow.dataset

    is_parquet = all(format_of(file.path) == "parquet" for file in files)
    if not is_parquet or sum(file.size for file in files) > LARGEST_TABLE_MB << 20:
        return None
    paths = sorted(file.path for file in files)
    try:
        found = pyarrow.dataset.dataset(paths)
        # Polars keeps the columns that it partitions by in the files too.
        if not set(re.findall(r"([^/\\=]+)=", paths[0][len(folder) :])) <= set(found.schema.names):
            found = pyarrow.dataset.dataset(paths, partitioning="hive", partition_base_dir=folder)
        # A column that the first file lacks would be left out.
        schemas = [part.physical_schema for part in found.get_fragments()]
        return found.to_table() if all(map(schemas[0].equals, schemas)) else None
    except (pa.ArrowException, OSError):
        return None


def _delimited(data: bytes, separator: str = ",") -> Any:
    import pyarrow.csv

    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    first = next(csv.reader(lines, delimiter=separator), [])
    if not first or (len(first) == 1 and re.search(r"[;|\t ]", first[0])):
        return None  # it has another separator
    has_header = not all(map(_NUMBER.fullmatch, first))
    positions = [str(number) for number in range(len(first))]
    texts = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=positions, skip_rows_after_names=int(has_header)),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(positions, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    table = pa.table(list(map(_typed, texts.columns)), first if has_header else positions)
    if not has_header or _is_surely_header(first, table):
        return table
    import pandas as pd

    # The first line may be a row. Under a named header, as after a pivot, names count as data.
    return table.to_pandas(types_mapper=pd.ArrowDtype).rename_axis(columns="header")


def _typed(texts: Any) -> Any:
    for pattern, kind in _TYPES:
        parts = (texts.slice(0, _SAMPLE_ROWS), texts)
        matches = (pc.match_substring_regex(part, f"^({pattern})$") for part in parts)
        if all(pc.all(found, min_count=0).as_py() for found in matches):
            return texts.cast(kind)
    return texts


def _is_surely_header(first: Sequence[str], table: Any) -> bool:
    """Return whether words stand above every column of numbers, and there is such a column."""
    columns = zip(first, table.columns, strict=True)
    above = [name for name, c in columns if c.type != pa.string() and c.null_count < len(c)]
    is_value = re.compile(rf"(?i){_NUMBER.pattern}|true|false|n/?an?|null|none|-?inf|-").fullmatch
    return any(above) and not any(map(is_value, first))


def _parquet(data: bytes) -> Any:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    is_small = sum(group.total_byte_size for group in groups) <= LARGEST_TABLE_MB << 20
    return file.read() if is_small else None


def _json_lines(data: bytes) -> Any:
    import pyarrow.json

    table = pyarrow.json.read_json(pa.BufferReader(data))
    # The keys of a row may be data, and a long integer would be rounded.
    is_flat = all(not pa.types.is_nested(c.type) and not c.null_count for c in table.columns)
    return table if is_flat and not re.search(rb"[:\s-]\d{16}", data) else None


def _arrow(data: bytes) -> Any:
    opened = pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream
    return opened(pa.BufferReader(data)).read_all()


def _array(data: bytes) -> Any:
    array = np.lib.format.read_array(stream := io.BytesIO(data), allow_pickle=False)
    return array if stream.tell() == len(data) else None  # else several were saved in one file


_READERS: dict[str, Callable[[bytes], Any]] = {
    "csv": _delimited,
    "tsv": lambda data: _delimited(data, "\t"),
    "npy": _array,
    **dict.fromkeys(("parquet", "pq"), _parquet),
    **dict.fromkeys(("jsonl", "ndjson"), _json_lines),
    **dict.fromkeys(("arrow", "feather", "ipc"), _arrow),
}
