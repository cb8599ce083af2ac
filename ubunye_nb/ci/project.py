"""The notebooks of one side, and which of them make files for which."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from ubunye_nb.ci.file_use import cells_with_code, file_use
from ubunye_nb.ci.path_patterns import shared
from ubunye_nb.notebooks.files import has_marked_task, is_notebook, paired_files


class Project:
    def __init__(self, tree: Path, files: Iterable[str]) -> None:
        """`files` are those that git tracks or would offer to add. They are read on first use."""
        self.tree, self.files = tree, frozenset(files)
        self.use = cache(partial(file_use, tree))
        self.cells = cache(lambda name: cells_with_code(tree / name))

    @cached_property
    def notebooks(self) -> list[str]:
        paths = (self.tree / name for name in self.files)
        found = (path for path in paths if path.is_file() and is_notebook(path))
        return sorted({self.to_run(path.relative_to(self.tree).as_posix()) for path in found})

    def has(self, name: str) -> bool:
        return (self.tree / name).is_file()

    def is_marked(self, name: str) -> bool:
        return has_marked_task(self.tree / name)

    def mentions(self, name: str, files: Iterable[str]) -> bool:
        text = (self.tree / name).read_bytes() if self.has(name) else b""
        return any(os.fsencode(PurePosixPath(file).name) in text for file in files)

    def pair(self, name: str) -> list[str]:
        """Return the files that hold this notebook, with the one to run first."""
        paths = (path for path in paired_files(self.tree / name) if path.is_relative_to(self.tree))
        names = [path.relative_to(self.tree).as_posix() for path in paths]
        # An ignored copy would be the same on both sides.
        return [name for name in names if name in self.files] or [name]

    def to_run(self, name: str) -> str:
        return self.pair(name)[0]

    def matching(self, wanted: str) -> list[str]:
        """Return the notebooks in a folder, or those that match a pattern."""
        if (self.tree / wanted).is_dir():
            inside = [n for n in self.notebooks if PurePosixPath(n).is_relative_to(wanted)]
            return self.notebooks if wanted == "." else inside
        found = {path.relative_to(self.tree).as_posix() for path in self.tree.glob(wanted)}
        return [name for name in self.notebooks if not found.isdisjoint(self.pair(name))]

    def handed(self, writer: str, reader: str) -> list[str]:
        """Return patterns for the files that, by their code, one writes and the other reads."""
        # A notebook that runs the other makes those files itself.
        if writer == reader or writer in self.use(reader).code:
            return []
        return shared(self.use(writer).writes, self.use(reader).reads)

    def ordered(self, names: Sequence[str], seen: Mapping[str, Collection[str]]) -> list[str]:
        """Put writers first, and else keep the order. `seen` has a reader's known writers."""
        waiting, order = list(names), []

        def is_ready(name: str, by_code: bool) -> bool:
            return not any(
                other in seen.get(name, ()) or (by_code and self.handed(other, name))
                for other in waiting
            )

        while waiting:
            ready = (n for by_code in (True, False) for n in waiting if is_ready(n, by_code))
            order.append(next(ready, waiting[0]))
            waiting.remove(order[-1])
        return order
