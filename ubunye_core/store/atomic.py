"""Writing a file so that a reader sees the old one or the new one, whole."""

import os
from pathlib import Path


def scratch_name() -> str:
    """A hidden name, which no reader of a folder takes for data."""
    return f".{os.urandom(16).hex()}.tmp"


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(scratch_name())
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)
