"""What each endpoint takes and gives. The server and a kernel share them, so none knows HTTP."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, JsonValue, TypeAdapter

from ubunye_core.lineage.page import PageCell
from ubunye_core.model.errors import UbunyeError, counted, listed
from ubunye_core.model.names import TaskName
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt, UnreadableError
from ubunye_nb.notebooks.files import code_cells
from ubunye_nb.server import edits, gating, listing, stamps
from ubunye_nb.server.listing import Filter
from ubunye_nb.server.notebook import OpenNotebook
from ubunye_nb.server.workspace import Workspace
from ubunye_nb.ui.documents.banners import gate_page
from ubunye_nb.ui.documents.html import as_fragment, as_html
from ubunye_nb.ui.documents.markup import Medium
from ubunye_nb.ui.documents.real_names import with_real_names
from ubunye_nb.ui.documents.routes import Export, Route
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.run import receipt_page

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
    # With `task`, it names one history.
    notebook: str | None = None
    # The notebook's own tasks, to be filtered too.
    among: Annotated[list[str], Field(max_length=_MAX_CELLS)] = field(default_factory=list)
    # Every code cell, in order. None if the notebook is not open, and its file must do.
    cells: Annotated[list[PageCell] | None, Field(max_length=_MAX_CELLS)] = None
    # Whether the server is asked only because the kernel is running cells.
    is_busy: bool = False
    watched: Annotated[list[str], Field(max_length=stamps.MOST_WATCHED)] = field(
        default_factory=list
    )
    source: str = ""
    # The cells of every open notebook.
    elsewhere: list[str] = field(default_factory=list)
    route: Route | None = None
    # Whether the HTML fills a whole view, or only replaces a part of one.
    whole: bool = False
    # The baseline folder, from the store's root.
    baseline: str = _DEFAULT_BASELINE
    receipt: JsonValue = None


REQUEST = TypeAdapter(Request)


def _root(workspace: Workspace, request: Request) -> object:
    return {"root": str(workspace.root)}


def _may_write(workspace: Workspace, request: Request) -> None:
    """Do nothing: the authoriser has had its say before this is called."""


def _stamp(workspace: Workspace, request: Request) -> object:
    return {"stamp": stamps.stamp(workspace, request.path, request.watched)}


def _tasks(workspace: Workspace, request: Request) -> object:
    store, wanted = workspace.store(request.path), request.filter
    name = _name(workspace, request)
    matching = [t for t in request.among if wanted.passes(store.history(TaskName.parse(t), name))]
    return listing.task_rows(store, wanted, request.offset, request.limit) | {"matching": matching}


def _runs(workspace: Workspace, request: Request) -> object:
    store, task = workspace.store(request.path), TaskName.parse(request.task)
    exact = (one for one in store.namesakes(task) if one.notebook == request.notebook)
    history = next(exact, None) or store.history(task, request.notebook)
    return listing.run_rows(store, history, request.filter, request.offset, request.limit)


def _cells(workspace: Workspace, request: Request) -> object:
    notebook = _notebook(workspace, request)
    rows = [listing.cell_row(notebook.store, state) for state in notebook.states]
    return {"rows": rows, "watched": stamps.watched_for(notebook)}


def _page(workspace: Workspace, request: Request) -> object:
    if request.route is None:
        raise UbunyeError("The request names no route.")
    site = _notebook(workspace, replace(request, cells=request.cells or [])).site
    if isinstance(request.route, Export):
        site = replace(site, baseline=_baseline(workspace, request))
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
    against = folder if is_chosen or folder.exists() else None
    report = gating.gate_notebook(notebook := _notebook(workspace, request), against)
    return {
        "html": as_html(gate_page(report.showing("all")), Medium.LIVE),
        "may_accept": gating.may_accept(notebook, report, against is not None),
    }


def _export(workspace: Workspace, request: Request) -> object:
    notebook, folder = _notebook(workspace, request), _baseline(workspace, request)
    done = gating.export_notebook(notebook, folder)
    what = f"{counted(len(done.tasks), 'receipt')} of {notebook.name}"
    gone = f", and took out {listed([task.short for task in done.removed])}" * bool(done.removed)
    return {
        "message": f"Exported {what}{gone}. Commit the folder {notebook.store.location(folder)}."
    }


def _as_task(workspace: Workspace, request: Request) -> object:
    store, folder = workspace.store(request.path), workspace.inside(request.path).parent
    return {"source": edits.as_task(store, request.source, request.elsewhere, folder)}


def _bumped(workspace: Workspace, request: Request) -> object:
    store = workspace.store(request.path)
    return {"source": edits.bumped(store, request.source, _name(workspace, request))}


ENDPOINTS: dict[str, Callable[[Workspace, Request], Any]] = {
    "root": _root,
    "may-write": _may_write,
    "stamp": _stamp,
    "tasks": _tasks,
    "runs": _runs,
    "cells": _cells,
    "page": _page,
    "receipt": _receipt,
    "gate": _gate,
    "export": _export,
    "as-task": _as_task,
    "bumped": _bumped,
}


def _name(workspace: Workspace, request: Request) -> str:
    """Return the notebook as its receipts name it."""
    return workspace.store(request.path).location(workspace.root / request.path)


def _notebook(workspace: Workspace, request: Request) -> OpenNotebook:
    store, cells = workspace.store(request.path), request.cells
    if cells is None:
        cells = [PageCell(None, source) for source in code_cells(workspace.inside(request.path))]
    name = store.location(workspace.root / request.path)
    return OpenNotebook(store, name, cells, workspace.kernel, request.is_busy)


def _baseline(workspace: Workspace, request: Request) -> Path:
    root = workspace.store(request.path).root
    folder = workspace.inside(load_policy(root).baseline_folder or root / request.baseline)
    workspace.refuse_links_out(folder)
    return folder
