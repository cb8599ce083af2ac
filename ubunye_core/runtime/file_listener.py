"""The files that a task's body reads and writes with pandas, as inputs and outputs."""

import io
import os
import re
from contextlib import suppress
from functools import partial
from typing import Any

from ubunye_core.adapters.pandas.calls import FileCall
from ubunye_core.inference.literals import TooLargeError, literal_text
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import URL
from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.plugins.registry import is_frame
from ubunye_core.runtime.accessed_files import AccessedFiles, Written, unused
from ubunye_core.runtime.checks import Checks
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.patching import Listener
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.sources.versions import local_version, no_version, with_version

# These say how the bytes are packed or where they go, and not what the table holds.
_NOT_CONTENT = {"chunksize", "columns", "compression", "engine", "sheet_name", "storage_options"}


class PandasFiles:
    def __init__(self, recorder: Recorder, files: AccessedFiles, checks: Checks) -> None:
        self._recorder, self._files, self._checks = recorder, files, checks

    def before(self, call: FileCall) -> Listener | None:
        """What to do with the call's result; None if it is not about a file."""
        path = _path_of(call.file)
        if path is None:
            return None
        if call.frame is not None:
            self._checks.before_write(call.frame)
            mode = call.options.get("mode") or getattr(call.file, "mode", "")
            if str(mode).startswith("a") or call.options.get("append"):
                self._files.note_append(self._place(call, path)[1], path)
            return partial(self._wrote, call, path)
        if self._files.has_written(path) or not (_is_there(path) and self._files.may_read()):
            return None
        version = _version(path) if self._recorder.hashes_inputs else None
        return partial(self._read, call, path, version)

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
            with self._files.lock:
                inputs = self._recorder.inputs
                if label not in inputs or inputs[label].exact_hash != dataset.exact_hash:
                    label = unused(label, inputs)
                    inputs[label] = with_version(dataset, version).model_copy(
                        update={"name": label}
                    )

    def _wrote(self, call: FileCall, path: str, result: object) -> None:
        place, name = self._place(call, path)

        def made(name: str) -> Written:
            frame = _as_written(call)
            dataset = self._recorder.keep(
                self._recorder.measure(name, "output", frame, place), frame
            )
            options = {k: _option_text(v) for k, v in call.options.items() if k not in _NOT_CONTENT}
            if call.options.get("header", True) is not True or options.get("orient") == "'values'":
                # Without its own names, a column is known only by its position.
                options["order"] = list(map(str, getattr(frame, "columns", ())))
            dataset = dataset.model_copy(update={"write_options_hash": digest(options)})
            return Written(path, dataset, partial(_at_end, path))

        adds = str(call.options.get("mode", "")).startswith("a") or isinstance(call.file, io.IOBase)
        adds |= bool({"startrow", "startcol"} & call.options.keys())
        self._files.wrote(name, path, adds, made)

    def _place(self, call: FileCall, path: str) -> tuple[Location, str]:
        name, location = self._files.named(path)
        part = call.options.get("sheet_name", call.options.get("key"))
        name = f"{name}#{part}" if isinstance(part, str | int) else name
        return Location(call.format, location), name


def _is_there(path: str) -> bool:
    return bool(URL.match(path)) or os.path.exists(path)


def _at_end(path: str, dataset: Dataset) -> Dataset | None:
    return with_version(dataset, _version(path)) if _is_there(path) else None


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


def _as_written(call: FileCall) -> Any:
    frame, columns = call.frame, call.options.get("columns")
    if columns is not None and frame.ndim == 2:
        frame = frame[list(columns)]
    if call.options.get("index") is False or call.options.get("write_index") is False:
        frame = frame.copy(deep=False)
        frame.index = range(len(frame))
    return frame


def _option_text(value: Any) -> object:
    if isinstance(value, list | tuple):
        return list(map(_option_text, value))
    with suppress(TooLargeError):
        if (text := literal_text(value)) is not None:
            return text
    return type(value).__name__
