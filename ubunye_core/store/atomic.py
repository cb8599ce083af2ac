"""Writing a file so that a reader sees the old one or the new one, whole."""

import os
from pathlib import Path
from uuid import uuid4


def scratch_beside(path: Path) -> Path:
    """A hidden name on the same file system, which no reader of the folder takes for data."""
    return path.with_name(f".{uuid4().hex}.tmp")


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_beside(path)
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)
