"""What each endpoint takes and gives. They run off the event loop, and know nothing of HTTP."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, JsonValue

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt, UnreadableError
from ubunye_nb.server import edits, listing
from ubunye_nb.server.listing import Filter
from ubunye_nb.server.notebook import OpenCell, OpenNotebook
from ubunye_nb.server.workspace import Workspace
from ubunye_nb.ui.documents.banners import gate_page
from ubunye_nb.ui.documents.html import as_fragment, as_html
from ubunye_nb.ui.documents.markup import Medium
from ubunye_nb.ui.documents.real_names import with_real_names
from ubunye_nb.ui.documents.routes import Export, Route
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.run import receipt_page
from ubunye_nb.ui.pages.site import Site

_MAX_CELLS = 5000
_DEFAULT_BASELINE = "receipts"


@dataclass(frozen=True, kw_only=True)
class Request:
    """A request's body. Each endpoint reads the fields that it needs."""

    # A notebook or a folder, from the server's root. It chooses the store.
    path: str = ""
    filter: Filter = field(default_factory=Filter)
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    task: str = ""
    cells: Annotated[list[OpenCell], Field(max_length=_MAX_CELLS)] = field(default_factory=list)
    source: str = ""
    route: Route | None = None
    # Whether the HTML fills a whole view, or only replaces a part of one.
    whole: bool = False
    # The baseline folder, from the store's root.
    baseline: str = _DEFAULT_BASELINE
    receipt: JsonValue = None


def _stamp(workspace: Workspace, request: Request) -> object:
    return {"stamp": workspace.stamp(request.path)}


def _tasks(workspace: Workspace, request: Request) -> object:
    store = workspace.store(request.path)
    return listing.task_rows(store, request.filter, request.offset, request.limit)


def _runs(workspace: Workspace, request: Request) -> object:
    store = workspace.store(request.path)
    history = store.receipts.history(TaskName.parse(request.task))
    return listing.run_rows(store, history, request.filter, request.offset, request.limit)


def _cells(workspace: Workspace, request: Request) -> object:
    return {"rows": _notebook(workspace, request).rows(request.filter)}


def _reruns(workspace: Workspace, request: Request) -> object:
    return {"rows": _notebook(workspace, request).reruns()}


def _page(workspace: Workspace, request: Request) -> object:
    if request.route is None:
        raise UbunyeError("The request names no route.")
    folder = _baseline(workspace, request) if isinstance(request.route, Export) else None
    site = Site(workspace.store(request.path), baseline=folder)
    document = with_real_names(page(site, request.route), site.store)
    return {"html": as_html(document, Medium.LIVE) if request.whole else as_fragment(document)}


def _receipt(workspace: Workspace, request: Request) -> object:
    try:
        receipt = Receipt.from_json(json.dumps(request.receipt).encode())
    except UnreadableError as error:
        raise UbunyeError(
            f"This is not a readable receipt ({error}). Open it with the editor."
        ) from None
    return {"html": as_html(receipt_page(receipt), Medium.REPORT)}


def _gate(workspace: Workspace, request: Request) -> object:
    policy = load_policy(workspace.store(request.path).root)
    if policy.baseline != "previous" and not policy.baseline_folder:
        raise UbunyeError(
            f"The policy's baseline, {policy.baseline}, is not a folder, which is what this gate "
            "takes. Correct it, or use `ubunye-nb gate`."
        )
    folder = _baseline(workspace, request)
    # Only the folder that nobody chose may be missing: any other name could be mistyped.
    is_chosen = policy.baseline_folder or request.baseline != _DEFAULT_BASELINE
    report = _notebook(workspace, request).gate(folder if is_chosen or folder.exists() else None)
    return {"html": as_html(gate_page(report.showing("all")), Medium.LIVE)}


def _export(workspace: Workspace, request: Request) -> object:
    exported = _notebook(workspace, request).export(_baseline(workspace, request))
    return {"count": len(exported.tasks)}


def _as_task(workspace: Workspace, request: Request) -> object:
    others = [cell.source for cell in request.cells]
    return {"source": edits.as_task(workspace.store(request.path), request.source, others)}


def _bumped(workspace: Workspace, request: Request) -> object:
    return {"source": edits.bumped(workspace.store(request.path), request.source)}


ENDPOINTS: dict[str, Callable[[Workspace, Request], Any]] = {
    "stamp": _stamp,
    "tasks": _tasks,
    "runs": _runs,
    "cells": _cells,
    "reruns": _reruns,
    "page": _page,
    "receipt": _receipt,
    "gate": _gate,
    "export": _export,
    "as-task": _as_task,
    "bumped": _bumped,
}


def _notebook(workspace: Workspace, request: Request) -> OpenNotebook:
    store = workspace.store(request.path)
    return OpenNotebook(store, workspace.inside(request.path), request.cells)


def _baseline(workspace: Workspace, request: Request) -> Path:
    root = workspace.store(request.path).root
    folder = workspace.inside(load_policy(root).baseline_folder or root / request.baseline)
    workspace.refuse_links_out(folder)
    return folder
