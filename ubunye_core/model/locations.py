"""Telling what kind of location a path names.

The gate's guard takes a copy of this file, so it may import only the standard library.
"""

import os
import re
from pathlib import PurePath

# The location of a frame in a variable, and the format of an input that is a table version.
MEMORY, VERSION = "memory", "version"
# The location of what a cell shows or prints.
DISPLAY = "display"
# The location of a metric that was passed to `log_model`.
METRIC = "metric"
# The formats of tables whose cells are text, and so have no types of their own.
TEXT_FORMATS = ("csv", "tsv", "json", "jsonl", "ndjson")

# Two letters at least, so that C:/ is a drive. `::` chains protocols in fsspec.
URL = re.compile(r"[A-Za-z][\w+.-]+:[/:]")
# On Windows, the slashes before a drive belong to the URL, and those before a server to the path.
_FILE_SCHEME = re.compile(
    r"^file:(/*(?=[A-Za-z]:)|//(?=/))?" if os.name == "nt" else r"^file:(//)?"
)


def local_path(location: str) -> str:
    """Return the path in a `file:` URL, with any escapes as they are. Other text is unchanged."""
    return _FILE_SCHEME.sub("", location)


def file_url(path: str | PurePath) -> str:
    """Return a full path as a URL without escapes, which is how Hadoop and fsspec want it."""
    return f"file:///{PurePath(path).as_posix().removeprefix('/')}"


def from_here(path: str | PurePath) -> str:
    """Return a path to show: relative to the working folder, unless it is on another drive."""
    try:
        return os.path.relpath(path)
    except ValueError:
        return str(path)


def is_delta_folder(path: str) -> bool:
    return os.path.isdir(os.path.join(os.path.expanduser(path), "_delta_log"))
