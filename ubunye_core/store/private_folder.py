"""Keeping a store out of git, and its private folder readable only by the user."""

import os
from pathlib import Path

from ubunye_core.store.atomic import write_atomically


def prepare(private: Path) -> None:
    ignore_if_new(private.parent)
    private.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (ignore := private / ".gitignore").exists():
        write_atomically(ignore, b"*\n", 0o600)


def ignore_if_new(store: Path) -> None:
    """Call it before anything is written. A store that has no such file may be committed."""
    # A scratch name is another process's, which is writing this very file.
    if not store.is_dir() or all(name.endswith(".tmp") for name in os.listdir(store)):
        write_atomically(store / ".gitignore", b"# Delete this file to commit the receipts.\n*\n")
