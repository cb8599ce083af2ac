"""Filling a scratch folder with the project, at a commit or as it is now, and with its data."""

import filecmp
import os
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.limits import GATE_MAX_MB, limit
from ubunye_core.store.root import STORE_FOLDER
from ubunye_nb.ci.repository import Repository, git

_TOOL_FOLDERS = re.compile(
    r"\.(git|ubunye|tox|nox|pixi|conda|hypothesis|ipynb_checkpoints|\w+_cache)"
    r"|node_modules|__pycache__|site-packages"
)
_ENVIRONMENT_FILES = ("pyvenv.cfg", "conda-meta")
# Each file counts for at least this much, so that the limit also bounds their number.
_BLOCK = 4096


class Trees:
    def __init__(self, repository: Repository, base: str, data: Sequence[str], spare: Path) -> None:
        """List the files to copy, with `data` in place of all ignored ones. Raises UbunyeError."""
        self._repository, self._top, self._base = repository, repository.top, base
        # A folder for git's own files.
        self._spare = spare
        # What the links out of the repository led to.
        self.linked: set[Path] = set()
        self._sizes: Counter[str] = Counter()
        self._total, self._limit = 0, limit(GATE_MAX_MB) * 2**20
        self._is_tool_folder = cache(_is_tool_folder)
        tracked = set(git(self._top, "ls-files", "-z").split("\0"))
        self._current = [path for path in repository.files() if self._is_project(path)]
        starts = data or [p for p in repository.ignored() if self._is_project(p)]
        self._data = []
        for start in starts:
            for path in self._walk(self._top / start, ()):
                if (name := path.relative_to(self._top).as_posix()) not in tracked:
                    self._count(start, path)
                    self._data.append(name)
        names = dict.fromkeys([*self._data, *filter(self._is_project, repository.untracked())])
        # The files that are copied though git does not track them.
        self.lacking = [
            name
            for name in names
            if (path := self._top / name).is_file()
            and not (path.is_symlink() and path.resolve().is_relative_to(self._top))
        ]
        # For a notebook that writes into a folder which git does not know of.
        self._new_folders = list(filter(self._is_project, repository.new_folders()))

    @property
    def shared(self) -> list[str]:
        """Return the files and folders of the working tree that the base gets too."""
        return [*self._data, *self._new_folders]

    def fill(self, folder: Path, is_base: bool, hidden: Collection[str] = ()) -> None:
        if is_base:
            self._repository.check_out(self._base, folder, self._spare)
            for store in list(folder.rglob(STORE_FOLDER)):
                shutil.rmtree(store, ignore_errors=True)
        else:
            folder.mkdir()
            self._copy((n for n in self._current if n not in hidden), folder, keeps_links=True)
        self._copy((name for name in self._data if name not in hidden), folder, keeps_links=False)
        self._cut_links(folder)
        self._copy(self._new_folders, folder, keeps_links=True)
        self._repository.lend_history(self._base, folder)

    def changed(self, base: Path, paths: Iterable[str]) -> list[str]:
        """Return the files at or under `paths` that differ in the base's copy, `base`."""
        wanted = set(paths)
        return sorted(
            name
            for name in {*self._current, *self._repository.files_at(self._base)}
            if wanted
            if not wanted.isdisjoint([name, *map(Path.as_posix, Path(name).parents)])
            and not _is_same(base / name, self._top / name)
        )

    def _is_project(self, path: str) -> bool:
        """Return whether a path exists, and is outside tool folders and environments."""
        parts = Path(path).parents[:-1]
        return (self._top / path).exists() and not any(
            self._is_tool_folder(self._top / folder) for folder in (*parts, Path(path))
        )

    def _walk(self, path: Path, parents: tuple[Path, ...]) -> Iterator[Path]:
        """Yield files and folders, even empty ones. Follow links that leave the project."""
        real = path.resolve()
        if not path.exists() or real in parents or self._is_tool_folder(path):
            return
        is_inner_link = path.is_symlink() and real.is_relative_to(self._top)
        if path.is_file() or path.is_dir():
            yield path
        if path.is_dir() and not is_inner_link:
            for entry in sorted(path.iterdir()):
                yield from self._walk(entry, (*parents, real))

    def _count(self, start: str, path: Path) -> None:
        size = max(path.stat().st_size, _BLOCK)
        self._sizes[start.partition("/")[0]] += size
        self._total += size
        if self._total > self._limit:
            largest = listed([name for name, _ in self._sizes.most_common()], 3)
            raise UbunyeError(
                f"The data to copy is over {self._limit / 2**20:,g} MB, most of it in {largest}. "
                f"Name what the notebooks need with --data PATH, or raise {GATE_MAX_MB}."
            )

    def _copy(self, paths: Iterable[str], folder: Path, keeps_links: bool) -> None:
        """Copy paths from the working tree, without replacing anything that the commit has."""
        for name in paths:
            source, copy = self._top / name, folder / name
            parents = (folder / parent for parent in Path(name).parents[:-1])
            if os.path.lexists(copy) or any(p.is_symlink() or p.is_file() for p in parents):
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink() and (keeps_links or source.resolve().is_relative_to(self._top)):
                copy.symlink_to(source.readlink())
            elif source.is_dir():
                copy.mkdir()
            else:
                shutil.copy2(source, copy)

    def _cut_links(self, folder: Path) -> None:
        """Replace links that lead out of the copy: a write through one would reach a real file."""
        links = [
            path
            for parent, folders, files in os.walk(folder)
            for name in (*folders, *files)
            if (path := Path(parent, name)).is_symlink()
        ]
        for link in links:
            name = link.relative_to(folder)
            written = Path(os.path.normpath((self._top / name).parent / link.readlink()))
            target = written if written.is_relative_to(self._top) else written.resolve()
            link.unlink()
            if target.is_relative_to(self._top):
                copy = folder / target.relative_to(self._top)
                link.symlink_to(os.path.relpath(copy, link.parent))
            else:
                self._copy_outside(target, link, name.as_posix())

    def _copy_outside(self, target: Path, copy: Path, name: str) -> None:
        paths, total = list(self._walk(target, ())), self._total
        for path in paths:
            self._count(name, path)
        self._total = total  # the other run has its own copy
        self.linked.update([target, *paths])
        for path in paths:
            destination = copy / path.relative_to(target)
            if path.is_dir():
                destination.mkdir()
            else:
                shutil.copy2(path, destination)


def _is_same(one: Path, other: Path) -> bool:
    if one.is_file() and other.is_file():
        return filecmp.cmp(one, other, shallow=False)
    return one.is_file() == other.is_file()


def _is_tool_folder(path: Path) -> bool:
    return bool(_TOOL_FOLDERS.fullmatch(path.name)) or any(
        os.path.exists(path / name) for name in _ENVIRONMENT_FILES
    )
