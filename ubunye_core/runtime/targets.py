"""Writing a task's declared targets, and recording where each output went."""

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from typing import Any

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.plugins.registry import adapters, table_adapter
from ubunye_core.runtime import stand_ins
from ubunye_core.runtime.accessed_files import named
from ubunye_core.runtime.file_outputs import as_diverted
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.sources.delta import check_delta_target
from ubunye_core.sources.files.locations import FileLocation
from ubunye_core.sources.files.writing import Target
from ubunye_core.sources.opening import Writer, open_writer
from ubunye_core.sources.tables import DeclaredLocation, TableLocation, anchored
from ubunye_core.sources.versions import with_version


class Targets:
    """The targets, checked before the body runs: a bad path fails early, and `%cd` moves none."""

    def __init__(self, targets: Mapping[str, DeclaredLocation], recorder: Recorder) -> None:
        self._recorder = recorder
        self._targets = {name: anchored(target) for name, target in targets.items()}
        # The real targets of those that the notebook gate diverts.
        self._diverted: dict[str, DeclaredLocation] = {}
        for name, target in list(self._targets.items()):
            if stand_in := _stand_in(target, is_now=False):
                self._diverted[name], self._targets[name] = target, replace(target, path=stand_in)
        self.locations = {name: recorder.declared_location(to) for name, to in targets.items()}
        self._files: dict[str, Writer] = {}
        for name, target in self._targets.items():
            _announce(target)
            if target.mode == "append":
                recorder.dependencies.appends.add(self.locations[name])
            if isinstance(target, TableLocation):
                check_delta_target(target)
            elif not (URL.match(target.path) and _may_get_lazy_frame()):
                self._files[name] = open_writer(target)
        _refuse_overlap(self._targets)

    def write(self, frames: Mapping[str, Any]) -> None:
        """Stage every frame, then commit them all. Raises UbunyeError."""
        recorder, writers = self._recorder, {}
        for target in self._diverted.values():
            if not _stand_in(target, is_now=True):
                _announce(target)
        for name, to in self._targets.items():
            frame = frames[name]
            writers[name] = recorder.tracker(frame).writer(frame, to, self._files.get(name))
        wanted = {name: writer for name, writer in writers.items() if not writer.skipped()}
        with ExitStack() as cleanup:
            for name, writer in wanted.items():
                if recorder.outputs[name].labels_ignored and frames[name].ndim == 1:
                    # On a frame such labels are what a filter left; on a Series, they are its keys.
                    raise UbunyeError(
                        f"{name} would be written without its labels. Keep them with "
                        'rename_axis("NAME"), or drop them with reset_index(drop=True).'
                    )
                cleanup.callback(writer.discard)
                with recorder.timed(f"Writer:{writer.format}", "output", name):
                    writer.stage(frames[name])
            # Tables first: their commit is the write itself, and a staged file's is a rename.
            for name in sorted(wanted, key=lambda name: name in self._files):
                is_rename = isinstance(wanted[name], Target)
                with nullcontext() if is_rename else recorder.timed("Commit", "output", name):
                    wanted[name].commit()
        for name, writer in writers.items():
            self._record(name, writer, frames[name], name in wanted)

    def _record(self, name: str, writer: Writer, frame: object, was_written: bool) -> None:
        dataset = with_version(self._recorder.outputs[name], writer.version())
        note = dataset.source_note
        if not was_written:
            note = "not written: its mode is ignore"
        elif dataset.labels_ignored:
            note = "written without its unnamed integer index"
        dataset = dataset.replace(format=writer.format, location=self.locations[name])
        dataset = dataset.replace(source_note=note, write_options_hash=_options_hash(writer, frame))
        if target := self._diverted.get(name):
            shown = named(self._recorder, self._targets[name].path or "")[0]
            dataset = as_diverted(dataset, shown, {target.mode} - {"overwrite"})
        self._recorder.outputs[name] = writer.annotated(dataset, was_written)


def _may_get_lazy_frame() -> bool:
    """Return whether a cluster's engine is imported. Only it may reach a URL like dbfs:/."""
    classes = (cls for adapter in adapters() if adapter.is_distributed for cls in adapter.classes)
    return any(cls.partition(".")[0] in sys.modules for cls in classes)


def _stand_in(target: DeclaredLocation, is_now: bool) -> str | None:
    """Return the path to write instead, if the notebook gate diverts the target."""
    # A Delta table's write depends on the table that is there, as one that may be skipped does.
    if not isinstance(target, FileLocation) or target.mode == "ignore":
        return None
    stand_in = stand_ins.ask(stand_ins.STAND_IN_EVENT, target.path, False, is_now)
    return stand_in and stand_in + "/" * target.path.endswith("/")


def _announce(target: DeclaredLocation) -> None:
    """Raise an audit event, so that the notebook gate can refuse a target outside its scratch."""
    try:
        if not (isinstance(target, TableLocation) and target.format == "hive"):
            sys.audit("ubunye.write", target.path, target.shown)
    except PermissionError as error:
        raise UbunyeError(str(error)) from None


def _options_hash(writer: Writer, frame: object) -> str | None:
    if not isinstance(writer.location, FileLocation):
        return None
    options, order = writer.location.options, None
    if options.header is False and writer.format not in ("parquet", "json"):
        order = table_adapter(frame).column_names(frame)
    return digest([options.model_dump(exclude_defaults=True), order])


def _refuse_overlap(targets: Mapping[str, DeclaredLocation]) -> None:
    taken: dict[str, str] = {}
    for name, target in targets.items():
        path = target.path or target.shown.lower()
        here = (os.path.realpath(path) if os.path.isabs(path) else path).rstrip("/") + "/"
        for other, there in taken.items():
            if here.startswith(there) or there.startswith(here):
                raise UbunyeError(
                    f"{other} and {name} are written to one place. Give each its own."
                )
        taken[name] = here
