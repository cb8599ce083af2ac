"""Reading a path after a write to it was diverted.

The reader is given the stand-in where that is the whole truth. Otherwise the read is noted as
stale, and the gate cannot judge.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from ubunye_core.runtime.stand_ins import diverted, has_diverted, stand_in_for, target_at

from .bounds import Bounds, is_remote, is_under
from .calls import is_within, nearest_caller

_PATTERN = re.compile(r"[^/]*[*{\[].*|[^/]*\?[^=]*$")
_QUOTED = re.compile(r"""'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`""")
_PASSES_ON = ("os", "posixpath", "genericpath", "pathlib", "glob", "ubunye_core.runtime.patching")
_OWN_READERS = ("ubunye_core", "importlib", "_frozen_importlib_external")

_thread = threading.local()
# What a scan, a view or a Spark frame may yet read, with no further call that names it.
_read_lazily: set[str] = set()


@contextmanager
def unwatched() -> Iterator[bool]:
    """Let the guard see the real files. Yield False if it was looking at them already."""
    was_unwatched, _thread.is_unwatched = getattr(_thread, "is_unwatched", False), True
    try:
        yield not was_unwatched
    finally:
        _thread.is_unwatched = was_unwatched


def is_watched() -> bool:
    return not getattr(_thread, "is_unwatched", False) and has_diverted()


def is_own_read() -> bool:
    """Return whether the recorder or an import is looking, and not the notebook."""
    return is_within(nearest_caller(_PASSES_ON) or "", _OWN_READERS)


def as_text(file: object) -> str | None:
    return os.fsdecode(file) if isinstance(file, str | bytes | os.PathLike) else None


def is_read_lazily(target: str) -> bool:
    return any(_overlap(target, read) for read in list(_read_lazily))


def looked_at(bounds: Bounds, file: object) -> str | None:
    """Return the stand-in of a file that was diverted, or of a folder that exists only there."""
    if not (is_watched() and (path := as_text(file))):
        return None
    with unwatched():
        if (target := target_at(path)) is None:
            return None
        stand_in, twin = stand_in_for(target), _twin(bounds, target)
        if twin and os.path.isfile(stand_in_for(twin)) and not is_own_read():
            bounds.journal.note("stale", twin)
        is_only_there = not (is_remote(target) or os.path.exists(path))
        is_whole = os.path.isfile(stand_in) or (is_only_there and os.path.isdir(stand_in))
        return stand_in if is_whole else None


def check_read(bounds: Bounds, file: object, is_lazy: bool = False) -> None:
    """Note a read of the real file, folder or pattern, if a diverted write was to change it."""
    if not ((is_lazy or is_watched()) and (path := as_text(file))):
        return
    with unwatched():
        if target := target_at(_PATTERN.sub("", path) or os.curdir):
            target = _twin(bounds, target) or target
            if is_lazy:
                _read_lazily.add(target)
            for write in () if is_under(target, bounds.settings.scratch) else diverted():
                # A connection to a database is lazy, and has its queries checked.
                is_copied = write.kind == "table" and write.target == target and not is_lazy
                if is_copied or (write.kind == "file" and _overlap(write.target, target)):
                    bounds.journal.note("stale", write.target)
        elif url := re.match(r"https?://([^/]+)([^?]*)", path):
            check_request(bounds, url[1], url[2])


def check_text(bounds: Bounds, text: str) -> None:
    """Check each path that SQL quotes. It may define a view, which reads them later."""
    for quoted in map("".join, _QUOTED.findall(text)):
        # A lone slash is a separator, as in `split(path, '/')`.
        if re.search(r"\w/|/\w", quoted):
            check_read(bounds, quoted, is_lazy=True)


def check_listing(bounds: Bounds, folder: object) -> None:
    if not (is_watched() and (path := as_text(folder))) or is_own_read():
        return
    with unwatched():
        target = target_at(path) or ""
        target = _twin(bounds, target) or target
        for write in (write for write in diverted() if write.kind != "table"):
            inner = write.target[len(target) :].strip("/").partition("/")[0]
            entry = os.path.join(target, inner)
            is_same = entry != write.target and os.path.isdir(os.path.expanduser(entry))
            if target and _overlap(write.target, target) and not (inner and is_same):
                bounds.journal.note("stale", write.target)


def check_object(bounds: Bounds, name: str, is_prefix: bool = False) -> None:
    """Check `bucket/key`, as a bucket's client names an object."""
    for target in filter(is_remote, _files()):
        written = re.sub(r"^\w+://|@[^/]*", "", target)
        if _overlap(written, name.rstrip("/")) or (is_prefix and written.startswith(name)):
            bounds.journal.note("stale", target)


def check_request(bounds: Bounds, host: str, path: str) -> None:
    """Check a request that may fetch an object, or list its bucket."""
    path = unquote(path).rstrip("/")
    for target in filter(is_remote, _files()):
        bucket, _, key = re.sub(r"^\w+://|@[^/]*", "", target).partition("/")
        is_listing = path.rpartition("/")[2] in ("", "o", bucket)
        if bucket in host + path and (is_listing or f"/{key}/" in f"{path}/"):
            bounds.journal.note("stale", target)


def note_all(bounds: Bounds, reader: str, only_buckets: bool = False) -> None:
    """Note a reader that cannot be looked into, and may reach anything that was diverted."""
    for write in (write for write in diverted() if write.kind != "empty"):
        if not only_buckets or (write.kind == "file" and is_remote(write.target)):
            bounds.journal.note("stale", write.table or write.target, reader)


def _files() -> list[str]:
    return [write.target for write in diverted() if write.kind == "file"]


def _overlap(one: str, other: str) -> bool:
    return is_under(one, other) or is_under(other, one)


def _twin(bounds: Bounds, target: str) -> str | None:
    """Return the outside path that this is a copy of, because a link of the project leads there."""
    settings = bounds.settings
    if not is_under(target, settings.copy):
        return None
    twin = os.path.realpath(settings.original + target[len(settings.copy) :])
    return None if is_under(twin, settings.original) else twin
