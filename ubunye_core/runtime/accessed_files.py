"""The files and tables that a task's body reads and writes itself: their names, and how many."""

import os
from collections.abc import Callable, Container
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, partial

from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.locations import URL
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.file_outputs import FileOutputs
from ubunye_core.runtime.file_watcher import FileWatcher, absolute
from ubunye_core.runtime.files_read import OTHER_FILES, FilesRead, unused
from ubunye_core.runtime.files_written import FilesWritten
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.runtime.sites import current_site

_TOO_MANY = f"only the first {MOST_FRAMES} are recorded"


@dataclass(frozen=True)
class Written:
    """What went to a database, to a URL, or through Spark."""

    # Tells apart two files or tables that get the same name.
    target: object
    dataset: Dataset
    # Completes the dataset once the body has ended. It returns None for a deleted scratch file.
    at_end: Callable[[Dataset], Dataset | None]


class AccessedFiles:
    def __init__(self, recorder: Recorder, record_outputs: bool) -> None:
        self._recorder, self.records_outputs = recorder, record_outputs
        self._written: dict[str, Written] = {}
        self._overflowed = False
        self._reads = 0
        # Not a bound method: the cycle would keep the run's frames alive.
        self.named = partial(_named, recorder)
        # Only for full paths, which `%cd` cannot move.
        self._named = named = cache(self.named)
        self.writes = FilesWritten(partial(_note_append, recorder))
        self.reads = FilesRead(recorder, named, self.writes.is_own)
        self.watcher = FileWatcher(recorder, named, self.reads, self.writes)
        self.lock = self.reads.lock

    def watching(self, is_mine: Callable[[], bool]) -> AbstractContextManager[None]:
        """Notice files while the body runs. `is_mine` says if this thread works for this run."""
        return self.watcher.watching(is_mine)

    def note_read(self, path: str) -> None:
        """Record a file, a folder or a pattern that native code is about to read."""
        if place := place_of(path):
            self.reads.add(place)

    def note_write(self, path: str) -> None:
        """Record what will be at this path when the body ends. Native code is about to write it."""
        if (place := place_of(path)) and URL.match(place):
            self._recorder.dependencies.unseen_writes.add("a URL as the target")
        elif place:
            self.writes.open(place, "w", may_be_folder=True)

    def may_read(self) -> bool:
        self._reads += 1
        if self._reads > MOST_FRAMES:
            self._recorder.dependencies.untracked[OTHER_FILES] = _TOO_MANY
        return self._reads <= MOST_FRAMES

    def has_written(self, target: object) -> bool:
        is_own_file = isinstance(target, str) and self.writes.is_own(target)
        return is_own_file or any(written.target == target for written in self._written.values())

    def note_append(self, name: str, target: object) -> None:
        """Note a coming append, unless it only adds to what this run has written."""
        if not self.has_written(target):
            self._recorder.dependencies.appends.add(name)

    def wrote(self, name: str, target: object, adds: bool, make: Callable[[str], Written]) -> None:
        """Record `make(name)` as an output. It replaces an earlier write, unless it `adds`."""
        if not self.records_outputs:
            return
        with self.lock:
            if adds or (name in self._written and self._written[name].target != target):
                name = unused(name, self._written)
            if name in self._written or len(self._written) < MOST_FRAMES:
                site, made = current_site(), make(name)
                dataset = made.dataset.replace(site=made.dataset.site or site)
                self._written[name] = replace(made, dataset=dataset)
            else:
                self._overflowed = True

    def outputs(self, taken: Container[str]) -> dict[str, Dataset]:
        """Return what was written. A name in `taken`, as of a frame, gets its format added."""
        if not self.records_outputs:
            return {}
        ended = ((name, written.at_end(written.dataset)) for name, written in self._written.items())
        datasets = [dataset.replace(name=name) for name, dataset in ended if dataset]
        self.watcher.find_unseen_writes()
        covered = [dataset.location for dataset in datasets]
        datasets += FileOutputs(self._recorder, self._named, self.writes).measure(covered)
        if self._overflowed:
            datasets.append(unmeasured(OTHER_FILES, "output", Location("files"), _TOO_MANY))
        found: dict[str, Dataset] = {}
        for dataset in datasets:
            name = unused(dataset.name, found)
            label = unused(f"{name} ({dataset.format})", found) if name in taken else name
            found[label] = dataset.replace(name=label)
        return found


def place_of(path: str) -> str | None:
    """Return a URL as it is, and a local path in full."""
    path = path.removeprefix("file://")
    return path if URL.match(path) else absolute(os.path.expanduser(path))


def _named(recorder: Recorder, path: str) -> tuple[str, str]:
    """Return a file's name in the receipt, and its location."""
    location = recorder.location(path)
    # Outside the root a path differs by machine, and the name is what runs are matched by.
    name = os.path.basename(location) if os.path.isabs(location) else location
    # Each day's file is the same output, and should be compared with the day before's.
    if (dt := recorder.variables["dt"]) and len(dt) >= 4:
        name = name.replace(dt, "{{ dt }}")
    return name, location


def _note_append(recorder: Recorder, path: str) -> None:
    recorder.dependencies.appends.add(_named(recorder, path)[0])
