"""Progress on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.text import Text

from ubunye_core.progress import Progress
from ubunye_nb.views.card import progress_text
from ubunye_nb.views.document import printable


class ProgressLine:
    def __init__(self) -> None:
        self._status = Status("", console=Console(stderr=True))

    def __call__(self, progress: Progress | None) -> None:
        if progress:
            self._status.update(Text(printable(progress_text(progress))))
            self._status.start()
        else:
            self._status.stop()


@contextmanager
def cell_progress(notebook: str) -> Iterator[Callable[[int, int], None]]:
    def text(cell: int, cells: int) -> str:
        return printable(f"{notebook}: cell {cell} of {cells}")

    if sys.stderr.isatty():
        with Console(stderr=True).status("Starting a kernel") as status:
            yield lambda cell, cells: status.update(Text(text(cell, cells)))
    else:
        yield lambda cell, cells: print(text(cell, cells), file=sys.stderr)
