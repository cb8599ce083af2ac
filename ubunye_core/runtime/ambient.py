"""The environment variables that a run reads, and the global random state that it draws from."""

import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

from ubunye_core.inference.origins import is_users_module
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE, is_ambient
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.runtime.environment_variables import (
    EnvironmentUse,
    variable_digest,
    watch_environment,
)
from ubunye_core.runtime.patching import ImportHook
from ubunye_core.runtime.random_state import (
    GENERATORS,
    RandomUse,
    restore_state,
    saved_state,
    watch_seeding,
)
from ubunye_core.runtime.recorder import Recorder


class Used(NamedTuple):
    """The labels of the ambient inputs that some code used."""

    read: set[str]
    drawn_from: set[str]
    set: set[str]


@dataclass(frozen=True, eq=False)
class Watch:
    environment: EnvironmentUse = field(default_factory=EnvironmentUse)
    random: RandomUse = field(default_factory=RandomUse)

    def used(self) -> Used:
        """Call it once the watch has ended."""
        found = Dependencies()
        for use in (self.environment, self.random):
            use.add_to(found)
        left = self.environment.labels_set() | self.random.labels_seeded()
        return Used(set(found.hidden), set(found.parameters), left)


# The generators that a cell has seeded. No receipt has them, as they end with this process.
_seeded: set[str] = set()
_watches: list[Watch] = []
_started_here: ContextVar[tuple[Watch, ...]] = ContextVar("ubunye_ambient", default=())
_lock = threading.RLock()
_undo = ExitStack()


@contextmanager
def watching_ambient(recorder: Recorder) -> Iterator[None]:
    """Add the ambient inputs of the code in this block to the run's dependencies."""
    watch, seeded = Watch(), set(_seeded)
    try:
        with watching_process(watch):
            yield
    finally:
        for use in (watch.environment, watch.random):
            use.add_to(recorder.dependencies)
        if not recorder.running.is_marked:
            _note_unseeded(recorder.dependencies, seeded)


@contextmanager
def watching_process(watch: Watch) -> Iterator[None]:
    for module in GENERATORS:
        watch.random.start(module)
    _started_here.set((*_watches_here(), watch))
    try:
        with _lock:
            _watches.append(watch)
            if len(_watches) == 1:
                _install()
        yield
    finally:
        with _lock:
            _watches.remove(watch)
            if not _watches:
                _undo.close()
        _seeded.update(watch.random.labels_seeded())


def ambient_value(label: str) -> tuple[str, object]:
    """Return a digest of an ambient input as it is now, and a value for `set_ambient`."""
    if (name := label.removeprefix(ENVIRONMENT_VARIABLE)) != label:
        return variable_digest(name), os.environ.get(name)
    return saved_state(label)


def is_seeded(label: str) -> bool:
    return label in _seeded


def set_ambient(label: str, value: Any, as_seed: bool = False) -> None:
    """With `as_seed`, a watch takes a generator's new state for a seeding, and not a draw."""
    if (name := label.removeprefix(ENVIRONMENT_VARIABLE)) == label:
        restore_state(label, value, as_seed)
    elif value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _note_unseeded(dependencies: Dependencies, seeded: set[str]) -> None:
    """Call it only if every cell so far was watched, so that no seeding can have been missed."""
    if drawn_from := set(filter(is_ambient, dependencies.parameters)):
        unseeded = drawn_from - seeded
        dependencies.untracked |= dict.fromkeys(unseeded, "nothing has seeded it")


def _watches_here() -> list[Watch]:
    return [watch for watch in _started_here.get() if watch in _watches]


def _environment_uses() -> list[EnvironmentUse]:
    # A thread that started no run may be working for any of them.
    return [watch.environment for watch in _watches_here() or _watches]


def _random_uses() -> list[RandomUse]:
    return [watch.random for watch in _watches]


def _install() -> None:
    watch_environment(_environment_uses, _undo)
    for module in GENERATORS:
        watch_seeding(module, _random_uses, _undo)
    # The body may be the first to import one.
    sys.meta_path.insert(0, finder := ImportHook(_before_import, _on_import))
    _undo.callback(sys.meta_path.remove, finder)


def _before_import(name: str) -> bool:
    """Note any import, and return whether the module has a generator."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    innermost = islice((frame for frame in frames if frame.f_code.co_name == "<module>"), 1)
    # A program such as pytest is a library's module too, but is not being imported.
    imported = (f for f in innermost if f.f_back and "importlib" in f.f_back.f_code.co_filename)
    is_by_library = not all(is_users_module(frame.f_globals.get("__name__")) for frame in imported)
    for use in _random_uses():
        use.note_import(is_by_library)
    return name in GENERATORS


def _on_import(module: ModuleType) -> None:
    with _lock:
        if _watches:  # the last run may have ended in another thread meanwhile
            watch_seeding(module.__name__, _random_uses, _undo)
        for use in _random_uses():
            use.start(module.__name__)
