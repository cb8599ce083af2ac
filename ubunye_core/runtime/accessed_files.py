"""The files and tables that a task's body reads and writes itself: their names, and how many."""

import os
import threading
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.recorder import Recorder

_TOO_MANY = f"only the first {MOST_FRAMES} are recorded"
_OTHER_FILES = "other files"


@dataclass(frozen=True)
class Written:
    # Tells apart two files or tables that get the same name.
    target: object
    dataset: Dataset
    # Completes the dataset once the body has ended. It returns None for a deleted scratch file.
    at_end: Callable[[Dataset], Dataset | None]


class AccessedFiles:
    def __init__(self, recorder: Recorder, record_outputs: bool) -> None:
        self._recorder, self._record_outputs = recorder, record_outputs
        self._written: dict[str, Written] = {}
        self._overflowed = False
        self._reads = 0
        self.lock = threading.Lock()

    @contextmanager
    def watching(self, is_mine: Callable[[], bool]) -> Iterator[None]:
        """Notice files while the body runs. `is_mine` says if this thread works for this run."""
        yield

    def note_read(self, path: str) -> None:
        """Record a file, a folder or a pattern that native code is about to read."""

    def note_write(self, path: str) -> None:
        """Record what will be at this path when the body ends. Native code is about to write it."""

    def named(self, path: str) -> tuple[str, str]:
        """Return a file's name in the receipt, and its location."""
        location = self._recorder.location(path)
        # Outside the root a path differs by machine, and the name is what runs are matched by.
        name = os.path.basename(location) if os.path.isabs(location) else location
        # Each day's file is the same output, and should be compared with the day before's.
        if (dt := self._recorder.variables["dt"]) and len(dt) >= 4:
            name = name.replace(dt, "{{ dt }}")
        return name, location

    def may_read(self) -> bool:
        self._reads += 1
        if self._reads > MOST_FRAMES:
            self._recorder.dependencies.untracked[_OTHER_FILES] = _TOO_MANY
        return self._reads <= MOST_FRAMES

    def has_written(self, target: object) -> bool:
        return any(written.target == target for written in self._written.values())

    def note_append(self, name: str, target: object) -> None:
        """Note a coming append, unless it only adds to what this run has written."""
        if not self.has_written(target):
            self._recorder.dependencies.appends.add(name)

    def wrote(self, name: str, target: object, adds: bool, make: Callable[[str], Written]) -> None:
        """Record `make(name)` as an output. It replaces an earlier write, unless it `adds`."""
        if not self._record_outputs:
            return
        with self.lock:
            if adds or (name in self._written and self._written[name].target != target):
                name = unused(name, self._written)
            if name in self._written or len(self._written) < MOST_FRAMES:
                self._written[name] = make(name)
            else:
                self._overflowed = True

    def outputs(self, taken: Container[str]) -> dict[str, Dataset]:
        """Return what was written. A name in `taken`, as of a frame, gets its format added."""
        found = {}
        for name, written in self._written.items():
            if dataset := written.at_end(written.dataset):
                label = f"{name} ({dataset.format})" if name in taken else name
                found[label] = dataset.replace(name=label)
        if self._overflowed:
            found[_OTHER_FILES] = unmeasured(_OTHER_FILES, "output", Location("files"), _TOO_MANY)
        return found


def unused(name: str, taken: Container[str]) -> str:
    names = (name if number == 1 else f"{name}#{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)
