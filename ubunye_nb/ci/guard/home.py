"""A run's own home folder, in which libraries can keep caches without changing the user's.

It starts as links to what the user's has. A link under a hidden name is replaced by a copy just
before something is written through it.
"""

import os
import shutil
import tempfile
import threading
from contextlib import suppress

from .calls import Arguments, before

_MAX_LINKS = 200
_LARGEST_COPY = 256 << 20
_realpath, _lock = os.path.realpath, threading.RLock()


def link_home(real: str, home: str) -> None:
    os.mkdir(home)
    for name in os.listdir(real) if os.path.isdir(real) else ():
        link_entry(os.path.join(real, name), os.path.join(home, name))


def link_entry(real: str, link: str) -> None:
    os.symlink(real, link)
    # Another program may resolve the path of its cache, and would then write to the user's own.
    name = os.path.basename(link)
    if name.startswith("."):
        _expand_ahead(link, levels=3 if "cache" in name.lower() else 2)


def copy_before_write(home: str, path: str, follows_link: bool, limit: int = _LARGEST_COPY) -> None:
    """Make `path` the run's own, if it is under a hidden name in `home`."""
    if not path.startswith(os.path.join(home, ".")):
        return
    entry = home
    for part in os.path.relpath(path, home).split(os.sep):
        entry = os.path.join(entry, part)
        # If this fails, the link stays, and the write through it is refused.
        with _lock, suppress(OSError):
            if not _leads_out(entry, home) or (entry == path and not follows_link):
                continue
            if os.path.isdir(entry):
                _expand(entry)
            elif os.path.isfile(entry) and os.path.getsize(entry) <= limit:
                handle, copy = tempfile.mkstemp(dir=os.path.dirname(home))
                os.close(handle)
                os.replace(shutil.copy2(entry, copy), entry)


def watch_resolving(home: str) -> None:
    """Keep a resolved path in the run's home, unless it is that of a file with contents."""

    def expand(arguments: Arguments) -> None:
        with suppress(TypeError, ValueError):  # `realpath` is about to refuse it
            copy_before_write(home, os.path.abspath(os.fsdecode(arguments.get(0, ""))), True, 0)

    before(os.path, ["realpath"], expand)
    os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def _leads_out(path: str, home: str) -> bool:
    return os.path.islink(path) and not _realpath(path).startswith(os.path.dirname(home))


def _expand(link: str) -> None:
    """Replace a link to a folder with a folder of links."""
    real = _realpath(link)
    folder = tempfile.mkdtemp(dir=os.path.dirname(link))
    for name in os.listdir(real):
        os.symlink(os.path.join(real, name), os.path.join(folder, name))
    os.unlink(link)
    os.rename(folder, link)


def _expand_ahead(link: str, levels: int) -> None:
    with suppress(OSError):  # it is no folder, or cannot be read
        if levels and len(names := os.listdir(link)) <= _MAX_LINKS:
            _expand(link)
            for name in names:
                _expand_ahead(os.path.join(link, name), levels - 1)
