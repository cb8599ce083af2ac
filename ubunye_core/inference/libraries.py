"""Whether a file is part of a library, wherever that lies.

A library is a package that something vouches for: the installer that put it there, or an
integration that knows its modules. Place alone proves nothing, as the user's own modules may be
outside the project or in a zip too. An editable install has no record beside its code.
"""

import os
import sys
from functools import cache, lru_cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import PurePath

from ubunye_core.plugins.registry import integrations

# Installers own these folders. The last is the guard's copy in each kernel of the notebook gate.
_FOLDERS = {"site-packages", "dist-packages", "ubunye_core", "ubunye_nb", "ubunye_guard"}


def is_library_file(path: str) -> bool:
    file = PurePath(os.path.realpath(path))
    if not _FOLDERS.isdisjoint(file.parts[:-1]):
        return True
    return any(map(_is_known_package, file.parents)) or _is_installed(PurePath(path))


def _is_installed(file: PurePath) -> bool:
    """Return whether an installer lists it, as `pip install --target` does."""
    roots = (PurePath(os.path.abspath(root)) for root in sys.path if isinstance(root, str))
    return any(file in _installed_in(root) for root in roots if file.is_relative_to(root))


@lru_cache(maxsize=64)
def _installed_in(root: PurePath) -> frozenset[PurePath]:
    # An .egg-info lists files too, but it is also left beside the sources by a build.
    found = (d for d in metadata.distributions(path=[str(root)]) if d.read_text("RECORD"))
    return frozenset(root / file for distribution in found for file in distribution.files or ())


def _is_known_package(folder: PurePath) -> bool:
    modules = _known_modules().get(folder.name)
    return modules is not None and _has_modules(folder, modules)


@lru_cache(maxsize=64)
def _has_modules(folder: PurePath, modules: tuple[str, ...]) -> bool:
    """Look as an import would, so in a zip too, but import nothing."""
    paths = (folder.parent.joinpath(*module.split(".")) for module in modules)
    return all(PathFinder.find_spec(path.name, [str(path.parent)]) for path in paths)


@cache
def _known_modules() -> dict[str, tuple[str, ...]]:
    known: dict[str, tuple[str, ...]] = {}
    for module in (module for integration in integrations() for module in integration.known_by):
        package = module.partition(".")[0]
        known[package] = (*known.get(package, ()), module)
    return known
