"""DuckDB's tables, files and relations."""

import pytest


@pytest.fixture
def duck(kernel):
    pytest.importorskip("duckdb")
    kernel.ok("import duckdb\ncon = duckdb.connect()\ncon.execute('create table o as from src');")
    yield kernel
    kernel.ok("con.close()")


def status(kernel):
    return kernel.ok("%ubunye status").card


@pytest.mark.parametrize(
    "code",
    [
        "out = con.sql('from o').df()",
        "out = con.execute('from o where qty > ?', [0]).fetchall()",
        "out = con.execute('select sum(qty) from o').fetchone()",
        "out = con.table('o').filter('qty > 0').pl()",
        "out = con.cursor().execute('from o').df()",
        "out = con.query('from o')",
    ],
)
def test_a_table_that_changed_is_stale_and_is_the_cause(duck, code):
    duck.task(code)
    assert duck.names("inputs") == ["duckdb:o"]
    assert duck.receipt["untracked"] == {}
    assert "fresh" in status(duck)
    duck.ok("con.execute('update o set qty = qty + 1');")
    assert "duckdb:o has changed" in status(duck)
    assert "cause: input duckdb:o" in duck.task(code).card


def test_a_report_on_a_file_is_fresh_after_all_its_cells(duck):
    cells = [
        "db = duckdb.connect('w.duckdb')\ndb.execute('create table a as from src');",
        "db.sql('create view v as from a where qty > 2')",
        "big = db.sql('from v')",
        "db.sql('from big').create('b')",
        "total = db.execute('select sum(qty) from b').fetchall()\ndb.close()",
    ]
    for number, cell in enumerate(cells[:4]):
        duck.task(cell, f"t{number}")
    assert duck.dataset("outputs", "w.duckdb:b")["row_count"] == 3
    assert "unknown" not in status(duck)
    assert "stale" not in status(duck)
    duck.task(cells[4])
    assert "w.duckdb" not in status(duck)


@pytest.mark.parametrize(
    "code",
    [
        "con.execute('create or replace table t as from src');",
        "con.execute('insert into o from src');",
        "con.sql('from src').insert_into('o')",
        "con.append('o', src);",
        "with duckdb.connect('w.duckdb') as _c:\n    _c.sql('create or replace table t as from src')",
    ],
)
def test_a_write_changes_with_the_frame_that_it_read(duck, code):
    def output():
        duck.task(code)
        (found,) = duck.receipt["outputs"]
        return found["data_hash"]

    assert (first := output()) == output() is not None
    duck.ok("src = src.assign(qty=1)")
    assert output() not in (first, None)


def test_files_are_inputs_and_outputs(duck):
    duck.ok("src.to_csv('a.csv'); src.to_parquet('b.parquet'); src.to_csv('c.csv')")
    duck.task(
        "con.sql(\"copy (from 'b.parquet') to 'x.csv'\")\n"
        "con.read_csv('a.csv').write_parquet('y.parquet')\n"
        "con.execute('from read_csv(?)', ['c.csv']).df();"
    )
    assert sorted(duck.names("inputs")) == ["a.csv", "b.parquet", "c.csv"]
    assert sorted(duck.names("outputs")) == ["x.csv", "y.parquet"]
    assert duck.receipt["untracked"] == {}


def test_a_frame_is_found_in_a_function_by_a_computed_name_and_when_registered(duck):
    duck.ok("def total(rows):\n    return duckdb.sql('select sum(qty) from rows').fetchall()")
    duck.task("con.register('r', src.head(1));", "register")
    duck.task("a = con.sql('from s' + 'rc').df()\nb = total(a)\nc = con.execute('from r').df()")
    assert duck.value("b") == [[20]]
    assert sorted(duck.names("inputs")) == ["duckdb:r", "src"]
    assert duck.dataset("inputs", "duckdb:r")["source_version"]["listing_hash"]


def test_rows_that_are_yet_to_be_fetched_are_left_alone(duck):
    duck.task("lazy = con.sql('from o')\ncon.execute('from o').fetchone();")
    status(duck)
    assert duck.value("len(con.fetchall())") == 3


def test_a_relation_has_the_hash_of_its_rows(duck):
    duck.task("a = con.sql('from src')\nb = con.table('o').order('qty desc')\nc = src.copy()")
    assert len({output["data_hash"] for output in duck.receipt["outputs"]}) == 1
    assert duck.dataset("outputs", "b")["kept"]


@pytest.mark.parametrize(
    ("relation", "reason"),
    [
        ("con.sql('select noted(qty) from o')", "Python"),
        ("con.sql('from stream')", "stream"),
        ("con.from_arrow(stream)", "stream"),
        ("con.sql('from registered')", "stream"),
        ("con.sql('select random()')", "random"),
        ("con.sql('from range(2000000)')", "over 1,000,000 rows"),
        ("con.sql('select item::int from o')", "raised"),
    ],
)
def test_a_relation_that_is_costly_or_would_be_noticed_is_not_computed(duck, relation, reason):
    duck.ok(
        "import pyarrow as pa\ncalls, stream = [], pa.table({'n': [1]}).to_reader()\n"
        "con.create_function('noted', lambda n: calls.append(n) or n, ['BIGINT'], 'BIGINT')\n"
        "con.register('registered', stream);"
    )
    duck.task(f"out = {relation}")
    assert reason in duck.dataset("outputs", "out")["hash_error"]
    assert duck.value("[calls, len(stream.read_all())]") == [[], 1]


def test_a_named_relation_is_hashed_however_large(duck):
    duck.task("out = con.sql('from range(1000005)')", "t --out out")
    assert duck.dataset("outputs", "out")["row_count"] == 1_000_005


def test_a_relation_that_would_fail_does_not_end_a_transaction(duck):
    duck.task(
        "con.begin()\ncon.execute('delete from o where qty = 2')\nbad = con.sql('select item::int from o')"
    )
    assert duck.value("con.commit().execute('select count(*) from o').fetchall()") == [[3]]
