"""Real database servers, read and written through their drivers under the guard."""

import pytest
from support.databases import mariadb, postgres
from support.guarded import expect

from ubunye_nb.ci.guard.sql import only_reads

POSTGRES_SET_UP = """
import os, asyncpg, pandas as pd, pg8000.dbapi, psycopg, psycopg2, psycopg2.extras, sqlalchemy
from psycopg import sql
url = os.environ["DB"]
def pg8():
    return pg8000.dbapi.connect("test", "127.0.0.1", "postgres", sqlalchemy.make_url(url).port)
def run(connection, *statements, autocommit=False):
    connection.autocommit = autocommit
    cursor = connection.cursor()
    for statement in statements:
        cursor.execute(statement)
    rows = cursor.description and list(map(tuple, cursor.fetchall()))
    connection.commit()
    return rows
def engine(driver):
    return sqlalchemy.create_engine(url.replace("postgresql", f"postgresql+{driver}"))
async def awaited(statement):
    async with await psycopg.AsyncConnection.connect(url) as connection:
        return await (await connection.execute(statement)).fetchall()
async def by_asyncpg(statement):
    return await (await asyncpg.connect(url)).fetchval(statement)
"""
CONNECTIONS = ["psycopg.connect(url)", "psycopg2.connect(url)", "pg8()"]


@pytest.fixture(scope="module")
def orders():
    with postgres() as (db, url):
        db.execute("create table orders as select 7 as n")
        db.execute("create function purge() returns void language sql as 'delete from orders'")
        yield db, url


@pytest.mark.xdist_group("postgres")
def test_postgres_is_read_and_never_written_whatever_the_driver(scratch, orders):
    db, url = orders
    reads = [
        f"assert run({connection}, \"set time zone 'UTC'\", 'select n from orders', autocommit={auto}) == [(7,)]"
        for connection in CONNECTIONS
        for auto in (False, True)
    ]
    reads += [
        *(
            f"assert pd.read_sql_table('orders', engine({d!r})).n[0] == 7"
            for d in ("psycopg", "psycopg2", "pg8000")
        ),
        "assert asyncio.run(awaited('select n from orders')) == [(7,)]",
        "assert asyncio.run(by_asyncpg('select n from orders')) == 7",
        "with psycopg.connect(url, autocommit=True) as c, c.transaction(), c.cursor('named') as k: assert k.execute('table orders').fetchall() == [(7,)]",
        "with psycopg.connect(url).cursor().copy('copy orders to stdout') as rows: assert list(rows.rows()) == [('7',)]",
        "psycopg.connect(url).execute(sql.SQL('select {} from orders').format(sql.Identifier('n')))",
        "assert type(psycopg2.connect(url)) is psycopg2.extensions.connection",
    ]
    writes = [
        f"run({connection}, {statement!r}, autocommit={auto})"
        for connection in CONNECTIONS
        for statement in ("truncate orders", "insert into orders values (1)", "select purge()")
        for auto in (False, True)
    ]
    writes += [
        *(
            f"pd.DataFrame({{'n': [1]}}).to_sql('orders', engine({d!r}), if_exists='replace')"
            for d in ("psycopg", "psycopg2")
        ),
        "run(psycopg.connect(url), 'set transaction read write', 'select purge()')",
        "asyncio.run(awaited('select purge()'))",
        "asyncio.run(by_asyncpg('delete from orders'))",
        "psycopg.Connection.connect(url, autocommit=True).execute(sql.SQL('drop table {}').format(sql.Identifier('orders')))",
        "import io; (c := psycopg2.connect(url)).cursor().copy_from(io.StringIO('1'), 'orders'); c.commit()",
        "psycopg2.extras.execute_values((c := psycopg2.connect(url)).cursor(), 'insert into orders values %s', [(1,)]); c.commit()",
        "sh(f'psql {url} -c \"truncate orders\"')",
    ]
    expect(scratch, POSTGRES_SET_UP, reads, writes, DB=url)
    assert db.execute("select n from orders").fetchall() == [(7,)]


def test_mysql_is_read_and_never_written(sandboxed):
    with mariadb() as (db, port):
        cursor = db.cursor()
        for statement in (
            "create database shop",
            "create table shop.orders as select 7 as n",
            "create sequence shop.ids",
        ):
            cursor.execute(statement)
        set_up = (
            "import pandas as pd, pymysql\n"
            f"def cursor(): return pymysql.connect(host='127.0.0.1', port={port}, database='shop', autocommit=True).cursor()\n"
            f"url = 'mysql+pymysql://root@127.0.0.1:{port}/shop'"
        )
        reads = [
            "assert cursor().execute('select n from orders where n = %s', [7]) == 1",
            "assert pd.read_sql_table('orders', url).n[0] == 7",
        ]
        writes = [
            "cursor().execute('truncate orders')",
            "cursor().executemany('insert into orders values (%s)', [[1], [2]])",
            "cursor().execute('select nextval(ids)')",
            "cursor().connection.query('delete from orders')",
            "pd.DataFrame({'n': [1]}).to_sql('orders', url, if_exists='replace')",
        ]
        expect(sandboxed, set_up, reads, writes)
        cursor.execute("select n, nextval(shop.ids) from shop.orders")
        assert cursor.fetchall() == ((7, 1),)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1;",
        "-- delete from t\n/* drop table t */ select 'insert into t; x' as \"update t set\"",
        "with a as (select 1) (select * from a) for update",
        "select insert('abc', 1, 1, 'x'), truncate(1.5, 0), replace(a, 'b', 'c'), t.into, call from t",
        "select $$ delete from t $$",
        "show create table t",
        "set search_path to shop; begin; explain select 1; commit",
        "create or replace temporary view v as select 1",
        "copy (select 1) to stdout",
        "select 1 into #scratch",
        "",
    ],
)
def test_sql_that_only_reads_is_let_through(sql):
    assert only_reads(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "select 1; DROP TABLE t",
        "with gone as (delete from t returning *) select * from gone",
        "with a as (select 1) update t x set n = 1",
        "explain analyze insert into t values (1)",
        "select * into backup from t",
        "select 1 into outfile '/tmp/a'",
        "select 1 delete from t",
        r"select 'a\'; delete from t; --'",
        "call tidy()",
        "do $$ begin end $$",
        "copy t from stdin",
        "grant all on t to public",
        "refresh materialized view v",
        "set global max_connections = 1",
        "set default_transaction_read_only = off",
        "/*!50000 drop table t */",
        "vacuum",
    ],
)
def test_any_other_sql_is_a_write(sql):
    assert not only_reads(sql)
