"""Listeners for the calls whose files Python's audit events do not show, or do not explain."""

import os
import re
from typing import Any

from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.file_callers import texts_in
from ubunye_core.runtime.file_listener import Access, FileListener, path_of
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import Listener
from ubunye_core.sources.disk import DiskFile, format_of, stamp_of

# These say how the bytes are packed, labelled or drawn, and not what they hold.
_NOT_CONTENT = {"buffer_callback", "cache_size", "compress", "fix_imports", "metadata", "protocol"}
_NOT_CONTENT |= {"bbox_inches", "dpi", "edgecolor", "facecolor", "pad_inches", "transparent"}
_PICTURES = {"png": "image/png", "svg": "image/svg+xml"}


class NativeListener(Listener):
    """Notes where native code reads or writes: at the first argument that is a path, or several."""

    def before(self, call: LibraryCall) -> OnResult | None:
        files, arguments = self.run.files, call.arguments
        if call.access == "modify":  # it runs the user's functions in other processes
            files.watcher.before_process()
            return None
        is_read = call.access == "read"
        is_read |= call.access == "open" and not re.search("[wax+]", str(arguments.get("mode", "")))
        if (system := arguments.get("filesystem")) and "Local" not in type(system).__name__:
            self._unseen("another file system", is_read)
            return None
        # Only the first two: after them, a text is an option.
        given = (_paths(arguments.get(name)) for name in call.parameters[:2])
        for path in _paths(arguments.get("model_file")) or next(filter(None, given), []):
            stem, suffix = os.path.splitext(path)
            # A shapefile keeps its columns in a second file, and a GeoPackage is a database.
            for file in [path, f"{stem}.dbf"] if suffix == ".shp" else [path]:
                (files.note_read if is_read else files.note_write)(file)
            if suffix == ".gpkg":
                self._unseen("a GeoPackage", is_read)
        return None

    def _unseen(self, what: str, is_read: bool) -> None:
        if is_read:
            self.run.recorder.dependencies.untracked[what] = "what it holds is not recorded"
        else:
            self.run.recorder.dependencies.unseen_writes.add(f"{what} as the target")


def _paths(value: Any) -> list[str]:
    # Polars' partitioned target holds its folder.
    if type(value).__name__.startswith("Partition"):
        value = getattr(getattr(value, "_pl_partition_by", None), "base_path", None)
    values = value if type(value) in (list, tuple) else [value]
    if not all(isinstance(one, str | bytes | os.PathLike) for one in values):
        return []
    return list(filter(None, map(path_of, values)))


class ValueListener(FileListener):
    """Judges a saved figure or a pickle by its value. Its bytes vary with fonts and with chance."""

    def taken_apart(self, call: LibraryCall) -> Access:
        options, names = dict(call.arguments), iter(call.parameters)
        value = call.receiver
        if value is None and call.access != "read":
            value = options.pop(next(names), None)
        file = options.pop(next(names, ""), None)
        if type(file) is tuple or (file is None and "file" in options):  # as in Plotly's *args
            file = options.pop("file", None) or next(texts_in(file), None)
        return Access(call, file, {k: options[k] for k in options.keys() - _NOT_CONTENT}, value)

    def format(self, call: LibraryCall, path: str) -> str:
        return format_of(path)

    def keep(self, dataset: Dataset, value: Any, path: str) -> Dataset:
        kind = _PICTURES.get(dataset.format)
        if not (kind and dataset.kind == "figure" and stamp_of(path)):
            return super().keep(dataset, value, path)
        data = DiskFile(path).read()
        picture = data if dataset.format == "png" else data.decode(errors="replace")
        return self.run.recorder.snapshots.keep(dataset, value, {kind: picture})
