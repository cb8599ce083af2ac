"""Tables as inputs and outputs, through sqlite3, SQLAlchemy, pandas and Polars."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

FILL = """
import sqlite3, sqlalchemy as sa, polars as pl
con, engine = sqlite3.connect('shop.db'), sa.create_engine('sqlite:///shop.db')
src.to_sql('orders', con, index=False)
"""


@pytest.fixture
def shop(kernel):
    kernel.ok(FILL)
    return kernel


def change(kernel, statement="UPDATE orders SET qty = qty + 1"):
    with closing(sqlite3.connect(kernel.folder / "shop.db")) as other, other:
        other.execute(statement)


def status(kernel):
    return kernel.ok("%ubunye status").card


def written(kernel, body, name="shop.db:t"):
    kernel.task(body)
    return kernel.dataset("outputs", name)


@pytest.mark.parametrize(
    "code",
    [
        "out = pd.read_sql('select * from orders', con)",
        "out = pd.read_sql_table('orders', engine)",
        "out = pd.concat(pd.read_sql('select * from orders', 'sqlite:///shop.db', chunksize=3))",
        "out = pl.read_database('select * from orders', con)",
        "out = con.execute('select * from orders').fetchall()",
        "out = [row for row in con.cursor().execute('select * from orders')]",
        "with engine.connect() as _c:\n    out = list(map(tuple, _c.execute(sa.text('select * from orders'))))",
    ],
)
def test_a_table_that_changed_is_stale_and_is_the_cause(shop, code):
    shop.task(code)
    assert shop.names("inputs") == ["shop.db:orders"]
    assert shop.receipt["untracked"] == {}
    change(shop, "CREATE TABLE other (a)")
    assert "fresh" in status(shop)
    change(shop)
    assert "shop.db:orders has changed" in status(shop)
    assert "cause: input shop.db:orders" in shop.task(code).card


def test_an_edited_query_is_not_blamed_on_the_table(shop):
    shop.task("q = pd.read_sql('select * from orders where qty > 2', con)")
    assert shop.dataset("inputs", "shop.db:orders")["row_count"] == 3
    card = shop.task("q = pd.read_sql('select * from orders where qty > 4', con)").card
    assert "cause: code" in card
    assert "input" not in card.partition("cause")[2]


def test_an_edit_does_not_hide_that_the_table_changed(shop):
    shop.task(code := "q = pd.read_sql('select * from orders', con)")
    change(shop)
    assert "cause: input shop.db:orders, code" in shop.task(f"{code}\nq.head()").card


def test_a_view_leads_to_its_tables(shop):
    change(shop, "CREATE VIEW big AS SELECT * FROM orders WHERE qty > 2")
    shop.task("out = pd.read_sql('select * from big', con)")
    assert sorted(shop.names("inputs")) == ["shop.db:big", "shop.db:orders"]


def test_a_database_in_memory_is_fresh_until_its_table_changes(kernel):
    kernel.task("import sqlite3\ncon = sqlite3.connect(':memory:')\nsrc.to_sql('o', con);", "fill")
    kernel.task("out = con.execute('select sum(qty) from o').fetchone()")
    assert "unknown" not in status(kernel)
    assert "stale" not in status(kernel)
    kernel.ok("con.execute('delete from o')")
    assert "sqlite:o has changed" in status(kernel)


def test_rows_that_are_not_committed_count_for_freshness(shop):
    shop.ok("con.execute('delete from orders where qty = 2')")
    shop.task("out = pd.read_sql('select * from orders', con)")
    assert "fresh" in status(shop)
    shop.ok("con.rollback()")
    assert "shop.db:orders has changed" in status(shop)


def test_a_receipt_has_no_literals_and_no_rows(shop):
    shop.task(
        "con.execute(\"update orders set item = 'quince' where item = ?\", ['kiwi'])\n"
        "out = con.execute(\"select * from orders where item <> 'lime'\").fetchall()"
    )
    assert not any(word in json.dumps(shop.receipt) for word in ("quince", "kiwi", "lime"))


@pytest.mark.parametrize(
    "code",
    [
        "src.to_sql('t', con, index=False, if_exists='replace');",
        "src.to_sql('t', engine, index=False, if_exists='replace');",
        "pl.from_pandas(src).write_database('t', engine, if_table_exists='replace');",
        "con.executescript('drop table if exists t; create table t (item, qty)')\n"
        "con.executemany('insert into t values (?, ?)', (r for r in src.values.tolist()));",
    ],
)
def test_the_rows_written_are_the_output(shop, code):
    first = written(shop, code)
    assert (first["row_count"], bool(first["kept"]), bool(first["site"])) == (4, True, True)
    assert "shop.db:t" not in shop.receipt.get("appends", [])
    assert not shop.receipt.get("unseen_writes")
    assert written(shop, code)["data_hash"] == first["data_hash"]
    shop.ok("src.loc[0, 'qty'] = 3")
    assert written(shop, code)["data_hash"] != first["data_hash"]


def test_many_inserts_are_one_output_however_they_are_written(shop):
    change(shop, "CREATE TABLE t (n)")
    loop = written(shop, "for _n in range(200):\n    con.execute('insert into t values (?)', [_n])")
    assert "shop.db:t" in shop.receipt["appends"]
    batch = "con.executemany('INSERT INTO t\\n VALUES(?)', ((n,) for n in range(%d)));"
    assert written(shop, batch % 200)["data_hash"] == loop["data_hash"]
    assert written(shop, batch % 199)["data_hash"] != loop["data_hash"]
    assert shop.value("con.execute('select count(*) from t').fetchone()") == [599]


def test_a_statements_digest_covers_what_it_read(shop):
    change(shop, "CREATE TABLE t (item, qty)")
    first = written(
        shop, code := "with con:\n    con.execute('insert into t select * from orders')"
    )
    assert written(shop, code)["data_hash"] == first["data_hash"]
    change(shop)
    assert written(shop, code)["data_hash"] != first["data_hash"]


def test_a_scratch_table_is_no_output_and_a_renamed_one_is(shop):
    shop.task(
        "con.executescript('''create table a as select * from orders; create table b as\n"
        "select * from a; drop table a; alter table b rename to t''');"
    )
    assert shop.names("outputs") == ["shop.db:t"]
    assert shop.dataset("outputs", "shop.db:t")["row_count"] == 4


@pytest.mark.skipif(sys.version_info >= (3, 11), reason="it lives on until garbage is collected")
def test_an_abandoned_connection_does_not_keep_its_lock(shop):
    shop.task(
        "sqlite3.connect('shop.db').execute('delete from orders where qty = 2')\n"
        "with sqlite3.connect('shop.db', timeout=0) as _other:\n"
        "    _other.execute('delete from orders where qty = 4')"
    )
    assert shop.value("con.execute('select min(qty) from orders').fetchone()") == [2]


def test_rows_of_an_earlier_query_are_untracked(shop):
    shop.ok("cursor = con.execute('select * from orders')")
    shop.task("out = cursor.fetchall()")
    assert list(shop.receipt["untracked"]) == ["rows of an earlier query"]


def test_a_server_is_unknown_and_what_it_copies_is_unmeasured(shop):
    # SQLite behind a wrapper stands in for a server's driver.
    shop.ok(
        "import types\n"
        "class Driver:\n    __getattr__ = lambda self, name: getattr(con, name)\n"
        "server = sa.create_engine('sqlite://', creator=Driver)\n"
        "server.connect().close()\n"
        "server.url = sa.make_url('postgresql://ann:hunter2@db/shop')"
    )
    shop.task(code := "out = pd.read_sql('select * from orders', server)")
    assert shop.dataset("inputs", "shop:orders")["location"] == "postgresql://db/shop:orders"
    assert "hunter2" not in json.dumps(shop.receipt)
    assert "unknown" in status(shop)
    change(shop)
    assert "cause: input shop:orders" in shop.task(code).card
    copy = "with server.begin() as _c:\n    _c.exec_driver_sql('create table t as select * from orders')"
    assert written(shop, copy, "shop:t")["data_hash"] is None
    assert shop.receipt["untracked"] == {}
    shop.task("server.raw_connection().close()")
    assert list(shop.receipt["untracked"]) == ["raw_connection()"]
