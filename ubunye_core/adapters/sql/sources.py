"""What the names in a statement stand for: tables, views, files and Python variables."""

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ubunye_core.adapters.duckdb.plans import (
    NAMELESS,
    function_effects,
    is_relation,
    sql_of,
    variable_named,
)
from ubunye_core.adapters.sql.database import Database, Place
from ubunye_core.adapters.sql.statements import GIVEN, Statement, lowered, parse_script
from ubunye_core.model.locations import URL
from ubunye_core.plugins.registry import fingerprint, is_held
from ubunye_core.sources.databases.catalog import Name, Table
from ubunye_core.sources.versions import local_version

_FILE = re.compile(r"(?i)\.([ct]sv|parquet|(nd)?jsonl?|xlsx)(\.(gz|zst))?$")


@dataclass
class Sources:
    """All that one statement reads."""

    # None for a table that was not found, as on a server.
    tables: dict[Place, Table | None] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)
    functions: set[str] = field(default_factory=set)
    # The statement, and those of the views and relations that it reads.
    texts: list[str] = field(default_factory=list)
    # It reads a Python object that has no name.
    has_nameless: bool = False
    has_unseen: bool = False

    @property
    def users_functions(self) -> set[str]:
        return self.functions - function_effects().keys() if self.functions else set()

    def contents(self) -> Iterator[str | None]:
        """Yield a digest of each file and variable, or None if it has none."""
        for pattern in self.files:
            for path in sorted(glob.glob(os.path.expanduser(pattern), recursive=True)) or [""]:
                version = None
                with suppress(OSError):
                    version = local_version(path)
                yield version.listing_hash if version and version.etags else None
        for value in self.variables.values():
            yield fingerprint(value).data_hash if is_held(value) else None


def find_sources(
    statement: Statement, database: Database, parameters: Any, made: Mapping[str, Statement]
) -> Sources:
    """`made` has the earlier statements of the script, by the table or view that each makes."""
    found, seen, pending = Sources(), set[Name](), [statement]
    is_duckdb = database.engine == "duckdb" and "duckdb" in sys.modules
    while pending:
        current = pending.pop()
        found.texts.append(current.text)
        found.has_unseen |= current.reads_unseen
        found.functions |= current.functions if is_duckdb else set()
        for file in current.files:
            found.files += filter(_is_there, texts_in(parameters)) if file == GIVEN else [file]
        for name in (name for name in current.reads if name not in seen):
            seen.add(name)
            dotted, table = ".".join(name), database.find(name)
            if maker := made.get(lowered(name)[-1]):
                pending += [maker] if maker.effect == "defines" else []
            elif table or not is_duckdb:
                found.tables[database.place(name)] = table
                pending += parse_script(table.view, database.engine) if table and table.view else []
            elif dotted == NAMELESS:
                found.has_nameless = True
            elif _FILE.search(dotted):
                found.files.append(dotted)
            elif is_relation(value := variable_named(dotted)):
                pending += parse_script(sql_of(value), "duckdb")
            elif value is not None:
                found.variables[dotted] = value
            else:
                found.tables[database.place(name)] = None
    return found


def texts_in(parameters: Any) -> Iterator[str]:
    if isinstance(parameters, str | os.PathLike):
        yield os.fsdecode(parameters)
    elif isinstance(parameters, dict | list | tuple):
        for part in parameters.values() if isinstance(parameters, dict) else parameters:
            yield from texts_in(part)


def _is_there(text: str) -> bool:
    return bool(URL.match(text) or ("\0" not in text and glob.glob(os.path.expanduser(text))))
