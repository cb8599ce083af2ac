"""What each route takes and gives. They run off the event loop, and know nothing of HTTP."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, JsonValue

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt, UnreadableError
from ubunye_nb.server import edits, listing
from ubunye_nb.server.listing import Filter
from ubunye_nb.server.notebook import OpenCell, OpenNotebook
from ubunye_nb.server.workspace import Workspace
from ubunye_nb.ui.documents.banners import gate_page
from ubunye_nb.ui.documents.html import as_fragment, as_html
from ubunye_nb.ui.documents.markup import Medium
from ubunye_nb.ui.documents.routes import Export, Route
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.run import receipt_page
from ubunye_nb.ui.pages.site import Site

_MOST_CELLS = 5000


@dataclass(frozen=True, kw_only=True)
class RouteRequest:
    """A request's body. Each route reads the fields that it needs."""

    # A notebook or a folder, from the server's root. It chooses the store.
    path: str = ""
    filter: Filter = field(default_factory=Filter)
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    task: str = ""
    cells: Annotated[list[OpenCell], Field(max_length=_MOST_CELLS)] = field(default_factory=list)
    source: str = ""
    place: Route | None = None
    # Whether it is to fill a view, and not to replace a part of one.
    whole: bool = False
    # From the store's root.
    baseline: str = "receipts"
    receipt: JsonValue = None


def _stamp(workspace: Workspace, asked: RouteRequest) -> object:
    return {"stamp": workspace.stamp(asked.path)}


def _tasks(workspace: Workspace, asked: RouteRequest) -> object:
    return listing.task_rows(workspace.store(asked.path), asked.filter, asked.offset, asked.limit)


def _runs(workspace: Workspace, asked: RouteRequest) -> object:
    store = workspace.store(asked.path)
    history = store.receipts.history(TaskName.parse(asked.task))
    return listing.run_rows(store, history, asked.filter, asked.offset, asked.limit)


def _cells(workspace: Workspace, asked: RouteRequest) -> object:
    return {"rows": _notebook(workspace, asked).rows(asked.filter)}


def _reruns(workspace: Workspace, asked: RouteRequest) -> object:
    return {"rows": _notebook(workspace, asked).reruns()}


def _page(workspace: Workspace, asked: RouteRequest) -> object:
    if asked.place is None:
        raise UbunyeError("The request names no place.")
    folder = _baseline(workspace, asked) if isinstance(asked.place, Export) else None
    site = Site(workspace.store(asked.path), baseline=folder)
    document = site.with_real_names(page(site, asked.place))
    return {"html": as_html(document, Medium.LIVE) if asked.whole else as_fragment(document)}


def _receipt(workspace: Workspace, asked: RouteRequest) -> object:
    try:
        receipt = Receipt.from_json(json.dumps(asked.receipt).encode())
    except UnreadableError as error:
        raise UbunyeError(
            f"This is not a readable receipt ({error}). Open it with the editor."
        ) from None
    return {"html": as_html(receipt_page(receipt), Medium.REPORT)}


def _gate(workspace: Workspace, asked: RouteRequest) -> object:
    report = _notebook(workspace, asked).gate(_baseline(workspace, asked))
    return {"html": as_html(gate_page(report), Medium.LIVE)}


def _export(workspace: Workspace, asked: RouteRequest) -> object:
    return {"count": len(_notebook(workspace, asked).export(_baseline(workspace, asked)))}


def _as_task(workspace: Workspace, asked: RouteRequest) -> object:
    others = [cell.source for cell in asked.cells]
    return {"source": edits.as_task(workspace.store(asked.path), asked.source, others)}


def _bumped(workspace: Workspace, asked: RouteRequest) -> object:
    return {"source": edits.bumped(workspace.store(asked.path), asked.source)}


ROUTES: dict[str, Callable[[Workspace, RouteRequest], Any]] = {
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


def actions_of(route: str, asked: RouteRequest) -> list[str]:
    """What Jupyter's authoriser must allow."""
    writes = route == "export" or isinstance(asked.place, Export)
    return ["read", "write"] if writes else ["read"]


def _notebook(workspace: Workspace, asked: RouteRequest) -> OpenNotebook:
    return OpenNotebook(workspace.store(asked.path), workspace.inside(asked.path), asked.cells)


def _baseline(workspace: Workspace, asked: RouteRequest) -> Path:
    folder = workspace.inside(workspace.store(asked.path).root / asked.baseline)
    workspace.refuse_links_out(folder)
    return folder
