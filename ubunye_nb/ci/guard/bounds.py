"""Which places are the run's own, and refusing a write to any other."""

import os
import re
import sys
from typing import NoReturn
from urllib.parse import unquote

from .home import copy_before_write
from .journal import Journal
from .settings import SHARED_MEMORY, Settings

_SCHEME = re.compile(r"(?i)[a-z][a-z0-9+.-]+:(/|\w+:)")
_DEVICES = ("/dev", "/proc")
# Python, fontconfig and SQLite try to write these even when they only read, and do without them.
_OPTIONAL = re.compile(r"[/\\]__pycache__([/\\]|$)|^/var/cache/|-(wal|shm)$")


class ExternalWriteError(PermissionError):
    """A library that is only filling a cache may catch it as any OSError."""


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_remote(place: str) -> bool:
    return bool(_SCHEME.match(place)) and not place.startswith(("file:", "memory:"))


class Bounds:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.journal = settings, Journal(settings.journal)
        tools = map(os.path.realpath, (sys.prefix, sys.base_prefix, *settings.tools))
        self._tools = [tool for tool in tools if not is_under(settings.original, tool)]
        # The packages whose SQL is checked, and which may therefore connect and POST.
        self.drivers: set[str] = set()

    def in_original(self, path: str) -> str | None:
        """The path within the working tree, if it is one of the project's own there."""
        real, original = os.path.realpath(path), self.settings.original
        if not is_under(real, original) or any(is_under(real, tool) for tool in self._tools):
            return None
        relative = os.path.relpath(real, original)
        return None if "site-packages" in relative.split(os.sep) else relative

    def copy_of(self, path: str) -> str:
        """Or the same path, if it is not in the working tree."""
        relative = self.in_original(path)
        if relative is None:
            return path
        return os.path.normpath(os.path.join(self.settings.copy, relative))

    def is_writable(self, place: object, follows_link: bool = True) -> bool:
        """True of anything that is not a path or a URL, such as an open file."""
        if not isinstance(place, str | bytes | os.PathLike):
            return True
        path = os.fsdecode(place)
        if path.startswith("file:"):
            path = unquote(re.sub("^file:(//)?", "", path))
        elif _SCHEME.match(path):
            return not is_remote(path)
        # Not abspath, which would undo a `..` that follows a link.
        path = os.path.expanduser(path)
        path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        plain = os.path.normpath(path)
        if any(is_under(plain, device) for device in _DEVICES) and not is_under(
            plain, SHARED_MEMORY
        ):
            return True
        copy_before_write(self.settings.home, plain, follows_link)
        folder, name = os.path.split(path)
        is_link_itself = not follows_link and name not in ("", os.curdir, os.pardir)
        return self._is_own(
            os.path.join(os.path.realpath(folder), name)
            if is_link_itself
            else os.path.realpath(path)
        )

    def _is_own(self, real: str) -> bool:
        if is_under(real, self.settings.scratch):
            return True
        if is_under(real, SHARED_MEMORY):
            name = os.path.relpath(real, SHARED_MEMORY).split(os.sep)[0]
            return name not in self.settings.shared_memory
        return real == os.devnull

    def note_read(self, place: object) -> None:
        if isinstance(place, str | bytes | os.PathLike):
            # Of a pattern, the folder that it starts in.
            path = re.sub(r"^file:(//)?|[^/]*[*?].*", "", os.path.expanduser(os.fsdecode(place)))
            if os.path.isabs(path) and "\0" not in path and (inside := self.in_original(path)):
                self.journal.note("read", inside)

    def check(self, place: object, follows_link: bool = True) -> None:
        """Raises ExternalWriteError."""
        if not self.is_writable(place, follows_link):
            assert isinstance(place, str | bytes | os.PathLike)
            self.refuse(os.fsdecode(place))

    def check_new_in_home(self, path: str | bytes) -> None:
        """A library may make a folder in the run's home, but a file there is a result."""
        folder, name = os.path.split(os.path.abspath(os.fsdecode(path)))
        if folder == self.settings.home and not name.startswith("."):
            self.refuse(os.path.join(folder, name))

    def refuse(self, place: str) -> NoReturn:
        if not _OPTIONAL.search(place):
            self.journal.note("write", place.replace(self.settings.home, "~"))
        raise ExternalWriteError("The gate refused a write outside its scratch folder.")
