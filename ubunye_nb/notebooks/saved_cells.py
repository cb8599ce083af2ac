"""A task's cell as its notebook is saved on disk."""

from contextlib import suppress
from datetime import datetime, timezone
from functools import cache, lru_cache
from pathlib import Path

from ubunye_core.lineage.inspector import is_code_of
from ubunye_core.lineage.page import Page, PageCell
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.sources.disk import Stamp, stamp_of
from ubunye_core.store import Store


class SavedCells:
    def __init__(self, store: Store) -> None:
        self._store, self._bodies = store, cache(task_bodies)

    def digest(self, run: Receipt) -> str | None:
        """Return the digest of the task's code in its saved notebook, or None if unknown."""
        # Imported late, so that a command loads IPython only if it reads a notebook.
        from ubunye_nb.notebooks.cell_syntax import body_digest

        with suppress(OSError, ValueError, LookupError, TypeError, SyntaxError, UbunyeError):
            path = self._store.file_at(run.notebook or "")
            digests = list(map(body_digest, self._bodies(path)[run.task]))
            ran = [found for found in digests if is_code_of(found, run)]
            # A file saved before the run says nothing of edits that were run but not saved.
            if ran or path.stat().st_mtime > run.ended.timestamp():
                return (ran or digests)[-1]
        return None


def task_bodies(path: Path) -> dict[TaskName, list[str]]:
    """Return the code of each cell that names a task. A damaged notebook has none."""
    from ubunye_nb.notebooks.cell_syntax import named_task
    from ubunye_nb.notebooks.files import code_cells

    found: dict[TaskName, list[str]] = {}
    with suppress(UbunyeError):
        for task, body in map(named_task, code_cells(path)):
            if task:
                found.setdefault(task, []).append(body)
    return found


def saved_page(path: Path) -> Page | None:
    """Return the notebook's code cells as they are saved, or None if it cannot be read."""
    stamp = stamp_of(str(path))
    return stamp and _page(path, stamp)


@lru_cache(maxsize=2)
def _page(path: Path, stamp: Stamp) -> Page | None:
    from ubunye_nb.notebooks.files import DAMAGED, read_quickly

    with suppress(OSError, UbunyeError, *DAMAGED):
        code = (cell for cell in read_quickly(path)["cells"] if cell["cell_type"] == "code")
        # Reading a text notebook makes ids up.
        has_ids = path.suffix.lower() == ".ipynb"
        cells = [PageCell(c.get("id") if has_ids else None, "".join(c["source"])) for c in code]
        return Page(cells, datetime.fromtimestamp(stamp.modified_ns / 1e9, timezone.utc))
    return None
