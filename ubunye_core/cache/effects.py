"""What a cell did besides its outputs: to folders, to files that it removed, and to the process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ubunye_core.runtime.ambient import Watch, watching_process
from ubunye_core.runtime.file_callers import Caller
from ubunye_core.runtime.file_events import listening
from ubunye_core.runtime.file_survey import log_files
from ubunye_core.runtime.file_watcher import absolute, may_be_data
from ubunye_core.sources.disk import stamp_of

_EVENTS = frozenset({"open", "os.remove", "os.rmdir", "os.mkdir", "os.rename", "shutil.rmtree"})


class Effects:
    def __init__(self) -> None:
        self.process, self.folder = Watch(), os.getcwd()
        self._paths: set[str] = set()
        self._logs = _log_stamps()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with watching_process(self.process), listening(self._on_event, _EVENTS):
            yield

    def has_logged(self) -> bool:
        return _log_stamps() != self._logs

    def paths(self) -> dict[str, bool]:
        """Return whether each path that it touched is there now. A hit needs them to be so."""
        return {path: os.path.lexists(path) for path in sorted(self._paths)}

    def _on_event(self, event: str, args: tuple[Any, ...], caller: Caller) -> None:
        path = absolute(args[0])
        if not (path and may_be_data(path.removeprefix(self.folder + os.sep))):
            return
        # Of the files that it opens, the receipt has all but those that were not there.
        if (caller.is_direct or caller.names(path)) and not (
            event == "open" and os.path.exists(path)
        ):
            self._paths.add(path)


def _log_stamps() -> dict[str, object]:
    return {path: stamp_of(path) for path in log_files()}
