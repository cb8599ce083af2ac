"""Which notebooks the gate runs, and what it knows to differ."""

import os
import shutil
from pathlib import Path

import pytest
from support.commands import git
from support.repositories import commit
from support.sides import gate, notebook, write

from ubunye_core.model.policy import Policy, load_policy
from ubunye_nb.ci.choice import Chooser
from ubunye_nb.ci.edits import edits_since
from ubunye_nb.ci.project import Project
from ubunye_nb.ci.repository import Repository

LONG = "\n".join(f"x{n} = {n}" for n in range(9))


@pytest.fixture(autouse=True)
def repository():
    git("init", "-b", "main")
    notebook("lib.ipynb", "def f(): return 1")
    notebook("runs.ipynb", "%run lib.ipynb", "df.to_csv('made.csv')")
    notebook("a_reads.ipynb", "pd.read_csv('made.csv')")
    notebook("alone.ipynb", LONG)
    notebook("marked.ipynb", "%%ubunye_task t\nx = 1")
    write("helper.py", "")
    commit()


@pytest.fixture
def chooser(project, tmp_path):
    def make(*names, **keys):
        repository, base = Repository(project), tmp_path / "base"
        shutil.rmtree(base, ignore_errors=True)
        repository.check_out("main", base, tmp_path)
        old, new = Project(base, repository.files_at("main")), Project(project, repository.files())
        edits, policy = edits_since(repository, "main"), Policy(notebook=names, **keys)
        return Chooser(old, new, edits, [], [], policy, "main")

    return make


def test_docs_run_nothing_and_other_code_runs_everything(chooser):
    for name in ("README.md", "LICENSE", ".ubunye-accepted/old/a.txt"):
        write(name, "text")
    done = gate()
    assert (done.code, done.runs) == (0, [])
    write("helper.py", "x = 1")
    assert len(chooser().choose().after) == 5


def test_a_changed_notebook_brings_those_that_run_it_or_read_from_it(chooser):
    notebook("lib.ipynb", "def f(): return 2")
    after = chooser().choose().after
    assert chooser().head.ordered(after, {}) == ["lib.ipynb", "runs.ipynb", "a_reads.ipynb"]


def test_a_renamed_notebook_is_known_by_its_cells_and_a_deleted_one_runs_at_the_base(chooser):
    os.remove("alone.ipynb")
    os.remove("marked.ipynb")
    notebook("moved.ipynb", LONG, "print(x1)")
    choice = chooser().choose()
    assert (choice.before, choice.after) == (["alone.ipynb", "marked.ipynb"], ["moved.ipynb"])
    assert choice.earlier_names == {"moved.ipynb": "alone.ipynb"}


def test_a_folder_leaves_unmarked_notebooks_out_only_beside_marked_ones_and_says_so(chooser):
    choice = chooser(".").choose()
    assert choice.after == ["marked.ipynb"]
    assert "4 notebooks" in choice.notes[0]
    assert "5 cells. --all-cells" in choice.notes[0]
    assert len(chooser(".", all_cells=True).choose().after) == 5
    assert chooser("l*.ipynb").choose().after == ["lib.ipynb"]


def test_a_first_task_line_leaves_every_cell_recorded(chooser):
    notebook("alone.ipynb", f"%%ubunye_task first\n{LONG}")
    made = chooser(".")
    choice = made.choose()
    assert [made.records_all(name, choice) for name in choice.after] == [True, False]


def test_the_policy_takes_notebooks_under_either_name(project):
    for key in ("notebook", "notebooks"):
        write("ubunye.toml", f'{key} = ["alone.ipynb"]')
        assert load_policy(project).notebook == ("alone.ipynb",)


def test_the_edits_have_the_ids_that_a_commit_would_give(project):
    os.utime("lib.ipynb", (1, 1))
    os.remove("alone.ipynb")
    write("helper.py", "x = 1")
    write('new "é".txt', "new")
    Path("link").symlink_to("helper.py")
    base = git("rev-parse", "main")
    edits = edits_since(Repository(project), base)
    commit()
    assert edits == {
        "alone.ipynb": (git("rev-parse", f"{base}:alone.ipynb"), None),
        "helper.py": (git("rev-parse", f"{base}:helper.py"), git("rev-parse", "main:helper.py")),
        "link": (None, git("rev-parse", "main:link")),
        'new "é".txt': (None, git("rev-parse", 'main:new "é".txt')),
    }


def test_a_bumped_submodule_of_a_shallow_clone_is_fetched_elsewhere(project, tmp_path, monkeypatch):
    write(tmp_path / ".gitconfig", '[protocol "file"]\nallow = always')
    git("init", "-b", "main", inner := tmp_path / "inner")
    write(inner / "limit.txt", "1")
    commit(folder=inner)
    git("submodule", "add", inner.as_uri(), "vendor")
    notebook("a.ipynb", "print(open('vendor/limit.txt').read())")
    commit()
    write(inner / "limit.txt", "2")
    commit(folder=inner)
    git("pull", folder="vendor")
    commit()
    shallow = ("--depth=2", "--recurse-submodules", "--shallow-submodules")
    git("clone", *shallow, project.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert git("rev-list", "--count", "HEAD", folder="vendor") == "1"
    assert gate("a.ipynb", base="HEAD~1").code == 1
