"""jupysql's magics."""

import pytest


@pytest.mark.parametrize(
    ("connect", "table"),
    [
        ("%sql sqlite:///shop.db", "shop.db:t"),
        ("%sql duckdb://", "duckdb:t"),
        ("import duckdb\ncon = duckdb.connect()\n%sql con", "duckdb:t"),
    ],
)
def test_its_tables_and_rows_are_recorded(new_kernel, connect, table):
    pytest.importorskip("sql")
    kernel = new_kernel(PLOOMBER_STATS_ENABLED="false", PLOOMBER_VERSION_CHECK_DISABLED="true")
    kernel.ok(f"%load_ext sql\n{connect}")
    kernel.task("%sql create table t as select 1 n union select 2 union select 3", "fill")
    assert kernel.dataset("outputs", table)["row_count"] == 3
    kernel.task(shown := "%%sql\nselect * from t order by n", "shown")
    assert kernel.receipt["outputs"][-1]["row_count"] == 3
    kernel.task(bound := "found = %sql select * from t", "bound")
    before = kernel.dataset("outputs", "found")["data_hash"]
    assert kernel.value("len(found._results)") == 2
    kernel.task("frame = found.DataFrame()", "frame")
    assert [receipt["untracked"] for receipt in kernel.receipts()] == [{}] * 4
    status = kernel.ok("%ubunye status").card
    assert "unknown" not in status
    assert "stale" not in status

    kernel.ok("%sql update t set n = 4 where n = 3")
    assert f"cause: input {table}" in kernel.task(shown, "shown").card
    kernel.task(bound, "bound")
    assert kernel.dataset("outputs", "found")["data_hash"] not in (None, before)
