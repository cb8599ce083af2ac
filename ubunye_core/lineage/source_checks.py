"""Whether a file or a table that a run read is still as it was."""

import os
import time
from functools import lru_cache

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset, SourceVersion, parse_time
from ubunye_core.sources.databases.catalog import IN_FILE, IN_MEMORY
from ubunye_core.sources.disk import stamp_of
from ubunye_core.sources.tables import TableLocation
from ubunye_core.sources.versions import files_at, files_version, local_facts, local_version
from ubunye_core.store import Store


class CannotTellError(Exception):
    """A source could not be checked. The message says why."""


def has_moved(store: Store, dataset: Dataset) -> bool:
    """Return whether a source has changed since it was read. Raises CannotTellError."""
    old = dataset.source_version
    if old is None or old.kind not in ("files", "delta", IN_FILE, IN_MEMORY):
        raise CannotTellError((old and old.reason) or "its version was not taken")
    if old.chosen:
        return False
    location = store.names.reveal(dataset.location)
    if name_key(location) == location:
        raise CannotTellError("its name is private to the machine that ran the task")
    if URL.match(location):
        raise CannotTellError("it is remote")
    try:
        if old.kind in (IN_FILE, IN_MEMORY):
            return _table_has_moved(store, dataset.format, location, old)
        path = str(store.file_at(location))
        if old.kind == "delta":
            return _delta_now(path).version != old.version
        return _differ(old, _files_now(path, old))
    except FileNotFoundError:
        return True
    except (UbunyeError, OSError):
        raise CannotTellError("it cannot be found from here") from None


def _table_has_moved(store: Store, engine: str, location: str, old: SourceVersion) -> bool:
    from ubunye_core.lineage.database_checks import table_has_moved

    if isinstance(answer := table_has_moved(store, engine, location, old), str):
        raise CannotTellError(answer)
    return answer


def _delta_now(path: str) -> SourceVersion:
    # Imported late, as below: most checks need no data library.
    from ubunye_core.sources.delta import DeltaSource

    return DeltaSource(TableLocation("delta", path, path)).version()


def _files_now(path: str, old: SourceVersion) -> SourceVersion:
    if os.path.exists(path):
        paths = files_at(path).values() if os.path.isdir(path) else [path]
        stamps = tuple((file, stamp_of(file)) for file in paths)
        # A second write within one tick of the clock could leave a stamp as it was.
        is_settled = all(stamp and time.time_ns() - stamp.changed_ns > 2e9 for _, stamp in stamps)
        return _settled_version(path, stamps) if is_settled else local_version(path)
    if not os.path.isdir(os.path.dirname(path)) and not old.etags:
        raise OSError  # on the disk of a cluster, perhaps
    if not any(char in path for char in "*?["):
        raise FileNotFoundError
    return files_version(local_facts(files_at(path)))


@lru_cache(maxsize=1024)
def _settled_version(path: str, stamps: object) -> SourceVersion:
    """Read the files once, as a refresh and a panel ask again and again."""
    return local_version(path)


def _differ(old: SourceVersion, new: SourceVersion) -> bool:
    if old.etags and new.etags:
        return old.listing_hash != new.listing_hash
    # Spark's times stop at milliseconds.
    times = [parse_time(v.latest_modified or "1970-01-01").timestamp() for v in (old, new)]
    return (old.files, old.bytes) != (new.files, new.bytes) or abs(times[0] - times[1]) > 0.001
