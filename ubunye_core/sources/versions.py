"""A source version: what the files or the table were when they were read or written."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ubunye_core.model.digests import content_tag, digest
from ubunye_core.model.receipt import Dataset, SourceVersion

MOST_TAGGED_MB = 1024

_NO_TAGS = 'these files have no content tags: "unchanged" means the same names, sizes and times'


@dataclass(frozen=True)
class FileFacts:
    # Relative to the source, so that a clone elsewhere has the same version.
    name: str
    size: int | None
    modified: float | None
    # It changes whenever the contents do.
    tag: str | None


def is_data_file(relative: str) -> bool:
    """Return False for what Spark skips (`_SUCCESS`, checksums, hidden folders) and lock files."""
    # But `_day=1` is a partition.
    return not any(
        part.startswith((".", "~$")) or (part.startswith("_") and "=" not in part)
        for part in relative.split("/")
    )


def files_at(path: str) -> dict[str, str]:
    """Return a file, under "", or the data files of a folder or a pattern. Raises UbunyeError."""
    if os.path.isdir(path):
        found = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
        named = {os.path.relpath(file, path).replace(os.sep, "/"): file for file in found}
        return {name: file for name, file in named.items() if is_data_file(name)}
    if os.path.exists(path) or not glob.has_magic(path):
        return {"": path}
    # Imported late: most tasks need no fsspec.
    from ubunye_core.sources.files.locations import FileLocation
    from ubunye_core.sources.files.options import Options
    from ubunye_core.sources.files.storage import data_files, file_system

    pattern = FileLocation(path, path, None, Options())
    return data_files(*file_system(pattern), pattern)


def local_version(path: str) -> SourceVersion:
    """Return the version of a file, or of the data files under a folder. Raises OSError."""
    return files_version(local_facts(files_at(path) if os.path.isdir(path) else {"": path}))


def version_or_reason(path: str) -> SourceVersion:
    try:
        return local_version(path)
    except OSError as error:
        return no_version(f"listing it failed: {error.strerror}")


def local_facts(paths: Mapping[str, str], tagged: bool = True) -> list[FileFacts]:
    stats = {name: os.stat(path) for name, path in paths.items()}
    # Reading a pipe would take its contents from the cell.
    tagged &= all(map(os.path.isfile, paths.values()))
    tagged &= sum(stat.st_size for stat in stats.values()) <= MOST_TAGGED_MB << 20
    return [
        FileFacts(name, stat.st_size, stat.st_mtime, content_tag(paths[name]) if tagged else None)
        for name, stat in stats.items()
    ]


def remote_facts(name: str, info: Mapping[str, Any]) -> FileFacts:
    """Read a file's facts from fsspec's `info`, whose keys depend on the file system."""
    lowered = {key.lower(): value for key, value in info.items()}
    times = map(lowered.get, ("lastmodified", "last_modified", "mtime"))
    modified = next(filter(None, times), None)
    if isinstance(modified, datetime):
        modified = modified.timestamp()
    seconds = modified if isinstance(modified, int | float) else None
    return FileFacts(name, info.get("size"), seconds, lowered.get("etag") or lowered.get("md5hash"))


def files_version(files: Sequence[FileFacts]) -> SourceVersion:
    tagged = all(file.tag for file in files)
    times = [file.modified for file in files if file.modified is not None]
    latest = datetime.fromtimestamp(max(times), timezone.utc).isoformat() if times else None
    listing = [(f.name, f.size, f.tag if tagged else f.modified) for f in files]
    return SourceVersion(
        kind="files",
        files=len(files),
        bytes=sum(file.size or 0 for file in files),
        latest_modified=latest,
        etags=tagged,
        listing_hash=digest(sorted(listing, key=lambda entry: entry[0])),
    )


def delta_version(version: int, chosen: bool = False) -> SourceVersion:
    """Return a Delta table's version. It is `chosen` if the reader asked for it by name."""
    return SourceVersion(kind="delta", version=version, chosen=chosen or None)


def no_version(reason: str) -> SourceVersion:
    return SourceVersion(kind="none", reason=reason)


def with_version(dataset: Dataset, version: SourceVersion | None) -> Dataset:
    note = _NO_TAGS if version and version.etags is False else None
    return dataset.replace(source_version=version, source_note=note)
