"""A task's Spark inputs. Each is noted when it is read, and hashed once the body has ended.

Hashing reads the source again. The source's version is taken at the read and after the last job,
so a hash counts as evidence only if nothing moved while the task could have read it.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ubunye_core.adapters.spark import delta
from ubunye_core.adapters.spark.addresses import VIEW, Address, files_of, literal_path
from ubunye_core.adapters.spark.meter import NoAnswerError, SparkMeter
from ubunye_core.adapters.spark.sessions import functions_for, is_connect
from ubunye_core.model.locations import local_path
from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.sources.versions import (
    FileFacts,
    delta_version,
    files_version,
    local_facts,
    no_version,
    with_version,
)

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_T = TypeVar("_T")
_GONE = no_version("some of its files are gone")
_CHANGED = "its source changed between the read and the hash, so this digest is of the later state"
_TIME_TRAVEL = re.compile(r"@(v\d+|\d{17})$", re.IGNORECASE)


@dataclass(frozen=True)
class _Input:
    frame: Any
    location: Location
    requested: bool
    version: SourceVersion | None = None
    # None for a frame that was made from its sources, and not just read.
    address: Address | None = None
    # Reads the source afresh. Classic Spark keeps the listing that a frame was made with.
    again: Callable[[], Any] | None = None
    # The body's own frame follows a Delta table as it moves, though the one hashed is pinned.
    follows: bool = False


class SparkInputs:
    def __init__(self, meter: SparkMeter) -> None:
        self._recorder, self.meter = meter.recorder, meter
        self._inputs: dict[str, _Input] = {}

    def add_frame(self, name: str, frame: Any, requested: bool, at: Location | None) -> None:
        """Add a frame that a variable or a view holds."""
        item = _Input(frame, at or Location("spark"), requested)
        if self._recorder.hashes_inputs and (requested or not self.meter.refusal(name, frame)):
            item = replace(item, version=self._files(name, item))
        self._add(name, item)

    def add_read(
        self,
        name: str,
        frame: Any,
        address: Address,
        location: Location,
        *,
        declared: bool = False,
        again: Callable[[], Any] | None = None,
    ) -> Any:
        """Add a frame just read from a resolved address. Return it, pinned if it is Delta."""
        item = _Input(frame, location, declared, None, address, again)
        if self._recorder.hashes_inputs:
            if address.format == VIEW:
                self.add_frame(name, frame, declared, location)
                return frame
            if address.format == "delta":
                item = self._pinned(name, item, address)
            else:
                listed = self._files(name, item) if address.paths else None
                item = replace(item, version=listed or _unversioned(address))
        self._add(name, item)
        return item.frame

    def hash(self) -> None:
        self.meter.share_next_job(self._to_hash(self._active()))
        for name, item in self._active().items():
            self._hash(name, item)

    def verify(self) -> None:
        """Take each source's version again. Call it after the last job that could read one."""
        for name, item in self._active().items():
            self._verify(name, item)

    def before_write(self, touches: Callable[[str], bool] | None) -> None:
        """Finish with the frames in variables, whose sources the body may be about to replace.

        `touches` says whether the write could touch a file, if that is known. A small frame that
        it cannot touch waits for `after_write`, to share a job with the rows that are written.
        """
        active = self._active()
        # A source that moves later is read again, so an early hash of it is never the last word.
        early = {n: item for n, item in active.items() if item.address is None or item.again}
        safe = {}
        if touches:
            for name, frame in self._to_hash(early).items():
                files = self.meter.small_scan(name, frame)
                if files is not None and not any(map(touches, files)):
                    safe[name] = frame
        self._finish_variables({name: item for name, item in active.items() if name not in safe})
        self.meter.share_next_job(safe)

    def after_write(self) -> None:
        self._finish_variables(self._active())

    def close(self) -> None:
        self._inputs.clear()

    def _add(self, name: str, item: _Input) -> None:
        self.meter.note(item.frame.sparkSession)
        self._inputs[name] = item
        waiting = unmeasured(name, "input", item.location, "the run ended before it was hashed")
        self._recorder.inputs[name] = _with_read_version(waiting, item)

    def _active(self) -> dict[str, _Input]:
        """Return the inputs, without those that the body turned out not to read."""
        return {name: n for name, n in self._inputs.items() if name in self._recorder.inputs}

    def _to_hash(self, inputs: dict[str, _Input]) -> dict[str, "DataFrame"]:
        """Return the frames that will be hashed, and that can share a job."""
        return {
            name: item.frame
            for name, item in inputs.items()
            if self._recorder.hashes_inputs and item.location.format != "delta"
            if item.requested or not self.meter.refusal(name, item.frame)
        }

    def _finish_variables(self, inputs: dict[str, _Input]) -> None:
        held = {name: item for name, item in inputs.items() if item.address is None}
        self.meter.share_next_job(self._to_hash(held))
        for name, item in held.items():
            self._hash(name, item)
        for name, item in held.items():
            self._verify(name, item)
            del self._inputs[name]

    def _hash(self, name: str, item: _Input) -> None:
        self._recorder.inputs[name] = _with_read_version(self._hashed(name, item), item)

    def _verify(self, name: str, item: _Input) -> None:
        if item.version and item.version.kind in ("files", "delta"):
            check = self._verified_files if item.version.kind == "files" else self._verified_delta
            self._recorder.inputs[name] = check(name, item, self._recorder.inputs[name])

    def _hashed(self, name: str, item: _Input) -> Dataset:
        frame, location = item.frame, item.location
        return self.meter.measure(name, "input", frame, location, "recomputed", item.requested)

    def _ask(self, what: str, name: str, item: _Input, question: Callable[[], _T]) -> _T:
        with self._recorder.timed("Version", "input", name):
            return self.meter.ask(f"{what} of {name}", item.frame.sparkSession, question)

    def _files(self, name: str, item: _Input) -> SourceVersion | None:
        root = item.address.paths[0] if item.address else None
        listing = partial(_listed_version, item.frame, root)
        try:
            return self._ask("list the files", name, item, listing)
        except FileNotFoundError:
            return _GONE
        except NoAnswerError as error:
            return no_version(str(error))

    def _pinned(self, name: str, item: _Input, address: Address) -> _Input:
        if "readchangefeed" in address.options or any(map(_TIME_TRAVEL.search, address.paths)):
            return replace(item, version=no_version("the read chose its own versions"))
        session = item.frame.sparkSession

        def pin() -> _Input:
            if (requested := delta.requested_version(session, address)) is not None:
                return replace(item, version=delta_version(requested, chosen=True))
            newest = delta.latest_version(session, address)
            frame = address.with_options(versionAsOf=newest).read(session)
            version = delta_version(newest)
            return replace(item, frame=frame, version=version, follows=not item.requested)

        try:
            return self._ask("find the version", name, item, pin)
        except NoAnswerError as error:
            return replace(item, version=no_version(str(error)))

    def _verified_files(self, name: str, item: _Input, dataset: Dataset) -> Dataset:
        assert item.version
        now = self._files(name, item) or _GONE
        if now is not _GONE and now.kind != "files":
            note = f"whether its source changed before the hash is unknown: {now.reason}"
            return dataset.replace(source_note=note)
        if now.listing_hash == item.version.listing_hash:
            same = dataset.replace(source_version_at_hash=now, source_changed=False)
            return same if item.address else dataset
        if item.again:
            try:
                fresh = self.meter.ask(f"read {name} again", item.frame.sparkSession, item.again)
            except NoAnswerError as error:
                dataset = unmeasured(name, "input", item.location, str(error))
            else:
                later = replace(item, frame=fresh)
                dataset, now = self._hashed(name, later), self._files(name, later) or _GONE
        dataset = dataset.replace(source_version=item.version, source_version_at_hash=now)
        return dataset.replace(source_changed=True, source_note=_CHANGED)

    def _verified_delta(self, name: str, item: _Input, dataset: Dataset) -> Dataset:
        assert item.version
        assert item.address
        read, latest, note = item.version.version, None, None
        question = partial(delta.latest_version, item.frame.sparkSession, item.address)
        with suppress(NoAnswerError):
            latest = self._ask("find the version", name, item, question)
        if latest is not None and latest != read:
            note = f"this digest is of Delta version {read}; the table has since reached {latest}"
        if item.follows and latest != read:
            self._recorder.dependencies.untracked[name] = "the table moved while the task ran"
        now = item.version.replace(latest_version=latest)
        return dataset.replace(source_version_at_hash=now, source_changed=False, source_note=note)


def _with_read_version(dataset: Dataset, item: _Input) -> Dataset:
    """Add the source's version. A frame or a view has none, as its own code can change too."""
    if item.address:
        return with_version(dataset, item.version)
    is_view = item.location.format == VIEW
    return with_version(dataset, no_version("a view has no version") if is_view else None)


def _unversioned(address: Address) -> SourceVersion:
    what = "a catalog table that is not Delta" if address.table else f"a {address.format} source"
    return no_version(f"{what} has no version")


def _listed_version(frame: "DataFrame", root: str | None) -> SourceVersion | None:
    """Return the version of the frame's files; None if it has none. Raises FileNotFoundError.

    `root` is the path that was read. Without it the caller only wants to know whether anything
    changed, so the files are not read for their content tags.
    """
    uris = files_of(frame)
    if not uris:
        return None
    # A Connect server's disk is not this one, whatever its paths look like.
    if not is_connect(frame) and all(uri.startswith("file:") for uri in uris):
        paths = map(local_path, uris)
        return files_version(local_facts({_relative(root, p): p for p in paths}, tagged=bool(root)))
    try:
        # Spark opens no file unless its content is selected.
        files = frame.sparkSession.read.load(list(map(literal_path, uris)), "binaryFile")
        modified = functions_for(frame).unix_micros("modificationTime")
        rows = files.select("path", "length", modified).collect()
    except Exception as error:
        if "PATH_NOT_FOUND" in str(error):
            raise FileNotFoundError from None
        raise
    return files_version(
        [FileFacts(_relative(root, path), size, micros / 1e6, None) for path, size, micros in rows]
    )


def _relative(root: str | None, path: str) -> str:
    start = local_path(root or "").rstrip("/")
    _, found, rest = path.partition(start) if start else ("", "", "")
    return rest.lstrip("/") if found else path
