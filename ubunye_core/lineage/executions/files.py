"""The local files that an execution reads and writes, told by their stamps and not their bytes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ubunye_core.model.logs import log_fault
from ubunye_core.runtime.file_callers import Caller
from ubunye_core.runtime.file_events import listening
from ubunye_core.runtime.file_watcher import absolute, may_be_data
from ubunye_core.sources.disk import Stamp, stamp_of

_MOST_FILES = 1000


class FileUse:
    def __init__(self, named: Iterable[str]) -> None:
        """`named` has the texts that the code hands to calls. Native code opens with no event."""
        paths = (absolute(os.path.expanduser(text)) for text in named if "." in text[1:])
        self.before: dict[str, Stamp | None] = {p: stamp_of(p) for p in paths if p and _counts(p)}
        self._read: set[str] = set()
        self._replaced: set[str] = set()
        self.appended: set[str] = set()
        self.times_read = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        with listening(self._on_event):
            yield

    def written(self) -> dict[str, Stamp | None]:
        now = {path: stamp_of(path) for path in list(self.before)}
        return {path: stamp for path, stamp in now.items() if stamp != self.before[path]}

    def read(self, written: Iterable[str]) -> set[str]:
        """Return the files that it read, and those that it looked for in vain and did not make."""
        only_named, opened = self.before.keys() - {*written}, self._read | self.appended
        return {path for path in opened | only_named if self.before[path]} | (opened & only_named)

    def _on_event(self, event: str, args: tuple[Any, ...], caller: Caller) -> None:
        try:
            if event in ("open", "os.rename") and len(self.before) < _MOST_FILES:
                is_open = event == "open"
                self._note(absolute(args[not is_open]), args[2] if is_open else os.O_TRUNC, caller)
        except Exception:  # it must not fail the user's `open`
            log_fault("logging a file")

    def _note(self, path: str | None, flags: int, caller: Caller) -> None:
        if not (path and _counts(path) and (caller.is_direct or caller.names(path))):
            return
        if path not in self.before:
            self.before[path] = stamp_of(path)
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._replaced.add(path)
        else:
            self.times_read += 1
        if path not in self._replaced:
            (self.appended if flags & os.O_APPEND else self._read).add(path)


def _counts(path: str) -> bool:
    # From the working folder, which may itself be anywhere.
    return may_be_data(path.removeprefix(os.getcwd() + os.sep))
