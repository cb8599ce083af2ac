"""Everything that is kept under one root folder."""

import os
from pathlib import Path

from ubunye_core.store.notebook_runs import NotebookRuns
from ubunye_core.store.private import PrivateStore
from ubunye_core.store.receipts import FileReceipts
from ubunye_core.store.root import STORE_FOLDER, find_root


class Store:
    def __init__(self, root: Path | None = None, lineage_dir: str | None = None) -> None:
        self.root = root.resolve() if root else find_root()
        lineage = lineage_dir or os.environ.get("UBUNYE_LINEAGE_DIR") or f"{STORE_FOLDER}/lineage"
        self.receipts = FileReceipts(self.root / lineage)
        self.notebook_runs = NotebookRuns(self.receipts.folder / ".notebooks")
        self.private = PrivateStore(self.root / STORE_FOLDER / "private")

    def location(self, path: str | Path) -> str:
        """A path as receipts spell it: relative if it is inside the root, so that it can move."""
        for full in (Path(os.path.abspath(path)), Path(path).resolve()):
            if full.is_relative_to(self.root):
                return full.relative_to(self.root).as_posix()
        return Path(os.path.abspath(path)).as_posix()
