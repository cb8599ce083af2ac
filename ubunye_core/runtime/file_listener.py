"""Recording the files that a task's body reads and writes with a library's plain functions."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ubunye_core.inference.literals import TooLargeError, literal_text
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import URL
from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.plugins.registry import has_adapter
from ubunye_core.runtime.accessed_files import Written, unused
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import Listener
from ubunye_core.sources.versions import local_version, no_version, with_version

Options = dict[str, Any]

# Some readers take the document itself in place of a path.
_DOCUMENT = re.compile(r'[\n\0]|^\s*(<|\[*\s*\{\s*"|\[\[)')


class FileListener(Listener):
    """Records reads and writes of files. The path is the first argument that is not the frame."""

    def before(self, call: LibraryCall) -> OnResult | None:
        run, options, value = self.run, dict(call.arguments), call.receiver
        names, label = call.parameters, f"{call.integration.library}.{call.name}"
        if call.access != "read" and not has_adapter(value):
            if (key := next((k for k in options if has_adapter(options[k])), None)) is None:
                run.recorder.dependencies.unseen_writes.add(label)
                return None
            value, names = options.pop(key), [name for name in names if name != key]
        path = _path_of(file := options.pop(names[0], None))
        if call.access == "read":
            if path and _exists(path):
                return self._before_read(call, path, options)
            if isinstance(file, list | tuple) or (path and re.search(r"\*|\[\w.*\].", path)):
                why = "it read several files at once"
                return lambda _: run.recorder.dependencies.untracked.update({label: why})
            return None
        if path is None:
            return None
        run.checks.before_write(value)
        mode = str(options.get("mode") or getattr(file, "mode", ""))
        if mode.startswith("a") or options.get("append"):
            run.files.note_append(self._locate(call, path, options)[0], path)
        adds = mode.startswith("a") or isinstance(file, io.IOBase) or self.adds(options)
        return partial(self._after_write, call, path, options, value, adds)

    # A library whose options say more overrides these four.

    def format(self, call: LibraryCall) -> str:
        return re.sub("^(read|to|write|load|save)_", "", call.name)

    def part(self, options: Options) -> object:
        """Return which sheet or table of the file is meant, if it has several."""
        return None

    def adds(self, options: Options) -> bool:
        """Return whether a write leaves what an earlier one put in the file."""
        return False

    def as_written(self, value: Any, options: Options) -> tuple[Any, Options]:
        """Return what the file gets of the value, and the text of each option that affects it."""
        return value, {key: _option_text(option) for key, option in options.items()}

    def _before_read(self, call: LibraryCall, path: str, options: Options) -> OnResult | None:
        if self.run.files.has_written(path) or not self.run.files.may_read():
            return None
        version = _version(path, call) if self.run.recorder.hashes_inputs else None
        return partial(self._after_read, *self._locate(call, path, options), version)

    def _after_read(self, name: str, at: Location, version: SourceVersion | None, got: Any) -> None:
        values = {name: got}
        if isinstance(got, list | dict) and not has_adapter(got):
            # Every sheet of a workbook, or every table of a page.
            parts = enumerate(got) if isinstance(got, list) else got.items()
            values = {f"{name}#{key}": value for key, value in parts}
        inputs = self.run.recorder.inputs
        for label, value in values.items():
            if has_adapter(value):
                dataset = self.run.recorder.measure(label, "input", value, at)
            else:
                why = "it was read in chunks" if isinstance(value, Iterator) else "it is no frame"
                dataset = unmeasured(label, "input", at, why)
            with self.run.files.lock:
                if label not in inputs or inputs[label].exact_hash != dataset.exact_hash:
                    dataset = dataset.replace(name=unused(label, inputs))
                    inputs[dataset.name] = with_version(dataset, version)

    def _after_write(
        self, call: LibraryCall, path: str, options: Options, value: Any, adds: bool, result: object
    ) -> None:
        (name, location), recorder = self._locate(call, path, options), self.run.recorder

        def record(name: str) -> Written:
            written, texts = self.as_written(value, options)
            dataset = recorder.keep(recorder.measure(name, "output", written, location), written)
            dataset = dataset.replace(write_options_hash=digest(texts))
            return Written(path, dataset, unless_gone)

        def unless_gone(dataset: Dataset) -> Dataset | None:
            return with_version(dataset, _version(path, None)) if _exists(path) else None

        self.run.files.wrote(name, path, adds, record)

    def _locate(self, call: LibraryCall, path: str, options: Options) -> tuple[str, Location]:
        (name, location), part = self.run.files.named(path), self.part(options)
        name = f"{name}#{part}" if isinstance(part, str | int) else name
        return name, Location(self.format(call), location)


def _exists(path: str) -> bool:
    return bool(URL.match(path)) or os.path.exists(path)


def _path_of(file: object) -> str | None:
    name: Any = getattr(file, "name", None) if isinstance(file, io.IOBase) else file
    with suppress(TypeError, ValueError):
        path = os.fsdecode(name)
        if URL.match(path):
            return re.sub("^file://", "", path)
        return None if _DOCUMENT.search(path) else os.path.abspath(os.path.expanduser(path))
    return None


def _version(path: str, call: LibraryCall | None) -> SourceVersion:
    if URL.match(path):
        why = "fetched it, and a second request might not get the same"
        return no_version(f"{call.integration.library} {why}" if call else "it is remote")
    try:
        return local_version(path)
    except OSError as error:
        return no_version(f"listing it failed: {error.strerror}")


def _option_text(value: Any) -> object:
    if isinstance(value, list | tuple):
        return list(map(_option_text, value))
    with suppress(TooLargeError):
        if (text := literal_text(value)) is not None:
            return text
    return type(value).__name__
