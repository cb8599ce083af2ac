"""The namespace and name that OpenLineage's naming conventions give a file or a table."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ubunye_core.model.locations import URL
from ubunye_core.model.receipt import Dataset

Name = tuple[str, str]

# Hadoop's and fsspec's other schemes for the same stores.
_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfs": "abfss", "wasb": "wasbs"}
# These name an object by its key, and the others a file by its path.
_KEYED = ("s3", "gs", "wasbs")


class _Database(NamedTuple):
    scheme: str
    port: int
    # The schema of a table that is given without one. None where there are no schemas.
    schema: str | None = None


_DATABASES = {
    "postgresql": _Database("postgres", 5432, "public"),
    "redshift": _Database("redshift", 5439, "public"),
    "mysql": _Database("mysql", 3306),
    "mariadb": _Database("mysql", 3306),
    "sqlserver": _Database("mssql", 1433, "dbo"),
    "oracle": _Database("oracle", 1521),
    "db2": _Database("db2", 50000),
    "hive2": _Database("hive", 10000),
    "trino": _Database("trino", 443),
}
_JDBC = re.compile(
    r"jdbc:(\w+):(?:\w+:)*(?:[^@/]*@)?(?://)?(?:[^@/;?]*@)?(\[[^\]]*\]|[^:/;?,]*)(?::(\d+))?(?:[/:]([^;?]*))?"
)


def stored_name(dataset: Dataset, root: Path) -> Name:
    """Return the namespace and name of a file or a table. Locations are relative to `root`."""
    location = dataset.location
    if location.startswith("jdbc:"):
        address, _, table = location.partition("#")
        return _database_name(address, table or dataset.name)
    if URL.match(location):
        return _url_name(location)
    if dataset.catalog:
        return dataset.catalog.namespace, dataset.catalog.name
    if dataset.format in ("hive", "table") or (dataset.kept and dataset.kept.table):
        # An older receipt, or the engine's, does not say which metastore or database it was.
        name = location.removeprefix("spark_catalog.")
        return "hive", name if "." in name else f"default.{name}"
    return "file", (root / location).as_posix()


def _url_name(url: str) -> Name:
    parts = urlsplit(url)
    scheme = _SCHEMES.get(parts.scheme, parts.scheme)
    # In Azure, what comes before the @ is the container, and not a user.
    authority = parts.netloc if scheme in ("abfss", "wasbs") else parts.netloc.rpartition("@")[2]
    if scheme == "wasbs":
        authority = authority.replace(".blob.core.", ".dfs.core.")
    path = parts.path.strip("/") if scheme in _KEYED else parts.path.rstrip("/")
    return f"{scheme}://{authority}" if authority else scheme, path or "/"


def _database_name(url: str, table: str) -> Name:
    found = _JDBC.match(url)
    if not found or found[1] not in _DATABASES:
        return re.split(r"[?;]", url.removeprefix("jdbc:"))[0], table
    kind, host, port, path = _DATABASES[found[1]], *found.groups()[1:]
    setting = re.search(r"(?i);database(?:name)?=([^;]+)", url)
    # Trino's path has the catalog and then the schema.
    database, _, schema = (setting[1] if setting else path or "").partition("/")
    parts = [part.strip('"`[]') for part in table.split(".")]
    if kind.scheme == "postgres" and '"' not in table:
        parts = [part.lower() for part in parts]
    has_schemas = kind.scheme not in ("mysql", "hive")
    defaults = [database, schema or kind.schema] if has_schemas else [database]
    missing = defaults[: max(len(defaults) + 1 - len(parts), 0)]
    if kind.scheme == "redshift":
        host = ".".join(host.split(".")[:3:2])  # the cluster and the region
    return f"{kind.scheme}://{host}:{port or kind.port}", ".".join([*filter(None, missing), *parts])
