"""The code cells of a notebook as a runner hands them to its kernel, and their names."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import UNMARKED_USECASE, TaskName
from ubunye_core.model.receipt import Cell
from ubunye_core.model.redaction import redacted
from ubunye_core.runtime.context import HandedCell
from ubunye_nb.notebooks.marks import marks_a_task

if TYPE_CHECKING:
    from nbformat import NotebookNode

_FENCED = re.compile(r"(?ms)^ {0,3}(```|~~~).*?^ {0,3}\1")
_HEADING = re.compile(
    r"(?mi)^ {0,3}#{1,6}[ \t]+(.+)|^(.+)\r?\n(?:===+|---+)\s*$|<h[1-6]\b[^>]*>(.+)"
)
_MARKUP = re.compile(r"<[^>]*>|[*`]|\]\([^)]*\)|[\[\]]|\s#+\s*$")
_LONGEST_HEADING = 48


def outline(notebook: "NotebookNode", saved_ids: Collection[str]) -> list[HandedCell]:
    """Return the cells that a run executes, in order."""
    heading, found = None, []
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type == "markdown":
            heading = _last_heading(cell.source) or heading
        is_skipped = "skip-execution" in cell.metadata.get("tags", ())
        if cell.cell_type == "code" and cell.source.strip() and not is_skipped:
            saved = cell.get("id") if cell.get("id") in saved_ids else None
            place = Cell(number=number, heading=heading, id=saved)
            found.append(HandedCell(source=cell.source, place=place))
    return found


def is_left_out(cell: str) -> bool:
    """Return whether a cell has no task, and does more than import."""
    is_idle = all(re.match(r"\s*(#|$)|import |from |%load_ext ", line) for line in cell.split("\n"))
    return not (is_idle or marks_a_task([cell]))


def unmarked_name(notebook: str, key: str) -> TaskName:
    """Return the name of the task that records a cell. `key` is unique in its notebook."""
    return TaskName(UNMARKED_USECASE, _folder_name(notebook), _folder_name(key))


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
