"""What a task's body has done to each local path that it writes."""

import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.file_survey import Survey
from ubunye_core.runtime.open_files import open_for_writing
from ubunye_core.runtime.sites import current_site
from ubunye_core.sources.disk import Stamp, is_under, stamp_of

# `w` replaces the file, `a` adds to it, and `r+` may change it or only read it.
Mode = Literal["w", "a", "r+"]

_TEMPORARY_NAME = re.compile(r"tmp(?=[a-z]*[\d_])[a-z\d_]{8}(\.|$)")
_left_open: set[str] = set()


@dataclass
class Touch:
    # How the run first opened it, unless it has since replaced it.
    mode: Mode
    before: Stamp | None
    site: str | None
    # Only a look at the disk has shown that it was written.
    is_found: bool = False
    # For a folder that native code fills.
    survey: Survey | None = None
    # The values that a library wrote, by what follows the file's name: "", or "#" and a sheet.
    values: dict[str, Dataset] = field(default_factory=dict)
    # The file as they left it. None while their writer has yet to save it.
    sealed: Stamp | None = None
    # How long they left the file, if they were written to it while it was open.
    end: int | None = None
    # A library has written a value to it since it was last replaced.
    is_used: bool = False
    # Says whether the file has more in it than those values.
    has_more: Callable[[], bool] = lambda: False

    @property
    def start(self) -> int:
        """Where this run's bytes begin. A log would otherwise differ at every rerun."""
        return self.before.size if self.before and self.mode == "a" else 0

    def values_stand(self, path: str) -> bool:
        """Return whether nothing has changed the file since the values were written."""
        now = stamp_of(path)
        # Renaming a file moves its last time, so that one is left out.
        is_same = not (self.sealed and now) or self.sealed[:3] == now[:3]
        is_whole = not now or self.end in (None, now.size)
        return bool(self.values) and is_same and is_whole


class FilesWritten:
    def __init__(self, on_append: Callable[[str], None]) -> None:
        self._on_append = on_append
        self.lock = threading.RLock()
        self.touches: dict[str, Touch] = {}
        # What `tempfile` made.
        self.temporary: set[str] = set()
        # The stand-ins that the gate has given the run, and the mode or server of each write.
        self.diverted: dict[str, str] = {}
        self.is_threaded, self._thread = False, threading.get_ident()

    @staticmethod
    def left_open() -> list[str]:
        """Return the files that an earlier run left open, to which this one may write."""
        return sorted(_left_open)

    def is_own(self, path: str) -> bool:
        """Return whether all that is there came from this run, so that it is no input."""
        while (touch := self.touches.get(path)) is None and path != os.path.dirname(path):
            path = os.path.dirname(path)
        return touch is not None and (touch.mode == "w" or touch.before is None)

    def is_temporary(self, path: str, location: str) -> bool:
        if path in self.diverted:
            return False
        is_made = any(is_under(path, made) for made in self.temporary)
        return is_made or any(map(_TEMPORARY_NAME.match, location.split("/")))

    def open(self, path: str, mode: Mode, may_be_folder: bool = False) -> Touch:
        """Note that the path is about to be written. What is on disk will decide from now on."""
        with self.lock:
            if (touch := self.touches.get(path)) is None:
                touch = self.touches[path] = Touch(mode, stamp_of(path), current_site())
                if mode == "a":
                    self._on_append(path)
            if mode == "w":
                touch.mode, touch.is_used, touch.has_more = mode, False, Touch.has_more
            if may_be_folder and not (touch.survey or touch.before):
                touch.survey = Survey()
                touch.survey.add_folder(path)
            touch.values, touch.sealed, touch.end = {}, None, None
            return touch

    def divert(self, stand_in: str, how: str) -> bool:
        """Take a stand-in, unless it already stands for the same URL on another server."""
        return self.diverted.setdefault(stand_in, how) == how

    def found(self, path: str, site: str | None) -> None:
        """Note a file that has been written unseen, unless it is in a folder that is known."""
        if not self.is_own(path):
            self.touches.setdefault(path, Touch("w", None, site, is_found=True))

    def rename(self, source: str, target: str) -> None:
        """Note a coming rename. The source's record stays, as the rename may yet fail."""
        with self.lock:
            self.seal()
            moved = {p: t for p, t in self.touches.items() if is_under(p, source)}
            for path, touch in moved.items():
                new = target + path[len(source) :]
                self.touches[new] = replace(touch, mode="w", values=dict(touch.values), survey=None)
            if not moved:
                self.touches[target] = Touch("w", None, current_site())

    def may_measure(self) -> bool:
        """Return whether one more file may be judged by the value that is written to it."""
        self.is_threaded |= threading.get_ident() != self._thread
        return sum(len(touch.values) for touch in list(self.touches.values())) < MOST_FRAMES

    def seal(self) -> None:
        """Note the files as they are, before something that raises no event can change them."""
        for path, touch in list(self.touches.items()):
            if not touch.sealed and touch.values_stand(path):
                touch.sealed = stamp_of(path)

    def still_open(self) -> set[str]:
        """Return the files that this process has open for writing, whose end may be in a buffer."""
        found = open_for_writing({*self.touches, *_left_open})
        _left_open.clear()
        _left_open.update(found)
        return found
