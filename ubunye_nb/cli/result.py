"""What a command gives back. A terminal and a notebook each show it in their own way."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ubunye_nb.ui.documents.document import Document

if TYPE_CHECKING:
    from ubunye_nb.ui.documents.routes import Route
    from ubunye_nb.ui.pages.site import Site

# As for a gate that could not judge.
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
    # GitHub's workflow commands. None where that is not what runs us.
    annotations: Sequence[str] | None = None
    # With a site to ask for more, a notebook shows the document live.
    site: "Site | None" = None
    # What to draw again for the live view, which may show values that the saved one may not.
    route: "Route | None" = None
    # Then what a notebook saves of it is kept as small as a card.
    is_receipt: bool = False

    @classmethod
    def refusal(cls, message: str) -> "Result":
        return cls(payload={"ok": False, "error": message}, exit_code=_REFUSED, error=message)

    def json_text(self) -> str:
        return json.dumps(self.payload, indent=2)
