"""A notebook as JupyterLab's panel has it, which asks a real kernel, or the server's code."""

import html
import json
import re

import nbformat
from pydantic_core import to_json

from support.kernel import TIMEOUT
from ubunye_core.model.errors import UbunyeError
from ubunye_nb.ipython.panel import COMM
from ubunye_nb.server.endpoints import ENDPOINTS, REQUEST
from ubunye_nb.server.workspace import Workspace


class Panel:
    def __init__(self, kernel, *sources, path="a.ipynb"):
        self.kernel, self.path = kernel, path
        # Each cell's text, by its id.
        self.cells = {str(number): source for number, source in enumerate(sources)}
        self.save()

    def save(self):
        cells = [nbformat.v4.new_code_cell(source, id=id) for id, source in self.cells.items()]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self.kernel.folder / self.path)

    def run(self, id):
        self.ask("follow")
        client = self.kernel.client
        request = {"code": self.cells[id], "silent": False, "stop_on_error": False}
        client.shell_channel.send(
            client.session.msg("execute_request", request, metadata={"cellId": id})
        )

    def run_all(self):
        for id in self.cells:
            self.run(id)

    def ask(self, endpoint, on_server=False, **more):
        cells = [{"id": id, "source": source} for id, source in self.cells.items()]
        body = json.dumps({"path": self.path, "cells": cells, **more})
        if on_server:
            answer = ENDPOINTS[endpoint](Workspace(self.kernel.folder), REQUEST.validate_json(body))
            return json.loads(to_json(answer))
        client = self.kernel.client
        data = {"endpoint": endpoint, "root": str(self.kernel.folder), "body": body}
        client.shell_channel.send(client.session.msg("comm_msg", {"comm_id": COMM, "data": data}))
        while (reply := client.get_iopub_msg(timeout=TIMEOUT)["content"]).get("comm_id") != COMM:
            pass
        if "error" in (answer := reply["data"]):
            raise UbunyeError(answer["error"])
        return json.loads(answer["body"])

    def badges(self, **how):
        return [found["row"]["badge"] for found in self.ask("cells", **how)["rows"]]

    def states(self, **how):
        return [badge["state"] for badge in self.badges(**how)]

    def gate(self, **how):
        markup = self.ask("gate", **how)["html"]
        return html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]*>", "", markup))

    def rerun(self):
        """Give the ids of the cells that were run, and why it stopped if it did."""
        ran, step = [], self.ask("start-refresh")
        while step["run"]:
            ran.append(step["run"]["id"])
            self.run(ran[-1])
            step = self.ask("continue-refresh")
        return ran, step["stop"]
