"""The code cells of a notebook as a runner hands them to its kernel, and their names."""

import ast
import re
from collections.abc import Collection, Container, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import UNMARKED_USECASE, TaskName
from ubunye_core.model.receipt import Cell
from ubunye_core.model.redaction import redacted
from ubunye_core.runtime.context import HandedCell
from ubunye_core.store.index import stamp_of
from ubunye_nb.notebooks.files import DAMAGED, ids_in, read_quickly
from ubunye_nb.notebooks.marks import marks_a_task

_FENCED = re.compile(r"(?ms)^ {0,3}(```|~~~).*?^ {0,3}\1")
_HEADING = re.compile(
    r"(?mi)^ {0,3}#{1,6}[ \t]+(.+)|^(.+)\r?\n(?:===+|---+)\s*$|<h[1-6]\b[^>]*>(.+)"
)
_MARKUP = re.compile(r"<[^>]*>|[*`]|\]\([^)]*\)|[\[\]]|\s#+\s*$")
_LONGEST_HEADING = 48


def outline(notebook: Mapping[str, Any], saved_ids: Collection[str]) -> list[HandedCell]:
    """Return the cells that a run executes, in order."""
    heading, found = None, []
    for number, cell in enumerate(notebook["cells"], 1):
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            heading = _last_heading(source) or heading
        is_skipped = "skip-execution" in cell.get("metadata", {}).get("tags", ())
        if cell["cell_type"] == "code" and source.strip() and not is_skipped:
            saved = cell.get("id") if cell.get("id") in saved_ids else None
            place = Cell(number=number, heading=heading, id=saved)
            found.append(HandedCell(source=source, place=place))
    return found


class SavedOutline:
    """The outline of an open notebook, which is read again only after it has been saved."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stamp: int | None = None
        self._cells: list[HandedCell] = []

    def cells(self) -> list[HandedCell]:
        """Return the same list until the file changes. If it is unreadable, the last one stands."""
        with suppress(OSError, UbunyeError, *DAMAGED):
            if self._path and (stamp := stamp_of(self._path.stat())) != self._stamp:
                self._stamp, notebook = stamp, read_quickly(self._path)
                is_ipynb = self._path.suffix.lower() == ".ipynb"
                self._cells = outline(notebook, ids_in(notebook) if is_ipynb else ())
        return self._cells


def is_left_out(cell: str) -> bool:
    """Return whether a cell has no task, and does more than import."""
    is_idle = all(re.match(r"\s*(#|$)|import |from |%load_ext ", line) for line in cell.split("\n"))
    return not (is_idle or marks_a_task([cell]))


def unmarked_name(notebook: str, key: str) -> TaskName:
    """Return the name of the task that records a cell. `key` is unique in its notebook."""
    return TaskName(UNMARKED_USECASE, _folder_name(notebook), _folder_name(key))


def code_key(statements: Sequence[ast.stmt]) -> str:
    """Return the key of a cell that has no id."""
    return syntax_digest(statements)[-8:]


def unused_key(key: str, taken: Container[str]) -> str:
    keys = (f"{key}-{number}" if number > 1 else key for number in count(1))
    return next(key for key in keys if key not in taken)


def _folder_name(text: str) -> str:
    """Return a name that any file system takes, and that differs wherever the texts do."""
    with suppress(UbunyeError):
        if re.fullmatch(r"[a-z0-9_.-]{1,64}", text):
            return TaskName.parse(text).task
    return f"{re.sub(r'[^a-z0-9_]+', '-', text.lower())[-48:].strip('-')}~{digest(text)[-6:]}"


def _last_heading(markdown: str) -> str | None:
    if not (found := _HEADING.findall(_FENCED.sub("", markdown))):
        return None
    text = redacted(" ".join(_MARKUP.sub("", "".join(found[-1])[:500]).split()))
    return text if len(text) <= _LONGEST_HEADING else text[: _LONGEST_HEADING - 1] + "…"
