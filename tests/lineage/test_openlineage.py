import json
from pathlib import Path

import pandas as pd
import pytest
from openlineage.client import event_v2, facet_v2
from openlineage.client.naming import dataset as naming
from openlineage.client.serde import Serde

import ubunye_core
from ubunye_core.lineage.openlineage import stored_name
from ubunye_core.model.receipt import Dataset
from ubunye_core.model.redaction import redacted_url

FACETS = {
    "schema": facet_v2.schema_dataset.SchemaDatasetFacet,
    "version": facet_v2.dataset_version_dataset.DatasetVersionDatasetFacet,
    "inputStatistics": facet_v2.input_statistics_input_dataset.InputStatisticsInputDatasetFacet,
    "outputStatistics": facet_v2.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet,
}


def as_the_client_writes_it(event):
    """Its classes are generated from the schema: they refuse unknown keys, and add their own URLs."""

    def facet(name, given):
        content = {key: value for key, value in given.items() if not key.startswith("_")}
        if name == "schema":
            field = facet_v2.schema_dataset.SchemaDatasetFacetFields
            content["fields"] = [field(**one, fields=None) for one in content["fields"]]
        return FACETS[name](**content, producer=given["_producer"])

    def dataset(kind, given):
        groups = {
            k: {n: facet(n, f) for n, f in v.items()} for k, v in given.items() if "acets" in k
        }
        return kind(**given | groups)

    parts = {
        "eventType": event_v2.RunState(event["eventType"]),
        "run": event_v2.Run(**event["run"]),
        "job": event_v2.Job(**event["job"]),
        "inputs": [dataset(event_v2.InputDataset, one) for one in event["inputs"]],
        "outputs": [dataset(event_v2.OutputDataset, one) for one in event["outputs"]],
    }
    rest = {key: value for key, value in event.items() if key != "schemaURL"}
    return json.loads(Serde.to_json(event_v2.RunEvent(**rest | parts)))


def test_events_are_the_official_clients_and_join_the_tasks(cli, project):
    Path("people.csv").write_text("age\n34\n17\n")
    with ubunye_core.task("load") as run:
        run.output("people", people := pd.read_csv("people.csv"))
    with ubunye_core.task("hr/adults") as run:
        run.input("everyone", people)
        people.head(1).to_csv("adults.csv", index=False)

    files = cli("lineage", "export", "-o", "events", "--format", "openlineage", "--json").json[
        "files"
    ]
    events = [json.loads(row) for file in files for row in Path(file).read_text().splitlines()]
    assert [event["eventType"] for event in events] == ["START", "COMPLETE"] * 2
    assert events == list(map(as_the_client_writes_it, events))

    _, load, _, adults = events
    assert adults["job"]["name"] == "hr.adults"
    assert adults["run"]["runId"] == run.receipt.run_id
    assert load["inputs"][0]["name"] == str(project / "people.csv")
    assert load["outputs"][0]["name"] == adults["inputs"][0]["name"] == "default.load.people"
    assert adults["outputs"][0]["outputFacets"]["outputStatistics"]["rowCount"] == 1


def test_a_number_joins_two_jobs_and_a_display_is_no_dataset(kernel):
    kernel.task("most = int(src.qty.max()); print(most)", "make")
    kernel.task("half = most / 2", "use")
    kernel.ok("%ubunye lineage export -o events --format openlineage")
    files = sorted((kernel.folder / "events").rglob("*.jsonl"))
    make, use = (json.loads(file.read_text().splitlines()[-1]) for file in files)
    assert [make, use] == list(map(as_the_client_writes_it, [make, use]))
    assert [made["name"] for made in make["outputs"]] == ["default.make.most"]
    assert [read["name"] for read in use["inputs"]] == ["default.make.most"]


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("abfss://bronze@acct.dfs.core.windows.net/x", naming.ABFSS("bronze", "acct", "/x")),
        ("abfs://gold@acct.dfs.core.windows.net/x/", naming.ABFSS("gold", "acct", "/x")),
        ("wasbs://raw@acct.blob.core.windows.net/a/b.csv", naming.WASBS("raw", "acct", "a/b.csv")),
        ("s3a://bucket/a/b", naming.S3("bucket", "a/b")),
        ("gcs://bucket/a", naming.GCS("bucket", "a")),
        ("hdfs://node:8020/a", naming.HDFS("node", "8020", "/a")),
        (
            "jdbc:postgresql://h.invalid/shop?user=u#Orders",
            naming.Postgres("h.invalid", "5432", "shop", "public", "orders"),
        ),
        (
            "jdbc:postgresql://u:p@h.invalid:6432/shop#sales.orders",
            naming.Postgres("h.invalid", "6432", "shop", "sales", "orders"),
        ),
        ("jdbc:mysql://h.invalid/shop#orders", naming.MySQL("h.invalid", "3306", "shop", "orders")),
        (
            "jdbc:oracle:thin:u/p@//h.invalid:1522/shop#hr.staff",
            naming.Oracle("h.invalid", "1522", "shop", "hr", "staff"),
        ),
        ("jdbc:hive2://h.invalid/shop#orders", naming.Hive("h.invalid", "10000", "shop", "orders")),
    ],
)
def test_a_place_has_the_name_that_the_official_client_gives_it(location, expected):
    dataset = Dataset(name="d", direction="input", format="any", location=redacted_url(location))
    assert stored_name(dataset, Path()) == (expected.get_namespace(), expected.get_name())
