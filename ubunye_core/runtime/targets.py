"""Writing a task's declared targets, on the record."""

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ubunye_core.adapters.spark.snapshots import in_delta
from ubunye_core.adapters.spark.writer import SparkTarget
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.plugins.registry import adapt, is_spark
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.sources.delta import DeltaTarget, check_delta_target
from ubunye_core.sources.files.locations import FileLocation
from ubunye_core.sources.files.writing import Target
from ubunye_core.sources.tables import DeclaredLocation, TableLocation, anchored
from ubunye_core.sources.versions import with_version
from ubunye_core.store.snapshots.writing import with_snapshot

_Writer = Target | DeltaTarget | SparkTarget


class Targets:
    """Made before the body runs, so that a bad path costs no time, and `%cd` cannot move it."""

    def __init__(self, places: Mapping[str, DeclaredLocation], recorder: Recorder) -> None:
        self._recorder = recorder
        self._places = {name: anchored(place) for name, place in places.items()}
        self._locations = {
            name: recorder.location(place.shown) if place.path else place.shown
            for name, place in places.items()
        }
        self._files: dict[str, Target] = {}
        for name, place in self._places.items():
            _announce(place)
            if place.mode == "append":
                recorder.dependencies.appends.add(self._locations[name])
            if isinstance(place, TableLocation):
                check_delta_target(place)
            elif not (URL.match(place.path) and "pyspark" in sys.modules):
                # Otherwise it waits for its frame: only Spark may know the way, as to dbfs:/.
                self._files[name] = Target(place)
        _refuse_overlap(self._places)

    def write(self, frames: Mapping[str, Any]) -> None:
        """Raises UbunyeError."""
        targets = {name: self._writer(name, frames[name]) for name in self._places}
        wanted = {name: target for name, target in targets.items() if not target.skipped()}
        with ExitStack() as cleanup:
            for name, target in wanted.items():
                if self._recorder.outputs[name].labels_ignored and frames[name].ndim == 1:
                    # On a frame such labels are what a filter left; on a Series, they are its keys.
                    raise UbunyeError(
                        f"{name} would be written without its labels. Keep them with "
                        'rename_axis("NAME"), or drop them with reset_index(drop=True).'
                    )
                cleanup.callback(target.discard)
                with self._recorder.timed(f"Writer:{target.format}", "output", name):
                    target.stage(frames[name])
            # Tables first: their commit is the write itself, and a staged file's is a rename.
            for name in sorted(wanted, key=lambda name: name in self._files):
                with ExitStack() as timing:
                    if not isinstance(wanted[name], Target):
                        timing.enter_context(self._recorder.timed("Commit", "output", name))
                    wanted[name].commit()
        for name, target in targets.items():
            self._record(name, target, frames[name], name in wanted)

    def _writer(self, name: str, frame: object) -> _Writer:
        place, checked = self._places[name], self._files.get(name)
        if is_spark(frame):
            local = None if URL.match(place.path or "") else checked
            return SparkTarget(place, local, frame.sparkSession, self._recorder.spark)
        return DeltaTarget(place) if isinstance(place, TableLocation) else checked or Target(place)

    def _record(self, name: str, target: _Writer, frame: object, written: bool) -> None:
        dataset = with_version(self._recorder.outputs[name], target.version())
        note = dataset.source_note
        if not written:
            note = "not written: its mode is ignore"
        elif dataset.labels_ignored:
            note = "written without its unnamed integer index"
        version, place = dataset.source_version, target.place
        if written and isinstance(target, SparkTarget) and version and version.version is not None:
            whole = place.mode != "append" or version.version == 0
            kept = in_delta(
                self._locations[name], not place.path, target.table_id, version.version, whole
            )
            dataset = with_snapshot(dataset, kept)
        self._recorder.outputs[name] = dataset.model_copy(
            update={
                "format": target.format,
                "location": self._locations[name],
                "catalog": target.catalog if isinstance(target, SparkTarget) else None,
                "source_note": note,
                "write_options_hash": _options_hash(target, frame),
            }
        )


def _announce(place: DeclaredLocation) -> None:
    """Under `gate --notebook`, an audit hook refuses a place outside the scratch folder."""
    try:
        if not (isinstance(place, TableLocation) and place.format == "hive"):
            sys.audit("ubunye.write", place.path, place.shown)
    except PermissionError as error:
        raise UbunyeError(str(error)) from None


def _options_hash(target: _Writer, frame: object) -> str | None:
    if not isinstance(target.place, FileLocation):
        return None
    options, order = target.place.options, None
    if options.header is False and target.format not in ("parquet", "json"):
        order = list(frame.columns if is_spark(frame) else adapt(frame).flat().columns)
    return digest([options.model_dump(exclude_defaults=True), order])


def _refuse_overlap(places: Mapping[str, DeclaredLocation]) -> None:
    taken: dict[str, str] = {}
    for name, place in places.items():
        path = place.path or place.shown.lower()
        here = (os.path.realpath(path) if os.path.isabs(path) else path).rstrip("/") + "/"
        for other, there in taken.items():
            if here.startswith(there) or there.startswith(here):
                raise UbunyeError(
                    f"{other} and {name} are written to one place. Give each its own."
                )
        taken[name] = here
