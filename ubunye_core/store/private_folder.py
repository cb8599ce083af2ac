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
    """Give a new store a .gitignore before its first write. A user may delete it to commit."""
    # A .tmp file belongs to another process that is writing this same .gitignore.
    if not store.is_dir() or all(name.endswith(".tmp") for name in os.listdir(store)):
        write_atomically(store / ".gitignore", b"# Delete this file to commit the receipts.\n*\n")
