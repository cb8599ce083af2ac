"""The one widget. It has no output: it carries the messages that make a static copy live."""

from dataclasses import replace
from typing import Any
from uuid import uuid4

import anywidget
import pydantic
import traitlets

from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.model.file_errors import file_problem
from ubunye_core.model.logs import log_fault
from ubunye_core.progress import Progress, reporting_to, working
from ubunye_nb.ui.documents.document import Document, printable
from ubunye_nb.ui.documents.html import as_fragment, as_html
from ubunye_nb.ui.documents.markup import Medium, front_end, module
from ubunye_nb.ui.documents.real_names import with_real_names
from ubunye_nb.ui.documents.routes import Route
from ubunye_nb.ui.pages.site import Site
from ubunye_nb.ui.saving import may_be_saved, static_copy

_ROUTE: pydantic.TypeAdapter[Route] = pydantic.TypeAdapter(Route)
# A `Message` of frontend/view.js.
_Message = dict[str, object]


class LiveView(anywidget.AnyWidget):
    _esm = module("widget.js")
    key = traitlets.Unicode().tag(sync=True)

    def __init__(self, site: Site, live: Document, copy: dict[str, str]) -> None:
        """`site` draws the static copies, and `copy` is that of `live`, the first page."""
        html = as_html(with_real_names(live, site.store), Medium.LIVE)
        self._first: _Message = {"html": html, "saved": _saved(copy, 0)}
        # The later pages by number, which is all that a copy says of its route.
        self._pages: dict[int, Route] = {}
        # Keep a fresh copy, so that what the site has read from the store can be freed.
        self._site = replace(site)
        super().__init__(key=(key := uuid4().hex), model_id=key)
        self.on_msg(LiveView._answer)

    def close(self) -> None:
        if self.comm is not None:
            # ipywidgets would keep it for ever.
            self.layout.close()
        super().close()

    def _answer(self, request: dict[str, Any], buffers: object) -> None:
        def send(**message: object) -> None:
            self.send({"id": request["id"], **message})

        def on_progress(progress: Progress | None) -> None:
            if progress:
                send(progress=printable(str(progress)))

        try:
            with reporting_to(on_progress), working("draw"):
                answer = self._reply_to(request)
        except UbunyeError as error:
            send(error=printable(str(error)))
        except OSError as error:
            send(error=printable(file_problem(error)))
        except KeyboardInterrupt:
            send(error="Interrupted.")
        except Exception as error:  # unanswered, the view would wait for ever
            log_fault("drawing a view")
            advice = "Please report this, with the traceback that UBUNYE_DEBUG=1 prints."
            send(error=f"ubunye-nb raised {error_name(error)}. {advice}")
        else:
            send(**answer)

    def _reply_to(self, request: dict[str, Any]) -> _Message:
        match request:
            case {"route": route}:
                return self._drawn(_ROUTE.validate_python(route), is_whole=False)
            case {"page": 0}:
                return self._first
            case {"page": number}:
                return self._drawn(self._pages[number], is_whole=True)
        return {"script": front_end("output.js")}

    def _drawn(self, route: Route, is_whole: bool) -> _Message:
        # Imported late: most live cards are never clicked.
        from ubunye_nb.ui.pages.routing import page

        live = with_real_names(page(replace(self._site, shows="all"), route), self._site.store)
        answer: _Message = {"html": as_html(live, Medium.LIVE) if is_whole else as_fragment(live)}
        if may_be_saved(route):
            self._pages[number := len(self._pages) + 1] = route
            answer["saved"] = _saved(static_copy(page(replace(self._site), route), route), number)
        return answer


def _saved(copy: dict[str, str], number: int) -> _Message:
    return {"page": number, "html": copy["text/html"], "text": copy["text/plain"]}
