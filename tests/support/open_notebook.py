"""A saved notebook whose cells are run by their ids, as JupyterLab and VS Code run them."""

import json
import os
import time

from support.kernel import PRELUDE

NAME = "open.ipynb"


class OpenNotebook:
    def __init__(self, kernel, cells=None):
        self.kernel, self.cells, self.has_run = kernel, {}, set()
        kernel.ok(
            f"__import__('ubunye_core.runtime.context').runtime.context.current_context().notebook = {NAME!r}"
        )
        if cells:
            self.save({"prelude": PRELUDE} | cells)
            self.run_all()

    def save(self, cells):
        self.cells, path = dict(cells), self.kernel.folder / NAME
        saved = [{"cell_type": "code", "id": key, "source": text} for key, text in cells.items()]
        path.write_text(json.dumps({"cells": saved, "metadata": {}, "nbformat": 4}))
        # The file system's clock is coarse, and no user saves within a tick of running a cell.
        os.utime(path, ns=(time.time_ns(),) * 2)

    def edit(self, key, source, run=True):
        self.save(self.cells | {key: source})
        if run:
            self.run(key)

    def run(self, key):
        self.has_run.add(key)
        self.kernel.run_as(key, self.cells[key])

    def run_all(self):
        for key in self.cells:
            self.run(key)
