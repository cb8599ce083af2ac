"""The endpoints as a kernel answers them: the server's, with its own state, and the refresh."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from pydantic_core import to_json

from ubunye_core.cache.restore import restore
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.page import Page, PageCell
from ubunye_core.lineage.refresh import Action, Refresh
from ubunye_core.model.errors import UbunyeError, sentence
from ubunye_core.runtime.context import Context
from ubunye_core.store import Store
from ubunye_nb.server.endpoints import ENDPOINTS, REQUEST, Request
from ubunye_nb.server.workspace import Workspace
from ubunye_nb.ui.documents.document import printable
from ubunye_nb.ui.pages.site import Site


@dataclass
class Step:
    """A refresh, up to the next cell that JupyterLab must run."""

    run: PageCell | None = None
    stop: str | None = None
    skipped: list[str] = field(default_factory=list)


class _KernelWorkspace(Workspace):
    def __init__(self, root: Path, store: Store, kernel: Callable[[], KernelState]) -> None:
        super().__init__(root)
        self._store, self.kernel = store, kernel

    def store(self, path: str) -> Store:
        return self._store


class KernelEndpoints:
    def __init__(self, context: Context, kernel: Callable[[], KernelState]) -> None:
        self._context, self._kernel = context, kernel
        # It waits here while JupyterLab runs a cell, so that the output lands in that cell.
        self._actions: Iterator[Action] | None = None

    def answer(self, endpoint: str, root: str, body: str) -> str:
        """Take and return JSON. `root` is the server's folder. Raises UbunyeError or OSError."""
        request, store = REQUEST.validate_json(body), self._context.store
        self._follow(os.path.join(root, request.path), request)
        answer: object = None
        if endpoint == "start-refresh":
            refresh = Refresh(self._kernel(), lambda: Site(store, self._kernel).inspector)
            self._actions = refresh.steps(None)
        if endpoint in ("start-refresh", "continue-refresh"):
            answer = self._step()
        elif endpoint == "restore":
            answer = restore(Site(store, self._kernel).inspector, self._kernel(), None, False)
        elif endpoint != "follow":
            answer = ENDPOINTS[endpoint](_KernelWorkspace(Path(root), store, self._kernel), request)
        return to_json(answer).decode()

    def _follow(self, file: str, request: Request) -> None:
        """Take the notebook's present name and text, which every request carries."""
        # A kernel on another machine has no such file.
        if os.path.isfile(file) and not self._context.handover:
            self._context.notebook = self._context.store.location(file)
        if request.cells is not None:
            self._kernel().log.page = Page(request.cells, datetime.now(timezone.utc))

    def _step(self) -> Step:
        actions, self._actions, step = self._actions, None, Step()
        if actions is None:
            raise UbunyeError("The kernel was restarted meanwhile. Run the notebook from the top.")
        for action in actions:
            if action.kind == "rerun":
                step.run, self._actions = action.cell, actions
                break
            if action.kind == "stop":
                step.stop = printable(f"Stopped at {action.name}. {action.why}")
            elif action.kind == "skip":
                step.skipped.append(printable(f"{action.name}: {sentence(action.why)}"))
        return step
