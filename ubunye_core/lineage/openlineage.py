"""Receipts as OpenLineage run events."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from ubunye_core._version import __version__
from ubunye_core.lineage.graph import Link, Step
from ubunye_core.lineage.openlineage_names import stored_name
from ubunye_core.model.locations import MEMORY, VERSION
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


def run_events(step: Step, root: Path) -> list[Json]:
    """Return a successful run's START and COMPLETE events. Locations are relative to `root`."""
    run = step.run
    shared = {
        "producer": _PRODUCER,
        "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": _uuid(run.run_id), "facets": {}},
        "job": {"namespace": run.usecase, "name": f"{run.package}.{run.task_name}", "facets": {}},
        "inputs": [_described(link.read, "input", _source(run, link, root)) for link in step.links],
    }
    outputs = [_described(output, "output", _name(run, output, root)) for output in run.outputs]
    return [
        {"eventType": "START", "eventTime": run.started.isoformat(), **shared, "outputs": []},
        {"eventType": "COMPLETE", "eventTime": run.ended.isoformat(), **shared, "outputs": outputs},
    ]


def _uuid(run_id: str) -> str:
    try:
        return str(UUID(run_id))
    except ValueError:  # another tool's record
        return str(uuid5(NAMESPACE_URL, run_id))


def _source(run: Receipt, link: Link, root: Path) -> tuple[str, str]:
    """Name an input as its producer named it, which is what joins two jobs."""
    if link.producer:
        return _name(link.producer.run, link.producer.dataset, root)
    return _name(run, link.read, root)


def _name(run: Receipt, dataset: Dataset, root: Path) -> tuple[str, str]:
    """Return a dataset's namespace, and its name there."""
    if dataset.location == MEMORY or dataset.format in (VERSION, "view"):
        return f"ubunye://{run.usecase}", f"{run.package}.{run.task_name}.{dataset.name}"
    return stored_name(dataset, root)


def _described(dataset: Dataset, direction: str, name: tuple[str, str]) -> Json:
    counted = [] if dataset.row_count is None else [{"rowCount": dataset.row_count}]
    return {
        "namespace": name[0],
        "name": name[1],
        "facets": dict(_dataset_facets(dataset)),
        f"{direction}Facets": dict(_facet(f"{direction}Statistics", rows) for rows in counted),
    }


def _dataset_facets(dataset: Dataset) -> Iterator[tuple[str, Json]]:
    if dataset.columns is not None:
        fields = [{"name": column.name, "type": column.type} for column in dataset.columns]
        yield _facet("schema", {"fields": fields})
    if dataset.data_hash:
        yield _facet("version", {"datasetVersion": dataset.data_hash})


def _facet(key: str, content: Json) -> tuple[str, Json]:
    schema = f"{_SPEC}/facets/{_FACETS[key]}.json#/$defs/{_FACETS[key].partition('/')[2]}"
    return key, {"_producer": _PRODUCER, "_schemaURL": schema, **content}
