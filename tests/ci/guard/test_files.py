"""Each route to a file or a bucket, in a process under the guard of `gate --notebook`."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import boto3
import duckdb
import psutil
import pytest
from support import REPOSITORY
from support.guarded import expect
from support.repositories import snapshot
from support.s3 import s3_server

from ubunye_nb.ci.refusals import why_unjudged
from ubunye_nb.ci.scratch import scratch_for

# Each writes in the folder `to`, which holds `old.txt` and `old.db`.
WRITES = [
    "open(f'{to}/a', 'a')",
    "os.open(f'{to}/old.txt', os.O_RDWR)",
    "Path(to, 'a').write_text('')",
    "os.makedirs(f'{to}/b/c')",
    "os.remove(f'{to}/old.txt')",
    "shutil.rmtree(f'{to}/folder')",
    "os.rename(f'{to}/old.db', 'taken'); os.rename('taken', f'{to}/old.db')",
    "shutil.copy(sys.executable, f'{to}/c')",
    "os.symlink(to, name := f'link{len(to)}'); open(f'{name}/d', 'w')",
    "subprocess.run([sys.executable, '-c', f'open({to!r} + \"/e\", \"w\")'], check=True)",
    "df.to_csv(f'{to}/a.csv')",
    "df.to_excel(f'{to}/a.xlsx')",
    "df.to_parquet(f'{to}/parts', partition_cols=['k'])",
    "df.to_feather(f'{to}/a.feather')",
    "df.to_sql('more', sqlite3.connect(f'{to}/old.db'))",
    "df.to_sql('most', sqlalchemy.create_engine(f'sqlite:///{to}/old.db'))",
    "sqlite3.connect(f'{to}/new.db')",
    "pq.write_table(table, f'{to}/a.parquet')",
    "pyarrow.csv.write_csv(table, f'{to}/b.csv')",
    "pl.from_arrow(table).write_csv(f'{to}/c.csv')",
    "pl.from_arrow(table).lazy().sink_parquet(f'{to}/c.parquet')",
    "deltalake.write_deltalake(f'{to}/delta', table)",
    "os.chmod(f'{to}/old.db', 0o640)",
    "sqlite3.connect(':memory:').execute(f\"vacuum into '{to}/copy.db'\")",
    "pyarrow.OSFile(f'{to}/a.bin', 'wb').close()",
    "pyarrow.ipc.new_file(f'{to}/a.arrow', table.schema).close()",
    "pyarrow.fs.LocalFileSystem().delete_file(f'{to}/other.txt')",
    "pl.from_arrow(table).lazy().sink_parquet(pl.PartitionBy(f'{to}/by', key='k'), mkdir=True)",
    "duckdb.sql(f\"copy (select * from df) to '{to}/d.csv'\")",
    "duckdb.connect().execute('copy df to ?', [f'{to}/e.csv'])",
    "duckdb.sql('select * from df').write_parquet(f'{to}/d.parquet')",
    "duckdb.connect(f'{to}/new.duckdb')",
    "duckdb.connect(f'{to}/old.duckdb').execute('create or replace table old as from df').close()",
    "duckdb.connect(f'{to}/old.duckdb').sql('select 1').create('more')",
    "duckdb.connect().execute(f\"attach '{to}/old.duckdb' as o; drop table o.old\").close()",
]
# Nothing in Python sees these.
UNSEEN = [
    "sh(f'rm {to}/old.txt')",
    "sh(f'cd {to} && rm -rf folder 2>/dev/null || true')",
    "sh(f'echo x > {to}/a')",
    "sh(f'echo x >> {to}/old.db')",
    "sh(f'mv {to}/other.txt taken')",
    "sh(f'mkdir -p {to}/b/c')",
    "sh(f'chmod 600 {to}/old.db')",
    "sh(f'touch -d 2020-01-01 {to}/old.db')",
    "sh(f'truncate -s 0 {to}/old.db')",
    "sh(f'ln -sfn {to} link && sed -i s/a/b/ link/old.duckdb')",
    "subprocess.run([sys.executable, '-I', '-c', f'open({to!r} + \"/e\", \"w\")'], check=True)",
    "import ctypes; ctypes.CDLL(None).unlink(f'{to}/old.db'.encode())",
]
SET_UP = """
import os, shutil, sqlite3, subprocess, sys
from pathlib import Path
import deltalake, duckdb, pandas as pd, polars as pl, pyarrow.csv, pyarrow.fs, pyarrow.parquet as pq, sqlalchemy
df = pd.DataFrame({"k": [1], "v": [2]})
table = pyarrow.table(df)
"""


def filled(folder):
    (folder / "folder").mkdir(parents=True)
    (folder / "old.txt").touch()
    (folder / "other.txt").touch()
    sqlite3.connect(folder / "old.db").execute("create table old (n)").connection.close()
    wal = sqlite3.connect(folder / "wal.db")
    wal.executescript("pragma journal_mode=wal; create table old as select 7 as n")
    wal.close()
    duckdb.connect(folder / "old.duckdb").execute("create table old as select 7 as n").close()
    return folder


def test_each_write_works_inside_and_is_refused_outside_where_reads_still_work(scratch, tmp_path):
    inside, outside = filled(scratch.tree / "inside"), filled(tmp_path / "outside")
    before = snapshot(outside)
    reads = [
        "pd.read_sql('select * from old', sqlite3.connect(f'{to}/old.db'))",
        "pd.read_sql_table('old', f'sqlite:///{to}/old.db')",
        "assert sqlite3.connect(f'{to}/wal.db').execute('select n from old').fetchall() == [(7,)]",
        "assert duckdb.connect(f'{to}/old.duckdb').sql('select n + v from old, df').fetchall() == [(9,)]",
        "duckdb.connect(f'{to}/old.duckdb').execute('create temp table t as from old').close()",
        "duckdb.connect().execute(f\"attach '{to}/old.duckdb' as o; create table t as from o.old\").close()",
        "os.makedirs(to, exist_ok=True); open(os.devnull, 'w')",
        "import concurrent.futures as c; assert c.ProcessPoolExecutor(1).submit(abs, -1).result()",
    ]
    expect(scratch, SET_UP, [(code, inside) for code in WRITES] + reads, WRITES, to=outside)
    assert snapshot(outside) == before


def test_each_native_read_of_the_working_tree_is_noted(unsandboxed, project):
    set_up = (
        f"{SET_UP}import pyarrow.dataset, pyarrow.feather\nfrom pyspark.sql import DataFrameReader"
    )
    reads = [
        "pq.read_table(to)",
        "pyarrow.dataset.dataset([to])",
        "pyarrow.feather.read_table(to)",
        "pyarrow.csv.read_csv(to)",
        "pyarrow.csv.open_csv(to)",
        "pl.scan_parquet(to)",
        "deltalake.DeltaTable(to)",
        # The guard checks a call before Spark needs its session.
        "DataFrameReader.csv(None, to)",
        "DataFrameReader.parquet(None, to)",
    ]
    attempts = [(code, project / f"absent{n}") for n, code in enumerate(reads)]
    notes = expect(unsandboxed, set_up, refused=attempts)
    assert notes == [["read", path.name, ""] for _, path in attempts]


def test_linux_refuses_what_python_cannot_see_and_the_gate_hears_of_it(sandboxed, tmp_path):
    inside, outside = filled(sandboxed.tree / "inside"), filled(tmp_path / "outside")
    before = snapshot(outside)
    reads = ["sh(f'ls -l {to} && cp -a {to} copied && mkdir -p {to} && rm -f {to}/absent')"]
    notes = expect(sandboxed, "", [(code, inside) for code in UNSEEN] + reads, UNSEEN, to=outside)
    assert notes[0] == ["write", f"{outside}/old.txt", ""]
    assert snapshot(outside) == before


def test_landlock_refuses_a_write_that_the_supervisor_would_let_through(sandboxed, tmp_path):
    (kept := tmp_path / "kept.txt").write_text("rows")
    attempt = "assert os.system(f'exec 5< {to}; echo x > /proc/self/fd/5') != 0"
    expect(sandboxed, "", [attempt], to=kept)
    assert kept.read_text() == "rows"


def test_shared_memory_is_the_runs_own_apart_from_what_was_there(project):
    with (
        tempfile.NamedTemporaryFile(dir="/dev/shm") as kept,
        scratch_for(project, ".", refuses_writes=True) as scratch,
    ):
        scratch.tree.mkdir()
        own = "sh(f'echo x > {to}-new && rm {to}-new')"
        expect(scratch, "", [own], ["sh(f'rm {to}')"], to=kept.name)
        assert os.path.exists(kept.name)


def test_a_process_that_is_left_in_the_background_ends_with_the_run(sandboxed):
    expect(sandboxed, "", ["sh('setsid sleep 600 2>/dev/null & echo $! > pid')"])
    pid = int((sandboxed.tree / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.wait_procs([psutil.Process(pid)], 5)[0]


def test_without_a_sandbox_a_program_that_cannot_be_checked_is_not_started(unsandboxed, tmp_path):
    outside = filled(tmp_path / "outside")
    before = snapshot(outside)
    starts = [
        *UNSEEN[:-1],
        "os.system(f'rm {to}/old.txt')",
        "subprocess.run(['rm', f'{to}/old.txt'])",
    ]
    harmless = [
        "import platform; platform.processor()",
        "subprocess.run([sys.executable, '-c', ''])",
    ]
    notes = expect(unsandboxed, "", harmless, starts, to=outside)
    assert notes[0] == ["program", "rm", ""]
    assert snapshot(outside) == before


def test_caches_in_the_home_folder_are_read_and_only_the_runs_copy_is_written(scratch, tmp_path):
    (tmp_path / ".cache/tool/a/b").mkdir(parents=True)
    (tmp_path / ".cache/tool/a/b/old").write_text("kept")
    (tmp_path / "notes.txt").write_text("kept")
    before = snapshot(tmp_path)
    scratch.renew_home()
    caching = [
        "((home / '.cache/tool/a/b').resolve() / 'new.lock').touch()",
        "open(home / '.cache/tool/a/b/old', 'a').write('!'); assert (home / '.cache/tool/a/b/old').read_text() == 'kept!'",
        "os.makedirs((home / '.cache/tool').resolve() / 'new')",
        "os.makedirs(home / '.other/tool'); os.makedirs(home / 'downloaded_data')",
        *["sh('rm -r ~/.cache/tool && echo x > ~/.toolrc')"] * scratch.is_sandboxed,
    ]
    results = [
        "open(home / 'notes.txt', 'w')",
        "open(home / 'new.csv', 'w')",
        "open(f'{to}/.cache/b', 'w')",
    ]
    notes = expect(
        scratch, "from pathlib import Path\nhome = Path.home()", caching, results, to=tmp_path
    )
    assert notes[0] == ["write", "~/notes.txt", ""]
    assert snapshot(tmp_path) == before
    scratch.renew_home()
    assert Path(scratch.settings.home, ".cache/tool/a/b/old").read_text() == "kept"


def test_a_bucket_can_be_read_and_not_written(sandboxed):
    with s3_server() as environment:
        keys = [environment[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")]
        session = boto3.Session(*keys, region_name="us-east-1")
        s3 = session.client("s3", endpoint_url=environment["AWS_ENDPOINT_URL"])
        s3.create_bucket(Bucket="results")
        s3.put_object(Bucket="results", Key="old.csv", Body=b"n\n7\n")
        set_up = (
            f"{SET_UP}import boto3\ns3 = boto3.client('s3')\n"
            "arrow = pyarrow.fs.S3FileSystem(region='us-east-1', endpoint_override=os.environ['AWS_ENDPOINT_URL'])"
        )
        reads = [
            "assert s3.list_objects_v2(Bucket=to)['KeyCount'] == 1",
            "assert arrow.open_input_file(f'{to}/old.csv').read() == b'n\\n7\\n'",
            "assert pl.scan_csv(f's3://{to}/old.csv').collect().item() == 7",
            "assert not deltalake.DeltaTable.is_deltatable(f's3://{to}/d')",
        ]
        writes = [
            "s3.put_object(Bucket=to, Key='a', Body=b'')",
            "df.to_parquet(f's3://{to}/b.parquet')",
            "pq.write_table(table, f'{to}/c.parquet', filesystem=arrow)",
            "arrow.delete_file(f'{to}/old.csv')",
            "arrow.move(f'{to}/old.csv', f'{to}/new.csv')",
            "deltalake.write_deltalake(f's3://{to}/d', table)",
            "pl.from_arrow(table).write_parquet(f's3://{to}/e.parquet')",
            "duckdb.sql(f\"copy df to 's3://{to}/f.csv'\")",
            "boto3.client('sqs', 'us-east-1').create_queue(QueueName='jobs')",
        ]
        expect(sandboxed, set_up, reads, writes, to="results", **environment)
        objects = s3.list_objects_v2(Bucket="results")["Contents"]
        assert [found["Key"] for found in objects] == ["old.csv"]


@pytest.mark.spark
def test_spark_writes_inside_and_is_refused_outside(sandboxed, tmp_path):
    set_up = (
        f"import sys; sys.path.append({str(REPOSITORY / 'tests')!r})\n"
        "from support.spark import free_port, start_spark\n"
        "from pyspark.sql.connect.session import SparkSession\n"
        "spark = start_spark(port := free_port())\nrows = spark.range(2)\n"
        "connect = SparkSession(f'sc://127.0.0.1:{port}')\n"
        "Path = spark._jvm.org.apache.hadoop.fs.Path"
    )
    writes = [
        "rows.write.parquet(f'{to}/a')",
        "rows.write.format('csv').option('path', f'{to}/b').save()",
        "rows.write.saveAsTable('c', path=f'{to}/c')",
        "spark.sql(f\"insert overwrite directory '{to}/d' using csv select 1\")",
        "rows.rdd.saveAsTextFile(f'{to}/e')",
        "Path(to).getFileSystem(spark._jsc.hadoopConfiguration()).mkdirs(Path(f'{to}/f'))",
        "spark._jvm.java.io.FileOutputStream(f'{to}.bin')",
    ]
    allowed = [(code, sandboxed.tree) for code in (*writes, "rows.write.saveAsTable('e')")]
    refused = [
        *writes,
        "rows.write.jdbc(f'jdbc:derby:{to}/db;create=true', 't')",
        "spark.readStream.format('rate').load().writeStream.format('kafka').start()",
        "connect.range(2).write.parquet('a')",
    ]
    allowed += ["assert connect.sql('select 7').first()[0] == 7"]
    allowed += [
        "import ubunye_core\nwith ubunye_core.task('t') as run: spark.range(2).write.parquet(os.path.abspath('t'))\n"
        "assert [output.row_count for output in run.receipt.outputs] == [2]\n"
        "assert run.receipt.inputs == []"
    ]
    expect(sandboxed, set_up, allowed, refused, to=tmp_path / "outside", SPARK_LOCAL_IP="127.0.0.1")
    assert list(tmp_path.glob("outside*")) == []


@pytest.mark.install
@pytest.mark.parametrize(
    "build",
    [
        'requires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n[tool.setuptools]\npackages = ["rules"]',
        'requires = ["hatchling"]\nbuild-backend = "hatchling.build"',
    ],
)
def test_a_real_editable_install_leads_to_the_copy(sandboxed, project, build):
    scratch = sandboxed
    Path("pyproject.toml").write_text(
        f'[project]\nname = "rules"\nversion = "1"\n[build-system]\n{build}'
    )
    for tree, floor in ((project, 30), (scratch.tree, 18)):
        (tree / "rules").mkdir()
        (tree / "rules/__init__.py").write_text("from .ages import FLOOR")
        (tree / "rules/ages.py").write_text(f"FLOOR = {floor}")
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", ".venv", "-e", "."], check=True)
    command = [project / ".venv/bin/python", "-c", "import rules; print(rules.FLOOR)"]
    floors = [
        subprocess.check_output(command, cwd=scratch.temporary, env=environment, text=True)
        for environment in (None, scratch.environment())
    ]
    assert floors == ["30\n", "18\n"]
    assert why_unjudged(scratch.settings.journal, list) is None
