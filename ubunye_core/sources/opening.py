"""The source seam: a reader and a writer for each kind of location.

They are imported when first opened, so that a task that declares no file never loads them.
Each of their methods raises UbunyeError.
"""

from typing import Any, Protocol

from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.sources.tables import DeclaredLocation, TableLocation


class Reader(Protocol):
    @property
    def format(self) -> str: ...

    def version(self) -> SourceVersion: ...

    def read(self) -> Any: ...


class Writer(Protocol):
    """A task stages all of its targets before it commits any, so that a failure changes none."""

    format: str
    location: DeclaredLocation

    def skipped(self) -> bool:
        """Return whether the target exists and its mode is `ignore`."""

    def stage(self, frame: Any) -> None: ...

    def commit(self) -> None: ...

    def discard(self) -> None: ...

    def version(self) -> SourceVersion: ...

    def annotated(self, dataset: Dataset, was_written: bool) -> Dataset:
        """Return the output's record, with what only this writer knows about its target."""
        return dataset


def open_reader(location: DeclaredLocation) -> Reader:
    from ubunye_core.sources.delta import DeltaSource
    from ubunye_core.sources.files.reading import Source

    return DeltaSource(location) if isinstance(location, TableLocation) else Source(location)


def open_writer(location: DeclaredLocation) -> Writer:
    from ubunye_core.sources.delta import DeltaTarget
    from ubunye_core.sources.files.writing import Target

    return DeltaTarget(location) if isinstance(location, TableLocation) else Target(location)
