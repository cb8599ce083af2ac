"""The views that a kernel keeps live."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.saving import keyed

if TYPE_CHECKING:
    from ubunye_nb.ui.pages.site import Site
    from ubunye_nb.ui.widget import LiveView

_MAX_LIVE = 100


@dataclass(frozen=True)
class _Open:
    widget: "LiveView"
    cell_id: str | None


class LiveWidgets:
    """The open widgets. It closes old ones, because ipywidgets never frees an open widget."""

    def __init__(self) -> None:
        self._open: list[_Open] = []
        self._cell_id: str | None = None

    def open(self, site: "Site", live: Document, copy: dict[str, str]) -> dict[str, str]:
        """Return the output to display: `copy`, which JupyterLab will swap for `live`."""
        # Imported late: most cells show only a static card, and ipywidgets is slow to load.
        from ubunye_nb.ui.widget import LiveView

        self._open.append(_Open(widget := LiveView(site, live, copy), self._cell_id))
        self._close(self._open[:-_MAX_LIVE])
        return keyed(copy, widget.key)

    def before_cell(self, cell_id: str | None) -> None:
        """Close the widgets of a cell that is about to run, which clears its outputs."""
        self._cell_id = cell_id
        self._close([one for one in self._open if cell_id and one.cell_id == cell_id])

    def clear(self) -> None:
        self._close(self._open[:])

    def _close(self, chosen: list[_Open]) -> None:
        for one in chosen:
            self._open.remove(one)
            one.widget.close()
