"""The line under a cell that tells of our slow work.

A kernel cannot take one output back. So the line gives its place to the card or the view that
the work leads to, or else it ends by saying how long the work took.
"""

from IPython.display import DisplayHandle

from ubunye_core.progress import Progress
from ubunye_nb.ui.documents.document import line
from ubunye_nb.ui.documents.fitting import bundle


class ProgressLine:
    def __init__(self, can_redraw: bool) -> None:
        self._can_redraw = can_redraw
        self._place: DisplayHandle | None = None
        self._last: Progress | None = None
        self._seconds = 0.0

    def report(self, progress: Progress | None) -> None:
        last, self._last = self._last, progress
        if progress and (not last or (self._can_redraw and str(progress) != str(last))):
            self.show(_muted(f"… {progress}"))
        elif last and not progress and self._can_redraw:
            title = "ubunye-nb" if self._seconds else last.title
            self._seconds += last.seconds
            self.show(_muted(f"{title} took {self._seconds:.0f} s"))

    def show(self, output: dict[str, str]) -> None:
        if self._place and self._can_redraw:
            self._place.update(output, raw=True)
        else:
            self._place = DisplayHandle()
            self._place.display(output, raw=True)

    @property
    def is_shown(self) -> bool:
        return self._place is not None


def _muted(text: str) -> dict[str, str]:
    return bundle([line(text, "muted")])
