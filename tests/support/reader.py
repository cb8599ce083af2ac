"""A reader who follows the steps of a page, in a real shell and a real kernel."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import nbformat

from support import REPOSITORY
from support.commands import git
from support.kernel import TIMEOUT, Kernel
from support.manual import shell_commands
from support.repositories import commit

NOTEBOOK = "notebook.ipynb"
# Progress, which a terminal erases, and what a kernel says only when a step was slow.
_PROGRESS = re.compile(r"(?m)^.*(: cell \d+ of \d+| took \d+ s)\n| · --out .* would save [^·\n]* s")


class Reader(ExitStack):
    def __init__(self):
        super().__init__()
        self._folder = Path.cwd()
        self._environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "GIT_AUTHOR_NAME": "reader",
            "GIT_COMMITTER_NAME": "reader",
            "EMAIL": "reader@example.invalid",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._shell = self.enter_context(
            subprocess.Popen(["bash"], env=self._environment, encoding="utf-8", **pipes)
        )
        self._kernel, self._cells, self._shown, self._failure = None, {}, "", None
        self.callback(self._restart, None)

    def follow(self, step):
        """Do the step. Return the text that it should have, if that is some output."""
        if step.action != "output":
            self.check_last_cell()
        return getattr(self, "_" + step.action.replace(" ", "_"))(step)

    def check_last_cell(self):
        """A cell may fail only where the page shows that it does."""
        assert not self._failure, self._failure

    def _marks(self, step):
        pass

    def _example(self, step):
        source = REPOSITORY / "example_notebooks" / step.argument
        ignored = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(source, self._folder, ignore=ignored, dirs_exist_ok=True)
        git("init", "-b", "main")
        commit()

    def _file(self, step):
        path = self._folder / step.argument
        if step.language != "diff":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(step.text)
        elif path.suffix == ".ipynb":
            notebook = nbformat.read(path, 4)
            sources = _patched([cell.source for cell in notebook.cells], step.text)
            for cell, source in zip(notebook.cells, sources, strict=True):
                cell.source = source
            nbformat.write(notebook, path)
        else:
            path.write_text(*_patched([path.read_text()], step.text))

    def _console(self, step):
        transcript = ""
        for command in shell_commands(step.text):
            output, code = self._run_in_shell(command)
            assert not (step.is_hidden and code), f"{command} failed:\n{output}"
            transcript += f"$ {command}\n{_as_block(_PROGRESS.sub('', output))}"
        return None if step.is_hidden else transcript

    def _run_in_shell(self, command):
        # The last line hands the exit code on to an `echo $?`.
        ending = r"_code=$?; printf '\n\0%d\n' $_code; (exit $_code)"
        print(f"{{ {command}\n}} </dev/null\n{ending}", file=self._shell.stdin, flush=True)
        output = ""
        for line in self._shell.stdout:
            if line.startswith("\0"):
                return output, int(line[1:])
            output += line
        raise AssertionError(f"{command} ended the shell:\n{output}")

    def _cell(self, step):
        name = step.argument or f"cell{len(self._cells) + 1}"
        self._cells[name] = step.text.rstrip("\n")
        cells = [nbformat.v4.new_code_cell(code, id=id) for id, code in self._cells.items()]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self._folder / NOTEBOOK)
        self._run_cells([name])

    def _run_all(self, step):
        self._run_cells(self._cells)

    def _run_cells(self, names):
        if self._kernel is None:
            session = {"JPY_SESSION_NAME": str(self._folder / NOTEBOOK)}
            self._kernel = Kernel(self._folder, self._environment | session)
        self._shown = ""
        for name in names:
            shown, self._failure = _execute(self._kernel.client, name, self._cells[name])
            self._shown += shown
            if self._failure:
                break

    def _output(self, step):
        self._failure = None
        return self._shown

    def _restart(self, step):
        if self._kernel:
            self._kernel.stop()
        self._kernel = None


def _execute(client, cell_id, code):
    """Run a cell as JupyterLab does. Return the text that it leaves, and its error if it failed."""
    content = {"code": code, "silent": False, "stop_on_error": False}
    request = client.session.msg("execute_request", content, metadata={"cellId": cell_id})
    client.shell_channel.send(request)
    shown, failure = {}, None
    while True:
        message = client.get_iopub_msg(timeout=TIMEOUT)
        content = message["content"]
        if message["parent_header"].get("msg_id") != request["msg_id"]:
            continue
        if content.get("execution_state") == "idle":
            return _as_block(_PROGRESS.sub("", "".join(shown.values()))), failure
        # An update replaces the display with its id. It goes last, because a card that takes the
        # place of progress would otherwise stand higher on a slow machine.
        place = content.get("transient", {}).get("display_id") or message["msg_id"]
        shown.pop(place, None)
        if message["msg_type"] == "error":
            shown[place] = failure = f"{content['ename']}: {content['evalue']}\n"
        elif message["msg_type"] == "stream":
            shown[place] = content["text"]
        elif message["msg_type"] in ("execute_result", "display_data", "update_display_data"):
            shown[place] = _as_block(content["data"].get("text/plain", ""))


def _as_block(output):
    lines = output.strip("\n").splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _patched(texts, diff):
    """Apply each hunk of a diff, which must match once among the texts. `@@` parts the hunks."""
    for hunk in re.split(r"(?m)^@@.*\n", diff):
        old, new = (
            "\n".join(line[1:] for line in hunk.splitlines() if not line.startswith(other))
            for other in "+-"
        )
        assert sum(text.count(old) for text in texts) == 1, f"No single place has:\n{old}"
        texts = [text.replace(old, new) for text in texts]
    return texts
