"""Turning one run's events into the files that it read and wrote."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ubunye_core.inference.libraries import is_library_file
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.locations import URL
from ubunye_core.model.logs import log_fault
from ubunye_core.runtime.context import current_context
from ubunye_core.runtime.file_callers import Caller, texts_in
from ubunye_core.runtime.file_events import PROCESS_EVENTS, TEMPORARY_EVENTS, listening
from ubunye_core.runtime.file_survey import MOST_SURVEYED, Survey
from ubunye_core.runtime.files_read import FilesRead, Namer
from ubunye_core.runtime.files_written import FilesWritten, Touch
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.runtime.sites import current_site
from ubunye_core.runtime.stand_ins import OFFER_EVENT
from ubunye_core.sources.disk import is_under

# On Windows, a device such as `nul` is //./nul.
_SYSTEM = re.compile(r"/(dev|proc|sys)/|//\./")
_PRIVATE = re.compile(
    r"(^|/)(\.(git|ubunye|cache|ipython|ipynb_checkpoints)|(site|dist)-packages|__pycache__)/"
)
_QUOTED_FILE = re.compile(r"""["']([^"'\s{}*:][^"'\n{}*:]{0,200}\.[a-zA-Z]\w{0,7})["']""")
_WORD = re.compile(r"""(>>\s*)?(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'<>|;&=()]+))""")
_MOST_WORDS = 500


class FileWatcher:
    def __init__(
        self,
        recorder: Recorder,
        named: Namer,
        reads: FilesRead,
        writes: FilesWritten,
        records_outputs: bool,
    ) -> None:
        self._recorder, self._reads, self._writes = recorder, reads, writes
        self._named, self._records_outputs = named, records_outputs
        self._survey: Survey | None = None
        # The files that the code spells out. Any native library may write one of them.
        self._quoted = Survey()
        self._sites: set[str | None] = set()

    @contextmanager
    def watching(self, is_mine: Callable[[], bool]) -> Iterator[None]:
        def on_event(event: str, args: tuple[Any, ...], caller: Caller) -> None:
            with self._shielded():
                if is_mine():
                    self._dispatch(event, args, caller)

        with self._shielded():
            self._watch_quoted()
        try:
            with listening(on_event):
                yield
        finally:
            with self._shielded():
                self._reads.finish()

    def _watch_quoted(self) -> None:
        code = self._recorder.dependencies.sources.get(BODY, "")
        for text in _QUOTED_FILE.findall(code)[:_MOST_WORDS]:
            if (path := absolute(text)) and self._may_count(path):
                self._quoted.add_file(path)
        for path in FilesWritten.left_open():
            self._quoted.add_file(path)

    def find_unseen_writes(self) -> None:
        """Add what was written with no event."""
        site = next(iter(self._sites)) if len(self._sites) == 1 else None
        for path in list(self._writes.diverted):
            self._writes.touches.setdefault(path, Touch("w", None, site, is_found=True))
        for path in self._quoted.changed():
            if not self._reads.has(path):  # else another process is writing this run's input
                self._writes.found(path, site)
        for path in self._survey.changed() if self._survey else ():
            self._writes.found(path, site)
        if self._survey and self._survey.unlisted:
            unseen = f"another process, past the first {MOST_SURVEYED:,} files of the folder"
            self._recorder.dependencies.unseen_writes.add(unseen)

    @contextmanager
    def _shielded(self) -> Iterator[None]:
        """Keep a fault of ours from failing the user's `open`."""
        try:
            yield
        except Exception:
            log_fault("following a file")
            self._recorder.failed_hooks.add("files")

    def before_process(self, folder: str | None = None) -> Survey:
        """Look at the working folder, in which another process is about to run the user's work."""
        (survey := self._surveying()).add_folder(os.getcwd())
        if folder and self._is_in_project(folder):
            survey.add_folder(folder)
        return survey

    def _dispatch(self, event: str, args: tuple[Any, ...], caller: Caller) -> None:
        if event in PROCESS_EVENTS:
            self._on_process(event, args, caller)
        elif event == OFFER_EVENT:
            self._on_offer(caller, *args)
        elif event == "urllib.Request":
            if caller.is_plain:
                self._reads.add(args[0])
        elif (path := absolute(args[0])) is None:
            return
        elif event in TEMPORARY_EVENTS:
            self._writes.temporary.add(path)
        elif event == "os.rename":
            target = absolute(args[1])
            if target and os.path.exists(path) and self._is_users(target, caller):
                self._writes.rename(path, target)
        elif self._is_users(path, caller) and not os.path.isdir(path):
            self._on_open(path, args[2] if event == "open" else os.O_WRONLY, caller)

    def _on_offer(
        self, caller: Caller, path: str, stand_in: str | None, how: str, answers: list[str]
    ) -> None:
        """Let the gate divert a write that will be recorded. A folder comes with no stand-in."""
        is_named = bool(URL.match(path)) or caller.names(absolute(os.path.expanduser(path)) or "")
        is_users = is_named or (caller.is_plain and self._may_count(path))
        if is_users and (
            stand_in is None or (self._records_outputs and self._writes.divert(stand_in, how))
        ):
            answers.append(path)

    def _on_open(self, path: str, flags: int, caller: Caller) -> None:
        is_fresh = flags & (os.O_TRUNC | os.O_EXCL)
        is_read = not (flags & os.O_WRONLY or is_fresh or self._writes.is_own(path))
        # `rmtree` opens names in another folder, and a library may only look for a file.
        if is_read and (os.path.exists(path) or (caller.is_direct and not flags & os.O_CREAT)):
            self._reads.add(path)
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._writes.open(path, "w" if is_fresh else "a" if flags & os.O_APPEND else "r+")

    def _on_process(self, event: str, args: tuple[Any, ...], caller: Caller) -> None:
        folder = absolute(args[2]) if event == "subprocess.Popen" else None
        words = list(texts_in(args[:2], depth=2)) if args else caller.texts()
        named: dict[str, bool] = {}
        for appends, *parts in _WORD.findall("\n".join(words))[:_MOST_WORDS]:
            word = os.path.expanduser(os.path.expandvars("".join(parts)))
            if (path := absolute(os.path.join(folder or "", word))) and self._may_count(path):
                named[path] = named.get(path) or bool(appends)
        if not caller.is_shell:
            # A library's own program, such as ffmpeg, counts for the files that the user named.
            for path in filter(caller.names, named):
                self._surveying().add_file(path)
            return
        survey = self.before_process(folder)
        for path, is_appended in named.items():
            if is_appended:
                self._writes.open(path, "a")
            elif os.path.isdir(path) and self._is_in_project(path):
                survey.add_folder(path)
            else:
                survey.add_file(path)

    def _surveying(self) -> Survey:
        self._sites.add(current_site())
        self._writes.seal()
        if self._survey is None:
            context = current_context()
            journal = [context.handover.journal] if context.handover else []
            self._survey = Survey([context.store.lineage, *journal])
        return self._survey

    def _is_users(self, path: str, caller: Caller) -> bool:
        if path in self._writes.diverted:
            return True
        if not self._may_count(path):
            return False
        if caller.is_direct or caller.names(path):
            return True
        # A project may have a Python environment in it, or be the home folder.
        is_installed = is_under(path, sys.prefix) and not is_under(os.getcwd(), sys.prefix)
        is_hidden = "/." in f"/{self._named(path)[1]}"
        is_candidate = caller.is_plain and self._is_in_project(path)
        return is_candidate and not (is_installed or is_hidden or is_library_file(path))

    def _may_count(self, path: str) -> bool:
        # By its location, as the project itself may be anywhere.
        return may_be_data(self._named(path)[1])

    def _is_in_project(self, path: str) -> bool:
        return not os.path.isabs(self._named(path)[1]) or is_under(path, os.getcwd())


def may_be_data(location: str) -> bool:
    location = location.replace(os.sep, "/")
    return not (_SYSTEM.match(location) or _PRIVATE.search(f"{location}/"))


def absolute(path: Any) -> str | None:
    """Return None for what is no path, or is one that Python is about to refuse."""
    try:
        text = os.fsdecode(path)
        return None if "\0" in text or not text else os.path.abspath(text)
    except (TypeError, OSError):
        return None
