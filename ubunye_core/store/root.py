"""Finding the folder that holds `.ubunye`."""

import os
from pathlib import Path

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
