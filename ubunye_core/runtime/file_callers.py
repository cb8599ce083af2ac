"""Telling a file that is opened for the user's code from one that a library opens for itself."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePath
from types import FrameType
from typing import Any

from ubunye_core.inference.origins import is_self_contained, is_standard_file, is_users_file

# They run the user's work, or wrap a call, and have no files of their own in it.
_PASSES_ON = re.compile(
    r"(ubunye_guard|ubunye_core\.runtime\.patching|threading|concurrent|asyncio"
    r"|multiprocessing\.pool|joblib\.(parallel|_parallel_backends|_utils))(\.|$)"
)
_GUARDS_OWN = re.compile(r"ubunye_guard\.(journal|trace|sockets|stand_ins|diverting|notifying)$")
# Whatever these open is a module, a log, a cache, a lock, the system's, or ours.
_HOUSEKEEPING = re.compile(
    r"(ubunye_core|ubunye_nb|importlib\.(_bootstrap\w*|metadata)|_frozen_importlib\w*|zipimport"
    r"|linecache|logging|loguru|filelock|joblib\.(memory|_store_backends)|pyspark|py4j"
    r"|IPython\.extensions\.(autoreload|deduperreload)|mimetypes|platform|zoneinfo)(\.|$)"
)
_SHELLS = re.compile(r"(IPython|ipykernel|pexpect|ptyprocess|sh|plumbum)(\.|$)")
_MOST_ITEMS, _LONGEST_TEXT = 64, 8192


class Caller:
    """The library frames between the user's code and an event, innermost first."""

    def __init__(self, frames: list[FrameType]) -> None:
        self._frames = frames

    @classmethod
    def of(cls, frame: FrameType | None) -> "Caller | None":
        """Return None if the event is surely not the user's."""
        frames = []
        while frame:
            if _HOUSEKEEPING.match(module := _module(frame)) and not _PASSES_ON.match(module):
                return None
            if _GUARDS_OWN.match(module):
                return None
            if not _PASSES_ON.match(module):
                if is_users_file(frame.f_code.co_filename):
                    break
                frames.append(frame)
            frame = frame.f_back
        return cls(frames)

    @property
    def is_direct(self) -> bool:
        return not self._frames

    @property
    def is_plain(self) -> bool:
        """Whether it came only through libraries that keep no files in a project."""
        return all(is_self_contained(module) for module in self._libraries())

    @property
    def is_shell(self) -> bool:
        """Whether it came only through code whose job is to run the user's commands."""
        return all(map(_SHELLS.match, self._libraries()))

    def names(self, path: str) -> bool:
        """Return whether the user's call was given this path, its folder, or all but its suffix."""
        for text in _texts_given(self._frames[-1]) if self._frames else ():
            with suppress(ValueError, OSError):
                given = os.path.abspath(os.path.expanduser(text))
                if f"{path}{os.sep}".startswith((f"{given}{os.sep}", f"{given}.")):
                    return True
        return False

    def texts(self) -> list[str]:
        """Return the text in the arguments of every frame. A `fork` does not say what it runs."""
        return [text for frame in self._frames for text in _texts_given(frame, depth=1)]

    def _libraries(self) -> Iterator[str]:
        return (_module(f) for f in self._frames if not is_standard_file(f.f_code.co_filename))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _texts_given(frame: FrameType, depth: int = 2) -> Iterator[str]:
    code, values = frame.f_code, frame.f_locals
    # Two bits of the flags stand for *args and **kwargs.
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags & 0b1100).bit_count()
    for name in code.co_varnames[:count]:
        yield from texts_in(values.get(name), depth, with_fields=depth > 1)


def texts_in(value: Any, depth: int = 1, with_fields: bool = False) -> Iterator[str]:
    """Yield the texts and paths in a value, running none of its code."""
    cls = type(value)
    if issubclass(cls, str | bytes | PurePath | os.DirEntry):
        if 0 < len(text := os.fsdecode(value)) <= _LONGEST_TEXT:
            yield text
        return
    items: Iterable[Any] = ()
    if depth and cls in (list, tuple, dict):
        items = value.values() if cls is dict else value
    elif depth and with_fields and not issubclass(cls, type):
        with suppress(AttributeError, TypeError):
            items, depth = dict.values(object.__getattribute__(value, "__dict__")), 1
    for item in list(islice(items, _MOST_ITEMS)):
        yield from texts_in(item, depth - 1)
