"""What is written is what is hashed, though the frame gives other rows each time."""

import json
import re

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ubunye_core import fingerprint

LUCKY = "people.selectExpr('*', \"java_method('java.util.UUID', 'randomUUID') as luck\", 'current_timestamp() as at')"
DERBY = "jdbc:derby:memory:{};create=true"


def delta_rows(folder, version=None):
    return pa.table(deltalake.DeltaTable(folder, version=version).scan())


def test_the_frame_and_its_file_have_the_hash_of_what_landed(nb):
    ran = nb.task(f"out = {LUCKY}\nout.write.parquet('o [1]')")
    written = fingerprint(
        pq.read_table(nb.folder / "o [1]", coerce_int96_timestamp_unit="us")
    ).data_hash
    assert [(d["name"], d["data_hash"], d["hash_basis"]) for d in nb.receipt["outputs"]] == [
        ("out", written, "written"),
        ("o [1]", written, "written"),
    ]
    assert nb.value("fingerprint(out).data_hash") != written
    assert "Exception" not in ran.stderr


@pytest.mark.parametrize(
    "write",
    [
        "write.mode('append').partitionBy('item').parquet('o')",
        "write.csv('o', mode='append', header=True, sep=';')",
        "write.mode('append').saveAsTable('o')",
        "write.format('delta').mode('append').partitionBy('item').option('path', 'o').save()",
    ],
)
def test_an_append_is_hashed_without_the_rows_before_it(nb, write):
    nb.ok(
        f"people.{write}\nmore = spark.createDataFrame([('', 1), (None, 2), ('a;\\n\"b', 3)], people.schema)"
    )
    if "partitionBy" in write:  # a folder's name cannot tell empty text from null
        nb.ok("more = more.where('qty > 1')")
    nb.task(f"more.{write}")
    assert nb.dataset("outputs", "o")["data_hash"] == nb.dataset("inputs", "more")["data_hash"]


def test_delta_writes_note_their_version_whatever_the_tables_layout(classic):
    classic.task(
        "people.writeTo('t').using('delta').tableProperty('delta.columnMapping.mode', 'name').create()\n"
        "people.where('qty = 2').writeTo('t').append()\n"
        "t = spark.table('t').where('qty > 2')"
    )
    found = [
        (d["name"], d["row_count"], (d["source_version"] or {}).get("version"))
        for d in classic.receipt["outputs"]
    ]
    assert found == [("t", 3, None), ("t (delta)", 4, 0), ("t#2", 1, 1)]
    assert classic.names("inputs") == ["people"]


def test_sql_writes_are_outputs_and_run_once(nb):
    nb.ok("people.createOrReplaceTempView('v')")
    nb.task("made = spark.sql('create table t using delta as select * from v')")
    assert nb.names("inputs") == ["v"]
    assert nb.dataset("outputs", "t")["row_count"] == 4
    nb.task("added = spark.sql(\"insert into t values ('plum', 1)\")")
    assert nb.dataset("outputs", "t")["row_count"] == 1
    nb.task("spark.sql('delete from t where qty > 4')")
    assert [nb.dataset(side, "t")["row_count"] for side in ("inputs", "outputs")] == [5, 3]


def test_writes_that_add_nothing_or_are_gone_or_unseen(classic):
    body = "out = people\nout.write.mode('ignore').json('o')"
    classic.task(body)
    assert "same as last run" in classic.task(body).card
    classic.ok("import shutil; early = people.write")
    classic.task("people.write.parquet('tmp'); shutil.rmtree('tmp'); early.parquet('e')")
    assert classic.names("outputs") == []
    assert len(classic.receipt["unseen_writes"]) == 1


def test_another_separator_is_a_change(classic):
    classic.task("people.write.mode('overwrite').csv('o')")
    assert "other options" in classic.task("people.write.mode('overwrite').csv('o', sep='|')").card


def test_a_database_gets_the_rows_that_were_hashed_and_its_password_stays_out(nb, request):
    url = DERBY.format(re.sub(r"\W", "", request.node.name))
    login = "{'user': 'app', 'password': 'FAKE1'}"
    nb.task(f"{LUCKY}.write.mode('append').jdbc('{url}', 'lucky', properties={login})")
    written = nb.dataset("outputs", "lucky")
    nb.task(f"back = spark.read.jdbc('{url}', 'lucky', properties={login})", "u --out back")
    assert written["data_hash"] == nb.dataset("outputs", "back")["data_hash"]
    assert written["hash_basis"] == "materialised"
    assert nb.dataset("inputs", "lucky")["source_version"]["kind"] == "none"
    assert "FAKE1" not in json.dumps(nb.receipts())


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("t --out out=o", "expect('out', **rule)"),
        ("t", "expect('out', **rule); out.write.mode('overwrite').parquet('o')"),
        ("t", "out.write.parquet('o'); expect('out', **rule)"),
    ],
)
def test_rules_judge_the_rows_that_land(nb, line, body):
    nb.ok("rule = dict(matches={'column': 'luck', 'pattern': '^[0-7]'}, severity='warn')")
    nb.task(
        f"out = spark.range(20_000).selectExpr(\"java_method('java.util.UUID', 'randomUUID') as luck\")\n{body}",
        line,
    )
    written = pq.read_table(nb.folder / "o")
    assert nb.receipt["expectations"][0]["failed"] == sum(
        luck >= "8" for luck in written["luck"].to_pylist()
    )
    assert nb.dataset("outputs", "out")["data_hash"] == fingerprint(written).data_hash


def test_a_broken_rule_stops_the_bodys_own_write(classic):
    ran = classic.run(
        "%%ubunye_task t\nout = people\nexpect('out', row_count={'min': 5})\nout.write.parquet('o')"
    )
    assert ran.ename == "ExpectationError"
    assert not (classic.folder / "o").exists()


def test_a_declared_delta_target_is_read_by_pandas_with_the_same_hash(nb):
    for version in (0, 1):
        nb.task(f"out = {LUCKY}", "t --out out=o.delta")
        written = nb.dataset("outputs", "out")
        assert written["source_version"] == {"kind": "delta", "version": version}
        assert written["data_hash"] == fingerprint(delta_rows(nb.folder / "o.delta")).data_hash
    nb.task("copy = back.copy()", "u --in back=o.delta --out copy=p.delta")
    nb.task("n = again.distinct().count()", "v --in again=p.delta")
    assert [r["backend"] for r in nb.receipts()[-2:]] == ["pandas", "spark"]
    assert nb.dataset("inputs", "again")["data_hash"] == written["data_hash"]


def test_the_delta_api_is_recorded(classic):
    classic.ok(
        "people.write.format('delta').save('t')\nfrom delta.tables import DeltaTable; table = DeltaTable.forPath(spark, 't')"
    )
    classic.task("table.update(set={'qty': 'qty + 1'})")
    merge = "table.alias('t').merge(people.alias('p'), 't.item = p.item').whenMatchedUpdateAll().execute()"
    assert "t changed: column qty" in classic.task(merge).card
    assert (
        classic.dataset("outputs", "t")["data_hash"]
        == classic.dataset("inputs", "people")["data_hash"]
    )


def test_a_frame_is_hashed_as_it_was_before_the_cell_replaced_its_table(classic):
    classic.ok(
        "people.write.format('delta').save('t'); live = spark.read.format('delta').load('t')"
    )
    classic.task("live.where('qty > 4').write.format('delta').mode('overwrite').save('t')")
    assert [
        classic.dataset(*key)["row_count"] for key in (("inputs", "live"), ("outputs", "t"))
    ] == [4, 2]
    classic.task("ids = people.select('qty'); ids.write.format('delta').mode('append').save('t')")
    assert [column["name"] for column in classic.dataset("outputs", "ids")["columns"]] == ["qty"]


def test_a_file_that_is_moved_away_is_recorded_where_it_ends(classic):
    body = "import shutil\npeople.write.csv('o'); shutil.move('o', 'final');"
    classic.task(body)
    assert classic.names("outputs") == ["final"]
    assert classic.dataset("outputs", "final")["data_hash"]


def test_openlineage_names_a_catalog_table_by_its_metastore_and_database(nb):
    nb.ok("spark.conf.set('spark.hadoop.hive.metastore.uris', 'thrift://meta.invalid:9083')")
    nb.task("people.write.saveAsTable('sold'); out = spark.table('sold').limit(1)", "a")
    nb.task("out = sold.limit(1)", "b --in sold=default.sold#format=hive --out out=few#format=hive")
    nb.ok("spark.conf.unset('spark.hadoop.hive.metastore.uris')")
    names = []
    for task in "ab":
        nb.ok(f"%ubunye lineage export -t {task} -o {task} --format openlineage")
        (file,) = (nb.folder / task).rglob("*.jsonl")
        event = json.loads(file.read_text().splitlines()[-1])
        names += [(d["namespace"], d["name"]) for d in event["inputs"] + event["outputs"]]
    tables = [name for namespace, name in names if namespace == "hive://meta.invalid:9083"]
    assert tables == ["default.sold", "default.sold", "default.few"]
