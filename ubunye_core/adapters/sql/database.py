"""The database behind a connection, and what a receipt calls its tables."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from ubunye_core.adapters.sql.statements import lowered
from ubunye_core.runtime.accessed_files import AccessedFiles
from ubunye_core.runtime.datasets import Location
from ubunye_core.sources.databases.catalog import Catalog, Name, Table, UnreadableError

LOCAL_ENGINES = ("sqlite", "duckdb")
_SERVER_OPTION = re.compile(r"(?i)host|port|db(name)?|database|schema|catalog|options|service\w*")


class Place(NamedTuple):
    """One table of one database."""

    engine: str
    # A file, or a server's URL with no credentials. None if it is in memory.
    address: str | None
    table: str
    is_local: bool

    def named(self, files: AccessedFiles) -> tuple[str, Location]:
        """Return its name in a receipt, such as `shop.db:orders`, and its location."""
        name = location = self.address or self.engine
        if self.address and self.is_local:
            name, location = files.named(self.address)
        elif self.address:
            name = self.address.rpartition("/")[2] or self.engine
        return f"{name}:{self.table}", Location(self.engine, f"{location}:{self.table}")


@dataclass
class Database:
    engine: str
    address: str | None = None
    # Set for a local database whose connection is at hand.
    catalog: Catalog | None = None

    def __post_init__(self) -> None:
        self.is_local = self.engine in LOCAL_ENGINES and "://" not in (self.address or "")
        self._found: dict[Name, Table | None] = {}

    def find(self, name: Name) -> Table | None:
        if (name := lowered(name)) not in self._found:
            self._found[name] = None
            with suppress(UnreadableError):
                self._found[name] = self.catalog.find(name) if self.catalog else None
        return self._found[name]

    def forget(self) -> None:
        """Call it when a name may have come to mean another table."""
        self._found.clear()

    def place(self, name: Name) -> Place:
        if table := self.find(name):
            return Place(self.engine, table.file, table.name, True)
        if self.catalog and not self.address:
            with suppress(UnreadableError):
                self.address = self.catalog.main_file()
        own = ".".join(lowered(name))
        own = own.removeprefix("main.") if self.is_local else own
        return Place(self.engine, self.address, own, self.is_local)


def server_options(url: Any) -> list[str]:
    """Return the options in a URL's query that say which database or schema is meant."""
    pairs = parse_qsl(urlsplit(url).query) if isinstance(url, str) else url.query.items()
    return [f"{key}={value}" for key, value in pairs if _SERVER_OPTION.fullmatch(key)]


def database_at(url: Any) -> Database:
    """Return the database of a URL, which may be SQLAlchemy's object."""
    if isinstance(url, str):
        parts = urlsplit(url)
        scheme, host, path = parts.scheme, parts.netloc.rpartition("@")[2], parts.path[1:]
        if "@" in parts.path + parts.query + parts.fragment and host:
            host = path = ""  # a password with a slash or the like in it
    else:
        scheme, path = url.drivername, url.database or ""
        host = ":".join(str(part) for part in (url.host, url.port) if part)
    engine = scheme.partition("+")[0]
    if engine in LOCAL_ENGINES:
        is_file = path and not path.startswith((":", "file:", "md:"))
        return Database(engine, os.path.realpath(path) if is_file else None)
    return Database(engine, f"{engine}://{host}/{path.partition(';')[0]}")
