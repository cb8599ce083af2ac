"""Output and progress on a terminal. Rich is slow to load, so a pipe never imports it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from ubunye_core.progress import Progress
from ubunye_nb.ui.documents.document import Document, Table, flattened, printable
from ubunye_nb.ui.documents.text import as_text

if TYPE_CHECKING:
    from rich.status import Status

# Rich takes a second for each thousand rows.
_MOST_ROWS_IN_COLOUR = 300


def print_document(document: Document) -> None:
    rows = sum(len(block.rows) for block in flattened(document) if isinstance(block, Table))
    if sys.stdout.isatty() and rows <= _MOST_ROWS_IN_COLOUR:
        from ubunye_nb.ui.documents.colour import print_in_colour

        print_in_colour(document)
    else:
        print(as_text(document))


class ProgressLine:
    def show(self, progress: Progress | str | None) -> None:
        from rich.text import Text

        if progress is None:
            self._status.stop()
        else:
            self._status.update(Text(printable(str(progress))))
            self._status.start()

    @cached_property
    def _status(self) -> "Status":
        from rich.console import Console

        return Console(stderr=True).status("")


@contextmanager
def cell_progress(notebook: str) -> Iterator[Callable[[int, int], None]]:
    def text(cell: int, cells: int) -> str:
        return printable(f"{notebook}: cell {cell} of {cells}")

    if not sys.stderr.isatty():
        yield lambda cell, cells: print(text(cell, cells), file=sys.stderr)
        return
    line = ProgressLine()
    line.show("Starting a kernel")
    try:
        yield lambda cell, cells: line.show(text(cell, cells))
    finally:
        line.show(None)
