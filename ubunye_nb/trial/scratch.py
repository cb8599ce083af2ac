"""The folder in which both sides run, one after the other, under the guard."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import ubunye_core
from ubunye_core.errors import UbunyeError, listed
from ubunye_core.keeping.spark_copies import TABLES_URI
from ubunye_core.llm.settings import PRICES, STORE
from ubunye_core.redaction import redacted
from ubunye_core.store import Store
from ubunye_core.store.root import STORE_FOLDER
from ubunye_nb import guard
from ubunye_nb.guard.bounds import SETTINGS_VARIABLE
from ubunye_nb.trial.repository import without_git_variables


@dataclass(frozen=True)
class Scratch:
    """Both sides get the same path, so that one in a table or a parameter is no difference."""

    folder: Path
    original: Path
    # The store's root, from the top of the repository.
    root: str
    refuses_writes: bool

    @property
    def tree(self) -> Path:
        return self.folder / "tree" / self.original.name

    @property
    def temporary(self) -> Path:
        return self.folder / "tmp"

    @property
    def _journal(self) -> Path:
        return self.folder / "journal"

    def store(self) -> Store:
        return Store(self.tree / self.root, f"{STORE_FOLDER}/lineage", "filesystem")

    def environment(self) -> dict[str, str]:
        given = without_git_variables()
        given.pop(TABLES_URI, None)
        for name in given.keys() & {STORE, PRICES}:
            path = Path(given[name])
            if path.is_absolute() and path.resolve().is_relative_to(self.original):
                given[name] = str(self.tree / path.resolve().relative_to(self.original))
        ours = [str(Path(ubunye_core.__file__).parent), str(Path(__file__).parents[1])]
        settings = {
            "original": str(self.original),
            "copy": str(self.tree),
            "scratch": str(self.folder),
            "journal": str(self._journal),
            "refuses_writes": self.refuses_writes,
            "tools": ours,
        }
        paths = [str(self.folder / "startup"), *filter(None, [given.get("PYTHONPATH")])]
        # An environment in the working tree would gain compiled files.
        tools = [sys.prefix, *ours]
        if any(Path(tool).resolve().is_relative_to(self.original) for tool in tools):
            given["PYTHONDONTWRITEBYTECODE"] = "1"
        return given | {
            SETTINGS_VARIABLE: json.dumps(settings),
            "PYTHONPATH": os.pathsep.join(paths),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.temporary)),
        }

    def objection(self, outdated: Callable[[list[str]], list[str]]) -> str | None:
        """What the guard saw, since it was last asked, that leaves a run unfit to judge.

        `outdated` says which of the paths that it read in the working tree it should not have.
        """
        notes = [json.loads(row) for row in self._journal.read_bytes().splitlines()]
        self._journal.write_bytes(b"")
        writes, imports, reads = (
            list(dict.fromkeys(redacted(what) for kind, what in notes if kind == wanted))
            for wanted in ("write", "import", "read")
        )
        if writes:
            return (
                f"it tried to write to {listed(writes, 3)}, outside its scratch folder, and that "
                "was refused. Write to a relative path, or pass --allow-external-writes."
            )
        if imports:
            return (
                f"it runs {listed(imports, 3)} from the working tree, and not from its own copy. "
                "Import it by name, or by a relative path."
            )
        if newer := outdated(reads):
            return (
                f"it reads {listed(newer, 3)} from the working tree, where that has changed. "
                "Read it by a relative path."
            )
        if ["model", ""] in notes:
            return (
                "it calls a model outside a task, or in another process, where that cannot be "
                "replayed. The call was refused. Make it in a task's own process."
            )
        if not notes:
            return "its kernel did not load the gate's guard. Use one that keeps PYTHONPATH."
        return None

    def clear_tree(self) -> None:
        """All but the kept rows and code, which the other side's diffs need."""
        private, aside = self.tree / self.root / STORE_FOLDER / "private", self.folder / "private"
        if private.exists():
            private.rename(aside)
        with TemporaryDirectory(dir=self.folder) as bin:  # it can delete read-only folders too
            self.tree.rename(Path(bin, "tree"))

    def restore_private(self) -> None:
        if (aside := self.folder / "private").exists():
            (store := self.tree / self.root / STORE_FOLDER).mkdir(parents=True, exist_ok=True)
            aside.rename(store / "private")


@contextmanager
def scratch_for(original: Path, root: str, refuses_writes: bool) -> Iterator[Scratch]:
    if Path(gettempdir()).resolve().is_relative_to(original):
        raise UbunyeError(
            "The folder for temporary files is in the repository. Set TMPDIR to another."
        )
    with TemporaryDirectory(prefix="ubunye-", ignore_cleanup_errors=True) as name:
        scratch = Scratch(Path(name).resolve(), original, root, refuses_writes)
        startup = scratch.folder / "startup"
        shutil.copytree(Path(guard.__file__).parent, startup / "ubunye_guard")
        (startup / "sitecustomize.py").write_text(guard.SITECUSTOMIZE)
        for folder in (scratch.temporary, scratch.tree.parent):
            folder.mkdir()
        (scratch.folder / "journal").touch()
        yield scratch
