"""Declared sources and targets on Spark."""

import json
import re

import pytest
from support.spark import IS_SPARK_4

CLEAN = 'code,item,eur,qty\n007,fig,1.5,2\n012,"a ""b"",\nc",-2.25,\n'
CONFIG = """
CONFIG:
  inputs:
    files: {format: s3, path: "{{ task_dir }}/a.csv", file_format: csv, options: {header: "true", inferSchema: "true"}}
    old: {format: delta, path: "{{ task_dir }}/t", version_as_of: 0}
    stock: {format: hive, db_name: default, tbl_name: stock}
    asked: {format: hive, sql: "select * from stock where item != 'FAKE2'"}
    rows: {format: jdbc, url: "URL", table: fruit, user: app, password: FAKE1}
  outputs:
    out: {format: hive, db_name: default, tbl_name: result, mode: overwrite, partitionBy: [item]}
    rejects: {format: jdbc, url: "URL", table: rejects, user: app, password: FAKE1}
  expectations:
    out:
      quarantine: rejects
      rules: [{between: {column: qty, max: 6}, severity: quarantine}]
"""


def test_every_kind_of_source_and_target_in_one_config(nb, request):
    url = f"jdbc:derby:memory:{re.sub(r'[^a-z]', '', request.node.name)};create=true"
    (nb.folder / "config.yaml").write_text(CONFIG.replace("URL", url))
    nb.ok(
        f"src.to_csv('a.csv', index=False); people.write.saveAsTable('stock'); people.write.jdbc('{url}', 'fruit')\n"
        "for _ in range(2): people.write.format('delta').mode('append').save('t')"
    )
    nb.task(
        "out = files.union(old).union(stock).union(asked).union(rows)", "t --config config.yaml"
    )
    inputs = nb.receipt["inputs"]
    assert {d["data_hash"] for d in inputs} == {nb.value("fingerprint(src).data_hash")}
    assert [d["source_version"]["kind"] for d in inputs] == [
        "files",
        "delta",
        "none",
        "none",
        "none",
    ]
    assert [(d["name"], d["row_count"], d["data_hash"]) for d in nb.receipt["outputs"]] == [
        ("out", 15, nb.value("fingerprint(spark.table('result')).data_hash")),
        ("rejects", 5, nb.value(f"fingerprint(spark.read.jdbc('{url}', 'rejects')).data_hash")),
    ]
    assert "FAKE" not in json.dumps(nb.receipt)


@pytest.mark.parametrize(
    ("body", "is_spark"),
    [
        ("out = a.select('qty')", True),
        ("out = a[a.qty > 2].dropna().withColumn('x', F.lit(1))", True),
        ("out = a.where('qty > 2')", True),
        ("out = a.filter(F.col('qty') > 2)", True),
        ("out = a.filter(['qty'])", False),
        ("out = spark.createDataFrame(a).select('qty'); a.columns.union(['x'])", False),
    ],
)
def test_a_source_is_a_spark_frame_if_the_cell_uses_it_as_one(classic, body, is_spark):
    classic.ok("src.to_parquet('a.parquet')")
    classic.task(body, "t --in a=a.parquet --out out")
    assert classic.value("type(a).__module__").startswith("pyspark") == is_spark


def test_a_csv_as_people_save_it_reads_as_on_pandas(nb):
    saved = {
        "a.csv": CLEAN.encode(),
        "b.csv": b"\xef\xbb\xbf"
        + CLEAN.replace(",", ";").replace('";\n', '",\n').encode()
        + b";;;\n\n",
        "c.csv": CLEAN.replace("qty\n", "qty\r\n")
        .replace("2\n", "2\r\n")
        .replace("25,\n", "25,\r\n")
        .encode(),
    }
    for name, data in saved.items():
        (nb.folder / name).write_bytes(data)
    nb.task("pass", "t --in a=a.csv")
    nb.task("pass", "t --in a=a.csv --in b=b.csv --in c=c.csv --backend spark")
    hashes = [(d["data_hash"], d["schema_hash"]) for r in nb.receipts() for d in r["inputs"]]
    assert hashes == hashes[:1] * 4


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (b"Sales report\n\n" + CLEAN.encode(), "first line is not a header"),
        (b"item;eur\nfig;1,5\n", "column eur"),
        (b"item,day\nfig,31/01/2026\n", "column day"),
        (b"item\nZo\xeb\n", "not UTF-8"),
        (b"", "empty"),
    ],
)
def test_a_csv_that_spark_would_misread_is_refused(classic, data, phrase):
    (classic.folder / "a.csv").write_bytes(data)
    ran = classic.run("%%ubunye_task t --in a=a.csv --backend spark\nprint('ran')")
    assert ran.stdout == "", ran.evalue
    assert phrase in ran.evalue, ran.evalue


@pytest.mark.parametrize("target", ["o.csv", "o.jsonl", "o"])
def test_a_target_reads_back_and_may_be_its_own_source(nb, target):
    nb.task(
        "out = people.withColumn('item', F.concat(F.lit(' \"a\",'), 'item'))",
        f"t --out out={target}",
    )
    written = nb.dataset("outputs", "out")["data_hash"]
    rewrite = f"%%ubunye_task u --in out={target} --out out={target}\nout = out.where('qty > 2')"
    if not IS_SPARK_4 and "connect" in nb.value("type(spark).__module__"):
        assert "has no checkpoint" in nb.run(rewrite).evalue
        nb.task("pass", f"v --in back={target}")
        assert nb.dataset("inputs", "back")["data_hash"] == written
        return
    nb.ok(rewrite)
    assert nb.dataset("inputs", "out")["data_hash"] == written
    assert nb.dataset("inputs", "out")["source_changed"] is False
    nb.task("pass", f"v --in back={target}")
    assert nb.dataset("inputs", "back")["data_hash"] == nb.receipts()[1]["outputs"][0]["data_hash"]


@pytest.mark.parametrize(
    ("frame", "phrase"),
    [
        ("people.selectExpr('cast(item as int)')", "CAST_INVALID_INPUT"),
        ("people.selectExpr('array(qty) as many')", "o.csv"),
        ("spark.readStream.format('rate').load()", "is a stream"),
    ],
)
def test_a_write_that_fails_leaves_the_last_output_whole(nb, frame, phrase):
    nb.task("out = people", "t --out out=o.csv")
    before = sorted(nb.folder.rglob("part-*"))
    ran = nb.run(f"%%ubunye_task t --out out=o.csv\nout = {frame}")
    assert ran.status == "error", ran.evalue
    assert phrase in ran.evalue, ran.evalue
    assert before != []
    assert sorted(nb.folder.rglob("part-*")) == before


def test_a_folder_of_other_things_is_never_overwritten_even_through_a_url(nb):
    nb.ok("os.mkdir('mine'); src.to_csv('mine/notes.csv'); people.write.format('delta').save('t')")
    for place, phrase in (("mine", "left alone"), ("t#format=parquet", "is a Delta table")):
        ran = nb.run(f"%%ubunye_task t --out people=file:{nb.folder}/{place}\npass")
        assert phrase in ran.evalue
    assert all((nb.folder / kept).exists() for kept in ("mine/notes.csv", "t/_delta_log"))


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--in a=gone.parquet --backend spark", "PATH_NOT_FOUND. Check the path"),
        ("--in a=gone#format=hive", "Check the table's name"),
        ("--in a=a.xlsx --backend spark", "Use a pandas frame"),
        ("--out src=stock#format=hive", "Only Spark can write stock"),
        ("--in a='jdbc:none://u:FAKE1@db.invalid/x#table=t'", "jdbc:none://***@db.invalid/x#t"),
    ],
)
def test_a_bad_place_is_one_line(classic, flags, phrase):
    ran = classic.run(f"%%ubunye_task t {flags}\npass")
    assert phrase in ran.evalue, ran.evalue
    assert "\n" not in ran.evalue, ran.evalue
    assert "FAKE1" not in json.dumps(classic.receipts())
