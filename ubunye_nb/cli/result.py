"""What a command gives back. A terminal and a notebook each show it in their own way."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ubunye_nb.ui.documents.document import Document

if TYPE_CHECKING:
    from ubunye_nb.ui.documents.routes import Route
    from ubunye_nb.ui.pages.site import Site


@dataclass(frozen=True)
class Result:
    document: Document = ()
    payload: object = None
    exit_code: int = 0
    # Each prints as one line. A terminal sends them to stderr, so that --json stays one document.
    error: str | None = None
    warnings: Sequence[object] = ()
    as_json: bool = False
    # GitHub's workflow commands, or None outside GitHub Actions.
    annotations: Sequence[str] | None = None
    # If there is a site to fetch more pages from, a notebook shows the document as a widget.
    site: "Site | None" = None
    # The page to draw again for the widget, which may show values that the saved view may not.
    route: "Route | None" = None

    def json_text(self) -> str:
        return json.dumps(self.payload, indent=2)
