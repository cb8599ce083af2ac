"""What a command gives back. A terminal and a notebook each show it in their own way."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ubunye_nb.ui.documents.document import Document

if TYPE_CHECKING:
    from ubunye_nb.ui.documents.routes import Route
    from ubunye_nb.ui.pages.site import Site

# The exit code of bad input is that of a gate that could not judge.
_REFUSED = 2


@dataclass(frozen=True)
class Result:
    document: Document = ()
    payload: object = None
    exit_code: int = 0
    # One line each. A terminal prints them to stderr, so that --json stays one document.
    error: str | None = None
    warnings: tuple[str, ...] = ()
    as_json: bool = False
    # GitHub's workflow commands, or None outside GitHub Actions.
    annotations: Sequence[str] | None = None
    # If there is a site to fetch more pages from, a notebook shows the document as a widget.
    site: "Site | None" = None
    # The page to draw again for the widget, which may show values that the saved view may not.
    route: "Route | None" = None
    # A notebook saves a receipt's view at the size of a card.
    is_receipt: bool = False

    @classmethod
    def refusal(cls, message: str) -> "Result":
        return cls(payload={"ok": False, "error": message}, exit_code=_REFUSED, error=message)

    def json_text(self) -> str:
        return json.dumps(self.payload, indent=2)
