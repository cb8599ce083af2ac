"""Which modules the current call came through."""

import sys
from collections.abc import Iterable, Iterator
from types import FrameType


def calling_modules() -> Iterator[str]:
    """Yield the calling modules, innermost first, up to the notebook's and without the guard's."""
    frame: FrameType | None = sys._getframe()
    while frame and (name := str(frame.f_globals.get("__name__"))) != "__main__":
        if not name.startswith(f"{__package__}."):
            # A library may carry its own copy of another.
            yield name.rpartition("_vendor.")[2].rpartition(".vendored.")[2]
        frame = frame.f_back


def is_within(module: str, packages: Iterable[str]) -> bool:
    """Return whether the module is in one of these packages or modules, such as `http.client`."""
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def is_called_from(packages: Iterable[str]) -> bool:
    packages = tuple(packages)
    return any(is_within(module, packages) for module in calling_modules())


def nearest_caller(ignored: Iterable[str]) -> str | None:
    """Return the innermost module that is in none of these. None is the notebook's own code."""
    return next((module for module in calling_modules() if not is_within(module, ignored)), None)
