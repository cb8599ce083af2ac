"""Keeping the base's receipts from one gate to the next, in the user's cache folder.

They have no snapshots, so they can only show that nothing changed. For any other verdict, the gate
runs the base.
"""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

import ubunye_core
from ubunye_core.gate.base_and_head import NotebookOutcome, Side
from ubunye_core.model.digests import digest
from ubunye_core.model.limits import GATE_CACHE_MB, limit
from ubunye_core.model.receipt import Receipt, Record, UnreadableError
from ubunye_core.store.atomic import write_atomically
from ubunye_nb.ci.guard.trace import stamp

# A shell changes these from one command to the next.
_SHELL_VARIABLES = ("_", "OLDPWD", "SHLVL", "COLUMNS", "LINES")


class _Notebook(Record):
    name: str
    receipts: list[Receipt]
    left_out: int


class CachedBase(Record):
    notebooks: list[_Notebook]
    # Of the files that git lacks, those that the run did without, and those that it only wrote.
    made: list[str]
    outputs: list[str]
    # The state of each file that it read and that the commit does not fix, by its full path.
    stamps: dict[str, str]

    @classmethod
    def of(
        cls, side: Side, made: Iterable[str], outputs: Iterable[str], stamps: dict[str, str]
    ) -> "CachedBase":
        notebooks = [
            _Notebook(name=one.notebook, receipts=list(one.receipts), left_out=one.left_out)
            for one in side
        ]
        return cls(notebooks=notebooks, made=sorted(made), outputs=sorted(outputs), stamps=stamps)

    @property
    def side(self) -> Side:
        return [NotebookOutcome(n.name, n.receipts, left_out=n.left_out) for n in self.notebooks]


class BaseCache:
    def __init__(self, *facts: object) -> None:
        """`facts` are what the run depends on in the project. This adds those of the machine."""
        self._most = limit(GATE_CACHE_MB) * 2**20
        self._folder = user_cache_path("ubunye-nb", appauthor=False) / "bases"
        key = digest(json.dumps([facts, list(_machine())], default=str)) if self._most else ""
        self._path = self._folder / f"{key[-40:]}.json"

    def load(self) -> CachedBase | None:
        with suppress(OSError, UnreadableError):
            found = CachedBase.from_json(self._path.read_bytes()) if self._most else None
            if found and all(stamp(path) == was for path, was in found.stamps.items()):
                return found
        return None

    def save(self, base: CachedBase) -> None:
        """Keep it, and drop the oldest that no longer fit. The gate can do without a cache."""
        if not self._most:
            return
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path, base.model_dump_json().encode(), 0o600)
            total = 0
            for path in sorted(self._folder.iterdir(), key=os.path.getmtime, reverse=True):
                if (total := total + path.stat().st_size) > self._most:
                    path.unlink()


def is_repeated(before: Side, after: Side) -> bool:
    """Return whether the sides have the same results to the last digest, under any name."""

    def digests(side: Side) -> set[tuple[str | None, ...]]:
        runs = (run for outcome in side for run in outcome.receipts)
        outputs = (o for run in runs for o in run.outputs if not o.never_compared)
        return {(o.data_hash, o.order_hash, o.exact_hash) for o in outputs if not o.intermediate}

    return digests(before) <= digests(after)


def _machine() -> Iterator[object]:
    # A notebook may ask for today's date.
    yield sys.executable, sys.version, time.localtime()[:3], time.gmtime()[:3], time.tzname
    yield sorted(item for item in os.environ.items() if item[0] not in _SHELL_VARIABLES)
    for folder in map(Path, filter(os.path.isdir, sys.path)):
        names = (n for n in os.listdir(folder) if n.endswith((".dist-info", ".egg-info", ".pth")))
        yield [(name, stamp(folder / name)) for name in sorted(names)]
    # An editable install of ours changes without a new version.
    for package in (Path(ubunye_core.__file__).parent, Path(__file__).parents[1]):
        yield [stamp(file) for kind in ("*.py", "*.so") for file in sorted(package.rglob(kind))]
