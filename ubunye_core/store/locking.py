"""A lock on a folder, shared by the processes of this machine, that adds no file to the folder."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# A file system that denies locks looks like a lock that is never released, so the wait must end.
_TIMEOUT_SECONDS, _POLL_SECONDS = 60, 0.005


@contextmanager
def locked(folder: Path | str) -> Iterator[None]:
    """Hold the folder's lock, or go on without where there is none. A kill releases it."""
    with ExitStack() as stack:
        with suppress(OSError):
            handle = _open(folder)
            stack.callback(os.close, handle)
            _wait_for_lock(handle)
            # Closing is not enough if another thread has forked meanwhile.
            stack.callback(_set_lock, handle, False)
        yield


def _wait_for_lock(handle: int) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        try:
            return _set_lock(handle, True)
        except (BlockingIOError, PermissionError):  # another process holds it
            if time.monotonic() > deadline:
                raise
        time.sleep(_POLL_SECONDS)


# Not filelock: the release that Databricks pins locks only files, which git would then commit.
if sys.platform == "win32":
    import msvcrt
    from tempfile import gettempdir

    from ubunye_core.model.digests import digest

    def _open(folder: Path | str) -> int:
        # Windows cannot lock a folder, so a temporary file that is named after it stands in.
        name = digest(os.path.normcase(os.path.realpath(folder, strict=True)))[-32:]
        return os.open(Path(gettempdir(), f"ubunye-{name}.lock"), os.O_RDWR | os.O_CREAT, 0o600)

    def _set_lock(handle: int, is_held: bool) -> None:
        msvcrt.locking(handle, msvcrt.LK_NBLCK if is_held else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _open(folder: Path | str) -> int:
        return os.open(folder, os.O_RDONLY)

    def _set_lock(handle: int, is_held: bool) -> None:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB if is_held else fcntl.LOCK_UN)
