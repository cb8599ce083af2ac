"""The cache's files: for each key, what some runs left and the conditions for using it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ubunye_core.model.dependencies import Parameter
from ubunye_core.model.limits import CELL_CACHE_MB, limit
from ubunye_core.model.receipt import Dataset, ExpectationResult, Record, UnreadableError
from ubunye_core.store import Store
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.root import prepare
from ubunye_core.store.signing import is_signed, signature

# A cell whose source file goes back and forth has one for each content.
_MOST_FOR_A_KEY = 8


class NotCachedError(Exception):
    """A hit would not equal a real run. The message says why, and quotes no data."""


class Entry(Record):
    run_id: str
    seconds: float
    # As its receipt had them, but with real names.
    inputs: list[Dataset]
    outputs: list[Dataset]
    # The class of each table and array in its variables, by its number among the outputs.
    types: dict[int, str]
    expectations: list[ExpectationResult]
    backend: str
    code_labels: list[str]
    parameters: dict[str, Parameter]
    hidden_labels: list[str]
    libraries: list[str]
    packages: dict[str, str]
    # The digest of each environment variable and random state that it read, by label.
    ambient: dict[str, str]
    # The generators that it seeded.
    seeded: list[str]
    # Whether each path that it made, removed or looked for in vain was there afterwards.
    paths: dict[str, bool]
    # The mark of each variable that it may have set to what it already was.
    marks: dict[str, str]
    # The variables that it changed in place, and those that it may have before it bound them anew.
    changed: list[str]
    touched: list[str]
    bound: list[str]
    deleted: list[str]
    # The numbers of the arrays that cannot be written to.
    read_only: list[int]
    # The signature of the file that has its variables and what it showed.
    state: str = ""


class Entries:
    """They are private, and only this user's key opens them."""

    def __init__(self, store: Store) -> None:
        self._private = store.private.folder
        self._folder = self._private / "cache"

    def of(self, key: str) -> Iterator[Entry]:
        """Yield the key's entries, newest first."""
        for path in sorted(self._files(f"{key}-*.entry"), key=_modified, reverse=True):
            with suppress(OSError, UnreadableError, UnicodeError):
                claimed, _, data = path.read_bytes().partition(b"\n")
                if is_signed(key.encode() + data, claimed.decode()):
                    yield Entry.from_json(data)

    def state(self, key: str, entry: Entry) -> bytes:
        """Return the entry's pickle. Raises NotCachedError."""
        path = self._folder / f"{key}-{entry.run_id}.entry"
        with suppress(OSError):
            if is_signed(data := path.with_suffix(".pickle").read_bytes(), entry.state):
                path.touch()
                return data
        raise NotCachedError("what it left is missing or damaged")

    def add(self, key: str, entry: Entry, state: bytes) -> None:
        """Raises OSError or UbunyeError."""
        prepare(self._private)
        path = self._folder / f"{key}-{entry.run_id}.entry"
        data = entry.replace(state=signature(state)).to_json()
        write_atomically(path.with_suffix(".pickle"), state, 0o600)
        write_atomically(path, f"{signature(key.encode() + data)}\n".encode() + data, 0o600)
        for old in sorted(self._files(f"{key}-*.entry"), key=_modified)[:-_MOST_FOR_A_KEY]:
            _remove(old)
        self._trim(limit(CELL_CACHE_MB) * 2**20)

    def remove(self, key: str, entry: Entry) -> None:
        _remove(self._folder / f"{key}-{entry.run_id}.entry")

    def clear(self) -> None:
        for path in self._files("*"):
            path.unlink(missing_ok=True)

    def _trim(self, most_bytes: float) -> None:
        """Remove the entries that were used longest ago, until the rest fit."""
        sizes = {path: _size(path) for path in self._files("*.pickle")}
        excess = sum(sizes.values()) - most_bytes
        entries = (path.with_suffix(".entry") for path in sizes) if excess > 0 else ()
        for path in sorted(entries, key=_modified):
            if excess > 0:
                excess -= sizes[path.with_suffix(".pickle")]
                _remove(path)

    def _files(self, pattern: str) -> list[Path]:
        return list(self._folder.glob(pattern))


def _remove(entry: Path) -> None:
    for path in (entry, entry.with_suffix(".pickle")):
        path.unlink(missing_ok=True)


def _modified(path: Path) -> int:
    with suppress(OSError):  # another kernel may have removed it
        return os.stat(path).st_mtime_ns
    return 0


def _size(path: Path) -> int:
    with suppress(OSError):
        return os.stat(path).st_size
    return 0
