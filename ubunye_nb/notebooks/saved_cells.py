"""A task's cell as its notebook is saved on disk, or as an editor has it now."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path

from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.lineage.page import Page, PageCell, TaskCell
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.sources.disk import Stamp, stamp_of
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.namesakes import is_in


def task_cell(store: Store, edited: Mapping[str, Page], history: History) -> TaskCell | None:
    """Return the cell of a task's last run, or None if unknown. `edited` has the open notebooks."""
    run = history.runs[-1]
    # An open notebook may have been renamed since the run.
    own = (name for name in edited if is_in(history, name) or history.has_left())
    pages = [edited[name] for name in own]
    with suppress(OSError):
        pages += filter(None, [saved_page(store.file_at(run.notebook))] if run.notebook else [])
    return next(filter(None, (_cell_on(page, store, run) for page in pages)), None)


def _cell_on(page: Page, store: Store, run: Receipt) -> TaskCell | None:
    # Imported late, so that a command loads IPython only if it reads a notebook.
    from ubunye_nb.notebooks.cell_code import cell_code

    codes = [cell_code(cell.source) for cell in page.cells]
    if run.is_marked:
        named = among = [at for at, code in enumerate(codes) if code.task == run.task]
    else:
        # An unmarked cell is known by its id, or else only for as long as its code is the same.
        own = run.cell and run.cell.id
        named = [at for at, cell in enumerate(page.cells) if own and cell.id == own]
        among = named or [at for at, code in enumerate(codes) if not code.task]
    source = store.private.source(run.source_hash)
    line = cell_code(source.cell).line if source else None
    same_body = (
        at
        for at in among
        if digest([syntax_digest(codes[at].statements)]) == run.code_parts.get(BODY)
    )
    ran = [at for at in same_body if line in (None, codes[at].line)]
    # A file saved before the run says nothing of edits that were run but not saved.
    if ran or (named and page.as_of > run.ended):
        return TaskCell(is_edited=not ran, above=codes[: (ran or named)[-1]])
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
