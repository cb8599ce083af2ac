"""Taking turns with the other processes of this machine."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl


@contextmanager
def locked(folder: Path | str) -> Iterator[None]:
    """Where there are no locks, as in a bucket, it goes on without. A killed process lets go."""
    with ExitStack() as held:
        with suppress(OSError):
            if sys.platform != "win32":
                handle = os.open(folder, os.O_RDONLY)
                held.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX)
                # Closing is not enough if another thread has forked meanwhile.
                held.callback(fcntl.flock, handle, fcntl.LOCK_UN)
        yield
