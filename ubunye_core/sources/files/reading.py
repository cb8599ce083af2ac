"""Reading a declared source: a file, a folder, a glob or a URL."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ubunye_core.model.errors import UbunyeError, listed, sentence
from ubunye_core.model.receipt import SourceVersion
from ubunye_core.sources.files import storage
from ubunye_core.sources.files.column_types import typed_table
from ubunye_core.sources.files.compression import unpacked
from ubunye_core.sources.files.conversion import engine_types, to_pandas
from ubunye_core.sources.files.delimited import decoded, read_delimited
from ubunye_core.sources.files.json_lines import as_column, read_records
from ubunye_core.sources.files.layout import EMPTY, LayoutError
from ubunye_core.sources.files.locations import FileLocation, common_format
from ubunye_core.sources.files.options import Options
from ubunye_core.sources.files.spreadsheet import read_sheet
from ubunye_core.sources.versions import files_version, local_facts, remote_facts


class Source:
    def __init__(self, location: FileLocation) -> None:
        """List the source's files. Raises UbunyeError, as the other methods do."""
        self.location = location
        with storage.explained("read", location.shown):
            self.fs, path = storage.file_system(location)
            # Each file's path, by its name within the source. A lone file's name is "".
            self.files = storage.data_files(self.fs, path, location)
        self.format = location.format or common_format(location.shown, self.files.values())

    def version(self) -> SourceVersion:
        with storage.explained("read", self.location.shown):
            if storage.is_local(self.fs):
                return files_version(local_facts(self.files))
            infos = ((name, self.fs.info(path)) for name, path in self.files.items())
            return files_version([remote_facts(name, info) for name, info in infos])

    def read(self) -> pd.DataFrame:
        with self._errors_in(""):
            if self.format == "json":
                return self._json()
            tables, separators = [], set()
            for name in self.files:
                with self._errors_in(name):
                    table, separator = self._table(name)
                    tables.append(_with_partitions(table, name))
                    separators.add(separator)
                    _check_columns(tables[0], tables[-1])
            table = pa.concat_tables(tables, promote_options="permissive")
            if self.format == "parquet":
                return to_pandas(self._typed_partitions(table), dates_as_objects=True)
            table = typed_table(table, self.location.options, separators.pop())
            if self.location.as_engine:
                return to_pandas(engine_types(table), dates_as_objects=True)
            return to_pandas(table, dates_as_objects=False)

    @contextmanager
    def _errors_in(self, name: str) -> Iterator[None]:
        shown = f"{name} in {self.location.shown}" if name else self.location.shown
        try:
            with storage.explained(f"read, as {self.format},", shown):
                yield
        except LayoutError as error:
            as_engine = self.location.as_engine
            where = "under options" if as_engine else "after the path, as in a.csv#sep=;"
            hint = f" Options go {where}." if "=" in str(error) else ""
            raise UbunyeError(f"Cannot read {shown}: {sentence(str(error))}{hint}") from None

    def _bytes(self, name: str) -> bytes:
        if data := self.fs.cat_file(self.files[name]):
            return unpacked(self.files[name], data)
        raise LayoutError(EMPTY)

    def _table(self, name: str) -> tuple[pa.Table, str | None]:
        data, options = self._bytes(name), self.location.options
        if self.format == "parquet":
            return pq.read_table(pa.BufferReader(data)), None
        if self.format == "excel":
            return read_sheet(data, options), None
        return read_delimited(data, "\t" if self.format == "tsv" else ",", options)

    def _json(self) -> pd.DataFrame:
        records: list[dict[str, Any]] = []
        for name in self.files:
            with self._errors_in(name):
                found = read_records(decoded(self._bytes(name), self.location.options))
            folders = storage.partitions(name)
            records += [record | folders for record in found] if folders else found
        columns = {}
        for key in dict.fromkeys(key for record in records for key in record):
            values = [record.get(key) for record in records]
            if (array := as_column(values)) is None:
                columns[key] = pd.Series(values, dtype=object)
            else:
                table = self._typed_partitions(pa.table({key: array}))
                columns[key] = to_pandas(table, dates_as_objects=True)[key]
        return pd.DataFrame(columns, index=range(len(records)))

    def _typed_partitions(self, table: pa.Table) -> pa.Table:
        """Infer the types of partition columns, which are text whatever the files' format."""
        for key in storage.partitions(next(iter(self.files))):
            if key in table.column_names and table[key].type in (pa.string(), pa.large_string()):
                typed = typed_table(table.select([key]), Options(), None)
                table = table.set_column(table.column_names.index(key), key, typed[key])
        return table


def _with_partitions(table: pa.Table, name: str) -> pa.Table:
    for key, value in storage.partitions(name).items():
        if key not in table.column_names:
            column = pa.repeat(pa.scalar(value, pa.large_string()), table.num_rows)
            table = table.append_column(key, column)
    return table


def _check_columns(first: pa.Table, other: pa.Table) -> None:
    if differing := sorted(set(first.column_names) ^ set(other.column_names)):
        raise LayoutError(
            f"its columns differ from the first file's in {listed(differing)}. Narrow the pattern"
        )
