"""Writing declared targets: each is staged whole, and none is put in place until all are staged."""

import os
import posixpath
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.receipt import SourceVersion
from ubunye_core.plugins.registry import table_adapter
from ubunye_core.sources.files.compression import packed, unpacked
from ubunye_core.sources.files.encoding import UnwritableError, encoded
from ubunye_core.sources.files.locations import (
    FileLocation,
    Format,
    extensions,
    format_of,
    refuse_existing,
)
from ubunye_core.sources.files.spreadsheet import sheet_names
from ubunye_core.sources.files.storage import explained, file_system, is_local
from ubunye_core.sources.versions import local_version, no_version
from ubunye_core.store.atomic import scratch_name

_MARKER = "_SUCCESS"
_OUTPUT_FILE = re.compile(rf"{_MARKER}|\.?part-\d+[\w.-]*|\.{_MARKER}\.crc|\.DS_Store")
_WRITTEN = ("csv", "txt", "tsv", "tab", "parquet", "pq", "jsonl", "ndjson", "json", "xlsx")
_EXTENSIONS: dict[Format, str] = {"excel": "xlsx"}


class Target:
    """Making one checks that the place may be written. Every step raises UbunyeError."""

    def __init__(self, place: FileLocation) -> None:
        self.place = place
        with explained("write", place.shown):
            self._system, path = file_system(place)
            self.path: str = os.path.realpath(path) if is_local(self._system) else path
            named = extensions(place.path)[0]
            self._is_folder = place.as_engine or not named or self._system.isdir(self.path)
            self.format: Format = place.format or format_of(place.path) or "parquet"
            if not self._is_folder and not (place.format or named in _WRITTEN):
                raise UbunyeError(
                    f"Cannot write {place.shown}: end it in .csv, .tsv, .parquet, .jsonl or .xlsx, "
                    "or in / for a folder."
                )
            if self._system.exists(self.path):
                self._check_replaceable()
        self._scratch = self._beside()

    def skipped(self) -> bool:
        return self.place.mode == "ignore" and bool(self._system.exists(self.path))

    def stage(self, frame: object) -> None:
        with explained("write", self.place.shown):
            if self._system.exists(self.path):
                self._check_replaceable()  # again: the task may have put something there
            try:
                data = encoded(
                    table_adapter(frame).to_pandas(frame), self.format, self.place.options
                )
            except UnwritableError as error:
                raise UbunyeError(f"Cannot write {self.place.shown}: {error}") from None
            self._make_folder(self._scratch if self._is_folder else posixpath.dirname(self.path))
            if self._is_folder:
                self._system.pipe_file(f"{self._scratch}/{self._part()}", data)
                self._system.pipe_file(f"{self._scratch}/{_MARKER}", b"")
            else:
                self._system.pipe_file(self._scratch, packed(self.place.path, data))

    def stage_folder(self, write: Callable[[str], None]) -> None:
        """Have another writer make the folder that will take the place."""
        with explained("write", self.place.shown):
            if self._system.exists(self.path):
                self._check_replaceable()
        self._is_folder = True
        write(self._scratch)

    def commit(self) -> None:
        with explained("write", self.place.shown):
            exists = self._system.exists(self.path)
            if not self._is_folder:
                if exists and is_local(self._system):
                    shutil.copymode(self.path, self._scratch)
                self._move(self._scratch, self.path)
            elif not exists:
                self._move(self._scratch, self.path)
            elif self.place.mode == "append":
                for file in self._system.find(self._scratch):
                    self._move(file, f"{self.path}/{posixpath.basename(file)}")
            else:
                self._swap()

    def discard(self) -> None:
        with suppress(OSError):
            self._system.rm(self._scratch, recursive=True)

    def version(self) -> SourceVersion:
        return local_version(self.path) if is_local(self._system) else no_version("it is remote")

    def _check_replaceable(self) -> None:
        shown, mode = self.place.shown, self.place.mode
        refuse_existing(shown, mode)
        if mode == "ignore":
            return
        if not self._is_folder:
            if self.format == "excel":
                self._check_sheets()
            return
        if not self._system.isdir(self.path):
            raise UbunyeError(
                f"{shown} is a file, and this output is a folder. Choose another path."
            )
        entries = self._system.ls(self.path, detail=True)
        names = [posixpath.basename(entry["name"].rstrip("/")) for entry in entries]
        only_parts = all(map(_OUTPUT_FILE.fullmatch, names)) and all(
            e["type"] == "file" for e in entries
        )
        if names and not (only_parts and _MARKER in names):
            raise UbunyeError(
                f"{shown} holds something other than a previous output, so it was left alone. "
                "Choose another folder, or name a file such as out.parquet."
            )

    def _make_folder(self, path: str) -> None:
        try:
            self._system.makedirs(path, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise UbunyeError(
                f"Cannot write {self.place.shown}: a folder in its path is a file. Choose another."
            ) from None

    def _check_sheets(self) -> None:
        sheets = sheet_names(unpacked(self.path, self._system.cat_file(self.path)))
        if others := [name for name in sheets if name != (self.place.options.sheet or sheets[0])]:
            raise UbunyeError(
                f"{self.place.shown} has other sheets ({listed(others)}), which writing it would "
                "lose. Choose another file."
            )

    def _beside(self) -> str:
        return posixpath.join(posixpath.dirname(self.path), scratch_name())

    def _part(self) -> str:
        return f"part-00000-{uuid4()}.{_EXTENSIONS.get(self.format, self.format)}"

    def _swap(self) -> None:
        old = self._beside()
        self._move(self.path, old)
        try:
            self._move(self._scratch, self.path)
        except BaseException:
            self._move(old, self.path)
            raise
        self._system.rm(old, recursive=True)

    def _move(self, source: str, destination: str) -> None:
        if is_local(self._system):
            os.replace(source, destination)
        else:
            self._system.mv(source, destination, recursive=True)
