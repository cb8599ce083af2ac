"""What each route takes and gives. They run off the event loop, and know nothing of HTTP."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, JsonValue

from ubunye_core.errors import UbunyeError
from ubunye_core.names import TaskName
from ubunye_core.receipt import Receipt, UnreadableError
from ubunye_nb.lab import edits, listing
from ubunye_nb.lab.listing import Filter
from ubunye_nb.lab.notebook import OpenCell, OpenNotebook
from ubunye_nb.lab.workspace import Workspace
from ubunye_nb.pages.routing import page
from ubunye_nb.pages.run import receipt_page
from ubunye_nb.pages.site import Site
from ubunye_nb.views.banners import gate_page
from ubunye_nb.views.html import as_fragment, as_html
from ubunye_nb.views.markup import Medium
from ubunye_nb.views.places import Export, Place

_MOST_CELLS = 5000


@dataclass(frozen=True, kw_only=True)
class Asked:
    """A request's body. Each route reads the fields that it needs."""

    # A notebook or a folder, from the server's root. It chooses the store.
    path: str = ""
    filter: Filter = field(default_factory=Filter)
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    task: str = ""
    cells: Annotated[list[OpenCell], Field(max_length=_MOST_CELLS)] = field(default_factory=list)
    source: str = ""
    place: Place | None = None
    # Whether it is to fill a view, and not to replace a part of one.
    whole: bool = False
    # From the store's root.
    baseline: str = "receipts"
    receipt: JsonValue = None


def _stamp(workspace: Workspace, asked: Asked) -> object:
    return {"stamp": workspace.stamp(asked.path)}


def _tasks(workspace: Workspace, asked: Asked) -> object:
    return listing.task_rows(workspace.store(asked.path), asked.filter, asked.offset, asked.limit)


def _runs(workspace: Workspace, asked: Asked) -> object:
    store = workspace.store(asked.path)
    history = store.receipts.history(TaskName.parse(asked.task))
    return listing.run_rows(store, history, asked.filter, asked.offset, asked.limit)


def _cells(workspace: Workspace, asked: Asked) -> object:
    return {"rows": _notebook(workspace, asked).rows(asked.filter)}


def _reruns(workspace: Workspace, asked: Asked) -> object:
    return {"rows": _notebook(workspace, asked).reruns()}


def _page(workspace: Workspace, asked: Asked) -> object:
    if asked.place is None:
        raise UbunyeError("The request names no place.")
    folder = _baseline(workspace, asked) if isinstance(asked.place, Export) else None
    site = Site(workspace.store(asked.path), baseline=folder)
    document = site.with_real_names(page(site, asked.place))
    return {"html": as_html(document, Medium.LIVE) if asked.whole else as_fragment(document)}


def _receipt(workspace: Workspace, asked: Asked) -> object:
    try:
        receipt = Receipt.from_json(json.dumps(asked.receipt).encode())
    except UnreadableError as error:
        raise UbunyeError(
            f"This is not a readable receipt ({error}). Open it with the editor."
        ) from None
    return {"html": as_html(receipt_page(receipt), Medium.REPORT)}


def _gate(workspace: Workspace, asked: Asked) -> object:
    report = _notebook(workspace, asked).gate(_baseline(workspace, asked))
    return {"html": as_html(gate_page(report), Medium.LIVE)}


def _export(workspace: Workspace, asked: Asked) -> object:
    return {"count": len(_notebook(workspace, asked).export(_baseline(workspace, asked)))}


def _as_task(workspace: Workspace, asked: Asked) -> object:
    others = [cell.source for cell in asked.cells]
    return {"source": edits.as_task(workspace.store(asked.path), asked.source, others)}


def _bumped(workspace: Workspace, asked: Asked) -> object:
    return {"source": edits.bumped(workspace.store(asked.path), asked.source)}


ROUTES: dict[str, Callable[[Workspace, Asked], Any]] = {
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


def actions_of(route: str, asked: Asked) -> list[str]:
    """What Jupyter's authoriser must allow."""
    writes = route == "export" or isinstance(asked.place, Export)
    return ["read", "write"] if writes else ["read"]


def _notebook(workspace: Workspace, asked: Asked) -> OpenNotebook:
    return OpenNotebook(workspace.store(asked.path), workspace.inside(asked.path), asked.cells)


def _baseline(workspace: Workspace, asked: Asked) -> Path:
    folder = workspace.inside(workspace.store(asked.path).root / asked.baseline)
    workspace.refuse_links_out(folder)
    return folder
