"""The `.ubunye` folder: finding it, keeping it out of git, and making its private part."""

import os
from pathlib import Path

from ubunye_core.store.atomic import write_atomically

STORE_FOLDER = ".ubunye"


def find_root(start: Path | None = None) -> Path:
    """Return UBUNYE_DIR, or the nearest folder upwards with a store or a repository, or `start`."""
    if configured := os.environ.get("UBUNYE_DIR"):
        return Path(configured).expanduser().resolve()
    here, home = start or Path.cwd(), Path(os.path.expanduser("~")).resolve()
    for folder in (here, *here.parents):
        # A store or a dotfiles repository in the home folder would swallow every project.
        if folder == home:
            break
        if os.path.isdir(folder / STORE_FOLDER) or os.path.exists(folder / ".git"):
            return folder
    return here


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
