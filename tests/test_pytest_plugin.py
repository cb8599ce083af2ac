"""The pytest plugin, in a user's project."""

import os
import sys
from pathlib import Path

from support.commands import program, record, write_notebook
from support.repositories import AGES, commit, grown, snapshot, start_repository

TASKS = """
import subprocess, sys
from pathlib import Path
import pandas as pd
from ubunye_core import read_table, task

@task("adults")
def adults(people):
    return people[people["age"] >= 30]

def test_the_real_versions_are_read_until_the_task_runs():
    assert list(read_table("adults@HEAD")["age"]) == [34, 22]
    adults(read_table("adults@HEAD"))
    assert list(read_table("adults@HEAD")["age"]) == [34]

def test_a_program_shares_the_sessions_store():
    code = "import ubunye_core as u\\nwith u.task('child') as run: run.output('n', 7)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert read_table("child.n@HEAD") == 7

def test_a_store_that_the_test_chose_is_used(tmp_path, monkeypatch):
    for variable in ("UBUNYE_DIR", "UBUNYE_LINEAGE_DIR"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(tmp_path / variable))
            adults(pd.DataFrame({"age": [40]}))
        assert list((tmp_path / variable).rglob("adults/*.json"))
    monkeypatch.chdir(tmp_path)
    adults(pd.DataFrame({"age": [40]}))
    assert list(Path(".ubunye/lineage").rglob("adults/*.json"))
"""


def pytest(*words, **variables):
    return program("pytest", "-q", "-p", "no:cacheprovider", *words, env=os.environ | variables)


def test_a_task_under_pytest_leaves_the_projects_store_alone(tmp_path):
    record()
    Path("test_tasks.py").write_text(TASKS)
    (temporary := tmp_path / "temporary").mkdir()
    before = snapshot(".ubunye")
    done = pytest(TMPDIR=str(temporary))
    assert "3 passed" in done.out, done.out
    assert snapshot(".ubunye") == before
    assert not list(temporary.glob("ubunye*"))


def test_the_plugin_loads_no_library():
    code = "import sys, pytest; old = {*sys.modules}; import ubunye_nb.pytest_plugin as p; print(*{*sys.modules} - old)"
    loaded = {name.partition(".")[0] for name in program("python", "-c", code).out.split()}
    assert loaded - sys.stdlib_module_names == {"ubunye_core", "ubunye_nb"}


def test_the_gate_is_a_test_that_named_notebooks_narrow():
    start_repository()
    write_notebook("b.ipynb", AGES, grown(line="others"))
    Path("test_other.py").write_text("def test_other(): pass")
    commit()
    write_notebook("a.ipynb", AGES, grown(30))

    failed = pytest("--ubunye-base", "main", "-n", "2")
    assert failed.code == 1
    assert "1 failed, 1 passed" in failed.out, failed.out
    assert "adults" in failed.out
    assert "Traceback" not in failed.out
    narrowed = pytest("--ubunye-base", "main", "b.ipynb")
    assert (narrowed.code, "1 passed" in narrowed.out) == (0, True), narrowed.out


def test_a_gate_that_could_not_judge_fails():
    start_repository()
    commit()
    done = pytest("--ubunye-base", "v2", "a.ipynb")
    assert done.code == 1
    assert "v2 is not a commit here" in done.out
