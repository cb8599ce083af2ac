"""Progress on a terminal."""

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
