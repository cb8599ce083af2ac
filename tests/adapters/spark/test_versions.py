"""Spark outputs as versions."""

import pytest
from support.commands import program

LUCKY = "people.selectExpr('qty', 'qty', 'item as `a.b c`', \"java_method('java.util.UUID', 'randomUUID') as luck\", 'map(1, array(struct(current_timestamp(), interval 1 day))) as at')"
HASH_OF = "fingerprint(__import__('ubunye_core').read_table('{}')).data_hash".format


def test_the_kept_rows_are_the_hashed_rows_and_need_no_spark_to_compare(classic):
    classic.task(f"out = {LUCKY}")
    output = classic.dataset("outputs", "out")
    assert output["hash_basis"] == "written"
    assert output["data_hash"] == classic.value(HASH_OF("out"))
    for _ in range(2):
        classic.task(f"out = {LUCKY}.drop('luck', 'at')")
    assert len(list(classic.folder.glob(".ubunye/private/tables/*/rows"))) == 2
    shown = classic.ok("%ubunye diff out@1 out@2").displays[0]["text/plain"]
    assert "No row differs; dropped columns luck, at" in shown
    ran = program("ubunye-nb", "verify", "-d", classic.folder)
    assert ran.out == "Kept versions: 3 intact.\n"


@pytest.mark.parametrize("nb", ["connect"], indirect=True)
def test_a_cluster_keeps_rows_only_where_it_is_told_to(nb):
    nb.task("out = people")
    assert "UBUNYE_TABLES_URI is not set" in nb.dataset("outputs", "out")["not_kept"]
    nb.ok(f"os.environ['UBUNYE_TABLES_URI'] = 'file://{nb.folder}/shared'")
    for body in ("out = people", "out = people", f"out = {LUCKY}"):
        nb.task(body)
    assert nb.dataset("outputs", "out")["data_hash"] == nb.value(HASH_OF("out"))
    assert len(list(nb.folder.glob("shared/*"))) == 2
    nb.ok("%ubunye gc --keep 1 --yes")
    assert len(list(nb.folder.glob("shared/*"))) == 1
    assert "freed by gc" in nb.run(HASH_OF("out@2")).evalue


def test_delta_keeps_its_own_versions_until_it_vacuums_them(classic):
    classic.task("out = people", "t --out out=t.delta")
    classic.task(
        "out = people.where('qty > 4'); out.write.format('delta').mode('append').save('t.delta')"
    )
    classic.task("out = people.limit(1)", "t --out out=t.delta")
    recorded = [receipt["outputs"][0] for receipt in classic.receipts()]
    assert [output["kept"]["version"] for output in recorded] == [0, 1, 2]
    assert not list(classic.folder.glob(".ubunye/private/tables/*/rows"))
    assert [classic.value(HASH_OF(f"out@{n}")) for n in (1, 2)] == [
        o["data_hash"] for o in recorded[:2]
    ]
    classic.ok(
        "import deltalake\n"
        "deltalake.DeltaTable('t.delta').vacuum(0, dry_run=False, enforce_retention_duration=False)"
    )
    assert "has since vacuumed it" in classic.run(HASH_OF("out@1")).evalue
    classic.ok(
        "import shutil; shutil.rmtree('t.delta')\n"
        "spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()"
    )
    classic.task("out = people.limit(3)", "t --out out=t.delta")
    assert "or been dropped" in classic.run(HASH_OF("out@1")).evalue
