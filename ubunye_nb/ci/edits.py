"""What differs between a commit and the working tree, by git's ids, which any machine agrees on."""

import os
from typing import NamedTuple

from ubunye_nb.ci.repository import SUBMODULE, Repository, git


class Edit(NamedTuple):
    # None means that this side does not have the file.
    old: str | None
    new: str | None


def edits_since(repository: Repository, commit: str) -> dict[str, Edit]:
    """Return each tracked or new file that differs. A submodule is one, by its commits."""
    top = repository.top
    # This also lists files that were only touched. `git diff` would update the user's index.
    fields = git(top, "diff-index", "-z", "--raw", "--no-renames", commit, "--").split("\0")
    old: dict[str, str | None] = dict.fromkeys(repository.untracked())
    absent_modules = set()
    for meta, name in zip(fields[::2], fields[1::2], strict=False):
        _, mode, was, _, status = meta.split()
        old[name] = None if status == "A" else was
        if mode == SUBMODULE and not (top / name / ".git").exists():
            absent_modules.add(name)

    files = [name for name in old if (top / name).is_file() and not (top / name).is_symlink()]
    new: dict[str, str | None] = {}
    for start in range(0, len(files), 200):
        names = files[start : start + 200]
        new |= zip(names, git(top, "hash-object", "--", *names).split(), strict=True)
    inner: dict[str, Edit] = {}
    for name in old:
        if (path := top / name).is_symlink():
            new[name] = git(top, "hash-object", "--stdin", given=os.readlink(path))
        elif (path / ".git").exists() and (head := Repository(path).resolved("HEAD")):
            new[name] = head
            inner |= {f"{name}/{n}": e for n, e in edits_since(Repository(path), head).items()}
    found = {name: Edit(was, new.get(name)) for name, was in old.items()}
    edits = {n: e for n, e in found.items() if e.old != e.new and n not in absent_modules}
    return dict(sorted((edits | inner).items()))
