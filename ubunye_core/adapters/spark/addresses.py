"""Where Spark reads or writes, and the name and location that a receipt gives to that."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ubunye_core.adapters.spark.sessions import is_connect, setting
from ubunye_core.model.locations import URL, local_path
from ubunye_core.model.receipt import CatalogName
from ubunye_core.model.redaction import redacted_url
from ubunye_core.runtime.accessed_files import AccessedFiles
from ubunye_core.runtime.datasets import Location
from ubunye_core.sources.tables import spark_options

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

FILE_FORMATS = ("parquet", "orc", "json", "csv", "text", "avro", "xml")
VIEW = "view"

_NAME_PART = re.compile(r"`((?:[^`]|``)*)`|([^.`\s]+)")
_PLAIN_NAME = re.compile(r'[\w$."`\[\]-]+')


@dataclass(frozen=True)
class Address:
    # In lower case, as the keys of the options are. None until `resolved`, if it was not given.
    format: str | None = None
    paths: tuple[str, ...] = ()
    table: str | None = None
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    # For a table, once `resolved`: its catalog's address, and its full name there.
    catalog: tuple[str, str] | None = None

    @classmethod
    def of_table(
        cls, name: str, format: str | None = None, options: Mapping[str, str] | None = None
    ) -> "Address":
        """Return a table's address. A name such as parquet.`/data/orders` is a path."""
        first, *rest = name_parts(name)
        if len(rest) == 1 and "/" in rest[0]:
            return cls(first.lower(), (rest[0],), None, options or {})
        return cls(format, (), name, options or {})

    @property
    def identity(self) -> tuple[str, ...]:
        """A key that is equal for two ways of writing one location."""
        if self.table:
            return tuple(name_parts(self.table.lower()))
        jdbc = (self.options.get(key, "") for key in ("url", "dbtable", "query"))
        return (*(path.rstrip("/") for path in self.paths), *jdbc)

    def with_options(self, **options: object) -> "Address":
        return replace(self, options={**self.options, **spark_options(options)})

    def read(self, session: "SparkSession", schema: "StructType | None" = None) -> "DataFrame":
        reader = session.read.options(**self.options)
        if self.table:
            return reader.table(self.table)
        paths = self.paths[0] if len(self.paths) == 1 else list(self.paths) or None
        return reader.load(paths, self.format, schema)


def name_parts(name: str) -> list[str]:
    return [bare or quoted.replace("``", "`") for quoted, bare in _NAME_PART.findall(name)]


def quoted_name(name: str) -> str:
    return ".".join(f"`{part.replace('`', '``')}`" for part in name_parts(name))


def resolved(session: "SparkSession", address: Address) -> Address:
    """Fill in the format that Spark will use, and make relative paths absolute as it does."""
    if address.table:
        address = replace(address, catalog=_in_catalog(session, address.table))
    if address.table and session.catalog.tableExists(address.table):
        return replace(address, format=_provider(session, address.table))
    # Only Databricks hides this setting, and its default is Delta.
    format = address.format or (setting(session, "spark.sql.sources.default") or "delta").lower()
    paths = tuple(_absolute(session, path) for path in address.paths)
    return replace(address, format=format, paths=paths)


def exists(session: Any, address: Address) -> bool:
    if address.table:
        return bool(session.catalog.tableExists(address.table))
    path = posixpath.join(address.paths[0], "_delta_log" if address.format == "delta" else "")
    if not is_connect(session):
        # Ask Hadoop, because a read that fails would print its stack in the cell.
        target = getattr(session._jvm, "org.apache.hadoop.fs.Path")(path)
        settings = session._jsparkSession.sessionState().newHadoopConf()
        return bool(target.getFileSystem(settings).exists(target))
    try:
        # Twice, because Spark logs a stack for a lone path that is missing.
        pattern = literal_path(path).replace("/_delta_log", "/_delta_log/*.json")
        session.read.load([pattern, pattern], "binaryFile").inputFiles()
    except Exception as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return False
    return True


def files_under(session: "SparkSession", path: str) -> list[str]:
    """Return the URI of each data file, as Spark lists them."""
    return session.read.load(path, "binaryFile", recursiveFileLookup=True).inputFiles()


def files_of(frame: "DataFrame") -> list[str]:
    """Return the files that the frame would read now, as Hadoop writes their paths."""
    # Use a new frame, as the old one remembers which version of a Delta table it first saw.
    uris = frame.alias("listed").inputFiles()
    # Delta gives paths, and the others URIs.
    return sorted(uri if re.match("file:/[^/]", uri) else unquote(uri) for uri in uris)


def literal_path(path: str) -> str:
    """Escape glob characters: Spark writes to a path as it is, but reads it as a pattern."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def _in_catalog(session: "SparkSession", table: str) -> tuple[str, str]:
    parts = name_parts(table.lower())
    if len(parts) < 3:
        current = [session.catalog.currentCatalog(), session.catalog.currentDatabase()]
        parts = [*current[: 3 - len(parts)], *parts]
    name = ".".join(parts[1:] if parts[0] in ("spark_catalog", "hive_metastore") else parts)
    if name.count(".") > 1 and (host := setting(session, "spark.databricks.workspaceUrl")):
        return f"unitycatalog://{host}", name
    for key in ("spark.hadoop.hive.metastore.uris", "hive.metastore.uris"):
        if uris := setting(session, key):
            return f"hive://{uris.split(',')[0].rpartition('//')[2]}", name
    return "hive", name


def _provider(session: "SparkSession", table: str) -> str:
    rows = session.sql(f"describe table extended {quoted_name(table)}").collect()
    names = [row[0] for row in rows]
    heading = "# Detailed Table Information"
    details = {row[0]: row[1] for row in rows[names.index(heading) :]} if heading in names else {}
    return str(details.get("Provider", VIEW)).lower()


def _absolute(session: Any, path: str) -> str:
    """Resolve a path against the folder that the JVM started in, whatever `%cd` did since."""
    if URL.match(path) or posixpath.isabs(path) or os.path.isabs(path) or is_connect(session):
        return path
    settings = session._jsparkSession.sessionState().newHadoopConf()
    folder = session._jvm.org.apache.hadoop.fs.FileSystem.get(settings).getWorkingDirectory()
    return posixpath.join(local_path(str(folder.toString())), path)


def named_location(address: Address, files: AccessedFiles) -> tuple[str, Location]:
    format = address.format or "table"
    if address.table:
        name = ".".join(name_parts(address.table))
        return name, location_of(address, name)
    if address.paths:
        name, location = files.named(local_path(address.paths[0]))
        more = f" and {len(address.paths) - 1} more" if address.paths[1:] else ""
        return name, Location(format, location + more)
    # A query is never named: it can hold values.
    table = address.options.get("dbtable") or address.options.get("table", "")
    url = redacted_url(address.options.get("url", format))
    return table if _PLAIN_NAME.fullmatch(table) else format, Location(format, url)


def location_of(address: Address, path: str) -> Location:
    namespace, name = address.catalog or ("", "")
    is_stored = address.catalog and address.format != VIEW
    catalog = CatalogName(namespace=namespace, name=name) if is_stored else None
    return Location(address.format or "table", path, catalog)
