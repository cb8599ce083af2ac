"""Reading a task's declared sources and writing its declared targets, on the record."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ubunye_core.digests import digest
from ubunye_core.errors import UbunyeError
from ubunye_core.frames import adapt
from ubunye_core.recording.datasets import Place
from ubunye_core.recording.recorder import Recorder
from ubunye_core.tasks.files.places import FilePlace
from ubunye_core.tasks.files.reading import Source
from ubunye_core.tasks.files.versions import with_version
from ubunye_core.tasks.files.writing import Target


def read_source(name: str, place: FilePlace, recorder: Recorder) -> Any:
    source = Source.find(place)
    with recorder.timed(f"Reader:{source.format}", "input", name):
        version = source.version() if recorder.hashes_inputs else None
        frame = source.read()
    recorded = Place(source.format, recorder.location(place.shown))
    recorder.inputs[name] = with_version(recorder.measure(name, "input", frame, recorded), version)
    return frame


def checked_targets(places: Mapping[str, FilePlace]) -> dict[str, Target]:
    """Made before the body runs, so that a bad path costs no time, and `%cd` cannot move it."""
    targets: dict[str, Target] = {}
    for name, place in places.items():
        target = Target(place)
        for other, earlier in targets.items():
            shorter, longer = sorted((f"{target.path}/", f"{earlier.path}/"), key=len)
            if longer.startswith(shorter):
                raise UbunyeError(
                    f"{other} and {name} are written to one place. Give each its own."
                )
        targets[name] = target
    return targets


def write_targets(
    targets: Mapping[str, Target], frames: Mapping[str, Any], recorder: Recorder
) -> None:
    wanted = {name: target for name, target in targets.items() if not target.skipped()}
    with ExitStack() as cleanup:
        for name, target in wanted.items():
            if recorder.outputs[name].labels_ignored and frames[name].ndim == 1:
                # On a frame such labels are what a filter left; on a Series, they are its keys.
                raise UbunyeError(
                    f"{name} would be written without its labels. Keep them with "
                    'rename_axis("NAME"), or drop them with reset_index(drop=True).'
                )
            cleanup.callback(target.discard)
            with recorder.timed(f"Writer:{target.format}", "output", name):
                target.stage(frames[name])
        for target in wanted.values():
            target.commit()
    for name, target in targets.items():
        dataset = with_version(recorder.outputs[name], target.version())
        note = dataset.source_note
        if name not in wanted:
            note = "not written: its mode is ignore"
        elif dataset.labels_ignored:
            note = "written without its unnamed integer index"
        options = target.place.options
        has_header = options.header is not False or target.format in ("parquet", "json")
        order = None if has_header else list(adapt(frames[name]).flat().columns)
        recorder.outputs[name] = dataset.model_copy(
            update={
                "format": target.format,
                "location": recorder.location(target.location),
                "source_note": note,
                "write_options_hash": digest([options.model_dump(exclude_defaults=True), order]),
            }
        )
