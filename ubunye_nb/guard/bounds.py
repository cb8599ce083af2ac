"""Which places are the run's own, and telling the gate about any other."""

import json
import os
import re
import sys
from types import FrameType
from typing import NoReturn
from urllib.parse import unquote

SETTINGS_VARIABLE = "UBUNYE_GATE_GUARD"

_SCHEME = re.compile(r"(?i)[a-z][a-z0-9+.-]+:(/|\w+:)")
_DATA_LIBRARIES = ("diskcache", "fsspec", "joblib", "numpy", "pandas", "polars", "pyarrow")
_DEVICES = ("/dev", "/proc")
# Where libraries keep caches and settings, besides the hidden folders in the home folder.
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "IPYTHONDIR", "MPLCONFIGDIR", "HF_HOME")


class ExternalWriteError(PermissionError):
    """A library that is only filling a cache may catch it as any OSError."""


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _is_a_tools_own() -> bool:
    """Fonts and downloads may be cached. Results may not, as both sides would share them."""
    frame: FrameType | None = sys._getframe()
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != __package__ and (
            package == "__main__" or package not in sys.stdlib_module_names
        ):
            return "-packages" in frame.f_code.co_filename and package not in _DATA_LIBRARIES
        frame = frame.f_back
    return True


class Bounds:
    def __init__(self, settings: str) -> None:
        given = json.loads(settings)
        # The user's working tree, its copy, and the folder that holds that and all else of the run.
        self.original, self.copy, self.scratch = given["original"], given["copy"], given["scratch"]
        self.refuses_writes: bool = given["refuses_writes"]
        self._journal, self._home = given["journal"], os.path.realpath(os.path.expanduser("~"))
        caches = [os.path.join(self._home, "Library", "Caches")]
        caches += filter(None, map(os.environ.get, _CACHE_VARIABLES))
        self._caches = [os.path.realpath(folder) for folder in caches]
        # These may lie in the working tree, and are no part of what is judged.
        tools = (sys.prefix, sys.base_prefix, *given["tools"])
        self._tools = [t for t in map(os.path.realpath, tools) if not is_under(self.original, t)]
        self._noted: set[tuple[str, str]] = set()

    def in_original(self, path: str) -> str | None:
        """The path within the working tree, if it is one of the project's own there."""
        real = os.path.realpath(path)
        if not is_under(real, self.original) or any(is_under(real, t) for t in self._tools):
            return None
        relative = os.path.relpath(real, self.original)
        return None if "site-packages" in relative.split(os.sep) else relative

    def copy_of(self, path: str) -> str:
        """Or the same path, if it is not in the working tree."""
        relative = self.in_original(path)
        return path if relative is None else os.path.normpath(os.path.join(self.copy, relative))

    def is_writable(self, place: object, follows_link: bool = True) -> bool:
        """True of anything that is not a path or a URL, such as an open file."""
        if not isinstance(place, str | bytes | os.PathLike):
            return True
        path = os.fsdecode(place)
        if path.startswith("file:"):
            path = unquote(re.sub("^file:(//)?", "", path))
        elif _SCHEME.match(path):
            return path.startswith("memory:")
        path = os.path.abspath(os.path.expanduser(path))
        if any(is_under(path, device) for device in _DEVICES):
            return True
        folder, name = os.path.split(path)
        real = (
            os.path.realpath(path) if follows_link else os.path.join(os.path.realpath(folder), name)
        )
        if is_under(real, self.scratch):
            return True
        return self.is_cache(real) and ("__pycache__" in real or _is_a_tools_own())

    def is_cache(self, path: str) -> bool:
        real = os.path.realpath(os.fsdecode(path))
        is_hidden = real.startswith(os.path.join(self._home, ".")) or "__pycache__" in real
        is_known = is_hidden or any(is_under(real, folder) for folder in self._caches)
        return is_known and not is_under(real, self.original)

    def note_read(self, place: object) -> None:
        if isinstance(place, str | bytes | os.PathLike):
            # Of a pattern, the folder that it starts in.
            path = re.sub(r"^file:(//)?|[^/]*[*?].*", "", os.path.expanduser(os.fsdecode(place)))
            if os.path.isabs(path) and "\0" not in path and (inside := self.in_original(path)):
                self.note("read", inside)

    def check(self, place: object, follows_link: bool = True) -> None:
        """Raises ExternalWriteError."""
        if not self.is_writable(place, follows_link):
            assert isinstance(place, str | bytes | os.PathLike)
            self.refuse(os.fsdecode(place))

    def refuse(self, what: str) -> NoReturn:
        self.note("write", what)
        raise ExternalWriteError("The gate refused a write outside its scratch folder.")

    def note(self, kind: str, what: str) -> None:
        if (kind, what) not in self._noted:
            self._noted.add((kind, what))
            with open(self._journal, "a", encoding="utf-8") as journal:
                journal.write(json.dumps([kind, what]) + "\n")
