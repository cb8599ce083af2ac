"""What appears under a cell: the progress of long work, a task's card, and a command's result."""

from dataclasses import replace

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell
from IPython.display import DisplayHandle, display

from ubunye_core.gate.review import review
from ubunye_core.progress import Progress
from ubunye_core.runtime.context import Recorded
from ubunye_core.store import Store
from ubunye_nb.cli.result import Result
from ubunye_nb.ui.documents.card import card, no_receipt_card
from ubunye_nb.ui.documents.document import Document, line
from ubunye_nb.ui.documents.fitting import bundle, fitted
from ubunye_nb.ui.widgets.live import LiveWidgets


class Cards:
    def __init__(self, shell: InteractiveShell, store: Store) -> None:
        self._shell, self._store = shell, store
        self._progress: DisplayHandle | None = None
        self._text: str | None = None
        self._cell_id: str | None = None
        self.widgets = LiveWidgets()

    def before_cell(self, info: ExecutionInfo) -> None:
        self._cell_id, self._progress = info.cell_id, None
        self.widgets.before_cell(info.cell_id)

    def show(self, recorded: Recorded) -> None:
        if recorded.unsaved:
            document = no_receipt_card(recorded.receipt, recorded.unsaved)
        else:
            store = self._store
            reviewed = review(store, recorded.history, recorded.receipt, store.private.number)
            document = card(reviewed, store.snapshots.total_size())
        display(fitted(document), raw=True)

    def show_result(self, result: Result) -> None:
        static = (fitted if result.is_receipt else bundle)(result.document)
        if result.site and self._is_interactive():
            # Imported late, as most cells show only a card.
            from ubunye_nb.ui.pages.routing import page

            site = replace(result.site, shows="all")
            live = page(site, result.route) if result.route else result.document
            self.widgets.show(site, site.with_real_names(live), static, self._cell_id)
        else:
            display(static, raw=True)

    def progress(self, progress: Progress | None) -> None:
        before, self._text = self._text, f"… {progress}" if progress else None
        # A terminal cannot redraw an output, and would print each update.
        if self._text == before or (before and not hasattr(self._shell, "kernel")):
            return
        shown = bundle([line(self._text, "muted")]) if self._text else {}
        if self._progress:
            self._progress.update(shown, raw=True)
        else:
            self._progress = DisplayHandle()
            self._progress.display(shown, raw=True)

    def _is_interactive(self) -> bool:
        """Return False under nbconvert and papermill, where a widget would be saved as a blank."""
        request = getattr(self._shell, "parent_header", None) or {}
        return bool(request.get("content", {}).get("allow_stdin"))


def show_document(document: Document) -> None:
    display(bundle(document), raw=True)
