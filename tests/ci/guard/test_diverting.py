"""Writes that the guard diverts, and what reads them afterwards, in one guarded process."""

import sqlite3

import boto3
import duckdb
import pytest
from support import REPOSITORY
from support.databases import postgres
from support.guarded import notes_of
from support.repositories import snapshot
from support.s3 import s3_server

SET_UP = """
import bz2, ctypes, glob, os, pickle, shutil, sqlite3
from pathlib import Path
import duckdb, joblib, numpy as np, pandas as pd, polars as pl, pyarrow.csv, pyarrow.fs, pyarrow.parquet as pq
import sqlalchemy, ubunye_core
df = pd.DataFrame({"k": [1, 2], "v": [3, 4]})
table = pyarrow.table(df)
def recorded(code):
    '''Run it in a task, and return what was diverted.'''
    with ubunye_core.task("t") as run:
        exec(code, globals())
    assert not run.receipt.unseen_writes and not run.receipt.failed_hooks, run.receipt
    return run.receipt.outputs
def diverts(code, name, rows=None, how=""):
    found = [(o.name, o.location.split("#")[0], o.diverted, o.row_count, bool(o.data_hash and o.kept)) for o in recorded(code)]
    target = name.split("#")[0]
    assert found == [(name, target, target + (how and f" ({how})"), rows, True)], found
def heard(kind="stale"):
    '''Wait for the thread that Linux tells of a read.'''
    import time
    while kind not in Path(Settings.from_environment().journal).read_text():
        time.sleep(0.01)
"""


def check(scratch, to, steps, set_up="", **environment):
    """Run each step in turn. One that is a pair must be noted as that kind, and no other may be."""
    steps = [step if isinstance(step, tuple) else (step, None) for step in steps]
    attempts = [(f"{code}  # {at}", to) for at, (code, _) in enumerate(steps)]
    found = notes_of(scratch, SET_UP + set_up, attempts, **environment)
    wrong = [
        f"{code}: {said} {notes}"
        for (code, kind), (said, notes) in zip(steps, found.values(), strict=True)
        if (kind not in {note[0] for note in notes} if kind else (said, notes) != ("done", []))
    ]
    assert not wrong, "\n".join(wrong)


def diverts(code, name, rows=None, how=""):
    return f"diverts({code!r}, f{name!r}, {rows}, f{how!r})"


def recorded(code, kind=None):
    return f"recorded({code!r})", kind


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path / "outside").mkdir()
    for name in ("old.csv", "log.txt", "kept.csv", "scanned.csv"):
        (folder / name).write_text("k,v\n0,0\n")
    sqlite3.connect(folder / "old.db").executescript(
        "create table t (k, v); create table other (n); create view over as select * from t"
    ).connection.close()
    duckdb.connect(folder / "old.duckdb").execute("create table t as select 0 as k").close()
    before = snapshot(folder)
    yield folder
    assert snapshot(folder) == before


def test_a_file_is_recorded_under_its_target_and_read_back_from_its_stand_in(sandboxed, outside):
    figure = "import matplotlib.figure; f = matplotlib.figure.Figure(); f.gca().plot([1, 2])"
    tables = {
        "old.csv": "df.to_csv({}, index=False)",
        "new/old.csv": "df.v.to_csv(path_or_buf=Path({}))",
        "a.parquet": "df.to_parquet({})",
        "a.xlsx": "df.to_excel({})",
        "b.csv": "pl.from_arrow(table).write_csv({})",
        "b.parquet": "pl.from_arrow(table).lazy().sink_parquet({})",
        "c.parquet": "pq.write_table(table, {})",
        "c.csv": "pyarrow.csv.write_csv(table, {})",
        "d.parquet": "duckdb.from_arrow(table).write_parquet({})",
        "parts": "df.to_parquet({}, partition_cols=['k'])",
        "e.csv": "with open({}, 'w') as file: df.to_csv(file)",
        "book.xlsx#one": "with pd.ExcelWriter({}) as book: df.to_excel(book, sheet_name='one')",
    }
    others = {
        "a.png": figure + "; f.savefig({})",
        "a.joblib": "joblib.dump('/a/text/that/is/no/path', {})",
        "a.npy": "np.save({}, np.arange(3))",
        "a.txt": "Path({}).write_text('new')",
        "copy.txt": "shutil.copy2(f'{{to}}/a.txt', {})",
        "log.txt": "with open({}, 'a') as file: file.write('1,1')",
    }
    steps = [
        diverts(code.format("f'{to}/" + name.split("#")[0] + "'"), "{to}/" + name, rows)
        for writes, rows in ((tables, 2), (others, None))
        for name, code in writes.items()
    ]
    steps += [
        diverts("df.to_csv('~/home.csv')", "~/home.csv", 2),
        "assert len(pd.read_csv('~/home.csv')) == 2",
        "assert recorded('os.makedirs(f\"{to}/made/deep\")') == []",
        "assert os.path.isdir(f'{to}/made/deep') and os.listdir(f'{to}/new') == ['old.csv']",
        "os.makedirs(f'{to}/made', exist_ok=True)",
        "assert pd.read_csv(f'{to}/old.csv').equals(df) and os.path.getsize(f'{to}/a.txt') == 3",
        "assert pl.read_csv(f'{to}/old.csv').height == len(pd.read_parquet(f'{to}/parts')) == 2",
        "assert pq.read_table(f'{to}/c.parquet') == table and Path(to, 'a.npy').is_file()",
        "assert open(f'{to}/log.txt').read() == 'k,v\\n0,0\\n1,1'",
        "assert len(pd.read_csv(f'{to}/kept.csv')) == 1",
        "assert pickle.loads(pickle.dumps(os.stat)) is os.stat",
        ("os.listdir(to)", "stale"),
        ("glob.glob(f'{to}/*.csv')", "stale"),
        ("pl.read_csv(f'{to}/ol*.csv')", "stale"),
        ("os.open(f'{to}/a.txt', os.O_RDONLY)", "stale"),
        ("duckdb.sql(f\"from '{to}/b.csv'\")", "stale"),
        ("duckdb.read_csv(f'{to}/b.csv')", "stale"),
        ("pyarrow.fs.LocalFileSystem().get_file_info(f'{to}/b.csv')", "stale"),
        ("sh('true')", "stale"),
        ("ctypes.CDLL(None).open(f'{to}/old.csv'.encode(), 0); heard()", "stale"),
        # What no run records, and what has no content, is refused as ever.
        ("df.to_csv(f'{to}/old.csv')", "write"),
        ("open(f'{to}/a.txt', 'w')", "write"),
        ("os.makedirs(f'{to}/plain')", "write"),
        recorded("os.remove(f'{to}/kept.csv')", "write"),
        recorded("pl.from_arrow(table).write_delta(f'{to}/delta')", "write"),
    ]
    check(sandboxed, outside, steps)


def test_what_may_read_a_file_later_or_by_another_name_is_never_left_stale(
    unsandboxed, outside, project
):
    (project / "data").symlink_to(outside)
    (unsandboxed.tree / "data").mkdir()
    (unsandboxed.tree / "data/old.csv").write_text("k,v\n0,0\n")
    steps = [
        "scan = pl.scan_csv(f'{to}/scanned.csv')",
        recorded("df.to_csv(f'{to}/scanned.csv')", "write"),
        recorded(f"df.to_csv('{project}/mine.csv')", "write"),
        diverts("pl.read_csv(f'{to}/old.csv').write_csv(f'{to}/old.csv')", "{to}/old.csv", 1),
        ("pd.read_csv('data/old.csv')", "stale"),
        ("pl.read_csv('data/old.csv')", "stale"),
    ]
    check(unsandboxed, outside, steps)
    later = ["assert pd.read_csv(f'{to}/old.csv').shape == (1, 2)", ("os.listdir(to)", "stale")]
    check(unsandboxed, outside, later)


def test_an_upload_is_recorded_and_never_sent(sandboxed):
    with s3_server() as environment:
        keys = [environment[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")]
        session = boto3.Session(*keys, region_name="us-east-1")
        s3 = session.client("s3", endpoint_url=(server := environment["AWS_ENDPOINT_URL"]))
        s3.create_bucket(Bucket="results")
        for key in ("out/old.csv", "in/kept.csv"):
            s3.put_object(Bucket="results", Key=key, Body=b"n\n7\n")
        set_up = (
            "import boto3, fsspec, io, requests\ns3 = boto3.client('s3')\nurl = os.environ['AWS_ENDPOINT_URL']\n"
            "arrow = pyarrow.fs.S3FileSystem(region='us-east-1', endpoint_override=url)\n"
            "df.to_csv('local.csv')"
        )
        azure = "storage_options={'account_name': 'shop', 'account_key': 'FAKE1'}"
        steps = [
            diverts("df.to_csv(f's3://{to}/out/old.csv')", "s3://{to}/out/old.csv", 2),
            diverts("df.to_parquet(f's3a://me:FAKE1@{to}/a.pq?sig=FAKE1')", "s3://{to}/a.pq", 2),
            diverts("df.to_csv('gs://b/a.csv')", "gs://b/a.csv", 2),
            diverts(f"df.to_csv('abfs://c/a.csv', {azure})", "abfs://c/a.csv", 2, "shop"),
            diverts("pl.from_arrow(table).write_csv(f's3://{to}/b.csv')", "s3://{to}/b.csv", 2),
            diverts("pq.write_table(table, f's3://{to}/c.pq')", "s3://{to}/c.pq", 2),
            diverts("pyarrow.csv.write_csv(table, f's3://{to}/c.csv')", "s3://{to}/c.csv", 2),
            *(
                diverts(code, "s3://{to}/d.csv", 2, server)
                for code in (
                    "s3.put_object(Bucket=to, Key='d.csv', Body=df.to_csv())",
                    "s3.upload_file('local.csv', to, Key='d.csv')",
                    "s3.upload_fileobj(io.BytesIO(df.to_csv().encode()), to, 'd.csv')",
                    "boto3.resource('s3').Bucket(to).upload_file('local.csv', 'd.csv')",
                )
            ),
            diverts("with fsspec.open('gs://b/f.csv', 'w') as f: df.to_csv(f)", "gs://b/f.csv", 2),
            recorded("assert len(pd.read_parquet(f's3://{to}/a.pq')) == 2"),
            "assert len(pd.read_csv(f's3://{to}/out/old.csv')) == 2",
            ("df.to_csv('gs://b/a.csv')", "write"),
            recorded("df.to_csv('gs://b/a.csv', mode='a')", "write"),
            "assert pl.scan_csv(f's3://{to}/out/old.csv').collect().height == 2",
            "assert s3.get_object(Bucket=to, Key='in/kept.csv')['Body'].read() == b'n\\n7\\n'",
            "assert s3.list_objects_v2(Bucket=to, Prefix='in/')['KeyCount'] == 1",
            ("s3.get_object(Bucket=to, Key='out/old.csv')", "stale"),
            ("s3.list_objects_v2(Bucket=to, Prefix='ou')", "stale"),
            ("s3.download_file(to, 'out/old.csv', 'got.csv')", "stale"),
            ("arrow.open_input_file(f'{to}/out/old.csv')", "stale"),
            ("pq.read_table(f'{to}/out', filesystem=arrow)", "stale"),
            ("pl.scan_csv(f's3://{to}/out/*.csv')", "stale"),
            ("requests.get(f'{url}/{to}/out/old.csv')", "stale"),
            ("s3.put_object(Bucket=to, Key='d.csv', Body=b'')", "write"),
            recorded("s3.put_object(Bucket=to, Key='../../e', Body=b'')", "write"),
            recorded("s3.delete_object(Bucket=to, Key='in/kept.csv')", "write"),
        ]
        check(sandboxed, "results", steps, set_up, **environment)
        objects = s3.list_objects_v2(Bucket="results")["Contents"]
        assert [(o["Key"], o["Size"]) for o in objects] == [("in/kept.csv", 4), ("out/old.csv", 4)]


def test_a_frame_for_an_outside_database_file_is_recorded_and_not_written(unsandboxed, outside):
    set_up = "def alchemy(name): return sqlalchemy.create_engine(f'sqlite:///{to}/{name}')"
    replace, new = "df.to_sql('t', db, if_exists='replace')", "sqlite3.connect(f'{to}/new.db')"
    steps = [
        "db = sqlite3.connect(f'{to}/old.db'); db.execute('select * from t').fetchall()",
        diverts(replace, "{to}/old.db:t", 2, "replace"),
        diverts(f"df.to_sql('made', {new})", "{to}/new.db:made", 2, "fail"),
        diverts("df.to_sql('more', alchemy('newer.db'))", "{to}/newer.db:more", 2, "fail"),
        diverts(
            "pl.from_arrow(table).write_database('u', f'sqlite:///{to}/old.db', if_table_exists='append')",
            *("{to}/old.db:u", 2, "append"),
        ),
        "pd.read_sql('select * from other', db); pd.read_sql('select * from other', alchemy('old.db'))",
        recorded("pd.read_sql('select * from other', db)"),
        ("db.execute('select * from t')", "stale"),
        ("db.cursor().execute('select * from over')", "stale"),
        ("db.execute('select name from sqlite_master')", "stale"),
        (f"pd.read_sql('select * from made', {new})", "stale"),
        recorded("pd.read_sql_table('more', alchemy('newer.db'))", "stale"),
        recorded("pd.read_sql('select * from t', alchemy('old.db'))", "stale"),
        ("db.backup(sqlite3.connect(':memory:'))", "stale"),
        ("shutil.copy(f'{to}/old.db', 'mine.db')", "stale"),
        (replace, "write"),
        recorded("db.execute('delete from other')", "write"),
        "db = duckdb.connect(f'{to}/old.duckdb')",
        diverts(replace, "{to}/old.duckdb:t", 2, "replace"),
        ("db.table('t')", "stale"),
    ]
    check(unsandboxed, outside, steps, set_up)


@pytest.mark.xdist_group("postgres")
def test_a_frame_for_a_server_is_recorded_and_only_other_tables_can_be_queried(sandboxed):
    with postgres() as (db, url):
        db.execute(
            "create schema mart; create table mart.totals as select 0 as k; create table other (n int);"
            "create view latest as select * from mart.totals;"
            "create function total() returns bigint language sql as 'select count(*) from mart.totals'"
        )
        address = url.replace("test@", "")
        set_up = (
            f"import psycopg, psycopg2\nurl = {url.replace('test@', 'test:FAKE1@')!r}\n"
            "engine = sqlalchemy.create_engine(url)"
        )
        write = "df.to_sql('totals', {}, schema='mart', if_exists='replace')"
        name = f"{address}:mart.totals"
        steps = [
            diverts(write.format("engine"), name, 2, "replace"),
            diverts(f"with engine.begin() as c: {write.format('c')}", name, 2, "replace"),
            diverts("df.to_sql('New', url)", f"{address}:new", 2, "as New, fail"),
            "pd.read_sql('select * from other', engine); pd.read_sql_table('other', url)",
            "assert psycopg.connect(url).execute('select count(*) from other').fetchall() == [(0,)]",
            ("pd.read_sql('select * from mart.totals', engine)", "stale"),
            ("pd.read_sql_table('New', engine)", "stale"),
            ("psycopg2.connect(url).cursor().execute('select * from latest')", "stale"),
            ("psycopg.connect(url).execute('select total()')", "stale"),
            ("sqlalchemy.inspect(engine).get_table_names()", "stale"),
            (write.format("engine"), "write"),
            recorded("engine.connect().execute(sqlalchemy.text('truncate other'))", "write"),
        ]
        check(sandboxed, "", steps, set_up)
        assert db.execute("select * from mart.totals").fetchall() == [(0,)]
        assert db.execute("select to_regclass('\"New\"')").fetchall() == [(None,)]


@pytest.mark.spark
def test_a_local_spark_sessions_write_to_a_path_is_diverted(sandboxed, outside):
    set_up = (
        f"import sys; sys.path.append({str(REPOSITORY / 'tests')!r})\n"
        "from support.spark import free_port, start_spark\n"
        "spark = start_spark(free_port())\nrows = spark.range(2)"
    )
    steps = [
        diverts("rows.write.mode('overwrite').parquet(f'{to}/a')", "{to}/a", 2, "overwrite"),
        diverts("rows.write.format('json').save(f'{to}/b', mode='append')", "{to}/b", 2, "append"),
        "assert spark.read.parquet(f'{to}/a').count() == spark.sql('select 2').first()[0]",
        ("spark.sql(f'select * from parquet.`{to}/a`')", "stale"),
        ("spark.read.option('path', f'{to}/b').load()", "stale"),
        ("rows.write.parquet(f'{to}/c')", "write"),
    ]
    check(sandboxed, outside, steps, set_up, SPARK_LOCAL_IP="127.0.0.1")
