"""A lock on a folder, shared by the processes of this machine, that adds no file to the folder."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ubunye_core.model.digests import digest

_IS_WINDOWS = os.name == "nt"
# A file system that denies locks looks like a lock that is never released, so the wait must end.
_TIMEOUT_SECONDS, _POLL_SECONDS = 60, 0.005


@contextmanager
def locked(folder: Path | str) -> Iterator[None]:
    """Hold the folder's lock, or go on without where there is none. A kill releases it."""
    # Not FileLock, which leaves a file behind for git to commit.
    from filelock import lock_descriptor, unlock_descriptor

    with ExitStack() as stack:
        with suppress(OSError):
            handle = _open(folder)
            stack.callback(os.close, handle)
            deadline = time.monotonic() + _TIMEOUT_SECONDS
            while not lock_descriptor(handle, blocking=False):
                if time.monotonic() > deadline:
                    raise TimeoutError
                time.sleep(_POLL_SECONDS)
            # Closing is not enough if another thread has forked meanwhile.
            stack.callback(unlock_descriptor, handle)
        yield


def _open(folder: Path | str) -> int:
    if not _IS_WINDOWS:
        return os.open(folder, os.O_RDONLY)
    from tempfile import gettempdir

    # Windows cannot lock a folder, so a temporary file that is named after it stands in.
    name = digest(os.path.normcase(os.path.realpath(folder, strict=True)))[-32:]
    return os.open(Path(gettempdir(), f"ubunye-{name}.lock"), os.O_RDWR | os.O_CREAT, 0o600)
