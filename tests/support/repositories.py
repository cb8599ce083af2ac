"""A git repository with a notebook, and proof that a command left it alone."""

import os
from pathlib import Path

from support.commands import git, write_notebook

PEOPLE = "name,age\nAyanda,34\nBongani,17\nChen,22\n"
LOAD = 'people = pd.read_csv("people.csv")'
# With `grown`, the same notebook for tests that need no frame. Its kernel starts far sooner.
AGES = 'ages = [int(row.split(",")[1]) for row in open("people.csv").readlines()[1:]]'


def grown(floor=18, line="adults"):
    return f"%%ubunye_task {line}\nadults = [age for age in ages if age >= {floor}]"


def adults(floor=18, line="adults"):
    return f'%%ubunye_task {line}\nadults = people[people["age"] >= {floor}].reset_index(drop=True)'


def commit(message="work", folder="."):
    git("add", "-A", folder=folder)
    git("commit", "-m", message, "--allow-empty", folder=folder)
    return git("rev-parse", "HEAD", folder=folder)


def start_repository():
    git("init", "-b", "main")
    Path("people.csv").write_text(PEOPLE)
    write_notebook("a.ipynb", AGES, grown())


def snapshot(folder="."):
    """Every byte, link, mode and time under it, .git included."""
    paths = [
        Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files
    ]
    return {
        path: (
            path.lstat().st_mode,
            path.lstat().st_mtime_ns,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in paths
    }
