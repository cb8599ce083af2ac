"""Importing the copy's modules where an editable install, or a path, leads to the working tree."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any

from .bounds import Bounds

# Applied to a library's module as soon as that has been imported.
Patch = Callable[[Any, Bounds], None]


def redirect_imports(
    bounds: Bounds, groups: Sequence[Mapping[str, Patch]], for_all: Patch | None = None
) -> None:
    """Also apply each group's patch to the module that it names, and `for_all` to every module."""

    def patches(name: str) -> list[Patch]:
        return [group[name] for group in groups if name in group] + ([for_all] if for_all else [])

    # For a module that the working tree no longer has.
    sys.path[:] = [folder and bounds.copy_of(folder) for folder in sys.path]
    sys.meta_path.insert(0, _Finder(bounds, patches))
    for name, module in list(sys.modules.items()):
        for patch in patches(name):
            patch(module, bounds)
        # A .pth file has run before us.
        if inside := bounds.in_original(getattr(module, "__file__", None) or os.sep):
            bounds.journal.note("import", inside)


class _Finder:
    def __init__(self, bounds: Bounds, patches: Callable[[str], list[Patch]]) -> None:
        self._bounds, self._patches = bounds, patches

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (f.find_spec(name, path, target) for f in finders if hasattr(f, "find_spec"))
        spec = next(filter(None, found), None)
        if spec is None:
            # As the folder of a module that was deleted, and that only a path leads to.
            copies = [self._bounds.copy_of(folder) for folder in path or sys.path if folder]
            return PathFinder.find_spec(name, copies)
        if spec.has_location and spec.origin and self._bounds.in_original(spec.origin):
            return self._in_copy(name, spec.origin)
        if (patches := self._patches(name)) and hasattr(spec.loader, "exec_module"):
            spec.loader = _Patching(spec.loader, patches, self._bounds)  # type: ignore[assignment]
        return spec

    def _in_copy(self, name: str, origin: str) -> ModuleSpec | None:
        """A module may have been a package at that commit, or the other way round."""
        folder, file = os.path.split(self._bounds.copy_of(origin))
        stem = (
            folder if file.startswith("__init__.") else os.path.join(folder, file.partition(".")[0])
        )
        for path in (os.path.join(folder, file), os.path.join(stem, "__init__.py"), f"{stem}.py"):
            if os.path.isfile(path):
                return spec_from_file_location(name, path)
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


class _Patching:
    def __init__(self, loader: Any, patches: list[Patch], bounds: Bounds) -> None:
        self._loader, self._patches, self._bounds = loader, patches, bounds

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # Libraries choose how to read a package's files by the class of its loader.
        if spec := getattr(module, "__spec__", None):
            spec.loader = self._loader
        if getattr(module, "__loader__", None) is self:
            module.__loader__ = self._loader
        self._loader.exec_module(module)
        for patch in self._patches:
            patch(module, self._bounds)
