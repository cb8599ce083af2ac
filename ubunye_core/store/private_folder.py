"""The folder that may hold users' values: readable only by them, and ignored by git."""

from pathlib import Path

from ubunye_core.store.atomic import write_atomically


def prepare(private: Path) -> None:
    private.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (ignore := private / ".gitignore").exists():
        write_atomically(ignore, b"*\n", 0o600)
