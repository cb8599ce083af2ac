"""A task's cell as its notebook is saved on disk."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path

from ubunye_core.lineage.inspector import is_code_of
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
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
    from ubunye_nb.notebooks.cell_syntax import named_task

    found: dict[TaskName, list[str]] = {}
    for cell in json.loads(path.read_bytes())["cells"]:
        task, body = named_task("".join(cell["source"]))
        if task and cell["cell_type"] == "code":
            found.setdefault(task, []).append(body)
    return found
