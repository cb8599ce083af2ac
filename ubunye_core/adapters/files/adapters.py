"""The adapters of a file on disk, and of many files that are recorded as one."""

import json
import shutil
from collections import Counter
from collections.abc import Collection, Container
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ubunye_core.hashing.coarse import LONGEST_TEXT, text_fingerprint
from ubunye_core.hashing.result import Fingerprint, Method, UnhashableError
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.redaction import redacted
from ubunye_core.model.wording import Wording
from ubunye_core.plugins.values import Packed, ValueAdapter

if TYPE_CHECKING:
    from ubunye_core.sources.disk import DiskFile, DiskFiles
    from ubunye_core.store.snapshots.reading import Snapshot

LARGEST_HASHED_MB = 1024

_LARGEST_DIFFED_BYTES, _LONGEST_QUOTE = 16 << 20, 60
_CONTENT, _LISTING = "content", "listing.json"


class _OnDisk(ValueAdapter):
    kind = "file"

    def _hashed(self, value: Any, method: Method, size: int, about: str) -> Fingerprint:
        if size > LARGEST_HASHED_MB << 20:
            return Fingerprint(method, error=f"it is over {LARGEST_HASHED_MB:,} MB", about=about)
        try:
            found = digest([self.name, self.content(value)])
        except UnhashableError as error:
            return Fingerprint(method, error=str(error), about=about)
        except OSError as error:
            return Fingerprint(method, error=f"it cannot be read ({error.strerror})", about=about)
        return Fingerprint(method, data_hash=found, exact_hash=found, about=about)


class FileAdapter(_OnDisk):
    """A kept version is restored as `bytes`."""

    name = "file"
    classes = ("ubunye_core.sources.disk.DiskFile",)

    def content(self, value: "DiskFile") -> str:
        from ubunye_core.adapters.files.content import content_digest

        return content_digest(value)

    def fingerprint(self, value: "DiskFile", method: Method) -> Fingerprint:
        return self._hashed(value, method, value.size, counted(value.size, "byte"))

    def pack(self, value: "DiskFile") -> Packed:
        return Packed(self.name, partial(self.save, value), {}, value.size)

    def save(self, value: "DiskFile", folder: Path) -> None:
        with value.open() as source, open(folder / _CONTENT, "wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)

    def load(self, folder: Path) -> bytes:
        return (folder / _CONTENT).read_bytes()

    def comparable(self, snapshot: "Snapshot") -> object:
        from ubunye_core.compare.contents import Labelled, Lines

        if (text := _text(snapshot.open()[0] / _CONTENT)) is None:
            return None
        with suppress(ValueError, RecursionError):
            return Labelled("json", json.loads(text), is_ordered=True)
        return Lines(text)

    def coarse(
        self, value: "DiskFile", offset: float | None, without: Collection[str]
    ) -> Fingerprint | None:
        text = None if value.start or value.size > LONGEST_TEXT else _text(Path(value.path))
        return None if text is None else text_fingerprint(text, offset)

    def explain(self, old: "Snapshot", new: "Snapshot", typed: Container[str]) -> Wording:
        paths = [side.open()[0] / _CONTENT for side in (old, new)]
        before, after = map(_lines, paths)
        if before is not None and after is not None and before != after:
            return _of_lines(before, after)
        was, now = (path.stat().st_size for path in paths)
        if was == now:
            return Wording.plain(f"other content in the same {counted(now, 'byte')}")
        return Wording.plain(f"{was:,} → {counted(now, 'byte')}")


class FilesAdapter(_OnDisk):
    """A kept version is only the digest of each file, by name."""

    name = "files"
    classes = ("ubunye_core.sources.disk.DiskFiles",)

    def content(self, value: "DiskFiles") -> dict[str, str]:
        return {name: FileAdapter().content(file) for name, file in value.files.items()}

    def fingerprint(self, value: "DiskFiles", method: Method) -> Fingerprint:
        size = sum(file.size for file in value.files.values())
        return self._hashed(value, method, size, counted(len(value.files), "file"))

    def save(self, value: "DiskFiles", folder: Path) -> None:
        (folder / _LISTING).write_text(json.dumps(self.content(value)))

    def load(self, folder: Path) -> Any:
        return json.loads((folder / _LISTING).read_text())

    def comparable(self, snapshot: "Snapshot") -> object:
        from ubunye_core.compare.contents import Labelled

        return {name: Labelled(found) for name, found in self.load(snapshot.open()[0]).items()}

    def explain(self, old: "Snapshot", new: "Snapshot", typed: Container[str]) -> Wording:
        before, after = (self.load(side.open()[0]) for side in (old, new))
        every = before | after
        names = sorted(name for name in every if before.get(name) != after.get(name))
        text = f"{len(names):,} of {counted(len(every), 'file')}"
        if len(before) != len(after):
            text = f"{len(before):,} → {counted(len(after), 'file')}, {len(names):,} differing"
        return Wording(text, text, f"{text}: {listed(names, 3)}")


def _lines(path: Path) -> list[str] | None:
    return None if (text := _text(path)) is None else text.splitlines()


def _text(path: Path) -> str | None:
    if path.stat().st_size > _LARGEST_DIFFED_BYTES or b"\0" in (data := path.read_bytes()):
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _of_lines(before: list[str], after: list[str]) -> Wording:
    gone, new = Counter(before) - Counter(after), Counter(after) - Counter(before)
    if not (gone or new):
        return Wording.plain(f"the same {counted(len(after), 'line')} in another order")
    text = f"{new.total():,} of {counted(len(after), 'line')}"
    if len(before) != len(after):
        text = f"{len(before):,} → {counted(len(after), 'line')}"
    was, now = (redacted(next(iter(side), "")) for side in (gone, new))
    # A long line, as of JSON, is quoted from just before the difference.
    shared = next((at for at, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), 0)
    start = max(shared - _LONGEST_QUOTE // 2, 0)
    was, now = (line[start : start + _LONGEST_QUOTE].strip() for line in (was, now))
    return Wording(text, text, f"{text}: {was!r} → {now!r}")
