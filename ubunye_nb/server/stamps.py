"""A digest that changes when the panel has something new to show, from files' times alone."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ubunye_core.model.digests import digest
from ubunye_core.model.locations import DISPLAY, MEMORY, METRIC, URL, VERSION
from ubunye_core.sources.databases.catalog import IN_FILE
from ubunye_nb.server.notebook import OpenNotebook
from ubunye_nb.server.workspace import OutsideError, Workspace

MOST_WATCHED = 500
# What cannot be watched is taken to change this often.
_RECHECK_SECONDS = 30
_MOST_ENTRIES = 300
_NO_FILES = (MEMORY, DISPLAY, METRIC)


def watched_for(notebook: OpenNotebook) -> list[str]:
    """Return the files whose change could make a cell stale."""
    store, found = notebook.store, set[str]()
    for run in (state.run for state in notebook.states if state.run):
        for dataset in (*run.inputs, *run.outputs):
            location, version = store.names.reveal(dataset.location), dataset.source_version
            if version and version.kind == IN_FILE:
                database = location.rpartition(":")[0]
                found |= {database, f"{database}-wal", f"{database}.wal"}
            elif not (location in _NO_FILES or dataset.format == VERSION or URL.match(location)):
                found.add(location)
    if notebook.site.kernel:
        log = notebook.site.kernel().log
        for execution in log.executions:
            helpers = (log.helpers.path(module) for module, _ in execution.helpers)
            found.update(map(store.location, (*execution.found, *execution.stamps, *helpers)))
    # The root of the file system is outside the server's, and so is rechecked by the clock.
    return sorted(found) if len(found) <= MOST_WATCHED else [os.sep]


def stamp(workspace: Workspace, path: str, watched: Iterable[str]) -> str:
    """Cover the receipts of the store at `path`, and the `watched` files, named from its root."""
    store = workspace.unchecked_store(path)
    is_remote = URL.match(store.lineage)
    receipts = _clock() if is_remote else list(_folders(workspace.inside(store.lineage), 3))
    return digest([receipts, [_state(workspace, store.root / name) for name in watched]])


def _folders(folder: Path, depth: int) -> Iterator[tuple[str, int]]:
    with suppress(OSError):
        yield folder.name, folder.stat().st_mtime_ns
        for entry in sorted(os.scandir(folder), key=lambda e: e.name) if depth else ():
            if entry.is_dir(follow_symlinks=False):
                yield from _folders(Path(entry.path), depth - 1)


def _state(workspace: Workspace, path: Path) -> object:
    try:
        real = workspace.inside(path)
    except OutsideError:
        return _clock()
    if any(char in str(path) for char in "*?[") and not real.exists():
        return _clock()
    found = list(islice(_times(str(real)), _MOST_ENTRIES))
    return found if len(found) < _MOST_ENTRIES else [found, _clock()]


def _times(path: str) -> Iterator[tuple[int, int]]:
    with suppress(OSError):
        facts = os.lstat(path)
        yield facts.st_mtime_ns, facts.st_size
        for name in () if os.path.islink(path) else sorted(os.listdir(path)):
            yield from _times(os.path.join(path, name))


def _clock() -> float:
    return time.time() // _RECHECK_SECONDS
