"""Writing declared targets: each is staged whole, and none is put in place until all are staged."""

import os
import posixpath
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.receipt import SourceVersion
from ubunye_core.plugins.registry import table_adapter
from ubunye_core.sources.files import locations
from ubunye_core.sources.files.compression import packed, unpacked
from ubunye_core.sources.files.encoding import encoded
from ubunye_core.sources.files.layout import LayoutError
from ubunye_core.sources.files.locations import FileLocation, Format
from ubunye_core.sources.files.spreadsheet import sheet_names
from ubunye_core.sources.files.storage import explained, file_system, is_local
from ubunye_core.sources.opening import Writer
from ubunye_core.sources.versions import local_version, no_version
from ubunye_core.store.atomic import scratch_name

_MARKER = "_SUCCESS"
_OUTPUT_FILE = re.compile(rf"{_MARKER}|\.?part-\d+[\w.-]*|\.{_MARKER}\.crc|\.DS_Store")
_WRITTEN = ("csv", "txt", "tsv", "tab", "parquet", "pq", "jsonl", "ndjson", "json", "xlsx")


class Target(Writer):
    """A file or folder to write, checked when it is constructed. Every step raises UbunyeError."""

    def __init__(self, location: FileLocation) -> None:
        self.location: FileLocation = location
        with explained("write", location.shown):
            self._fs, path = file_system(location)
            # With forward slashes on Windows too, like every path that fsspec gives.
            self.path: str = Path(path).resolve().as_posix() if is_local(self._fs) else path
            extension = locations.extensions(location.path)[0]
            self._is_folder = location.as_engine or not extension or self._fs.isdir(self.path)
            self.format: Format = location.format or locations.format_of(location.path) or "parquet"
            if not self._is_folder and not (location.format or extension in _WRITTEN):
                raise UbunyeError(
                    f"Cannot write {location.shown}: end it in .csv, .tsv, .parquet, .jsonl or "
                    ".xlsx, or in / for a folder."
                )
            self._check_replaceable()
        self._scratch = self._scratch_path()

    def skipped(self) -> bool:
        return self.location.mode == "ignore" and bool(self._fs.exists(self.path))

    def stage(self, frame: object) -> None:
        with explained("write", self.location.shown):
            self._check_replaceable()  # again: the task may have put something there
            flat = table_adapter(frame).to_pandas(frame)
            try:
                data = encoded(flat, self.format, self.location.options)
            except LayoutError as error:
                raise UbunyeError(f"Cannot write {self.location.shown}: {error}") from None
            self._make_folder(self._scratch if self._is_folder else posixpath.dirname(self.path))
            if self._is_folder:
                extension = "xlsx" if self.format == "excel" else self.format
                self._fs.pipe_file(f"{self._scratch}/part-00000-{uuid4()}.{extension}", data)
                self._fs.pipe_file(f"{self._scratch}/{_MARKER}", b"")
            else:
                self._fs.pipe_file(self._scratch, packed(self.location.path, data))

    def stage_folder(self, write: Callable[[str], None]) -> None:
        """Have another writer make the folder that will replace the target."""
        with explained("write", self.location.shown):
            self._check_replaceable()
        self._is_folder = True
        write(self._scratch)

    def commit(self) -> None:
        with explained("write", self.location.shown):
            exists = self._fs.exists(self.path)
            if not self._is_folder and exists and is_local(self._fs):
                shutil.copymode(self.path, self._scratch)
            if not self._is_folder or not exists:
                self._move(self._scratch, self.path)
            elif self.location.mode == "append":
                for file in self._fs.find(self._scratch):
                    self._move(file, f"{self.path}/{posixpath.basename(file)}")
            else:
                self._swap()

    def discard(self) -> None:
        with suppress(OSError):
            self._fs.rm(self._scratch, recursive=True)

    def version(self) -> SourceVersion:
        return local_version(self.path) if is_local(self._fs) else no_version("it is remote")

    def _check_replaceable(self) -> None:
        if not self._fs.exists(self.path):
            return
        shown, mode = self.location.shown, self.location.mode
        locations.refuse_existing(shown, mode)
        if mode == "ignore":
            return
        if not self._is_folder:
            if self.format == "excel":
                self._check_sheets()
            return
        if not self._fs.isdir(self.path):
            raise UbunyeError(
                f"{shown} is a file, and this output is a folder. Choose another path."
            )
        entries = self._fs.ls(self.path, detail=True)
        names = [posixpath.basename(entry["name"].rstrip("/")) for entry in entries]
        only_files = all(entry["type"] == "file" for entry in entries)
        is_output = only_files and _MARKER in names and all(map(_OUTPUT_FILE.fullmatch, names))
        if names and not is_output:
            raise UbunyeError(
                f"{shown} holds something other than a previous output, so it was left alone. "
                "Choose another folder, or name a file such as out.parquet."
            )

    def _make_folder(self, path: str) -> None:
        try:
            self._fs.makedirs(path, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            problem = "a folder in its path is a file. Choose another."
            raise UbunyeError(f"Cannot write {self.location.shown}: {problem}") from None

    def _check_sheets(self) -> None:
        sheets = sheet_names(unpacked(self.path, self._fs.cat_file(self.path)))
        own = [self.location.options.sheet] if self.location.options.sheet else sheets[:1]
        if others := [name for name in sheets if name not in own]:
            raise UbunyeError(
                f"{self.location.shown} has other sheets ({listed(others)}), which writing it "
                "would lose. Choose another file."
            )

    def _scratch_path(self) -> str:
        return posixpath.join(posixpath.dirname(self.path), scratch_name())

    def _swap(self) -> None:
        old = self._scratch_path()
        self._move(self.path, old)
        try:
            self._move(self._scratch, self.path)
        except BaseException:
            self._move(old, self.path)
            raise
        self._fs.rm(old, recursive=True)

    def _move(self, source: str, destination: str) -> None:
        if is_local(self._fs):
            os.replace(source, destination)
        else:
            self._fs.mv(source, destination, recursive=True)
