"""What appears under a task's cell: the progress of a long job, and then the card."""

from IPython.display import DisplayHandle, display

from ubunye_core.analysis.review import review
from ubunye_core.recording.context import Recorded
from ubunye_core.store import Store
from ubunye_nb.views.card import card, no_receipt_card, progress_card
from ubunye_nb.views.document import Document
from ubunye_nb.views.html import as_html
from ubunye_nb.views.text import as_text


class Cards:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._progress: DisplayHandle | None = None
        self._shown: Document = []

    def show(self, recorded: Recorded) -> None:
        if recorded.unsaved:
            show_document(no_receipt_card(recorded.receipt, recorded.unsaved))
        else:
            show_document(
                card(review(recorded.receipt, self._store), self._store.contents.total_size())
            )

    def progress(self, title: str | None, done: int, total: int) -> None:
        document = progress_card(title, done, total) if title else []
        if self._progress is None and document:
            # Held before it is shown, so that it is cleared even if an interrupt lands between.
            self._progress = DisplayHandle()
            self._progress.display(_bundle(document), raw=True)
        elif self._progress and document != self._shown:
            self._progress.update(_bundle(document) if document else {}, raw=True)
        self._shown = document
        if not document:
            self._progress = None


def show_document(document: Document) -> None:
    display(_bundle(document), raw=True)


def _bundle(document: Document) -> dict[str, str]:
    return {"text/html": as_html(document), "text/plain": as_text(document)}
