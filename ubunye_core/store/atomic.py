"""Writing a file so that a reader never takes a part of a write for the whole."""

import os
import time
from functools import partial
from pathlib import Path

# Windows cannot replace a file while a reader, such as a virus scanner, has it open.
_WAITS_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3) if os.name == "nt" else ()


def scratch_name() -> str:
    """Return a unique hidden name, which no reader of a folder takes for data."""
    return f".{os.urandom(16).hex()}.tmp"


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(scratch_name())
    try:
        with open(scratch, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    for seconds in _WAITS_SECONDS:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(seconds)
    return os.replace(source, target)


def append_line(path: Path, line: bytes) -> None:
    """Append to a private file. The line break comes first, to end a line that a kill cut short."""
    with open(path, "ab", 0, opener=partial(os.open, mode=0o600)) as file:
        file.write(b"\n" + line)
