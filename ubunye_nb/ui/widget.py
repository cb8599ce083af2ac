"""The one widget. Its saved state is a static view. Live views are sent as unsaved messages."""

from dataclasses import replace
from typing import Any

import anywidget
import pydantic
import traitlets

from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.model.logs import log_fault
from ubunye_core.progress import Progress, reporting_to, working
from ubunye_nb.ui.documents.document import Document, printable
from ubunye_nb.ui.documents.html import as_fragment, as_html
from ubunye_nb.ui.documents.markup import Medium, front_end, module
from ubunye_nb.ui.documents.real_names import with_real_names
from ubunye_nb.ui.documents.routes import Route
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.site import Site

_ROUTE: pydantic.TypeAdapter[Route] = pydantic.TypeAdapter(Route)


class LiveView(anywidget.AnyWidget):
    _esm = module("widget.js")
    saved = traitlets.Unicode().tag(sync=True)

    def __init__(self, site: Site, saved: str, live: Document) -> None:
        self._live = as_html(with_real_names(live, site.store), Medium.LIVE)
        super().__init__(saved=saved)
        # Keep a fresh copy, so that what the site has read from the store can be freed.
        self._site = replace(site)
        self.on_msg(LiveView._answer)

    def close(self) -> None:
        if self.comm is not None:
            # ipywidgets would keep it for ever.
            self.layout.close()
        super().close()

    def _answer(self, request: dict[str, Any], buffers: object) -> None:
        def send(**message: str) -> None:
            self.send({"id": request["id"], **message})

        def on_progress(progress: Progress | None) -> None:
            if progress:
                send(progress=printable(str(progress)))

        if request["route"] is None:
            return send(html=self._live, script=front_end())
        try:
            with reporting_to(on_progress), working("draw"):
                site, route = replace(self._site), _ROUTE.validate_python(request["route"])
                html = as_fragment(with_real_names(page(site, route), site.store))
        except UbunyeError as error:
            send(error=printable(str(error)))
        except KeyboardInterrupt:
            send(error="Interrupted.")
        except Exception as error:  # unanswered, the view would wait for ever
            log_fault("drawing a view")
            send(error=f"This could not be shown ({error_name(error)}). Run the cell again.")
        else:
            send(html=html)
