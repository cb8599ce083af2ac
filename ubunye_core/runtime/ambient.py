"""The environment variables that a run reads, and the global random state that it draws from."""

from collections.abc import Iterator
from contextlib import contextmanager

from ubunye_core.runtime.recorder import Recorder


@contextmanager
def watching_ambient(recorder: Recorder) -> Iterator[None]:
    yield
