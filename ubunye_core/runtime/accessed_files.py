"""The files and tables that a task's body reads and writes itself: their names, and how many."""

import os
from collections.abc import Callable, Container
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, partial

from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.locations import URL, local_path
from ubunye_core.model.receipt import Dataset
from ubunye_core.model.redaction import redacted
from ubunye_core.runtime import stand_ins
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.file_outputs import FileOutputs, as_diverted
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
        self.named = partial(named, recorder)
        # Only for full paths, which `%cd` cannot move.
        self._named = cache(self.named)
        self.writes = FilesWritten(partial(_note_append, recorder))
        self.reads = FilesRead(recorder, self._named, self.writes.is_own)
        self.watcher = FileWatcher(recorder, self._named, self.reads, self.writes, record_outputs)
        self.lock = self.reads.lock

    def watching(self, is_mine: Callable[[], bool]) -> AbstractContextManager[None]:
        """Notice files while the body runs. `is_mine` says if this thread works for this run."""
        return self.watcher.watching(is_mine)

    def note_read(self, path: str) -> None:
        """Record a file, a folder or a pattern that native code is about to read."""
        if place := stand_ins.written_for(path) or place_of(path):
            self.reads.add(place)

    def note_write(self, path: str) -> None:
        """Record what will be at this path when the body ends. Native code is about to write it."""
        if (place := place_of(path)) and not URL.match(place):
            self.writes.open(place, "w", may_be_folder=True)
        elif place and not stand_ins.FOLDER:  # the gate would divert the write, or refuse it
            self._recorder.dependencies.unseen_writes.add("a URL as the target")

    def divert(self, path: str, keeps: bool, how: str) -> str | None:
        """Return the path to write instead, if the gate diverts this write.

        The write `keeps` what is there if it appends or edits. `how` is compared with the content.
        """
        event = stand_ins.STAND_IN_EVENT
        stand_in = stand_ins.ask(event, path, keeps, True) if self.records_outputs else None
        return stand_in if stand_in and self.writes.divert(stand_in, how) else None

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
        for path, how in self.writes.diverted.items():  # Spark's
            name, location = self._named(path)
            datasets = [
                as_diverted(d, name, [how]) if d.location == location else d for d in datasets
            ]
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
    path = local_path(path)
    return path if URL.match(path) else absolute(os.path.expanduser(path))


def named(recorder: Recorder, path: str) -> tuple[str, str]:
    """Return a file's name in the receipt, and its location."""
    if target := stand_ins.target_of(path):
        # In full: both sides of the gate are on one machine, and another target is a change.
        name = location = redacted(target)
    else:
        location = recorder.location(path)
        # Outside the root a path differs by machine, and the name is what runs are matched by.
        name = os.path.basename(location) if os.path.isabs(location) else location
    # Each day's file is the same output, and should be compared with the day before's.
    if (dt := recorder.variables["dt"]) and len(dt) >= 4:
        name = name.replace(dt, "{{ dt }}")
    return name, location


def _note_append(recorder: Recorder, path: str) -> None:
    recorder.dependencies.appends.add(named(recorder, path)[0])
