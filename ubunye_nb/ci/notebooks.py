"""Which notebooks the notebook gate runs, in the base and in the working tree."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_nb.notebooks.files import has_marked_task
from ubunye_nb.notebooks.saved_cells import task_bodies


def within(top: Path, given: str) -> str:
    """Make a path or a pattern from the working folder relative to the repository's top."""
    path = Path(os.path.abspath(given))
    for full in (path, path.parent.resolve() / path.name, path.resolve()):
        if full.is_relative_to(top):
            return full.relative_to(top).as_posix()
    raise UbunyeError(
        f"{given} is outside the repository {top}. Give a path inside it, or a link there."
    )


def matching(tree: Path, wanted: str, known: Sequence[str]) -> list[str]:
    """Return the file `wanted`, or the `known` notebooks with a task in that folder or glob."""
    if (tree / wanted).is_file():
        return [wanted]
    if (tree / wanted).is_dir():
        found = {n for n in known if wanted == "." or PurePosixPath(n).is_relative_to(wanted)}
    else:
        found = {path.relative_to(tree).as_posix() for path in tree.glob(wanted)} & set(known)
    return [name for name in sorted(found) if has_marked_task(tree / name)]


def earlier_names(name: str, top: Path, base: Path, known: Sequence[str]) -> list[str]:
    """Return what a notebook was renamed from: deleted notebooks that had one of its tasks."""
    gone = (other for other in known if not (top / other).exists())
    return [other for other in gone if _tasks(base / other) & _tasks(top / name)]


def named_files(code: str, top: Path) -> list[str]:
    """Return the working tree's files whose full paths are in the code, as it may read them."""
    names = re.findall(re.escape(str(top)) + r"""/([^\s"']{1,255})""", code)
    return [name for name in names if (top / name).is_file()]


def _tasks(path: Path) -> set[TaskName]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return set(task_bodies(path))
    return set()
