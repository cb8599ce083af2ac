"""Which paths belong to the run, and refusing a write to any other."""

import os
import re
import sys
from typing import NoReturn
from urllib.parse import unquote

from ubunye_core.model.locations import local_path

from .home import copy_before_write
from .journal import Journal
from .settings import SHARED_MEMORY, Settings

_SCHEME = re.compile(r"(?i)[a-z][a-z0-9+.-]+:(/|\w+:)")
# On Windows, the full name of `nul` is `\\.\nul`.
_DEVICE = re.compile(r"(?i)\\\\\.\\(nul|con|conout\$|pipe\\.*)|/(dev(?!/shm(/|$))|proc)(/.*)?")
_FROM_WILDCARD = re.compile(rf"[^/{re.escape(os.sep)}]*[*?].*")
# Python, fontconfig and SQLite try to write these even when they only read, and do without them.
_OPTIONAL = re.compile(r"[/\\]__pycache__([/\\]|$)|^/var/cache/|-(wal|shm)$")


class ExternalWriteError(PermissionError):
    """A refused write. It is an OSError, so that a library can go on without its cache."""


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_remote(target: str) -> bool:
    return bool(_SCHEME.match(target)) and not target.startswith(("file:", "memory:"))


def is_optional(target: str) -> bool:
    return bool(_OPTIONAL.search(target))


class Bounds:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.journal = settings, Journal(settings.journal)
        tools = map(os.path.realpath, (sys.prefix, sys.base_prefix, *settings.tools))
        self._tools = [tool for tool in tools if not is_under(settings.original, tool)]
        # The packages whose SQL is checked, and which may therefore connect and POST.
        self.drivers: set[str] = set()
        # Whether DuckDB can reach an outside database, and has made a relation since.
        self.has_outside_database = self.has_lazy_queries = False

    def in_original(self, path: str) -> str | None:
        """Return the path relative to the working tree, or None if it is not the project's."""
        real, original = os.path.realpath(path), self.settings.original
        if not is_under(real, original) or any(is_under(real, tool) for tool in self._tools):
            return None
        relative = os.path.relpath(real, original)
        return None if "site-packages" in relative.split(os.sep) else relative

    def copy_of(self, path: str) -> str:
        """Return the same file in the copy. A path outside the working tree is unchanged."""
        relative = self.in_original(path)
        if relative is None:
            return path
        return os.path.normpath(os.path.join(self.settings.copy, relative))

    def is_writable(self, target: object, follows_link: bool = True) -> bool:
        """Return whether the run may write there. Anything but a path or a URL passes."""
        if not isinstance(target, str | bytes | os.PathLike):
            return True
        path = os.fsdecode(target)
        if path.startswith("file:"):
            path = unquote(local_path(path))
        elif _SCHEME.match(path):
            return not is_remote(path)
        # Not abspath, which would undo a `..` that follows a link.
        path = os.path.expanduser(path)
        path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        if _DEVICE.fullmatch(plain := os.path.abspath(path)):
            return True
        copy_before_write(self.settings.home, plain, follows_link)
        folder, name = os.path.split(path)
        if follows_link or name in ("", os.curdir, os.pardir):
            return self._is_own(os.path.realpath(path))
        return self._is_own(os.path.join(os.path.realpath(folder), name))

    def _is_own(self, real: str) -> bool:
        if is_under(real, self.settings.scratch):
            return True
        if is_under(real, SHARED_MEMORY):
            name = os.path.relpath(real, SHARED_MEMORY).split(os.sep)[0]
            return name not in self.settings.shared_memory
        return real == os.devnull

    def note_read(self, target: object) -> None:
        if isinstance(target, str | bytes | os.PathLike):
            # For a glob, note the folder that it starts in.
            path = os.path.expanduser(local_path(os.fsdecode(target)))
            path = _FROM_WILDCARD.sub("", path)
            sys.audit("ubunye.read", path)
            if os.path.isabs(path) and "\0" not in path and (inside := self.in_original(path)):
                self.journal.note("read", inside)

    def check(self, target: object, follows_link: bool = True) -> None:
        """Raise ExternalWriteError unless the run may write there."""
        if not self.is_writable(target, follows_link):
            assert isinstance(target, str | bytes | os.PathLike)
            self.refuse(os.fsdecode(target))

    def is_new_in_home(self, path: str | bytes) -> bool:
        """Return whether it is a visible file at the top of the run's home, and so no cache."""
        folder, name = os.path.split(os.path.abspath(os.path.expanduser(os.fsdecode(path))))
        return folder == self.settings.home and not name.startswith(".")

    def check_new_in_home(self, path: str | bytes) -> None:
        if self.is_new_in_home(path):
            self.refuse(os.path.abspath(os.fsdecode(path)))

    def refuse(self, target: str) -> NoReturn:
        if not is_optional(target):
            self.journal.note("write", target.replace(self.settings.home, "~"))
        raise ExternalWriteError("The gate refused a write outside its scratch folder.")
