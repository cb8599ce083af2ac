"""Recording a file by the value that a library's function reads from it or writes to it."""

import io
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from ubunye_core.inference.literals import TooLargeError, literal_text
from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import URL
from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.plugins.registry import has_adapter, is_handle, is_lazy
from ubunye_core.runtime import stand_ins
from ubunye_core.runtime.accessed_files import Written, place_of
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.files_read import unused
from ubunye_core.runtime.files_written import Mode, Touch
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import Listener
from ubunye_core.runtime.sites import current_site
from ubunye_core.sources.disk import DiskFile, may_hold_secret, stamp_of
from ubunye_core.sources.versions import no_version, version_or_reason, with_version

Options = dict[str, Any]

# Some readers take the document itself in place of a path.
_DOCUMENT = re.compile(r'[\n\0]|^\s*(<|\[*\s*\{\s*"|\[\[)')


class Access(NamedTuple):
    """One call, taken apart."""

    call: LibraryCall
    # A path, or an object that stands for one, such as an open file.
    file: Any
    options: Options
    # None for a read, and for a write of something that is not known.
    value: Any = None


class FileListener(Listener):
    """Records reads and writes of files. The path is the first argument that is not the value."""

    def before(self, call: LibraryCall) -> OnResult | None:
        access = self.taken_apart(call)
        if (path := path_of(access.file)) is None:
            for file in access.file if isinstance(access.file, list | tuple) else ():
                if call.access == "read" and (path := path_of(file)):
                    self.run.files.note_read(path)
            return None
        if stand_in := self._stand_in(access, path):
            path = stand_in
            stand_ins.redirect(call.raw.args, call.raw.kwargs, access.file, stand_in)
        if call.access == "read":
            return self._before_read(access, path)
        if access.value is None and (URL.match(path) or not self.shared(access)):
            self.run.files.note_write(path)
            return None
        self.run.checks.before_write(access.value)
        return (self._before_upload if URL.match(path) else self._before_write)(access, path)

    # A library whose calls or options say more overrides these.

    def taken_apart(self, call: LibraryCall) -> Access:
        options, names = dict(call.arguments), call.parameters
        value = call.receiver if has_adapter(call.receiver) else None
        keys = (key for key in options if has_adapter(options[key]))
        if call.access != "read" and value is None and (key := next(keys, None)):
            value, names = options.pop(key), [name for name in names if name != key]
        return Access(call, options.pop(names[0], None), options, value)

    def format(self, call: LibraryCall, path: str) -> str:
        return re.sub("^(read|to|write|load|save)_", "", call.name)

    def part(self, options: Options) -> object:
        """Return which sheet or table of the file is meant, if it has several."""
        return None

    def shared(self, access: Access) -> Callable[[], bool] | None:
        """Return None unless the write is one of several parts of the file, as a sheet is.

        Otherwise return a function that says, at the end, if the file has more than such parts.
        """
        return None

    def adds(self, options: Options) -> bool:
        """Return whether a write leaves what an earlier one put in the same part."""
        return False

    def as_written(self, value: Any, options: Options) -> tuple[Any, Options]:
        """Return what the file gets of the value, and the text of each option that affects it."""
        return value, {key: _option_text(option) for key, option in options.items()}

    def keep(self, dataset: Dataset, value: Any, path: str) -> Dataset:
        return self.run.recorder.keep(dataset, value)

    def _stand_in(self, access: Access, path: str) -> str | None:
        """Return the path to use instead, if the notebook gate diverts this file."""
        if not (stand_ins.FOLDER and isinstance(access.file, str | bytes | PurePath)):
            return None
        if access.call.access == "read":
            return stand_ins.written_for(path)
        if access.options.get("filesystem"):
            return None
        keeps = _appends(access) or access.options.get("mode") in ("x", "r+")
        how = stand_ins.server_in(access.options.get("storage_options"))
        return self.run.files.divert(path, keeps or bool(self.shared(access)), how)

    def _before_read(self, access: Access, path: str) -> OnResult | None:
        files, version = self.run.files, None
        if files.has_written(path):
            return None
        is_there = URL.match(path) or os.path.exists(path)
        if not is_there and not re.search(r"\*|\[\w.*\].", path):
            files.reads.begin_parsing(path, False)  # the library is about to say that it is missing
            return None
        is_secret = bool(stamp_of(path)) and may_hold_secret(DiskFile(path))
        was_opened = isinstance(access.file, io.IOBase)
        is_whole = is_there and not (was_opened and _position(access.file) != 0)
        if is_secret or not (is_whole and files.reads.begin_parsing(path, was_opened)):
            files.note_read(path)
            return None
        if self.run.recorder.hashes_inputs:
            why = "fetched it, and a second request might not get the same"
            remote = no_version(f"{access.call.integration.library} {why}")
            version = remote if URL.match(path) else version_or_reason(path)
        return partial(self._after_read, access, path, version)

    def _after_read(self, read: Access, path: str, version: SourceVersion | None, got: Any) -> None:
        files, recorder = self.run.files, self.run.recorder
        files.reads.end_parsing()
        name, at = self._locate(read, path)
        values = {name: got}
        if isinstance(got, list | dict) and not has_adapter(got):
            # Every sheet of a workbook, or every table of a page.
            parts = dict(enumerate(got)) if isinstance(got, list) else got
            if 0 < len(parts) <= MOST_FRAMES and all(map(has_adapter, parts.values())):
                values = {f"{name}#{key}": value for key, value in parts.items()}
        for label, value in values.items():
            if is_handle(value) and not URL.match(path):  # it is read in chunks
                files.note_read(path)
                continue
            if is_handle(value):
                dataset = unmeasured(label, "input", at, "it was read in chunks")
            else:
                dataset = recorder.measure(label, "input", value, at)
            with files.lock:
                inputs = recorder.inputs
                if label not in inputs or inputs[label].exact_hash != dataset.exact_hash:
                    dataset = dataset.replace(name=unused(label, inputs))
                    inputs[dataset.name] = with_version(dataset, version)

    def _before_upload(self, write: Access, url: str) -> OnResult:
        files, name = self.run.files, self._locate(write, url)[0]
        if appends := _appends(write):
            files.note_append(name, url)

        def record(name: str) -> Written:
            dataset = with_version(self._measured(write, url), no_version("it is remote"))
            return Written(url, dataset, lambda dataset: dataset)

        return lambda _: files.wrote(name, url, appends or self.adds(write.options), record)

    def _before_write(self, write: Access, path: str) -> OnResult | None:
        files, appends, has_more = self.run.files, _appends(write), self.shared(write)
        earlier = files.writes.touches.get(path)
        kept = dict(earlier.values) if earlier and has_more and earlier.values_stand(path) else {}
        if isinstance(write.file, io.IOBase):
            starts = (0, earlier.start) if earlier and not earlier.is_used else ()
            is_whole = earlier is None or _position(write.file) in starts
            touch = files.writes.open(path, "a" if appends else "r+")
        else:
            is_whole = bool(has_more) or not (appends and earlier)
            mode: Mode = "a" if appends else "r+" if has_more else "w"
            touch = files.writes.open(path, mode, may_be_folder=True)
        touch.is_used = True
        if has_more:
            touch.has_more = partial(_either, touch.has_more, has_more)
        if is_whole and files.records_outputs and files.writes.may_measure():
            return partial(self._after_write, write, path, touch, kept)
        return None

    def _after_write(
        self, write: Access, path: str, touch: Touch, kept: dict[str, Dataset], result: object
    ) -> None:
        if write.value is None or is_lazy(write.value) or is_handle(write.value):
            touch.values = kept
            return
        is_secret = not has_adapter(write.value) and stamp_of(path)
        if is_secret and may_hold_secret(DiskFile(path)):
            return
        if (dataset := self._measured(write, path)).kind and not dataset.data_hash:
            return
        part = dataset.name.removeprefix(self.run.files.named(path)[0])
        with self.run.files.writes.lock:
            touch.values = kept | {
                unused(part, kept) if self.adds(write.options) else part: dataset
            }
            # An open file or a workbook gets its last bytes later.
            if isinstance(write.file, str | bytes | PurePath):
                touch.sealed = stamp_of(path)
            elif _is_uncompressed(write.file):
                touch.end = _position(write.file)

    def _measured(self, write: Access, path: str) -> Dataset:
        (name, at), recorder = self._locate(write, path), self.run.recorder
        written, texts = self.as_written(write.value, write.options)
        dataset = self.keep(recorder.measure(name, "output", written, at), written, path)
        return dataset.replace(write_options_hash=digest(texts), site=current_site())

    def _locate(self, access: Access, path: str) -> tuple[str, Location]:
        (name, location), part = self.run.files.named(path), self.part(access.options)
        name = f"{name}#{part}" if isinstance(part, str | int) else name
        return name, Location(self.format(access.call, path), location)


def path_of(file: object) -> str | None:
    name: Any = getattr(file, "name", None) if isinstance(file, io.IOBase) else file
    with suppress(TypeError, ValueError):
        path = os.fsdecode(name)
        return place_of(path) if URL.match(path) or not _DOCUMENT.search(path) else None
    return None


def _either(*checks: Callable[[], bool]) -> bool:
    return any(check() for check in checks)


def _appends(write: Access) -> bool:
    mode = write.options.get("mode") or getattr(write.file, "mode", "")
    return str(mode).startswith("a") or bool(write.options.get("append"))


def _position(file: Any) -> int | None:
    with suppress(OSError, ValueError):
        return int(file.tell())
    return None


def _is_uncompressed(file: Any) -> bool:
    buffer = file.buffer if isinstance(file, io.TextIOWrapper) else file
    return isinstance(buffer, io.FileIO | io.BufferedWriter | io.BufferedRandom)


def _option_text(value: Any) -> object:
    if isinstance(value, list | tuple):
        return list(map(_option_text, value))
    with suppress(TooLargeError):
        if (text := literal_text(value)) is not None:
            return text
    return type(value).__name__
