"""What appears under a cell: the progress of long work, a task's card, and a command's result."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell
from IPython.display import DisplayHandle, display

from ubunye_core.gate.review import Review, review
from ubunye_core.progress import Progress
from ubunye_core.runtime.context import Recorded
from ubunye_core.store import Store
from ubunye_core.store.snapshots.cache import SnapshotCache
from ubunye_nb.cli.result import Result
from ubunye_nb.ipython.news import News, only
from ubunye_nb.ui.documents.card import card, no_receipt_card
from ubunye_nb.ui.documents.document import Document, line
from ubunye_nb.ui.documents.fitting import bundle, fitted
from ubunye_nb.ui.documents.routes import RunAt

if TYPE_CHECKING:
    from ubunye_nb.ui.widget import LiveView

_MAX_LIVE = 30
# Of a quicker unmarked cell, nobody minds whether it was cached.
_SLOW_SECONDS = 1
_WIDGET = "application/vnd.jupyter.widget-view+json"


class Cards:
    def __init__(self, shell: InteractiveShell, store: Store) -> None:
        self._shell, self._store = shell, store
        self._progress: DisplayHandle | None = None
        self._text: str | None = None
        self.widgets = LiveWidgets()
        self._news = News()
        # Why unmarked cells have left no receipt. Each reason is given once.
        self._reported: set[str] = set()

    def before_cell(self, info: ExecutionInfo) -> None:
        self._progress = None
        self.widgets.before_cell(info.cell_id)

    def show(self, recorded: Recorded) -> None:
        document = (
            self._of_task(recorded) if recorded.receipt.is_marked else self._news_of(recorded)
        )
        if document:
            display(fitted(document), raw=True)

    def _of_task(self, recorded: Recorded) -> Document:
        if recorded.unsaved:
            return no_receipt_card(recorded.receipt, recorded.unsaved)
        # The cache looks after itself, so it is no reason to advise gc.
        cached = SnapshotCache(self._store.snapshots).size() or 0
        return card(self._review(recorded), self._store.snapshots.total_size() - cached)

    def _news_of(self, recorded: Recorded) -> Document:
        if reason := recorded.unsaved:
            is_new = reason not in self._reported
            self._reported.add(reason)
            return no_receipt_card(recorded.receipt, reason) if is_new else []
        reviewed = self._review(recorded)
        news = self._news.changes(reviewed, recorded.history)
        run = recorded.receipt
        is_slow = (run.cached.seconds if run.cached else run.duration_sec or 0) >= _SLOW_SECONDS
        is_told = news or (is_slow and (run.cached or run.not_cached))
        return card(only(reviewed, news), store_bytes=0) if is_told else []

    def _review(self, recorded: Recorded) -> Review:
        return review(self._store, recorded.history, recorded.receipt, self._store.private.number)

    def show_result(self, result: Result) -> None:
        # A run's page is shortened like a card, to keep the saved notebook small.
        static = (fitted if isinstance(result.route, RunAt) else bundle)(result.document)
        if result.site and self._is_interactive():
            # Imported late: most cells show only a card, and ipywidgets is slow to load.
            from ubunye_nb.ui.pages.routing import page
            from ubunye_nb.ui.widget import LiveView

            site = replace(result.site, shows="all")
            live = page(site, result.route) if result.route else result.document
            self.widgets.show(LiveView(site, static["text/html"], live), static)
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


@dataclass(frozen=True)
class _Shown:
    widget: "LiveView"
    output: DisplayHandle
    static: dict[str, str]
    cell_id: str | None


class LiveWidgets:
    """The open widgets. It closes old ones, because ipywidgets never frees an open widget."""

    def __init__(self) -> None:
        self._shown: list[_Shown] = []
        self._cell_id: str | None = None

    def show(self, widget: "LiveView", static: dict[str, str]) -> None:
        view = {"version_major": 2, "version_minor": 1, "model_id": widget.model_id}
        self._shown.append(shown := _Shown(widget, DisplayHandle(), static, self._cell_id))
        shown.output.display({**static, _WIDGET: view}, raw=True)
        if len(self._shown) > _MAX_LIVE:
            self._retire(self._shown[0])

    def before_cell(self, cell_id: str | None) -> None:
        """Close the widgets of a cell that is about to run, which clears its outputs."""
        self._cell_id = cell_id
        for shown in [shown for shown in self._shown if cell_id and shown.cell_id == cell_id]:
            self._shown.remove(shown)
            shown.widget.close()

    def clear(self) -> None:
        while self._shown:
            self._retire(self._shown[0])

    def _retire(self, shown: _Shown) -> None:
        self._shown.remove(shown)
        shown.output.update(shown.static, raw=True)
        shown.widget.close()


def show_document(document: Document) -> None:
    display(bundle(document), raw=True)
