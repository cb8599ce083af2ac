"""Measuring the files that a task's body wrote, once it has ended."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.receipt import Dataset
from ubunye_core.model.redaction import redacted
from ubunye_core.runtime.datasets import Location, unmeasured, with_bytes_hash
from ubunye_core.runtime.files_read import MAY_HOLD_SECRET, OTHER_FILES, Namer, unused
from ubunye_core.runtime.files_written import FilesWritten, Touch
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.runtime.stand_ins import written_for
from ubunye_core.sources.disk import (
    DiskFile,
    DiskFiles,
    format_of,
    is_database,
    is_under,
    may_hold_secret,
    stamp_of,
)
from ubunye_core.sources.versions import files_at, version_or_reason, with_version

_STILL_OPEN = "it was still open for writing at the end. Close it, as `with open(...)` does"


def as_diverted(dataset: Dataset, target: str, hows: Iterable[str]) -> Dataset:
    """Mark an output as one that the gate kept from its target. `hows` are modes or servers."""
    how = ", ".join(sorted(filter(None, hows)))
    return dataset.replace(diverted=redacted(f"{target} ({how})" if how else target))


class FileOutputs:
    def __init__(self, recorder: Recorder, named: Namer, writes: FilesWritten) -> None:
        self._recorder, self._named, self._writes = recorder, named, writes
        self._open = writes.still_open()

    def measure(self, covered: Collection[str]) -> Iterator[Dataset]:
        """Yield the outputs, whose names may repeat. Others have recorded the `covered` places."""
        by_value: dict[str, Touch] = {}
        by_disk: dict[str, Touch] = {}
        for path, touch in list(self._writes.touches.items()):
            name, location = self._named(path)
            is_covered = touch.is_found and any(is_under(location, other) for other in covered)
            # Python shows a diverted file at its target too, and it is recorded by its stand-in.
            if is_covered or not os.path.exists(path) or written_for(path):
                continue
            is_temporary = self._writes.is_temporary(path, location)
            if touch.values_stand(path) and not (is_temporary and name.startswith("tmp")):
                by_value[path] = touch
            if not is_temporary and (path not in by_value or touch.has_more()):
                by_disk[path] = touch
        contents = {p: files for p, touch in by_disk.items() if (files := self._files(p, touch))}
        are_many = len({*by_value, *contents}) > MOST_FRAMES
        if are_many and self._writes.is_threaded:  # which of them came first was chance
            contents |= {path: self._files(path, touch) for path, touch in by_value.items()}
            by_value = {}
        for path, touch in by_value.items():
            name, location = self._named(path)
            for part, dataset in touch.values.items():
                dataset = dataset.replace(name=name + part, location=location)
                dataset = with_bytes_hash(dataset, path, touch.mode == "a")
                yield self._marked(with_version(dataset, version_or_reason(path)), [path])
        if are_many and contents:
            yield self._marked(self._combined(contents), contents)
        for path in () if are_many else sorted(contents):
            dataset = self._on_disk(path, contents[path]).replace(site=by_disk[path].site)
            dataset = with_bytes_hash(dataset, path, by_disk[path].mode == "a")
            yield self._marked(dataset, [path])

    def _marked(self, dataset: Dataset, paths: Collection[str]) -> Dataset:
        """Return the dataset with where the gate kept it from, if it did."""
        diverted = self._writes.diverted
        if not (found := [path for path in paths if path in diverted]):
            return dataset
        target = self._named(found[0])[0] if len(paths) == 1 else OTHER_FILES
        return as_diverted(dataset, target, {diverted[path] for path in found})

    def _files(self, path: str, touch: Touch) -> dict[str, DiskFile]:
        """Return what the run put at the path, by name in its folder, or else under ""."""
        with suppress(OSError):
            if os.path.isdir(path):
                paths = touch.survey.changed() if touch.survey else files_at(path).values()
                return {Path(f).relative_to(path).as_posix(): DiskFile(f) for f in paths}
            is_by_tables = is_database(path) and path not in self._writes.diverted
            if (now := stamp_of(path)) is None or is_by_tables:
                return {}
            is_left = touch.mode == "r+" and (now == touch.before or not now.size)
            if not is_left or (now.size and path in self._open):
                return {"": DiskFile(path, touch.start if touch.start <= now.size else 0)}
        return {}

    def _on_disk(self, path: str, files: dict[str, DiskFile]) -> Dataset:
        # Imported late, so that a cell which writes nothing loads no data library.
        from ubunye_core.sources.disk_tables import table_in_folder, value_in

        name, location = self._named(path)
        at, one = Location(format_of(path), location), files.get("")
        if path in self._open or (one and may_hold_secret(one)):
            why = _STILL_OPEN if path in self._open else MAY_HOLD_SECRET
            return unmeasured(name, "output", at, why).replace(kind="file")
        value = value_in(one) if one else table_in_folder(path, list(files.values()))
        dataset = None if value is None else self._kept(name, value, at)
        if not (dataset and dataset.data_hash):
            dataset = self._kept(name, one or DiskFiles(files), at)
        return with_version(dataset, version_or_reason(path))

    def _combined(self, contents: dict[str, dict[str, DiskFile]]) -> Dataset:
        at, files = Location("files", OTHER_FILES), dict[str, DiskFile]()
        if self._open & contents.keys():
            return unmeasured(OTHER_FILES, "output", at, _STILL_OPEN).replace(kind="file")
        for path in sorted(contents):
            for inner, file in contents[path].items():
                files[unused(f"{self._named(path)[0]}/{inner}".rstrip("/"), files)] = file
        site = self._writes.touches[min(contents)].site
        return self._kept(OTHER_FILES, DiskFiles(files), at).replace(site=site)

    def _kept(self, name: str, value: Any, at: Location) -> Dataset:
        return self._recorder.keep(self._recorder.measure(name, "output", value, at), value)
