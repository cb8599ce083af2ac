"""A real Jupyter server, and a Chromium that can reach nothing else."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 60_000
expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def chromium():
    """That on the PATH, or else Playwright's own."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


class Tab:
    """A page that notes its errors, and refuses and notes requests to any other host."""

    def __init__(self, browser, host=None, **options):
        self.page = browser.new_page(**{"viewport": {"width": 1100, "height": 1600}, **options})
        self.page.set_default_timeout(TIMEOUT_MS)
        self.errors, self.refused = [], []
        self.page.on("pageerror", self._note)
        self.page.on("dialog", lambda dialog: (self.errors.append("dialog"), dialog.dismiss()))
        self.page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))
        self.page.route(
            lambda url: urlsplit(url).scheme.startswith("http") and urlsplit(url).netloc != host,
            lambda route: (self.refused.append(route.request.url), route.abort()),
        )

    def _note(self, error):
        # anywidget says so of any widget that a busy page takes 2 s to load. Ours work on.
        if "Failed to initialize model" not in str(error):
            self.errors.append(error.stack or str(error))


class Server:
    def __init__(
        self, home, python=sys.executable, app="jupyterlab", path=None, flags=(), without=(), **env
    ):
        self.folder, self.token = Path(home, "work"), secrets.token_hex()
        self.folder.mkdir()
        self.view = "doc/tree" if app == "jupyterlab" else "notebooks"
        application = "LabApp" if app == "jupyterlab" else "JupyterNotebookApp"
        flags = [
            f"--IdentityProvider.token={self.token}",
            "--ServerApp.ip=127.0.0.1",
            "--ServerApp.port=0",
            "--no-browser",
            "--allow-root",
            "--log-level=WARN",
            f"--{application}.expose_app_in_browser=True",
            # Or the server itself would go to the internet.
            "--LabApp.news_url=",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
            *flags,
        ]
        settings = Path(home, ".jupyter/lab/user-settings/@jupyterlab/apputils-extension")
        settings.mkdir(parents=True)
        (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        # Both log errors: the debugger when a reload cuts its requests off, jupysql on every page.
        (config := Path(home, ".jupyter/labconfig")).mkdir()
        noisy = ["@jupyterlab/debugger-extension", "jupysql-plugin", *without]
        disabled = {"disabledExtensions": dict.fromkeys(noisy, True)}
        (config / "page_config.json").write_text(json.dumps(disabled))
        environment = {"HOME": str(home), "PATH": path or os.environ["PATH"], "LOGNAME": "analyst"}
        environment["JUPYTER_RUNTIME_DIR"] = str(runtime := Path(home, "runtime"))
        self._process = subprocess.Popen(
            [python, "-m", app, *flags], cwd=self.folder, env=environment | env
        )
        while not (found := [f for f in runtime.glob("jpserver-*.json") if f.stat().st_size]):
            assert self._process.poll() is None, "the server did not start"
            time.sleep(0.1)
        self.host = urlsplit(json.loads(found[0].read_text())["url"]).netloc

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.terminate()
        self._process.wait()


class Notebook(Tab):
    """A page, and the notebook in it that a test works on."""

    def __init__(self, browser, server, path=None, cells=(), view=None, **options):
        super().__init__(browser, server.host, **options)
        self.server, self.path = server, path
        if path:
            self.write(path, cells)
        where = f"{view or server.view}/{path}" if path else "lab"
        self.page.goto(f"http://{server.host}/{where}?reset&token={server.token}")
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("async () => { await jupyterapp.restored }")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")
        if path:
            self.wait_for_kernel()

    @property
    def file(self):
        return self.server.folder / self.path

    @property
    def panel(self):
        """JavaScript for its NotebookPanel."""
        widgets = "[...jupyterapp.shell.widgets('main')]"
        return f"{widgets}.find(w => w.context?.path == {json.dumps(self.path)})"

    def write(self, path, cells):
        """Save a notebook, in a folder that has a store of its own."""
        file = self.server.folder / path
        (file.parent / ".ubunye").mkdir(parents=True, exist_ok=True)
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, file)

    def open(self, path, cells=None):
        """Bring a notebook to the front and work on it. With `cells`, it is a new one."""
        if cells is not None:
            self.write(path, cells)
        self.path = path
        self.command("docmanager:open", path=path)
        self.wait_for_kernel()

    def clear(self):
        """Close every tab and stop every kernel, which is much quicker than a new page."""
        self.page.evaluate(
            """async () => {
                for (const widget of [...jupyterapp.shell.widgets('main')]) {
                    await widget.context?.sessionContext.shutdown();
                    widget.dispose();
                    // JupyterLab's toolbar throws if it is shown and disposed in one turn.
                    await new Promise((resolve) => setTimeout(resolve));
                }
            }"""
        )

    def wait_for_kernel(self):
        self.page.wait_for_function(
            f"window.jupyterapp && {self.panel}?.sessionContext.session?.kernel?.status == 'idle'"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def rename(self, path):
        rename = "paths => jupyterapp.serviceManager.contents.rename(...paths)"
        self.page.evaluate(rename, [self.path, path])
        self.path = path

    def restart(self):
        self.page.evaluate(f"{self.panel}.sessionContext.restartKernel()")

    def value(self, expression):
        """The repr of an expression in the kernel, which runs no cell."""
        reply = self.page.evaluate(
            f"""async (it) => (await {self.panel}.sessionContext.session.kernel.requestExecute(
                {{code: '', silent: true, user_expressions: {{it}}}}
            ).done).content.user_expressions.it""",
            expression,
        )
        return reply["data"]["text/plain"]

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }",
            [name, arguments],
        )

    @property
    def cells(self):
        panel = self.page.evaluate(f"{self.panel}.id")
        return self.page.locator(f'[id="{panel}"] .jp-Cell')

    def cell(self, number):
        return self.cells.nth(number)

    def edit(self, number, source):
        """Select the cell, and give it this text."""
        self.page.evaluate(
            f"""([number, source]) => {{
                const notebook = {self.panel}.content;
                notebook.activeCellIndex = (number + notebook.widgets.length) % notebook.widgets.length;
                notebook.activeCell.model.sharedModel.setSource(source);
            }}""",
            [number, source],
        )

    def reload(self):
        """Once JupyterLab has saved its layout, which it does a moment after each change."""
        self.saved()
        with self.page.expect_response(
            lambda r: r.request.method == "PUT" and "workspaces" in r.url
        ):
            self.page.evaluate("jupyterapp.shell.expandRight(); jupyterapp.shell.collapseRight()")
        self.page.reload()
        self.wait_for_kernel()

    def run(self, source):
        """Run it in the notebook's last cell, and give that cell's output."""
        self.edit(-1, source)
        self.command("notebook:run-cell")
        return self.cells.last.locator(".jp-OutputArea")

    def live(self, line):
        view = self.run(f"%ubunye {line}").locator(".u-live")
        settled(view)
        return view

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(f'[data-jp-theme-name="JupyterLab {name}"]', state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def close(self):
        self.page.evaluate(f"{self.panel}.sessionContext.shutdown()")
        self.page.close()

    def saved(self):
        self.page.evaluate(f"{self.panel}.context.save()")
        return self.file.read_text()


def settled(view):
    expect(view).to_be_visible()
    expect(view.locator("[aria-busy]")).to_have_count(0)


def choose(view, label, text):
    select = view.get_by_label(label, exact=True)
    select.select_option(select.locator("option", has_text=text).get_attribute("value"))
