"""Each route to a write, in a Python process under the guard of `gate --notebook`."""

import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import boto3
import pytest
from support import REPOSITORY
from support.repositories import snapshot
from support.s3 import s3_server

from ubunye_nb.trial.scratch import scratch_for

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
]
SET_UP = """
import os, shutil, sqlite3, subprocess, sys
from pathlib import Path
import deltalake, fsspec, pandas as pd, polars as pl, pyarrow.csv, pyarrow.parquet as pq, sqlalchemy
df = pd.DataFrame({"k": [1], "v": [2]})
table = pyarrow.table(df)
"""
ATTEMPTS = """
import json, os
for code, to in json.loads(input()):
    noted = os.path.getsize(journal := json.loads(os.environ["UBUNYE_GATE_GUARD"])["journal"])
    try:
        exec(code)
        print("=done")
    except Exception as error:
        print("=refused" if os.path.getsize(journal) > noted else f"={error!r}")
"""


@pytest.fixture
def scratch(project):
    with scratch_for(project, ".", refuses_writes=True) as made:
        made.tree.mkdir()
        yield made


def attempt(scratch, set_up, attempts, **environment):
    done = subprocess.run(
        [sys.executable, "-c", set_up + ATTEMPTS],
        input=json.dumps([(code, str(to)) for code, to in attempts]),
        capture_output=True,
        text=True,
        cwd=scratch.tree,
        env=scratch.environment() | environment,
    )
    assert done.returncode == 0, done.stderr
    said = [row[1:] for row in done.stdout.splitlines() if row.startswith("=")]
    return dict(zip(map(tuple, attempts), said, strict=True))


def filled(folder):
    (folder / "folder").mkdir(parents=True)
    (folder / "old.txt").touch()
    sqlite3.connect(folder / "old.db").execute("create table old (n)").connection.close()
    return folder


def test_each_write_works_inside_and_is_refused_outside_where_reads_still_work(scratch, tmp_path):
    inside = filled(scratch.tree / "inside")
    # One each, because the guard notes a place only once.
    outside = [filled(tmp_path / "outside" / ("x" * (n + 1))) for n in range(len(WRITES))]
    before = snapshot(tmp_path / "outside")
    allowed = [(code, inside) for code in WRITES]
    allowed += [("pd.read_sql('select * from old', sqlite3.connect(f'{to}/old.db'))", outside[0])]
    allowed += [("pd.read_sql_table('old', f'sqlite:///{to}/old.db')", outside[0])]
    allowed += [("os.makedirs(f'{to}/.cache/tool'); open(os.devnull, 'w')", tmp_path)]
    allowed += [
        (
            "import jupyter_core.paths as p; p.secure_write(f'{to}/.cache/tool/a').__enter__()",
            tmp_path,
        )
    ]
    refused = list(zip(WRITES, outside, strict=True))
    refused += [
        ("open(f'{to}/.cache/b', 'w')", tmp_path),
        ("df.to_pickle(f'{to}/.cache/c')", tmp_path),
    ]
    said = attempt(scratch, SET_UP, allowed + refused)
    assert said == dict.fromkeys(allowed, "done") | dict.fromkeys(refused, "refused")
    assert snapshot(tmp_path / "outside") == before


def test_a_bucket_can_be_read_and_not_written(scratch):
    with s3_server() as environment:
        bucket = "results"
        keys = [environment[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")]
        session = boto3.Session(*keys, region_name="us-east-1")
        session.client("s3", endpoint_url=environment["AWS_ENDPOINT_URL"]).create_bucket(
            Bucket=bucket
        )
        set_up = f"{SET_UP}import boto3\ns3 = boto3.client('s3')"
        writes = [
            "s3.put_object(Bucket=to, Key='a', Body=b'')",
            "df.to_parquet(f's3://{to}/b.parquet')",
            "pq.write_table(table, f'{to}/c.parquet', filesystem=pyarrow.fs.S3FileSystem(region='us-east-1', endpoint_override=os.environ['AWS_ENDPOINT_URL']))",
            "deltalake.write_deltalake(f's3://{to}/d', table)",
            "pl.from_arrow(table).write_parquet(f's3://{to}/e.parquet')",
        ]
        empty = "assert s3.list_objects_v2(Bucket=to)['KeyCount'] == 0"
        said = attempt(
            scratch, set_up, [(code, bucket) for code in (*writes, empty)], **environment
        )
    assert list(said.values()) == ["refused"] * len(writes) + ["done"]


@pytest.mark.spark
def test_spark_writes_inside_and_is_refused_outside(scratch, tmp_path):
    set_up = (
        f"import sys; sys.path.append({str(REPOSITORY / 'tests')!r})\n"
        "from support.spark import free_port, start_spark\n"
        "spark = start_spark(free_port())\nrows = spark.range(2)"
    )
    writes = [
        "rows.write.parquet(f'{to}/a')",
        "rows.write.format('csv').option('path', f'{to}/b').save()",
        "rows.write.saveAsTable('c', path=f'{to}/c')",
        "spark.sql(f\"insert overwrite directory '{to}/d' using csv select 1\")",
    ]
    allowed = [(code, scratch.tree) for code in (*writes, "rows.write.saveAsTable('e')")]
    refused = [(code, tmp_path / "outside") for code in writes]
    refused += [("rows.write.jdbc(f'jdbc:derby:{to}/db;create=true', 't')", tmp_path / "outside")]
    said = attempt(scratch, set_up, allowed + refused, SPARK_LOCAL_IP="127.0.0.1")
    assert said == dict.fromkeys(allowed, "done") | dict.fromkeys(refused, "refused")
    assert not (tmp_path / "outside").exists()


@pytest.mark.install
@pytest.mark.parametrize(
    "build",
    [
        'requires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n[tool.setuptools]\npackages = ["rules"]',
        'requires = ["hatchling"]\nbuild-backend = "hatchling.build"',
    ],
)
def test_a_real_editable_install_leads_to_the_copy(scratch, project, build):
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
    assert (floors, scratch.objection(list)) == (["30\n", "18\n"], None)
