"""The endpoints over HTTP: POST /ubunye/ENDPOINT, with JSON both ways."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pydantic
from jupyter_core.paths import jupyter_path
from jupyter_core.utils import ensure_async
from jupyter_server.base.handlers import APIHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from pydantic_core import to_json
from tornado import web

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.file_errors import file_problem
from ubunye_nb.server.endpoints import ENDPOINTS, REQUEST
from ubunye_nb.server.workspace import OutsideError, Workspace
from ubunye_nb.ui.documents.document import printable
from ubunye_nb.ui.documents.routes import Export

# A store is files in the served folder, so whoever may read those may read it.
_RESOURCE = "contents"
_NO_FRONT_END = (
    "ubunye-nb has no JupyterLab panel: building that needs Node.js 20 or later. Everything else "
    "works. For the panel, install Node and then ubunye-nb again, or install a released wheel."
)


class EndpointHandler(APIHandler):
    # Otherwise an open tab's polling would keep an idle server from being shut down.
    _track_activity = False

    def initialize(self, workspace: Workspace, threads: ThreadPoolExecutor) -> None:
        self._workspace, self._threads = workspace, threads

    @web.authenticated
    async def post(self, endpoint: str) -> None:
        status, answer = await self._answer(endpoint)
        self.set_status(status)
        await self.finish(answer if isinstance(answer, bytes) else {"message": printable(answer)})

    async def _answer(self, endpoint: str) -> tuple[int, bytes | str]:
        """Return the HTTP status, with JSON as bytes or with an error message as text."""
        try:
            request = REQUEST.validate_json(self.request.body or b"{}")
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            return 400, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        writes = endpoint in ("export", "may-write") or isinstance(request.route, Export)
        for action in ("read", "write") if writes else ("read",):
            allowed = self.authorizer.is_authorized(self, self.current_user, action, _RESOURCE)
            if not await ensure_async(allowed):
                return 403, f"You may not {action} files on this server."
        try:
            return 200, await asyncio.get_running_loop().run_in_executor(
                self._threads, lambda: to_json(ENDPOINTS[endpoint](self._workspace, request))
            )
        except UbunyeError as error:
            return 403 if isinstance(error, OutsideError) else 422, str(error)
        except OSError as error:
            return 422, file_problem(error)


def add_endpoints(server: ServerApp) -> None:
    pattern = url_path_join(server.base_url, "ubunye", f"({'|'.join(ENDPOINTS)})")
    workspace, threads = Workspace(Path(server.root_dir)), ThreadPoolExecutor(3, "ubunye")
    shared = {"workspace": workspace, "threads": threads}
    server.web_app.add_handlers(".*$", [(pattern, EndpointHandler, shared)])
    if not any(Path(folder, "ubunye-nb").is_dir() for folder in jupyter_path("labextensions")):
        server.log.warning(_NO_FRONT_END)
