"""The files that a task's body reads and writes itself, as inputs and outputs."""

import io
import os
import re
import threading
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from ubunye_core.digests import digest
from ubunye_core.frames import is_frame
from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.inference.plain import TooLargeError, spelling
from ubunye_core.receipt import Dataset, SourceVersion
from ubunye_core.recording.datasets import URL, Place, unmeasured
from ubunye_core.recording.recorder import Recorder
from ubunye_core.tasks.files.versions import local_version, no_version, with_version
from ubunye_core.tasks.watching import FileCall

_TOO_MANY = f"only the first {MOST_FRAMES} are recorded"
_OTHER_FILES = "other files"
# These say how the bytes are packed or where they go, and not what the table holds.
_NOT_CONTENT = {"chunksize", "columns", "compression", "engine", "sheet_name", "storage_options"}


class TouchedFiles:
    def __init__(self, recorder: Recorder, record_outputs: bool) -> None:
        self._recorder, self._record_outputs = recorder, record_outputs
        self._written: dict[str, tuple[str, Dataset]] = {}
        self._overflowed = False
        self._reads = 0
        self._lock = threading.Lock()

    def before(self, call: FileCall) -> Callable[[Any], None] | None:
        """What to do with the call's result; None if it is not about a file."""
        path = _path_of(call.file)
        if path is None:
            return None
        if call.frame is not None:
            return partial(self._wrote, call, path)
        is_own = any(path == written for written, _ in self._written.values())
        if is_own or not (URL.match(path) or os.path.exists(path)):
            return None
        self._reads += 1
        if self._reads > MOST_FRAMES:
            self._recorder.dependencies.untracked[_OTHER_FILES] = _TOO_MANY
            return None
        version = _version(path) if self._recorder.hashes_inputs else None
        return partial(self._read, call, path, version)

    def outputs(self) -> dict[str, Dataset]:
        """A file that is gone again was only scratch."""
        found = {
            name: with_version(dataset, _version(path))
            for name, (path, dataset) in self._written.items()
            if URL.match(path) or os.path.exists(path)
        }
        if self._overflowed:
            found[_OTHER_FILES] = unmeasured(_OTHER_FILES, "output", Place("files"), _TOO_MANY)
        return found

    def _read(self, call: FileCall, path: str, version: SourceVersion | None, result: Any) -> None:
        place, name = self._place(call, path)
        # Every sheet of a workbook, or every table of a page.
        parts = dict(enumerate(result)) if isinstance(result, list) else result
        frames = (
            {f"{name}#{k}": f for k, f in parts.items()}
            if isinstance(parts, dict)
            else {name: result}
        )
        for label, frame in frames.items():
            if is_frame(frame):
                dataset = self._recorder.measure(label, "input", frame, place)
            else:
                dataset = unmeasured(label, "input", place, "it was read in chunks")
            with self._lock:
                inputs = self._recorder.inputs
                if label not in inputs or inputs[label].exact_hash != dataset.exact_hash:
                    label = _unused(label, inputs)
                    inputs[label] = with_version(dataset, version).model_copy(
                        update={"name": label}
                    )

    def _wrote(self, call: FileCall, path: str, result: object) -> None:
        if not self._record_outputs:
            return
        place, name = self._place(call, path)
        # A second write replaces the first, unless it adds to the file.
        adds = str(call.options.get("mode", "")).startswith("a") or isinstance(call.file, io.IOBase)
        with self._lock:
            is_another = self._written.get(name, (path,))[0] != path
            if adds or is_another or {"startrow", "startcol"} & call.options.keys():
                name = _unused(name, self._written)
            if name not in self._written and len(self._written) >= MOST_FRAMES:
                self._overflowed = True
                return
            frame = _as_written(call)
            dataset = self._recorder.measure(name, "output", frame, place)
            options = {k: _spelt(v) for k, v in call.options.items() if k not in _NOT_CONTENT}
            if call.options.get("header", True) is not True or options.get("orient") == "'values'":
                # Without its own names, a column is known only by its position.
                options["order"] = list(map(str, getattr(frame, "columns", ())))
            self._written[name] = (
                path,
                dataset.model_copy(update={"write_options_hash": digest(options)}),
            )

    def _place(self, call: FileCall, path: str) -> tuple[Place, str]:
        location = self._recorder.location(path)
        # Outside the root a path differs by machine, and the name is what runs are matched by.
        name = os.path.basename(location) if os.path.isabs(location) else location
        # Each day's file is the same output, and should be compared with the day before's.
        if (dt := self._recorder.variables["dt"]) and len(dt) >= 4:
            name = name.replace(dt, "{{ dt }}")
        part = call.options.get("sheet_name", call.options.get("key"))
        return Place(call.format, location), f"{name}#{part}" if isinstance(
            part, str | int
        ) else name


def _path_of(file: object) -> str | None:
    name: Any = file
    if isinstance(file, io.IOBase):
        name = getattr(file, "name", None)
    with suppress(TypeError, ValueError):
        path = os.fsdecode(name)
        if URL.match(path):
            return re.sub("^file://", "", path)
        # Some readers take the document itself in place of a path.
        return None if "\n" in path or "\0" in path else os.path.abspath(os.path.expanduser(path))
    return None


def _version(path: str) -> SourceVersion:
    if URL.match(path):
        return no_version("pandas fetched it, and a second request might not get the same")
    try:
        return local_version(path)
    except OSError as error:
        return no_version(f"listing it failed: {error.strerror}")


def _unused(name: str, taken: Container[str]) -> str:
    names = (name if number == 1 else f"{name}#{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)


def _as_written(call: FileCall) -> Any:
    frame, columns = call.frame, call.options.get("columns")
    if columns is not None and frame.ndim == 2:
        frame = frame[list(columns)]
    if call.options.get("index") is False or call.options.get("write_index") is False:
        frame = frame.copy(deep=False)
        frame.index = range(len(frame))
    return frame


def _spelt(value: Any) -> object:
    if isinstance(value, list | tuple):
        return list(map(_spelt, value))
    with suppress(TooLargeError):
        if (text := spelling(value)) is not None:
            return text
    return type(value).__name__
