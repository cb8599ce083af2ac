"""Noticing which environment variables the user's code reads, and which any code sets."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from types import FrameType
from typing import Any

from ubunye_core.inference.origins import is_users_file
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.digests import digest

# These look a name up for their caller: `os.getenv`, `get` and `in`, a ChainMap and a Template.
_MAPPING_MODULES = ("os", "collections.abc", "_collections_abc", "collections", "string")
_MOST_VARIABLES = 200


def variable_digest(name: str) -> str:
    """Return the digest of the variable's value now. One that is not set has a digest too."""
    return digest(os.environ.get(name))


class EnvironmentUse:
    """What one run did with the environment."""

    def __init__(self) -> None:
        # The digest of each variable, as it was when the run first read it.
        self._read: dict[str, str] = {}
        self._set: set[str] = set()
        self._read_all = False

    def note_read(self, name: str) -> None:
        # A copy of the environment looks up every name, and a receipt should not list them.
        if not (self._read_all or name in self._set or name in self._read):
            self._read[name] = variable_digest(name)
            self._read_all = len(self._read) > _MOST_VARIABLES

    def note_read_all(self) -> None:
        self._read_all = True

    def note_set(self, name: str) -> None:
        self._set.add(name)

    def add_to(self, dependencies: Dependencies) -> None:
        dependencies.hidden |= {ENVIRONMENT_VARIABLE + n: d for n, d in self._read.copy().items()}
        if self._read_all:
            dependencies.untracked["os.environ"] = "the whole environment was read"

    def labels_set(self) -> set[str]:
        """Return the label of each variable that the run has set or deleted."""
        return {ENVIRONMENT_VARIABLE + name for name in self._set.copy()}


Uses = Callable[[], Iterable[EnvironmentUse]]


def watch_environment(uses: Uses, undo: ExitStack) -> None:
    """Report to `uses()` until `undo` is closed.

    `os.environ` passes each name through one of two functions that it keeps as attributes. Wrapping
    these leaves its identity, its class and the traceback of a KeyError as they are.
    """
    # A test may have put a plain dict in its place.
    converters = getattr(os.environ, "__dict__", {})
    for name in {"encodekey", "decodekey"}.intersection(converters):
        undo.callback(converters.__setitem__, name, converters[name])
        converters[name] = partial(_converting, converters[name], uses)


def _converting(convert: Callable[[Any], Any], uses: Uses, key: Any) -> Any:
    converted, method = convert(key), sys._getframe(1)
    if method.f_code.co_name in ("__setitem__", "__delitem__"):
        for use in uses():
            use.note_set(key)
    elif _is_for_user(method):
        for use in uses():
            use.note_read(key) if method.f_code.co_name == "__getitem__" else use.note_read_all()
    return converted


def _is_for_user(frame: FrameType | None) -> bool:
    """Return whether it is the user's code that asked, and not a library for its own settings."""
    while frame and (
        frame.f_globals.get("__name__") in _MAPPING_MODULES or frame.f_code.co_name == "expandvars"
    ):
        frame = frame.f_back
    return frame is not None and is_users_file(frame.f_code.co_filename)
