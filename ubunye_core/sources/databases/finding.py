"""Finding a table again, when the connection that was used is not at hand."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ubunye_core.model.digests import digest
from ubunye_core.model.receipt import SourceVersion
from ubunye_core.sources.databases import duckdb, sqlite
from ubunye_core.sources.databases.catalog import (
    IN_FILE,
    IN_MEMORY,
    Catalog,
    Table,
    UnreadableError,
    file_state,
)

_T = TypeVar("_T")


def look_at(
    engine: str, file: str | None, name: str, look: Callable[[Catalog, Table], _T]
) -> list[_T]:
    """Call `look` for each table that this may be. In memory, several databases may have one.

    Raises UnreadableError if the file cannot be opened.
    """
    library = sqlite if engine == "sqlite" else duckdb
    found, is_open = [], False
    # Only a SQLite file's writer sees what is not committed. DuckDB cannot open a file twice.
    is_plain = library is sqlite and file and not sqlite.may_be_written(file)
    for catalog in () if is_plain else library.live_catalogs():
        with suppress(UnreadableError):
            if library is sqlite and file and not catalog.in_transaction():
                continue
            tables = [table for table in catalog.tables() if table.file == file]
            found += [look(catalog, table) for table in tables if table.name == name]
            if is_open := bool(file and tables):
                break
    if is_open or not (file and os.path.exists(file)):
        return found
    with library.opened(file) as catalog:
        return [look(catalog, table) for table in catalog.tables() if table.name == name]


def table_version(file: str | None, content: str | None) -> SourceVersion:
    """Return a table's version. The file's state stands in if the table cannot be read later."""
    version = SourceVersion(
        kind=IN_FILE if file else IN_MEMORY, etags=bool(content), listing_hash=content
    )
    return version.replace(file_state=state_digest(file)) if file else version


def state_digest(file: str) -> str:
    return digest(file_state(file))
