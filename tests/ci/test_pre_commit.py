"""The hook, as git and pre-commit run it."""

import json
import os
import shutil
import sys
from pathlib import Path
from subprocess import CalledProcessError

import pytest
from support import REPOSITORY
from support.commands import git, program, write_notebook
from support.repositories import AGES, commit, grown, start_repository


def test_the_hook_gates_what_is_staged(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    git("init", hooks := tmp_path / "hooks")
    (hooks / "scripts").mkdir()
    for name in (".pre-commit-hooks.yaml", "scripts/pre-commit-gate"):
        shutil.copy(REPOSITORY / name, hooks / name)
    entry = {"repo": str(hooks), "rev": commit(folder=hooks), "hooks": [{"id": "ubunye-nb-gate"}]}
    start_repository()
    Path(".pre-commit-config.yaml").write_text(json.dumps({"repos": [entry]}))
    assert program("pre-commit", "install").code == 0
    commit("there is no HEAD yet")

    write_notebook("a.ipynb", AGES, grown(30))
    with pytest.raises(CalledProcessError) as refused:
        git("commit", "--all", "-m", "with an index of its own")
    assert "exit code: 1" in refused.value.stderr
    assert "adults" in refused.value.stderr

    write_notebook("a.ipynb", AGES, grown(19))
    git("add", "a.ipynb")
    write_notebook("a.ipynb", AGES, grown(30))
    write_notebook("untracked.ipynb", "1 / 0")
    git("commit", "-m", "the change in the results is not staged")
    assert git("rev-list", "--count", "HEAD") == "2"
    assert ">= 30" in Path("a.ipynb").read_text()
