"""What a cell reads with Spark, and the versions of those sources."""

import json

import pytest
from support.spark import IS_SPARK_4

DELTA = "people.write.format('delta').mode('append').save('t')"


def test_files_that_the_body_reads_are_inputs_with_sparks_listing(nb):
    nb.ok("src.to_csv('a b.csv', index=False); people.write.partitionBy('item').parquet('parts')")
    body = (
        "a = spark.read.option('header', True).csv('a b.csv')\n"
        "out = a.join(spark.read.format('parquet').load('parts'), 'item').select('item', a.qty)"
    )
    nb.task(body)
    assert nb.names("inputs") == ["a b.csv", "parts"]
    assert nb.receipt["untracked"] == {}
    parts = nb.dataset("inputs", "parts")
    assert parts["format"] == "parquet"
    assert parts["location"] == "parts"
    assert parts["source_changed"] is False
    assert parts["data_hash"] == nb.value("fingerprint(src).data_hash")
    size = sum(file.stat().st_size for file in nb.folder.glob("parts/*/*.parquet"))
    assert parts["source_version"]["files"] == 4
    assert parts["source_version"]["bytes"] == size
    assert parts["source_version"] == parts["source_version_at_hash"]
    nb.ok("src.assign(qty=1).to_csv('a b.csv', index=False)")
    assert "cause: input a b.csv" in nb.task(body).card


@pytest.mark.parametrize(
    "rewrite",
    [
        "people.limit(1).write.mode('overwrite').parquet('p')",
        "src[:1].to_parquet(glob.glob('p/*.parquet')[0])",
    ],
)
def test_a_source_rewritten_between_read_and_hash_is_no_evidence(nb, rewrite):
    nb.ok(
        "import glob; people.coalesce(1).write.parquet('p'); [os.remove(f) for f in glob.glob('p/.*.crc')]; meddle = False"
    )
    body = f"out = spark.read.parquet('p').toPandas()\nif meddle: {rewrite}"
    nb.task(body, "t --out out")
    nb.ok("meddle = True")
    assert "p changed between the read and the hash" in nb.task(body, "t --out out").card
    read = nb.dataset("inputs", "p")
    assert read["source_changed"] is True
    assert read["row_count"] == 1
    assert read["source_version"]["listing_hash"] != read["source_version_at_hash"]["listing_hash"]
    shown = {
        command: nb.ok(f"%ubunye {command} -t t").displays[0]["text/plain"]
        for command in ("lineage trace", "lineage compare", "gate")
    }
    assert all("later state" in " ".join(shown[c].split()) for c in ("lineage trace", "gate"))
    assert "unknown" in shown["lineage compare"]


def test_a_frame_whose_files_move_during_the_task_is_flagged_too(classic):
    classic.ok("src.to_csv('a.csv'); frame = spark.read.csv('a.csv')")
    classic.task("n = frame.count()")
    assert classic.dataset("inputs", "frame")["source_version"] is None
    classic.task("n = frame.count(); open('a.csv', 'a').write('4,plum,1')")
    assert classic.dataset("inputs", "frame")["source_changed"]


def test_a_pinned_delta_read_holds_while_the_table_grows(nb):
    nb.ok(DELTA)
    nb.task(f"{DELTA}\nout = orders.select('*')", "t --in orders=t --out out")
    read, four_rows = nb.dataset("inputs", "orders"), nb.value("fingerprint(src).data_hash")
    assert read["data_hash"] == four_rows
    assert nb.dataset("outputs", "out")["data_hash"] == four_rows
    assert read["source_version"] == {"kind": "delta", "version": 0}
    assert read["source_version_at_hash"]["latest_version"] == 1
    assert read["source_changed"] is False


def test_the_bodys_own_delta_frame_still_follows_the_table(classic):
    classic.ok(DELTA)
    classic.task(f"live = spark.read.format('delta').load('t')\n{DELTA}", "t --out live")
    assert [
        classic.dataset(*key)["row_count"] for key in (("inputs", "t"), ("outputs", "live"))
    ] == [4, 8]
    assert classic.receipt["untracked"] == {"t": "the table moved while the task ran"}
    classic.task(f"spark.sql('select * from delta.`{classic.folder}/t` version as of 0')")
    assert classic.dataset("inputs", "t")["row_count"] == 4
    assert classic.receipt["untracked"] == {}


def test_tables_and_views_are_inputs_by_name(nb):
    nb.ok("people.write.saveAsTable('stock'); people.limit(2).createOrReplaceTempView('Few')")
    # Connect fills in a frame only from Spark 4.
    can_fill = IS_SPARK_4 or "connect" not in nb.value("type(spark).__module__")
    filled = "spark.sql('select * from {p}', p=people)" if can_fill else "people"
    body = (
        "people.createOrReplaceTempView('own')\n"
        "stock = spark.sql('''with stock as (select * from stock where qty > 2), c as (select 1)\n"
        "    select stock.* from stock, c where item in (select item from own) or item = 'FAKE1' ''')\n"
        f"few = spark.table('Few').union({filled})"
    )
    nb.task(body)
    assert "same as last run" in nb.task(body).card
    found = {d["name"]: (d["format"], d["row_count"]) for d in nb.receipt["inputs"]}
    assert found == {"people": ("spark", 4), "stock": ("parquet", 4), "Few": ("view", 2)}
    version = nb.dataset("inputs", "stock")["source_version"]
    assert version["kind"] == "none"
    assert "not Delta" in version["reason"]
    assert nb.receipt["untracked"] == {}
    assert "FAKE1" not in json.dumps(nb.receipt)


def test_a_table_that_cannot_be_named_is_untracked(classic):
    classic.ok("people.createOrReplaceTempView('v')")
    assert classic.task("out = spark.sql('select * from identifier(chr(118))')").stderr == ""
    assert list(classic.receipt["untracked"]) == ["spark.sql"]


def test_a_listing_that_takes_too_long_gives_no_version_and_the_hash_stands(classic):
    classic.ok("people.write.parquet('p'); os.environ['UBUNYE_SOURCE_VERSION_TIMEOUT'] = '0.0001'")
    classic.task("pass", "t --in orders=p --backend spark")
    read = classic.dataset("inputs", "orders")
    assert read["row_count"] == 4
    assert read["source_version"]["kind"] == "none"
    assert read["source_changed"] is None
    assert "took over 0.0001 s" in read["source_version"]["reason"]


def test_no_hash_inputs_takes_neither_hash_nor_version(classic):
    classic.ok(f"{DELTA}; people.write.parquet('p')")
    classic.task(
        "out = a.union(people).union(spark.read.parquet('p'))", "t --in a=t --no-hash-inputs"
    )
    assert [(d["data_hash"], d["source_version"]) for d in classic.receipt["inputs"]] == [
        (None, None)
    ] * 3
    assert classic.dataset("outputs", "out")["row_count"] == 12


def test_a_failed_read_shows_sparks_own_traceback(nb):
    cell = "spark.read.parquet('nowhere').count()"
    plain, recorded = nb.run(f"\n{cell}"), nb.run(f"%%ubunye_task t\n{cell}")
    assert recorded.ename == plain.ename
    assert "PATH_NOT_FOUND" in recorded.evalue
    assert "ubunye_core" not in recorded.traceback
