"""Python's own file functions, through which a stand-in is used in place of its target."""

import builtins
import io
import os
import pathlib
import pkgutil
import sys
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

from ubunye_core.runtime.stand_ins import FOLDER

from .bounds import Bounds
from .declared import WRITING_MODE
from .diverting import divert, divert_empty
from .stale import check_listing, check_read, is_own_read, is_watched, looked_at

# Given a call's arguments, it returns the path to use in place of the first, or None.
_Choice = Callable[[Bounds, tuple[Any, ...], dict[str, Any]], str | None]


class _Redirected:
    """Not a function, which would become a method in a class that holds it, as no builtin does."""

    def __init__(self, name: str, function: Any, choose: Callable[..., str | None]) -> None:
        update_wrapper(self, function)
        self._name, self._function, self._choose = name, function, choose

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if not args and (name := next(iter({"file", "path"} & kwargs.keys()), None)):
            args = (kwargs.pop(name),)
        is_plain = args and kwargs.get("dir_fd") is None and kwargs.get("opener") is None
        if is_plain and (stand_in := self._choose(args, kwargs)):
            args = (os.fsencode(stand_in) if isinstance(args[0], bytes) else stand_in, *args[1:])
        return self._function(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._name,)


def _opened(bounds: Bounds, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    mode = str(args[1] if args[1:] else kwargs.get("mode", "r"))
    if WRITING_MODE.search(mode):
        return divert(bounds, args[0], keeps="w" not in mode)
    return looked_at(bounds, args[0])


def _looked_at(bounds: Bounds, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    return looked_at(bounds, args[0])


def _link_looked_at(bounds: Bounds, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    if stand_in := looked_at(bounds, args[0]):
        try:
            os.readlink(args[0])
        except OSError:
            return stand_in
    return None


def _made(bounds: Bounds, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    return divert_empty(bounds, args[0], is_folder=True)


_OF_EXISTING = "stat access listdir scandir chmod utime listxattr getxattr setxattr"
_CHOICES: dict[str, _Choice] = {
    "io:open": _opened,
    "os:lstat": _link_looked_at,
    "os:mkdir": _made,
    **{f"os:{name}": _looked_at for name in _OF_EXISTING.split() if hasattr(os, name)},
}


def overlay_files(bounds: Bounds) -> None:
    # Python 3.10's pathlib has taken its own references to them.
    holders = (builtins, io, os, getattr(pathlib, "_NormalAccessor", None))
    features = (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks)
    for name, choose in _CHOICES.items():
        function, attribute = pkgutil.resolve_name(name), name.partition(":")[2]
        redirected = _Redirected(name, function, partial(choose, bounds))
        for holder in (h for h in holders if getattr(h, attribute, None) is function):
            setattr(holder, attribute, redirected)
        for supported in (s for s in (*features, os.supports_effective_ids) if function in s):
            supported.add(redirected)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        """Check what has not been given a stand-in."""
        if event in ("os.listdir", "os.scandir"):
            check_listing(bounds, args[0] or os.curdir)
        elif event == "open" and not args[2] & os.O_WRONLY and not str(args[0]).startswith(FOLDER):
            is_file = not isinstance(args[0], int) and is_watched() and os.path.isfile(args[0])
            if is_file and not is_own_read():
                check_read(bounds, args[0])

    sys.addaudithook(audit)
