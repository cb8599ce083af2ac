"""What appears under a cell: the progress of long work, a task's card, and a command's result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell
from IPython.display import display

from ubunye_core.gate.review import Review, review
from ubunye_core.progress import Progress, closing
from ubunye_core.runtime.context import Recorded
from ubunye_core.store import Store
from ubunye_core.store.snapshots.cache import SnapshotCache
from ubunye_nb.cli.result import Result
from ubunye_nb.ipython.live import LiveWidgets
from ubunye_nb.ipython.news import News, only
from ubunye_nb.ipython.progress import ProgressLine
from ubunye_nb.ui.documents.card import card, first_change, no_receipt_card
from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.documents.fitting import bundle, fitted
from ubunye_nb.ui.saving import static_copy

# Of a quicker unmarked cell, nobody minds whether it was cached.
_SLOW_SECONDS = 1


class Cards:
    def __init__(self, shell: InteractiveShell, store: Store) -> None:
        self._shell, self._store = shell, store
        # A card never takes the first line's place, which the user's code may have cleared.
        self._body_line, self._closing_line = self._new_line(), self._new_line()
        self._request_id: str | None = None
        self.widgets = LiveWidgets()
        self._news = News()
        # Why unmarked cells have left no receipt. Each reason is given once.
        self._reported: set[str] = set()

    def before_cell(self, info: ExecutionInfo) -> None:
        self._body_line, self._closing_line = self._new_line(), self._new_line()
        before, self._request_id = self._request_id, self._request().get("msg_id")
        # A cell that another cell runs has no outputs of its own.
        if self._request_id != before:
            self.widgets.before_cell(self._cell_id())

    def show(self, recorded: Recorded) -> None:
        with self.answering():
            if recorded.unsaved:
                self._show_unsaved(recorded, recorded.unsaved)
            elif recorded.receipt.is_marked:
                # The cache looks after itself, so it is no reason to advise gc.
                cached = SnapshotCache(self._store.snapshots).size() or 0
                self._show_card(self._review(recorded), self._store.snapshots.total_size() - cached)
            elif news := self._news_of(recorded):
                self._show_card(news, store_bytes=0)

    def _show_unsaved(self, recorded: Recorded, reason: str) -> None:
        if not recorded.receipt.is_marked:
            if reason in self._reported:
                return
            self._reported.add(reason)
        self._display(fitted(no_receipt_card(recorded.receipt, reason)))

    def _show_card(self, reviewed: Review, store_bytes: int) -> None:
        output = fitted(document := card(reviewed, store_bytes))
        if self._is_jupyterlab() and first_change(reviewed):
            # Imported late, as most cards have no change to look into.
            from ubunye_nb.cli.sites import baseline_folder
            from ubunye_nb.ui.pages.site import Site

            site = Site(self._store, baseline=baseline_folder(self._store), shows="numbers")
            output = self.widgets.open(site, document, output)
        self._display(output)

    def _news_of(self, recorded: Recorded) -> Review | None:
        reviewed = self._review(recorded)
        news = self._news.changes(reviewed, recorded.history)
        run = recorded.receipt
        is_slow = (run.cached.seconds if run.cached else run.duration_sec or 0) >= _SLOW_SECONDS
        is_told = news or reviewed.is_unusual or (is_slow and (run.cached or run.not_cached))
        return only(reviewed, news) if is_told else None

    def _review(self, recorded: Recorded) -> Review:
        return review(self._store, recorded.history, recorded.receipt, self._store.private.number)

    def show_result(self, result: Result) -> None:
        output = static_copy(result.document, result.route)
        if result.site and self._is_jupyterlab():
            # Imported late: most cells show only a card.
            from ubunye_nb.ui.pages.routing import page

            site = replace(result.site, shows="all")
            live = page(site, result.route) if result.route else result.document
            output = self.widgets.open(result.site, live, output)
        self._display(output)

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Let what this block shows take the place of the progress that leads to it."""
        try:
            with closing():
                yield
        finally:
            self._closing_line = self._new_line()

    def progress(self, progress: Progress | None) -> None:
        # Nobody watches nbconvert or papermill, which would only save the line.
        if self._request().get("content", {}).get("allow_stdin", True):
            self._closing_line.report(progress if progress and progress.is_closing else None)
            self._body_line.report(progress if progress and not progress.is_closing else None)

    def _display(self, output: dict[str, str]) -> None:
        if self._closing_line.is_shown:
            self._closing_line.show(output)
        else:
            display(output, raw=True)

    def _new_line(self) -> ProgressLine:
        # A terminal cannot redraw an output, and would print each update.
        return ProgressLine(can_redraw=hasattr(self._shell, "kernel"))

    def _is_jupyterlab(self) -> bool:
        """Tell by the cell's id: VS Code's is a URI, and Colab and nbconvert send none."""
        return ":" not in (self._cell_id() or ":")

    def _cell_id(self) -> str | None:
        cell_id: str | None = self._request().get("metadata", {}).get("cellId")
        return cell_id

    def _request(self) -> dict[str, Any]:
        return getattr(self._shell, "parent_header", None) or {}


def show_document(document: Document) -> None:
    display(bundle(document), raw=True)
