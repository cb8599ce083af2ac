"""The source seam: a reader and a writer for each kind of location.

They are imported when first opened, so that a task that declares no file never loads them.
"""

from typing import Any, Protocol

from ubunye_core.model.receipt import SourceVersion
from ubunye_core.sources.tables import DeclaredLocation, TableLocation


class Versioned(Protocol):
    """Every method of a reader or a writer raises UbunyeError."""

    @property
    def format(self) -> str: ...

    def version(self) -> SourceVersion: ...


class Reader(Versioned, Protocol):
    def read(self) -> Any: ...


class Writer(Versioned, Protocol):
    """A task stages all of its targets before it commits any, so that a failure changes none."""

    @property
    def location(self) -> DeclaredLocation: ...

    def skipped(self) -> bool:
        """Return whether the target exists and its mode is `ignore`."""

    def stage(self, frame: Any) -> None: ...

    def commit(self) -> None: ...

    def discard(self) -> None: ...


def open_reader(location: DeclaredLocation) -> Reader:
    from ubunye_core.sources.delta import DeltaSource
    from ubunye_core.sources.files.reading import Source

    return DeltaSource(location) if isinstance(location, TableLocation) else Source.find(location)


def open_writer(location: DeclaredLocation) -> Writer:
    from ubunye_core.sources.delta import DeltaTarget
    from ubunye_core.sources.files.writing import Target

    return DeltaTarget(location) if isinstance(location, TableLocation) else Target(location)
