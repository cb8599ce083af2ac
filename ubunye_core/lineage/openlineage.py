"""Receipts as OpenLineage run events, with datasets named by its conventions."""

import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from uuid import NAMESPACE_URL, UUID, uuid5

from ubunye_core._version import __version__
from ubunye_core.lineage.graph import Link, Step
from ubunye_core.model.locations import DISPLAY, MEMORY, URL, VERSION
from ubunye_core.model.receipt import Dataset, Receipt

_SPEC = "https://openlineage.io/spec"
# The project has no address on the web, so this is its package URL.
_PRODUCER = f"pkg:generic/ubunye-nb@{__version__}"
_FACETS = {
    "schema": "1-2-0/SchemaDatasetFacet",
    "version": "1-0-1/DatasetVersionDatasetFacet",
    "inputStatistics": "1-0-0/InputStatisticsInputDatasetFacet",
    "outputStatistics": "1-0-2/OutputStatisticsOutputDatasetFacet",
}

Json = dict[str, Any]
# A namespace, and a name within it.
Name = tuple[str, str]

# Hadoop's and fsspec's other schemes for the same stores.
_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfs": "abfss", "wasb": "wasbs"}
# These name an object by its key, and the others a file by its path.
_KEYED = ("s3", "gs", "wasbs")


def run_events(step: Step, root: Path) -> list[Json]:
    """Return a successful run's START and COMPLETE events. Locations are relative to `root`."""
    run = step.run
    shared = {
        "producer": _PRODUCER,
        "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": _uuid(run.run_id), "facets": {}},
        "job": {"namespace": run.usecase, "name": f"{run.package}.{run.task_name}", "facets": {}},
        "inputs": [_input(run, link, root) for link in step.links],
    }
    outputs = [
        _described(output, "output", _name(run, output, root))
        for output in filter(_is_data, run.outputs)
    ]
    return [
        {"eventType": "START", "eventTime": run.started.isoformat(), **shared, "outputs": []},
        {"eventType": "COMPLETE", "eventTime": run.ended.isoformat(), **shared, "outputs": outputs},
    ]


def _is_data(output: Dataset) -> bool:
    """Return whether a catalog would want it. No job reads a display, or a scratch value."""
    is_scratch = (
        output.kind
        and output.intermediate
        and (output.never_compared or output.read_later is False)
    )
    return output.location != DISPLAY and not is_scratch


def _uuid(run_id: str) -> str:
    try:
        return str(UUID(run_id))
    except ValueError:  # another tool's record
        return str(uuid5(NAMESPACE_URL, run_id))


def _input(run: Receipt, link: Link, root: Path) -> Json:
    """Describe an input by the name that its producer gave it, which is what joins two jobs."""
    made = (link.producer.run, link.producer.dataset) if link.producer else (run, link.read)
    return _described(link.read, "input", _name(*made, root))


def _name(run: Receipt, dataset: Dataset, root: Path) -> Name:
    if dataset.location == MEMORY or dataset.format in (VERSION, "view"):
        return f"ubunye://{run.usecase}", f"{run.package}.{run.task_name}.{dataset.name}"
    return stored_name(dataset, root)


def _described(dataset: Dataset, direction: str, name: Name) -> Json:
    facets, counts = Json(), Json()
    if dataset.columns is not None:
        fields = [{"name": column.name, "type": column.type} for column in dataset.columns]
        facets |= _facet("schema", fields=fields)
    if dataset.data_hash:
        facets |= _facet("version", datasetVersion=dataset.data_hash)
    if dataset.row_count is not None:
        counts = _facet(f"{direction}Statistics", rowCount=dataset.row_count)
    return {"namespace": name[0], "name": name[1], "facets": facets, f"{direction}Facets": counts}


def _facet(key: str, **content: object) -> Json:
    schema = f"{_SPEC}/facets/{_FACETS[key]}.json#/$defs/{_FACETS[key].partition('/')[2]}"
    return {key: {"_producer": _PRODUCER, "_schemaURL": schema, **content}}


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
