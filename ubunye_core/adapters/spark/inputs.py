"""A task's Spark inputs. Each is noted when it is read, and hashed once the body has ended.

Hashing reads the source again. The source's version is taken at the read and after the last job,
so a hash counts as evidence only if nothing moved while the task could have read it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ubunye_core.adapters.spark import delta
from ubunye_core.adapters.spark.addresses import VIEW, Address
from ubunye_core.adapters.spark.meter import NoAnswerError, SparkMeter
from ubunye_core.adapters.spark.versions import listed_version
from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.sources.versions import delta_version, no_version, with_version

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_GONE = no_version("some of its files are gone")
_CHANGED = "its source changed between the read and the hash, so this digest is of the later state"
_TIME_TRAVEL = re.compile(r"@(v\d+|\d{17})$", re.IGNORECASE)


@dataclass(frozen=True)
class _Input:
    frame: "DataFrame"
    location: Location
    requested: bool
    version: SourceVersion | None = None
    # None for a frame that was made from its sources, and not just read.
    address: Address | None = None
    # Reads the source afresh. Classic Spark keeps the listing that a frame was made with.
    again: "Callable[[], DataFrame] | None" = None
    # The body's own frame follows a Delta table as it moves, though the one hashed is pinned.
    follows: bool = False


class SparkInputs:
    def __init__(self, meter: SparkMeter) -> None:
        self._recorder, self._meter = meter.recorder, meter
        self._inputs: dict[str, _Input] = {}

    def add_frame(
        self, name: str, frame: "DataFrame", requested: bool, location: Location | None = None
    ) -> None:
        """A frame in a variable, or a view."""
        noted = _Input(frame, location or Location("spark"), requested)
        if self._recorder.hashes_inputs and (requested or not self._meter.refusal(name, frame)):
            noted = replace(noted, version=self._files(name, noted))
        self._add(name, noted)

    def add_read(
        self,
        name: str,
        frame: "DataFrame",
        address: Address,
        location: Location,
        *,
        declared: bool = False,
        again: "Callable[[], DataFrame] | None" = None,
    ) -> "DataFrame":
        """A frame just read from a resolved address. Returns it, pinned if it is a Delta table."""
        noted = _Input(frame, location, declared, None, address, again)
        if not self._recorder.hashes_inputs:
            pass
        elif address.format == VIEW:
            self.add_frame(name, frame, declared, location)
            return frame
        elif address.format == "delta":
            noted = self._pinned(name, noted, address)
        elif address.paths:
            noted = replace(noted, version=self._files(name, noted) or _unversioned(address))
        else:
            noted = replace(noted, version=_unversioned(address))
        self._add(name, noted)
        return noted.frame

    def hash(self) -> None:
        for name, noted in self._standing().items():
            self._hash(name, noted)

    def verify(self) -> None:
        """Take each source's version again. Call it after the last job that could read one."""
        for name, noted in self._standing().items():
            self._verify(name, noted)

    def before_write(self) -> None:
        """Finish with the frames in variables, whose sources the body may be about to replace."""
        for name, noted in self._standing().items():
            if noted.address is None:
                self._hash(name, noted)
                self._verify(name, noted)
                del self._inputs[name]

    def close(self) -> None:
        self._inputs.clear()

    def _add(self, name: str, noted: _Input) -> None:
        self._meter.note(noted.frame.sparkSession)
        self._inputs[name] = noted
        waiting = unmeasured(name, "input", noted.location, "the run ended before it was hashed")
        self._recorder.inputs[name] = _with_read_version(waiting, noted)

    def _standing(self) -> dict[str, _Input]:
        """Not those that the body turned out to leave unread."""
        return {name: n for name, n in self._inputs.items() if name in self._recorder.inputs}

    def _hash(self, name: str, noted: _Input) -> None:
        self._recorder.inputs[name] = _with_read_version(self._hashed(name, noted), noted)

    def _verify(self, name: str, noted: _Input) -> None:
        checks = {"files": self._verified_files, "delta": self._verified_delta}
        if noted.version and (check := checks.get(noted.version.kind)):
            self._recorder.inputs[name] = check(name, noted, self._recorder.inputs[name])

    def _hashed(self, name: str, noted: _Input) -> Dataset:
        frame, location = noted.frame, noted.location
        return self._meter.measure(name, "input", frame, location, "recomputed", noted.requested)

    def _files(self, name: str, noted: _Input) -> SourceVersion | None:
        root = noted.address.paths[0] if noted.address else None
        listing = partial(listed_version, noted.frame, root)
        try:
            with self._recorder.timed("Version", "input", name):
                return self._meter.ask(
                    f"list the files of {name}", noted.frame.sparkSession, listing
                )
        except FileNotFoundError:
            return _GONE
        except NoAnswerError as error:
            return no_version(str(error))

    def _pinned(self, name: str, noted: _Input, address: Address) -> _Input:
        if "readchangefeed" in address.options or any(map(_TIME_TRAVEL.search, address.paths)):
            return replace(noted, version=no_version("the read chose its own versions"))
        session = noted.frame.sparkSession

        def pin() -> _Input:
            if (requested := delta.asked_version(session, address)) is not None:
                return replace(noted, version=delta_version(requested, chosen=True))
            newest = delta.latest_version(session, address)
            frame = address.with_options(versionAsOf=newest).read(session)
            version = delta_version(newest)
            return replace(noted, frame=frame, version=version, follows=not noted.requested)

        try:
            with self._recorder.timed("Version", "input", name):
                return self._meter.ask(f"find the version of {name}", session, pin)
        except NoAnswerError as error:
            return replace(noted, version=no_version(str(error)))

    def _verified_files(self, name: str, noted: _Input, dataset: Dataset) -> Dataset:
        assert noted.version
        now = self._files(name, noted) or _GONE
        if now is not _GONE and now.kind != "files":
            note = f"whether its source changed before the hash is unknown: {now.reason}"
            return dataset.model_copy(update={"source_note": note})
        if now.listing_hash == noted.version.listing_hash:
            steady = {"source_version_at_hash": now, "source_changed": False}
            return dataset.model_copy(update=steady) if noted.address else dataset
        if noted.again:
            try:
                fresh = self._meter.ask(f"read {name} again", noted.frame.sparkSession, noted.again)
            except NoAnswerError as error:
                dataset = unmeasured(name, "input", noted.location, str(error))
            else:
                later = replace(noted, frame=fresh)
                dataset, now = self._hashed(name, later), self._files(name, later) or _GONE
        return dataset.model_copy(
            update={
                "source_version": noted.version,
                "source_version_at_hash": now,
                "source_changed": True,
                "source_note": _CHANGED,
            }
        )

    def _verified_delta(self, name: str, noted: _Input, dataset: Dataset) -> Dataset:
        assert noted.version
        assert noted.address
        session, read = noted.frame.sparkSession, noted.version.version
        question = partial(delta.latest_version, session, noted.address)
        try:
            with self._recorder.timed("Version", "input", name):
                latest = self._meter.ask(f"find the version of {name}", session, question)
        except NoAnswerError:
            latest = None
        note = None
        if latest is not None and latest != read:
            note = f"this digest is of Delta version {read}; the table has since reached {latest}"
        if noted.follows and latest != read:
            self._recorder.dependencies.untracked[name] = "the table moved while the task ran"
        at_hash = noted.version.model_copy(update={"latest_version": latest})
        return dataset.model_copy(
            update={"source_version_at_hash": at_hash, "source_changed": False, "source_note": note}
        )


def _with_read_version(dataset: Dataset, noted: _Input) -> Dataset:
    """The files behind a frame or a view are not its version: its own code can change too."""
    if noted.address:
        return with_version(dataset, noted.version)
    is_view = noted.location.format == VIEW
    return with_version(dataset, no_version("a view has no version") if is_view else None)


def _unversioned(address: Address) -> SourceVersion:
    what = "a catalog table that is not Delta" if address.table else f"a {address.format} source"
    return no_version(f"{what} has no version")
