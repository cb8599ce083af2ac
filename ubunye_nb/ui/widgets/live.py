"""Showing widgets, and letting go of them: ipywidgets holds each one until it is closed."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from IPython.display import DisplayHandle

from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.documents.html import as_html
from ubunye_nb.ui.documents.markup import Medium

if TYPE_CHECKING:
    from ubunye_nb.ui.pages.site import Site
    from ubunye_nb.ui.widgets.widget import LiveView

_MAX_LIVE = 30

_WIDGET = "application/vnd.jupyter.widget-view+json"


@dataclass(frozen=True)
class _Shown:
    widget: "LiveView"
    output: DisplayHandle
    static: dict[str, str]
    cell_id: str | None


class LiveWidgets:
    def __init__(self) -> None:
        self._shown: deque[_Shown] = deque()

    def show(
        self, site: "Site", document: Document, static: dict[str, str], cell_id: str | None
    ) -> None:
        # Imported late: ipywidgets would slow the loading of the extension.
        from ubunye_nb.ui.widgets.widget import LiveView

        widget = LiveView(site, static["text/html"], as_html(document, Medium.LIVE))
        view = {"version_major": 2, "version_minor": 1, "model_id": widget.model_id}
        self._shown.append(shown := _Shown(widget, DisplayHandle(), static, cell_id))
        shown.output.display({**static, _WIDGET: view}, raw=True)
        if len(self._shown) > _MAX_LIVE:
            self._retire(self._shown[0])

    def before_cell(self, cell_id: str | None) -> None:
        """Close the widgets of a cell that is about to run, which clears its outputs."""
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
