"""The static copy of a view, which is all that a notebook's file holds of it."""

from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.documents.fitting import bundle, fitted
from ubunye_nb.ui.documents.markup import tag

# Whole pages, which fetch their rows, pictures, text and code as parts. No part is ever saved.
_PAGES = (
    routes.RunAt,
    routes.Compared,
    routes.Why,
    routes.TableAt,
    routes.Lineage,
    routes.Timings,
    routes.OverTime,
)


def may_be_saved(route: routes.Route) -> bool:
    return isinstance(route, _PAGES)


def static_copy(document: Document, route: routes.Route | None) -> dict[str, str]:
    # A run's page is shortened like a card, to keep the saved notebook small.
    return (fitted if isinstance(route, routes.RunAt) else bundle)(document)


def keyed(copy: dict[str, str], key: str) -> dict[str, str]:
    """Return the copy in the element by which frontend/output.js finds it."""
    return {**copy, "text/html": tag("ubunye-view", copy["text/html"], data_key=key, data_page=0)}
