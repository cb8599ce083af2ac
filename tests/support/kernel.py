"""A real IPython kernel, driven as a front end drives it."""

import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

TIMEOUT = 120
PRELUDE = """
import pandas as pd
src = pd.DataFrame({"item": ["fig", "kiwi", "lime", "pear"], "qty": [2, 4, 6, 8]})
"""


@dataclass
class Ran:
    status: str = ""
    ename: str | None = None
    evalue: str | None = None
    count: int | None = None
    stdout: str = ""
    stderr: str = ""
    traceback: str = ""
    results: list = field(default_factory=list)
    displays: list = field(default_factory=list)
    # What was shown for a while, and then replaced.
    passing: list = field(default_factory=list)

    @property
    def cards(self):
        return [shown for shown in self.displays if _is_card(shown)]

    @property
    def card(self):
        (card,) = self.cards
        return card["text/plain"]

    @property
    def html(self):
        (card,) = self.cards
        return card["text/html"]


class Kernel:
    def __init__(self, folder, environment):
        self.folder = Path(folder)
        self._sockets = tempfile.TemporaryDirectory()
        self.manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if os.name == "posix":
            self.manager.transport, self.manager.ip = "ipc", f"{self._sockets.name}/k"
        self.manager.start_kernel(
            cwd=str(folder),
            env=environment,
            extra_arguments=[
                "--HistoryManager.hist_file=:memory:",
                # Otherwise a cell can fail before a busy machine has queued the next.
                "--IPythonKernel.stop_on_error_timeout=0.1",
            ],
        )
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(TIMEOUT)

    def stop(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)
        self._sockets.cleanup()

    def reset(self):
        """Empty the folder and the namespace, and load the extension again."""
        # Or the cells below would be recorded in the emptied folder.
        self.run("%ubunye auto off")
        for entry in self.folder.iterdir():
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
        self.ok("from ubunye_core.runtime.context import current_context as c; c().runs.clear()")
        self.ok("c().notebook = None")
        self.ok(f"%reset -f\n%cd -q {self.folder}\n%reload_ext ubunye_nb{PRELUDE}")

    def run_as(self, cell_id, code):
        """Run it as JupyterLab does, which says what cell it is."""
        session = self.client.session
        message = session.msg(
            "execute_request",
            {"code": code, "silent": False, "allow_stdin": True, "stop_on_error": False},
            metadata={"cellId": cell_id},
        )
        self.client.shell_channel.send(message)
        self.ok("pass")

    def run(self, code, **options):
        return self.run_all(code, **options)[0]

    def ok(self, code):
        ran = self.run(code)
        assert ran.status == "ok", ran.traceback or ran.stderr
        return ran

    def task(self, body, line="t"):
        return self.ok(f"%%ubunye_task {line}\n{body}")

    def value(self, expression):
        return json.loads(self.ok(f"print(__import__('json').dumps({expression}))").stdout)

    def run_all(self, *cells, interrupt_on=None, answers=()):
        """Queue every cell at once, as Run All does. Interrupt when `interrupt_on` is shown."""
        answers = list(answers)
        ran = {
            self.client.execute(cell, stop_on_error=len(cells) > 1, allow_stdin=True): Ran()
            for cell in cells
        }
        for answer in answers:
            self.client.get_stdin_msg(timeout=TIMEOUT)
            self.client.input(answer)
        busy = set(ran)
        while busy:
            message = self.client.get_iopub_msg(timeout=TIMEOUT)
            request, content = message["parent_header"].get("msg_id"), message["content"]
            if content.get("execution_state") == "idle":
                busy.discard(request)
            elif request in ran:
                _collect(ran[request], message["msg_type"], content)
            if interrupt_on and interrupt_on in _shown_text(message):
                self.manager.interrupt_kernel()
                interrupt_on = None
        while not all(one.status for one in ran.values()):
            reply = self.client.get_shell_msg(timeout=TIMEOUT)
            one = ran.get(reply["parent_header"]["msg_id"], Ran())
            one.status, one.ename, one.evalue, one.count = map(
                reply["content"].get, ("status", "ename", "evalue", "execution_count")
            )
        if len(cells) > 1:
            # The kernel goes on refusing cells for a moment after an error.
            while self.run("pass").status == "aborted":
                pass
        return list(ran.values())

    def receipts(self):
        return stored_receipts(self.folder)

    @property
    def receipt(self):
        return self.receipts()[-1]

    def names(self, side):
        return [dataset["name"] for dataset in self.receipt[side]]

    def dataset(self, side, name):
        (found,) = [dataset for dataset in self.receipt[side] if dataset["name"] == name]
        return found


def stored_receipts(root):
    files = Path(root, ".ubunye", "lineage").glob("*/*/*/*.json")
    return sorted((json.loads(file.read_text()) for file in files), key=lambda r: r["started_at"])


def stored_text(folder):
    return "".join(file.read_text() for file in Path(folder).rglob("*") if file.is_file())


def _is_card(shown):
    is_progress = re.fullmatch(r"… .*|.* took \d+ s", shown.get("text/plain", ""))
    return 'class="ubunye' in shown.get("text/html", "") and not is_progress


def _shown_text(message):
    content = message["content"]
    return content.get("text") or content.get("data", {}).get("text/plain", "")


def _collect(ran, kind, content):
    if kind == "stream":
        setattr(ran, content["name"], getattr(ran, content["name"]) + content["text"])
    elif kind == "execute_result":
        ran.results.append(content["data"]["text/plain"])
    elif content.get("transient") and not _is_card(content["data"]):
        ran.passing.append(content["data"].get("text/plain", ""))
    elif kind in ("display_data", "update_display_data"):
        ran.displays.append(content["data"])
    elif kind == "error":
        ran.traceback += re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(content["traceback"]))
