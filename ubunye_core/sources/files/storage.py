"""Reaching a location through fsspec, with errors that hold no credentials."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import fsspec
from fsspec.implementations.local import LocalFileSystem

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.sources.files.locations import FileLocation


def file_system(location: FileLocation) -> tuple[fsspec.AbstractFileSystem, str]:
    if not URL.match(location.path):
        return LocalFileSystem(), LocalFileSystem._strip_protocol(os.path.expanduser(location.path))
    try:
        # A cached listing would hide a file that has changed since the last run.
        fs, path = fsspec.url_to_fs(location.path, use_listings_cache=False)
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
