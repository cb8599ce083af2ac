"""Whether a file or a Delta table that a run read is still as it was."""

import os

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset, SourceVersion, parse_time
from ubunye_core.sources.files.locations import FileLocation
from ubunye_core.sources.files.options import Options
from ubunye_core.sources.tables import TableLocation
from ubunye_core.sources.versions import files_version, local_facts, local_version
from ubunye_core.store import Store


class CannotTellError(Exception):
    """The message says why."""


def has_moved(store: Store, dataset: Dataset) -> bool:
    """Raises CannotTellError."""
    then = dataset.source_version
    if then is None or then.kind not in ("files", "delta"):
        raise CannotTellError((then and then.reason) or "its version was not taken")
    if then.chosen:
        return False
    location = store.names.reveal(dataset.location)
    if name_key(location) == location:
        raise CannotTellError("its name is private to the machine that ran the task")
    if URL.match(location):
        raise CannotTellError("it is remote")
    try:
        path = str(store.file_at(location))
        if then.kind == "delta":
            return _delta_now(path).version != then.version
        return _differ(then, _files_now(path, then))
    except FileNotFoundError:
        return True
    except (UbunyeError, OSError):
        raise CannotTellError("it cannot be found from here") from None


def _delta_now(path: str) -> SourceVersion:
    # Imported late, as below: most checks need no data library.
    from ubunye_core.sources.delta import DeltaSource

    return DeltaSource(TableLocation("delta", path, path)).version()


def _files_now(path: str, then: SourceVersion) -> SourceVersion:
    if os.path.exists(path):
        return local_version(path)
    if not os.path.isdir(os.path.dirname(path)) and not then.etags:
        raise OSError  # on the disk of a cluster, perhaps
    if not any(char in path for char in "*?["):
        raise FileNotFoundError
    from ubunye_core.sources.files.listing import data_files
    from ubunye_core.sources.files.storage import file_system

    place = FileLocation(path, path, None, Options())
    return files_version(local_facts(data_files(*file_system(place), place)))


def _differ(then: SourceVersion, now: SourceVersion) -> bool:
    if then.etags and now.etags:
        return then.listing_hash != now.listing_hash
    # Spark's times stop at milliseconds.
    times = [parse_time(v.latest_modified or "1970-01-01").timestamp() for v in (then, now)]
    return (then.files, then.bytes) != (now.files, now.bytes) or abs(times[0] - times[1]) > 0.001
