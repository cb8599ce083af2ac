"""Which files a source is made of."""

import glob
import os
import posixpath
from urllib.parse import unquote

import fsspec

from ubunye_core.model.errors import UbunyeError, did_you_mean
from ubunye_core.sources.files.locations import FileLocation, is_web_address
from ubunye_core.sources.files.storage import is_local
from ubunye_core.sources.versions import is_data_file

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def data_files(system: fsspec.AbstractFileSystem, path: str, place: FileLocation) -> dict[str, str]:
    # A web address is one file: its ? is no wildcard, and its links are no listing.
    if is_web_address(place.path) or (system.exists(path) and not system.isdir(path)):
        return {"": path}
    if system.isdir(path):
        base, found = path, system.find(path)
    elif glob.has_magic(path):
        base = path
        # The folders above the pattern may have brackets of their own.
        while not system.isdir(base) and base != posixpath.dirname(base):
            base = posixpath.dirname(base)
        literal = base.translate({ord(char): f"[{char}]" for char in "[*?"})
        matches = system.glob(literal + path[len(base) :])
        found = [
            file
            for match in matches
            for file in (system.find(match) if system.isdir(match) else [match])
        ]
    else:
        folder = posixpath.dirname(path)
        nearby = os.listdir(folder) if is_local(system) and os.path.isdir(folder) else []
        hint = did_you_mean(posixpath.basename(path), nearby) or " Check the path."
        raise UbunyeError(f"Cannot read {place.shown}: it was not found.{hint}")
    named = {posixpath.relpath(file, base): file for file in sorted(found)}
    if any(name.startswith("_delta_log/") for name in named):
        raise UbunyeError(
            f"{place.shown} is a Delta table, whose files include deleted rows. "
            "Give it the format delta."
        )
    if files := {name: file for name, file in named.items() if is_data_file(name)}:
        return files
    raise UbunyeError(f"Cannot read {place.shown}: it has no data files. Check the path.")


def partitions(name: str) -> dict[str, str]:
    """Hive's `year=2026/part-0.parquet` keeps a column in the folder's name."""
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return {unquote(k): "" if v == _HIVE_NULL else unquote(v) for k, equals, v in pairs if equals}
