"""Reaching a location through fsspec and listing its files, with errors that hold no secrets."""

import glob
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

import fsspec
from fsspec.implementations.local import LocalFileSystem

from ubunye_core.model.errors import UbunyeError, did_you_mean
from ubunye_core.model.locations import URL
from ubunye_core.sources.files.locations import FileLocation, is_web_address
from ubunye_core.sources.versions import is_data_file

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def file_system(location: FileLocation) -> tuple[fsspec.AbstractFileSystem, str]:
    if not URL.match(location.path):
        return LocalFileSystem(), LocalFileSystem._strip_protocol(os.path.expanduser(location.path))
    try:
        # A cached listing would hide a file that has changed since the last run.
        fs, path = fsspec.core.url_to_fs(location.path, use_listings_cache=False)
    except ImportError as error:
        raise UbunyeError(f"{location.shown} needs another package: {error}.") from None
    except ValueError:
        raise UbunyeError(
            f"{location.shown} is not a file or a URL of files. "
            "For a database, use a jdbc: URL with Spark, or pandas in the cell."
        ) from None
    return fs, path


def is_local(fs: fsspec.AbstractFileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)


@contextmanager
def explained(verb: str, shown: str) -> Iterator[None]:
    """Replace a library's error, which may quote URLs and rows, with one fit for a receipt."""
    try:
        yield
    except UbunyeError:
        raise
    except FileNotFoundError:
        raise UbunyeError(f"Cannot {verb} {shown}: it was not found. Check the path.") from None
    except Exception as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else None
        advice = "Check the path, the format and your access to it"
        raise UbunyeError(
            f"Cannot {verb} {shown}: {reason or type(error).__name__}. {advice}."
        ) from None


def data_files(fs: fsspec.AbstractFileSystem, path: str, location: FileLocation) -> dict[str, str]:
    # A web address is one file: its ? is no wildcard, and its links are no listing.
    if is_web_address(location.path) or (fs.exists(path) and not fs.isdir(path)):
        return {"": path}
    if fs.isdir(path):
        base, found = path, fs.find(path)
    elif glob.has_magic(path):
        base = path
        # The folders above the pattern may have brackets of their own.
        while not fs.isdir(base) and base != posixpath.dirname(base):
            base = posixpath.dirname(base)
        literal = base.translate({ord(char): f"[{char}]" for char in "[*?"})
        matches = fs.glob(literal + path[len(base) :])
        found = [file for m in matches for file in (fs.find(m) if fs.isdir(m) else [m])]
    else:
        folder = posixpath.dirname(path)
        nearby = os.listdir(folder) if is_local(fs) and os.path.isdir(folder) else []
        hint = did_you_mean(posixpath.basename(path), nearby) or " Check the path."
        raise UbunyeError(f"Cannot read {location.shown}: it was not found.{hint}")
    named = {posixpath.relpath(file, base): file for file in sorted(found)}
    if any(name.startswith("_delta_log/") for name in named):
        raise UbunyeError(
            f"{location.shown} is a Delta table, whose files include deleted rows. "
            "Give it the format delta."
        )
    if files := {name: file for name, file in named.items() if is_data_file(name)}:
        return files
    raise UbunyeError(f"Cannot read {location.shown}: it has no data files. Check the path.")


def partitions(name: str) -> dict[str, str]:
    """Return the columns in a path's folder names, as in Hive's `year=2026/part-0.parquet`."""
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return {unquote(k): "" if v == _HIVE_NULL else unquote(v) for k, equals, v in pairs if equals}
