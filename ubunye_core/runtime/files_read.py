"""The files that a task's body reads by any route, as inputs. Each is hashed as it is opened."""

import glob
import os
import threading
from collections.abc import Callable, Container
from contextlib import suppress
from itertools import count

from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.dependencies import FILE_PREFIX
from ubunye_core.model.digests import content_tag, digest
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.locations import URL
from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.runtime.datasets import Location, measured, unmeasured
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.sources.disk import (
    DiskFile,
    DiskFiles,
    format_of,
    is_database,
    may_hold_secret,
    stamp_of,
)
from ubunye_core.sources.versions import (
    files_at,
    files_version,
    local_facts,
    no_version,
    with_version,
)

OTHER_FILES, MAY_HOLD_SECRET = "other files", "it may hold a secret"
# Gives a file's name in the receipt, and its location.
Namer = Callable[[str], tuple[str, str]]


class FilesRead:
    def __init__(self, recorder: Recorder, named: Namer, is_own: Callable[[str], bool]) -> None:
        self._recorder, self._named, self._is_own = recorder, named, is_own
        self.lock = threading.RLock()
        # None for what is no input.
        self._read: dict[str, Dataset | None] = {}
        self._unseen: set[str] = set()
        # The paths that a library's reader is reading now, by thread. Its listener records them.
        self._parsing: dict[int, str] = {}
        self._parsed: set[str] = set()
        self._parses = 0

    def has(self, path: str) -> bool:
        return path in self._read or path in self._parsed

    def add(self, path: str) -> None:
        """Record a file, a folder, a pattern or a URL."""
        with self.lock:
            if path in self._read or self._parsing.get(threading.get_ident()) == path:
                return
            try:
                files = {} if URL.match(path) else files_at(path)
                if not (files and all(map(stamp_of, files.values()))):
                    self._unseen.add(path)
                    return
                is_input = not all(self._is_own(f) or is_database(f) for f in files.values())
                self._read[path] = self._record(path, files) if is_input else None
            except (OSError, UbunyeError):
                self._unseen.add(path)

    def begin_parsing(self, path: str, was_opened: bool) -> bool:
        """Leave the file to a reader's listener, and return True, unless there are too many.

        If it `was_opened` only to be handed to that reader, that is no read of its own.
        """
        with self.lock:
            self._parses += 1
            if self._parses > MOST_FRAMES:
                return False
            if was_opened and (dataset := self._read.pop(path, None)):
                self._recorder.inputs.pop(dataset.name, None)
            self._parsed.add(path)
            self._parsing[threading.get_ident()] = path
            return True

    def end_parsing(self) -> None:
        self._parsing.pop(threading.get_ident(), None)

    def finish(self) -> None:
        """Say what could not be seen, and record the files as one if there are too many."""
        inputs, untracked = self._recorder.inputs, self._recorder.dependencies.untracked
        locations = {dataset.location for dataset in inputs.values()}
        self._parsing.clear()
        for path in sorted(self._parsed):
            # Its reader failed, and the code went on.
            if self._named(path)[1] not in locations and os.path.exists(path):
                self.add(path)
        for path in self._unseen - self._read.keys():
            if not (self._is_own(path) or self._named(path)[1] in locations):
                what = "a URL" if URL.match(path) else "a missing or special file"
                untracked[what] = "what it holds is not recorded"
        plain = {path: d for path, d in self._read.items() if d and d.hash_error != MAY_HOLD_SECRET}
        if plain and len(plain) + len(self._parsed) > MOST_FRAMES:
            for dataset in plain.values():
                if inputs.get(dataset.name) is dataset:
                    del inputs[dataset.name]
            inputs[OTHER_FILES] = self._combined(plain)

    def _record(self, path: str, files: dict[str, str]) -> Dataset:
        recorder, (name, location) = self._recorder, self._named(path)
        at, is_shown = Location(format_of(path), location), len(self._read) < MOST_FRAMES
        one = DiskFile(path) if "" in files else None
        value = one or DiskFiles({key: DiskFile(file) for key, file in files.items()})
        if not recorder.hashes_inputs:
            dataset = recorder.measure(name, "input", value, at)
        elif one and may_hold_secret(one):
            dataset, is_shown = self.secret(name, path, at), True
        elif is_shown:
            version = files_version(local_facts(files))
            dataset = with_version(recorder.measure(name, "input", value, at), version)
        else:
            dataset = measured(unmeasured(name, "input", at), value, recorder.spec.method)
        if is_shown:
            dataset = dataset.replace(name=unused(name, recorder.inputs))
            recorder.inputs[dataset.name] = dataset
        return dataset

    def secret(self, name: str, path: str, at: Location) -> Dataset:
        """Return an input with no digest. The receipt gets one under the store's own key."""
        self._recorder.dependencies.hidden[FILE_PREFIX + name] = content_tag(path)
        dataset = unmeasured(name, "input", at, MAY_HOLD_SECRET).replace(kind="file")
        return with_version(dataset, files_version(local_facts({"": path}, tagged=False)))

    def _combined(self, datasets: dict[str, Dataset]) -> Dataset:
        pattern = _pattern_of(list(datasets))
        at = Location("files", self._named(pattern)[1] if pattern else OTHER_FILES)
        why = next((d.hash_error for d in datasets.values() if d.hash_error), None)
        dataset = unmeasured(OTHER_FILES, "input", at, why)
        if why is None:
            found = digest(sorted((self._named(p)[0], d.data_hash) for p, d in datasets.items()))
            dataset = dataset.replace(data_hash=found, exact_hash=found, hash_method="files")
        dataset = dataset.replace(kind="file", about=counted(len(datasets), "file"))
        return with_version(dataset, _version_of(pattern) if self._recorder.hashes_inputs else None)


def _pattern_of(paths: list[str]) -> str | None:
    """Return a pattern that matches them all, by which they can be checked later."""
    depths = {path.count(os.sep) for path in paths}
    drives = {os.path.splitdrive(path)[0] for path in paths}
    if len(depths) > 1 or len(drives) > 1 or len(paths) == 1:
        return paths[0] if len(paths) == 1 else None
    folder, suffixes = os.path.commonpath(paths), {os.path.splitext(path)[1] for path in paths}
    stars = ["*"] * (depths.pop() - folder.count(os.sep))
    pattern = os.path.join(folder, *stars) + (suffixes.pop() if len(suffixes) == 1 else "")
    return None if glob.has_magic(folder) or folder == os.path.dirname(folder) else pattern


def _version_of(pattern: str | None) -> SourceVersion:
    with suppress(OSError, UbunyeError):
        if pattern:
            return files_version(local_facts(files_at(pattern)))
    return no_version("they are too many to check one by one")


def unused(name: str, taken: Container[str]) -> str:
    names = (name if number == 1 else f"{name}#{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)
