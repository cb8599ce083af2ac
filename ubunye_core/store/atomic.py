"""Writing a file so that a reader never takes a part of a write for the whole."""

import os
from functools import partial
from pathlib import Path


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
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def append_line(path: Path, line: bytes) -> None:
    """Append to a private file. The line break comes first, to end a line that a kill cut short."""
    with open(path, "ab", 0, opener=partial(os.open, mode=0o600)) as file:
        file.write(b"\n" + line)
