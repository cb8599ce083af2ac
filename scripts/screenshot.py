"""Take the pictures in docs/images from a real JupyterLab. Needs Chromium on the PATH.

scripts/setup screenshots && .venv/bin/python scripts/screenshot.py [NOTEBOOK FOLDER]
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs" / "images"
TASK = '%%ubunye_task adults\nadults = people[people["age"] >= 18]'
PRELUDE = """%load_ext ubunye_nb
import pandas as pd
people = pd.DataFrame({"id": range(8), "age": [34, 17, 22, 15, 41, 19, 12, 28]})"""
CELLS = [PRELUDE, TASK, TASK, 'people.loc[0, "age"] = 35', TASK]
# The README's picture starts at the rerun.
FIRST_SHOWN = 2


def command(page: Page, name: str, **arguments: str) -> None:
    page.evaluate("([name, args]) => jupyterapp.commands.execute(name, args)", [name, arguments])


def photograph(page: Page, folder: Path, first_shown: int) -> None:
    page.wait_for_selector("text=| Idle")
    command(page, "notebook:run-all-cells")
    page.locator(".ubunye summary").last.click()
    for theme in ("Light", "Dark"):
        command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        page.wait_for_selector(f'body[data-jp-theme-name="JupyterLab {theme}"]', state="attached")
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        cells = page.locator(".jp-Cell")
        top, last = cells.nth(first_shown).bounding_box(), cells.last.bounding_box()
        assert top
        assert last
        top["height"] = last["y"] + last["height"] - top["y"]
        page.screenshot(path=folder / f"card-{theme.lower()}.png", clip=top)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
        probe.close()
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
        folder, first_shown = IMAGES, FIRST_SHOWN
        if len(sys.argv) == 3:
            notebook, folder, first_shown = nbformat.read(sys.argv[1], 4), Path(sys.argv[2]), 0
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, Path(scratch, "people.ipynb"))
        flags = [f"--port={port}", f"--IdentityProvider.token={token}", "--no-browser"]
        flags += [
            "--allow-root",
            "--expose-app-in-browser",
            "--LabApp.news_url=",
            "--log-level=ERROR",
        ]
        flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
        flags += ["--LabApp.extension_manager=readonly"]
        environment = {"HOME": scratch, "PATH": os.environ["PATH"], "LOGNAME": "analyst"}
        lab = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *flags], cwd=scratch, env=environment
        )
        try:
            while lab.poll() is None and not _is_open(port):
                time.sleep(0.2)
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(
                    viewport={"width": 1060, "height": 2600}, device_scale_factor=1.5
                )
                page.goto(f"http://127.0.0.1:{port}/doc/tree/people.ipynb?token={token}")
                photograph(page, folder, first_shown)
        finally:
            lab.terminate()
            lab.wait()


def _is_open(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    main()
