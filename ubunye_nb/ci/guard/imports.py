"""Importing the copy's modules where an editable install, or a path, leads to the working tree."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any

from ubunye_core.runtime.patching import ImportHook

from .bounds import Bounds

# Changes a library's module.
Patch = Callable[[Any, Bounds], None]


def redirect_imports(bounds: Bounds, patches: Sequence[Patch]) -> None:
    """Import the project's modules from the copy, and apply the patches to every module."""

    def patch_all(module: ModuleType) -> None:
        for patch in patches:
            patch(module, bounds)

    # For a module that the working tree no longer has.
    sys.path[:] = [folder and bounds.copy_of(folder) for folder in sys.path]
    sys.meta_path.insert(0, _Finder(bounds, patch_all))
    for module in [module for module in sys.modules.values() if hasattr(module, "__name__")]:
        patch_all(module)
        # A .pth file has run before us.
        if inside := bounds.in_original(getattr(module, "__file__", None) or os.sep):
            bounds.journal.note("import", inside)


def by_name(patches: Mapping[str, Patch]) -> Patch:
    """Return a patch that applies each of these to the module that it names."""
    return lambda module, bounds: patches.get(module.__name__, lambda *_: None)(module, bounds)


class _Finder(ImportHook):
    def __init__(self, bounds: Bounds, loaded: Callable[[ModuleType], None]) -> None:
        super().__init__(lambda name: True, loaded)
        self._bounds = bounds

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (spec := super().find_spec(name, path, target)) is None:
            # The working tree may have deleted a module that the copy still has.
            copies = [self._bounds.copy_of(folder) for folder in path or sys.path if folder]
            return PathFinder.find_spec(name, copies)
        if spec.has_location and spec.origin and self._bounds.in_original(spec.origin):
            return self._in_copy(name, spec.origin)
        return spec

    def _in_copy(self, name: str, origin: str) -> ModuleSpec | None:
        """Find the module in the copy, where it may be a package instead, or the reverse."""
        folder, file = os.path.split(self._bounds.copy_of(origin))
        stem = folder if file.startswith("__init__.") else os.path.join(folder, file.split(".")[0])
        for path in (os.path.join(folder, file), os.path.join(stem, "__init__.py"), f"{stem}.py"):
            if os.path.isfile(path):
                return spec_from_file_location(name, path)
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
