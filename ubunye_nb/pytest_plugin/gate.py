"""The gate as one test. It is one, because a notebook may read what another writes."""

import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import pytest

# A .py file that is given to pytest is a module of tests.
_NOTEBOOKS = (".ipynb", ".md", ".qmd", ".rmd")
# -m would put the project first on the path, where a numpy.py could stand in for numpy.
_MAIN = "import sys; sys.path.pop(0); from ubunye_nb.cli import main; main()"
_NAMED = pytest.StashKey[dict[Path, None]]()


class Notebook(pytest.File):
    """A notebook that was named on the command line, which pytest would otherwise refuse."""

    def collect(self) -> Iterable[pytest.Item]:
        return ()


class Gate(pytest.Item):
    def runtest(self) -> None:
        config = self.config
        flags = [f"--base={config.getoption('ubunye_base')}"]
        flags += [f"--notebook={path}" for path in config.stash[_NAMED]]
        try:
            flags += shlex.split(config.getoption("ubunye_args"))
        except ValueError:
            pytest.fail("--ubunye-args has a quote that is not closed.", pytrace=False)
        # In a process of its own, which is free of whatever the other tests have patched.
        with subprocess.Popen(
            [sys.executable, "-X", "utf8", "-c", _MAIN, "gate", *flags],
            cwd=config.invocation_params.dir,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as gate:
            try:
                out, err = gate.communicate()
            except BaseException:
                # Not killed, so that it stops its kernels and removes its scratch folder.
                gate.terminate()
                gate.communicate()
                raise
        self.add_report_section("call", "stderr", err)
        if gate.returncode:
            # A gate that could not start prints only an error, after any progress.
            pytest.fail(out.strip() or err.strip().rpartition("\n")[2], pytrace=False)
        self.add_report_section("call", "stdout", out)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"ubunye-nb gate --base {self.config.getoption('ubunye_base')}"


def pytest_sessionstart(session: pytest.Session) -> None:
    session.config.stash[_NAMED] = {}


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Notebook | None:
    if file_path.suffix.lower() in _NOTEBOOKS and parent.session.isinitpath(file_path):
        parent.config.stash[_NAMED][file_path] = None
        return Notebook.from_parent(parent, path=file_path)
    return None


# First, so that -k and --deselect see the test.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    items.append(Gate.from_parent(session, name="ubunye-gate", nodeid="ubunye-gate"))
